#include "cuda/foreign.hpp"

#include <elf.h>
#include <gsl/util>
#include <sys/uio.h>
#include <unistd.h>

#include <bit>

#include "code/bytes.hpp"
#include "code/program.hpp"
#include "code/stated.hpp"
#include "compile/names.hpp"
#include "core/error.hpp"
#include "core/immortal.hpp"
#include "core/limits.hpp"
#include "cuda/context.hpp"

namespace holdfast::detail::cuda {
namespace {

/// Empty unless all of it can be read.
std::string bytes_at(const void* address, std::size_t size) {
  std::string bytes(size, '\0');
  const iovec to{bytes.data(), size}, from{const_cast<void*>(address), size};
  return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == std::ssize(bytes) ? bytes : "";
}

/// No call tells which fatbin a library came from, but its handle leads to the address and the size
/// of the cubin that the driver chose or made. That is not documented, so it counts only where it
/// is a fatbin's byte for byte, or has just the kernels of one.
std::string image_of(CUlibrary library) {
  constexpr std::size_t words = 8;
  const std::string record = bytes_at(library, words * sizeof(void*));
  for (std::size_t at = 0; at < record.size(); at += sizeof(void*)) {
    const auto* const address = code::field_at<const void*>(record, at);
    const auto size = code::field_at<std::size_t>(record, at + sizeof(void*));
    if (size < sizeof(Elf64_Ehdr) || size > core::limits::source_bytes) continue;
    if (std::string image = bytes_at(address, size); !image.empty()) return image;
  }
  return {};
}

std::string assembled_by_driver(std::string_view fatbin) {
  const Scope scope(*Context::current());
  const Driver& cu = driver();
  CUlinkState link = nullptr;
  if (cu.create_link(0, nullptr, nullptr, &link) != CUDA_SUCCESS) return {};
  const auto destroy = gsl::finally([&] { cu.destroy_link(link); });
  void* cubin = nullptr;
  std::size_t size = 0;
  const bool succeeded =
      cu.add_to_link(link, CU_JIT_INPUT_FATBINARY, const_cast<char*>(fatbin.data()), fatbin.size(),
                     "fatbin", 0, nullptr, nullptr) == CUDA_SUCCESS &&
      cu.complete_link(link, &cubin, &size) == CUDA_SUCCESS;
  return succeeded ? std::string(static_cast<const char*>(cubin), size) : "";
}

LinkedKernel as_linked(cudaKernel_t handle, std::span<const Parameter> parameters) {
  const auto itself = [](cudaKernel_t* found, const void* address) {
    *found = static_cast<cudaKernel_t>(const_cast<void*>(address));
    return cudaSuccess;
  };
  return {handle, itself, parameters};
}

code::Kernel describe_stub(const LinkedKernel& linked) {
  code::Kernel kernel = code::describe_linked(linked);
  compile::LoadedModule module{linked.address};
  const bool has_driver = driver().status == cudaSuccess;
  const Sandbox sandbox;
  cudaKernel_t handle = nullptr;
  if (const char* own = nullptr; has_driver &&
                                 linked.look_up(&handle, linked.address) == cudaSuccess &&
                                 driver().get_kernel_name(&own, handle) == CUDA_SUCCESS) {
    kernel.symbol = own;
    module = module_of(nullptr, handle, linked.address);
  }
  const std::string symbol =
      kernel.symbol.empty() ? code::symbol_at(linked.address) : kernel.symbol;
  kernel.name = symbol.empty() ? "nvcc_kernel" : compile::source_name(symbol);
  if (!has_driver || !kernel.symbol.empty())  // else `instantiate` will say why it cannot be loaded
    compile::find_compiled_in(kernel, module, current_architecture());
  return kernel;
}

}  // namespace

compile::LoadedModule module_of(CUfunction function, CUkernel kernel, const void* stub) {
  const Driver& cu = driver();
  CUcontext context = nullptr;
  CUlibrary library = nullptr;
  CUmodule module = nullptr;
  check(cu.get_context(&context), "cuCtxGetCurrent");
  check(kernel != nullptr ? cu.get_library(&library, kernel) : cu.get_module(&module, function),
        "finding a kernel's module");
  const auto address_of = [=](const std::string& variable) {
    const Scope scope(*Context::current());
    CUdeviceptr address = 0;
    std::size_t bytes = 0;
    library != nullptr ? driver().get_library_variable(&address, &bytes, library, variable.c_str())
                       : driver().get_module_variable(&address, &bytes, module, variable.c_str());
    return std::bit_cast<std::byte*>(address);
  };
  return {stub,
          {library != nullptr ? static_cast<const void*>(library) : module, context},
          [=] { return image_of(library); },
          &assembled_by_driver,
          address_of};
}

code::Kernel describe_loaded(CUfunction function, CUkernel kernel) {
  const char* symbol = nullptr;
  check(driver().get_function_name(&symbol, function), "cuFuncGetName");
  code::Kernel described{.name = core::printable(compile::source_name(symbol)), .symbol = symbol};
  if (kernel != nullptr) described.linked = as_linked(kernel, {});
  if (kernel == nullptr) described.function = function;
  for (std::size_t offset = 0, size = 0;
       driver().get_function_parameter(function, described.parameters.size(), &offset, &size) ==
       CUDA_SUCCESS;)
    described.parameters.push_back({{.size = size}});
  return described;
}

code::KernelPointer linked_kernel(const LinkedKernel& linked) {
  struct Known {
    std::mutex mutex;
    std::map<std::pair<const void*, CUcontext>, std::weak_ptr<const code::Kernel>> kernels;
  };
  auto& known = core::immortal<Known>();
  const std::lock_guard lock(known.mutex);
  auto& entry = known.kernels[{linked.address, Sandbox().callers_context()}];
  code::KernelPointer kernel = entry.lock();
  if (!kernel) entry = kernel = std::make_shared<const code::Kernel>(describe_stub(linked));
  return kernel;
}

code::KernelPointer adopted_kernel(cudaKernel_t handle, std::span<const Parameter> parameters,
                                   Owner owner, Where where) {
  if (handle == nullptr) core::fail(where, "cannot adopt a null kernel");
  const ContextPointer context = Context::current();
  const Scope scope(*context);
  CUfunction function = nullptr;
  check(driver().get_function(&function, handle), "cuKernelGetFunction");
  const code::Kernel loaded = describe_loaded(function, handle);
  std::vector<analysis::ParameterSummary> actual;
  for (const Parameter& parameter : loaded.parameters) actual.push_back({parameter.type.size});
  if (const std::string reason = code::disagreement(parameters, actual); !reason.empty())
    core::fail(where, "cannot adopt kernel ", loaded.name, ": ", reason);

  code::Kernel kernel = code::describe_linked(as_linked(handle, parameters));
  kernel.name = loaded.name;
  kernel.symbol = loaded.symbol;
  kernel.owner = std::move(owner);
  compile::find_compiled_in(kernel, module_of(function, handle, nullptr), context->architecture());
  return std::make_shared<const code::Kernel>(std::move(kernel));
}

}  // namespace holdfast::detail::cuda
