#include "cuda/code.hpp"

#include <gsl/narrow>

#include <algorithm>
#include <set>

#include "core/immortal.hpp"

namespace holdfast::detail::cuda {
namespace {

constexpr std::size_t most_unused = 64;

struct Library {
  cudaLibrary_t handle = nullptr;
  std::map<std::pair<unsigned long long, std::string>, Function>
      functions{};                             // by context and symbol
  std::set<unsigned long long> initialised{};  // contexts
};

struct Libraries {
  std::mutex mutex;
  std::map<std::weak_ptr<const std::string>, Library, std::owner_less<>> loaded;
};

void unload_unused(Libraries& all) {
  std::vector<cudaLibrary_t> unused;
  std::erase_if(all.loaded, [&](const auto& entry) {
    const bool expired = entry.first.expired();
    if (expired) unused.push_back(entry.second.handle);
    return expired;
  });
  if (!unused.empty()) Context::destroy_all_parked_execs();  // their nodes may name this code
  for (cudaLibrary_t library : unused) quietly<cudaLibraryUnload>(library);
}

Library& library_for(Libraries& all, const code::Cubin& cubin) {
  if (const auto known = all.loaded.find(cubin); known != all.loaded.end()) return known->second;
  const auto unused =
      std::ranges::count_if(all.loaded, [](const auto& entry) { return entry.first.expired(); });
  if (static_cast<std::size_t>(unused) >= most_unused) unload_unused(all);
  cudaLibrary_t handle = nullptr;
  call<cudaLibraryLoadData>(&handle, static_cast<const void*>(cubin->data()), nullptr, nullptr, 0U,
                            nullptr, nullptr, 0U);
  return all.loaded[cubin] = {handle};
}

std::byte* address_in(const Library& library, const Context& context, const code::Code& code,
                      const std::string& variable) {
  void* address = nullptr;
  const char* const symbol = variable.c_str();
  code.binary(context.architecture()).summary.variables.at(symbol).is_managed
      ? call<cudaLibraryGetManaged>(&address, nullptr, library.handle, symbol)
      : call<cudaLibraryGetGlobal>(&address, nullptr, library.handle, symbol);
  return static_cast<std::byte*>(address);
}

void set_first_values(Library& library, const Context& context, const code::Code& code) {
  if (code.first_values().empty() || library.initialised.contains(context.id())) return;
  for (const auto& [variable, bytes] : code.first_values())
    call<cudaMemcpyAsync>(static_cast<void*>(address_in(library, context, code, variable)),
                          static_cast<const void*>(bytes.data()), bytes.size(), cudaMemcpyDefault,
                          cudaStreamPerThread);
  call<cudaStreamSynchronize>(cudaStreamPerThread);
  library.initialised.insert(context.id());
}

Function prepare(const Context& context, CUfunction function) {
  const auto attribute = [&](CUfunction_attribute which) {
    int value = 0;
    check(driver().get_function_attribute(&value, which, function), "cuFuncGetAttribute");
    return value;
  };
  const auto size = [&](CUfunction_attribute which) {
    return gsl::narrow<std::size_t>(attribute(which));
  };
  const auto dynamic = [&](cudaDeviceAttr limit) {
    const auto bytes = gsl::narrow<std::size_t>(context.attribute(limit));
    return bytes - std::min(bytes, size(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES));
  };
  return {.handle = function,
          .most_threads = size(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
          .usual_shared_bytes = dynamic(cudaDevAttrMaxSharedMemoryPerBlock),
          .most_shared_bytes = dynamic(cudaDevAttrMaxSharedMemoryPerBlockOptin),
          .registers = size(CU_FUNC_ATTRIBUTE_NUM_REGS),
          .local_bytes = size(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES),
          .required_cluster = {attribute(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH),
                               attribute(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT),
                               attribute(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH)},
          .is_of_one_context = true};
}

Function prepare(const Context& context, cudaKernel_t kernel) {
  // This loads the kernel now, and not in the middle of its first launch.
  CUfunction function = nullptr;
  check(is_due_to_fail() ? CUDA_ERROR_UNKNOWN : driver().get_function(&function, kernel),
        "cuKernelGetFunction");
  Function prepared = prepare(context, function);
  prepared.handle = kernel;
  prepared.is_of_one_context = false;
  return prepared;
}

}  // namespace

void Function::set(cudaFuncAttribute attribute, int value) const {
  if (!is_of_one_context)
    return call<cudaFuncSetAttribute>(static_cast<const void*>(handle), attribute, value);
  check(driver().set_function_attribute(static_cast<CUfunction>(handle),
                                        static_cast<CUfunction_attribute>(attribute), value),
        "cuFuncSetAttribute");
}

Function load_function(const Context& context, const code::Kernel& kernel,
                       rewrite::Prologue prologue) {
  cudaKernel_t handle = nullptr;
  if (kernel.is_loaded_by_others() && prologue == rewrite::Prologue::none) {
    if (kernel.function != nullptr)
      return prepare(context, static_cast<CUfunction>(kernel.function));
    check(kernel.linked.look_up(&handle, kernel.linked.address), "cudaGetKernel");
    return prepare(context, handle);
  }
  const code::Cubin cubin = kernel.code->cubin(context.architecture(), prologue);
  if (!cubin) fail(cudaErrorInvalidPtx, "assembling " + kernel.name);
  auto& all = core::immortal<Libraries>();
  const std::lock_guard lock(all.mutex);
  Library& library = library_for(all, cubin);
  if (prologue == rewrite::Prologue::none) set_first_values(library, context, *kernel.code);
  const std::string symbol =
      kernel.code->symbol_in_cubin(kernel.symbol, context.architecture(), prologue);
  Function& function = library.functions[{context.id(), symbol}];
  if (function.handle == nullptr) {
    call<cudaLibraryGetKernel>(&handle, library.handle, symbol.c_str());
    function = prepare(context, handle);
    function.waits = prologue != rewrite::Prologue::none;
  }
  return function;
}

std::byte* variable_address(const Context& context, const code::Code& code,
                            const std::string& variable) {
  if (code.is_loaded_by_others()) return code.address_of(variable);
  const code::Cubin cubin = code.cubin(context.architecture(), rewrite::Prologue::none);
  auto& all = core::immortal<Libraries>();
  const std::lock_guard lock(all.mutex);
  Library& library = library_for(all, cubin);
  set_first_values(library, context, code);
  return address_in(library, context, code, variable);
}

void unload_unused_code() {
  auto& all = core::immortal<Libraries>();
  const std::lock_guard lock(all.mutex);
  if (all.loaded.empty()) return;
  const Sandbox sandbox;
  unload_unused(all);
}

}  // namespace holdfast::detail::cuda
