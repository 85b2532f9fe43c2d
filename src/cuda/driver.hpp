// The few driver functions that the runtime has no equal of, or a slower one. They are looked up at
// run time, so that a program starts on a machine with no driver.
#pragma once

#include <cuda.h>

#include <string_view>

#include "code/capacity.hpp"
#include "cuda/call.hpp"

namespace holdfast::detail::cuda {

struct Driver {
  cudaError_t status = cudaSuccess;  // why there is no driver, if there is none
  decltype(&cuCtxGetCurrent) get_context = nullptr;
  decltype(&cuCtxSetCurrent) set_context = nullptr;
  decltype(&cuCtxGetId) get_context_id = nullptr;
  decltype(&cuStreamGetCtx) get_stream_context = nullptr;
  decltype(&cuPointerGetAttribute) get_pointer_attribute = nullptr;
  decltype(&cuThreadExchangeStreamCaptureMode) exchange_capture_mode = nullptr;
  decltype(&cuGraphAddNode_v2) add_node = nullptr;
  decltype(&cuGraphKernelNodeGetParams) get_kernel_node = nullptr;
  decltype(&cuFuncGetAttribute) get_function_attribute = nullptr;
  decltype(&cuKernelGetName) get_kernel_name = nullptr;
  decltype(&cuCtxGetDevResource) get_context_resource = nullptr;
  decltype(&cuGraphExecKernelNodeSetParams) set_kernel_node = nullptr;
  decltype(&cuFuncSetAttribute) set_function_attribute = nullptr;
  decltype(&cuKernelGetFunction) get_function = nullptr;
  decltype(&cuFuncGetName) get_function_name = nullptr;
  decltype(&cuFuncGetParamInfo) get_function_parameter = nullptr;
  decltype(&cuFuncGetModule) get_module = nullptr;
  decltype(&cuModuleGetGlobal) get_module_variable = nullptr;
  decltype(&cuKernelGetLibrary) get_library = nullptr;
  decltype(&cuLibraryGetGlobal) get_library_variable = nullptr;
  decltype(&cuLinkCreate) create_link = nullptr;
  decltype(&cuLinkAddData) add_to_link = nullptr;
  decltype(&cuLinkComplete) complete_link = nullptr;
  decltype(&cuLinkDestroy) destroy_link = nullptr;
  decltype(&cuGraphNodeGetType) get_node_type = nullptr;
  decltype(&cuGraphMemcpyNodeGetParams) get_copy_node = nullptr;
  decltype(&cuGraphBatchMemOpNodeGetParams) get_batch_node = nullptr;
};

const Driver& driver() noexcept;

/// Whether anybody has started CUDA in this process. Asking does not, so the process can still
/// fork.
bool has_started() noexcept;

/// The driver's statuses have the same numbers as the runtime's.
inline cudaError_t as_runtime(CUresult result) { return static_cast<cudaError_t>(result); }
/// Throws `Failure` unless a call of the driver has succeeded.
void check(CUresult result, std::string_view call);

/// While it lives, nothing that this thread does breaks a capture, and afterwards the thread's
/// context is what it was before: even none, though the runtime sets one when it finds none.
/// Without a driver it does nothing.
class Sandbox {
 public:
  Sandbox() noexcept;
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;
  ~Sandbox();

  /// Makes `context` current until the end.
  [[nodiscard]] cudaError_t enter(CUcontext context) noexcept;
  [[nodiscard]] CUcontext callers_context() const { return callers_; }

 private:
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  CUcontext callers_ = nullptr;
  bool relaxed_ = false;
  bool restores_ = false;
};

/// The driver's number for the allocation around `address`, which it never uses again; or 0.
unsigned long long allocation_at(const void* address) noexcept;

/// The current GPU's compute capability, or 90 if there is no GPU. Creates no context.
int current_architecture() noexcept;
code::Capacity current_capacity() noexcept;

}  // namespace holdfast::detail::cuda
