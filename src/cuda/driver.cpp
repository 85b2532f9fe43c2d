#include "cuda/driver.hpp"

#include <dlfcn.h>

#include <atomic>

namespace holdfast::detail::cuda {
namespace {

std::atomic<bool> is_loaded = false;

Driver load_driver() noexcept {
  is_loaded = true;
  Driver found;
  // A later version may stand for a function with other parameters, as with cuStreamGetCtx.
  const auto load = [&]<class Function>(const char* name, Function& function,
                                        unsigned version = 12040) {
    void* address = nullptr;
    if (found.status == cudaSuccess) {
      found.status = quietly<cudaGetDriverEntryPointByVersion>(name, &address, version,
                                                               0ULL + cudaEnableDefault, nullptr);
    }
    if (found.status == cudaSuccess && address == nullptr)
      found.status = cudaErrorInsufficientDriver;
    function = reinterpret_cast<Function>(address);
  };
  int devices = 0;
  found.status = quietly<cudaGetDeviceCount>(&devices);
  load("cuCtxGetCurrent", found.get_context);
  load("cuCtxSetCurrent", found.set_context);
  load("cuCtxGetId", found.get_context_id);
  load("cuStreamGetCtx", found.get_stream_context);
  load("cuPointerGetAttribute", found.get_pointer_attribute);
  load("cuThreadExchangeStreamCaptureMode", found.exchange_capture_mode);
  load("cuGraphAddNode", found.add_node);
  load("cuGraphKernelNodeGetParams", found.get_kernel_node);
  load("cuFuncGetAttribute", found.get_function_attribute);
  load("cuKernelGetName", found.get_kernel_name);
  load("cuCtxGetDevResource", found.get_context_resource);
  load("cuGraphExecKernelNodeSetParams", found.set_kernel_node);
  load("cuFuncSetAttribute", found.set_function_attribute);
  load("cuKernelGetFunction", found.get_function);
  load("cuFuncGetName", found.get_function_name);
  load("cuFuncGetParamInfo", found.get_function_parameter);
  load("cuFuncGetModule", found.get_module);
  load("cuModuleGetGlobal", found.get_module_variable);
  load("cuKernelGetLibrary", found.get_library, 12050);
  load("cuLibraryGetGlobal", found.get_library_variable);
  load("cuLinkCreate", found.create_link);
  load("cuLinkAddData", found.add_to_link);
  load("cuLinkComplete", found.complete_link);
  load("cuLinkDestroy", found.destroy_link);
  load("cuGraphNodeGetType", found.get_node_type);
  load("cuGraphMemcpyNodeGetParams", found.get_copy_node);
  load("cuGraphBatchMemOpNodeGetParams", found.get_batch_node);
  return found;
}

}  // namespace

const Driver& driver() noexcept {
  static const Driver loaded = load_driver();
  return loaded;
}

void check(CUresult result, std::string_view call) { check(as_runtime(result), call); }

bool has_started() noexcept {
  if (is_loaded) return true;
  void* const library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return false;
  const auto ask =
      reinterpret_cast<decltype(Driver::get_context)>(dlsym(library, "cuCtxGetCurrent"));
  CUcontext context = nullptr;
  const bool answers = ask != nullptr && ask(&context) != CUDA_ERROR_NOT_INITIALIZED;
  dlclose(library);
  return answers;
}

Sandbox::Sandbox() noexcept {
  const Driver& cu = driver();
  if (cu.status != cudaSuccess) return;
  relaxed_ = cu.exchange_capture_mode(&mode_) == CUDA_SUCCESS;
  restores_ = cu.get_context(&callers_) == CUDA_SUCCESS && callers_ == nullptr;
}

Sandbox::~Sandbox() {
  if (restores_) driver().set_context(callers_);
  if (relaxed_) driver().exchange_capture_mode(&mode_);
}

cudaError_t Sandbox::enter(CUcontext context) noexcept {
  if (context == callers_) return cudaSuccess;
  restores_ = true;
  return as_runtime(driver().set_context(context));
}

unsigned long long allocation_at(const void* address) noexcept {
  unsigned long long id = 0;
  const CUresult result = driver().get_pointer_attribute(&id, CU_POINTER_ATTRIBUTE_BUFFER_ID,
                                                         reinterpret_cast<CUdeviceptr>(address));
  return result == CUDA_SUCCESS ? id : 0;
}

static int current_attribute(cudaDeviceAttr which, int without_gpu) noexcept {
  int device = 0;
  int value = 0;
  const bool found = driver().status == cudaSuccess &&
                     quietly<cudaGetDevice>(&device) == cudaSuccess &&
                     quietly<cudaDeviceGetAttribute>(&value, which, device) == cudaSuccess;
  return found ? value : without_gpu;
}

int current_architecture() noexcept {
  const Sandbox sandbox;
  return current_attribute(cudaDevAttrComputeCapabilityMajor, 9) * 10 +
         current_attribute(cudaDevAttrComputeCapabilityMinor, 0);
}

code::Capacity current_capacity() noexcept {
  const Sandbox sandbox;
  constexpr code::Capacity usual;
  return {current_attribute(cudaDevAttrMultiProcessorCount, usual.multiprocessors),
          current_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, usual.shared_bytes)};
}

}  // namespace holdfast::detail::cuda
