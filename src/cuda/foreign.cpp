#include "cuda/foreign.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <gsl/util>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include "code/elf.hpp"
#include "code/stated.hpp"
#include "compile/names.hpp"
#include "core/error.hpp"
#include "core/immortal.hpp"
#include "cuda/context.hpp"

namespace holdfast::detail::cuda {
namespace {

/// The host's stub for a kernel has the kernel's symbol, unless the program is stripped.
std::string symbol_in_program(const void* address) {
  Dl_info info{};
  link_map* object = nullptr;
  if (dladdr1(address, &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP) == 0) return {};
  if (info.dli_saddr == address) return info.dli_sname;
  const int file =
      open(*object->l_name != '\0' ? object->l_name : "/proc/self/exe", O_RDONLY | O_CLOEXEC);
  if (file < 0) return {};
  const auto size = static_cast<std::size_t>(lseek(file, 0, SEEK_END));
  void* const bytes = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  close(file);
  if (bytes == MAP_FAILED) return {};
  const auto unmap = gsl::finally([&] { munmap(bytes, size); });
  const code::Elf program =
      code::read_elf({static_cast<const char*>(bytes), size}).value_or(code::Elf{});
  for (const code::Elf::Symbol& symbol : program.symbols) {
    if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC &&
        object->l_addr + symbol.st_value == reinterpret_cast<std::uintptr_t>(address))
      return std::string(symbol.name);
  }
  return {};
}

std::string symbol_in_driver(const LinkedKernel& linked) {
  if (driver().status != cudaSuccess) return {};
  const Sandbox sandbox;
  cudaKernel_t handle = nullptr;
  const char* symbol = nullptr;
  return linked.look_up(&handle, linked.address) == cudaSuccess &&
                 driver().get_kernel_name(&symbol, handle) == CUDA_SUCCESS
             ? symbol
             : "";
}

std::string name_of_linked(const LinkedKernel& linked) {
  struct Names {
    std::mutex mutex;
    std::map<const void*, std::string> found;
  };
  auto& names = core::immortal<Names>();
  std::unique_lock lock(names.mutex);
  if (const auto known = names.found.find(linked.address); known != names.found.end())
    return known->second;
  lock.unlock();
  std::string symbol = symbol_in_program(linked.address);
  if (symbol.empty()) symbol = symbol_in_driver(linked);
  if (symbol.empty()) return "nvcc_kernel";
  lock.lock();
  return names.found[linked.address] = compile::source_name(symbol);
}

}  // namespace

code::KernelPointer linked_kernel(const LinkedKernel& linked) {
  code::Kernel kernel = code::describe_linked(linked);
  kernel.find_name = [linked] { return name_of_linked(linked); };
  return std::make_shared<const code::Kernel>(std::move(kernel));
}

code::KernelPointer adopted_kernel(cudaKernel_t handle, std::span<const Parameter> parameters,
                                   Owner owner, Where where) {
  if (handle == nullptr) core::fail(where, "cannot adopt a null kernel");
  const ContextPointer context = Context::current();
  const Scope scope(*context);
  cudaFuncAttributes attributes{};
  call<cudaFuncGetAttributes>(&attributes, static_cast<const void*>(handle));  // loads it
  const char* symbol = nullptr;
  check(as_runtime(driver().get_kernel_name(&symbol, handle)), "cuKernelGetName");
  const auto itself = [](cudaKernel_t* found, const void* address) {
    *found = static_cast<cudaKernel_t>(const_cast<void*>(address));
    return cudaSuccess;
  };
  code::Kernel kernel = code::describe_linked({handle, itself, parameters});
  kernel.name = core::printable(compile::source_name(symbol));
  kernel.owner = std::move(owner);

  std::vector<analysis::ParameterSummary> actual;
  for (std::size_t offset = 0, size = 0;
       driver().get_parameter(handle, actual.size(), &offset, &size) == CUDA_SUCCESS;)
    actual.push_back({size});
  if (const std::string reason = code::disagreement(parameters, actual); !reason.empty())
    core::fail(where, "cannot adopt kernel ", kernel.name, ": ", reason);
  return std::make_shared<const code::Kernel>(std::move(kernel));
}

}  // namespace holdfast::detail::cuda
