#include "cuda/code.hpp"

#include <gsl/narrow>

#include <algorithm>

#include "core/immortal.hpp"

namespace holdfast::detail::cuda {
namespace {

constexpr std::size_t most_unused = 64;

struct Library {
  cudaLibrary_t handle = nullptr;
  std::map<std::pair<unsigned long long, std::string>, Function>
      functions{};  // by context and symbol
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

Function prepare(const Context& context, cudaKernel_t kernel) {
  // Asking for its attributes loads the kernel now, and not in the middle of its first launch.
  cudaFuncAttributes attributes{};
  call<cudaFuncGetAttributes>(&attributes, static_cast<const void*>(kernel));
  const auto dynamic = [&](cudaDeviceAttr limit) {
    const auto bytes = gsl::narrow<std::size_t>(context.attribute(limit));
    return bytes - std::min(bytes, attributes.sharedSizeBytes);
  };
  return {kernel,
          gsl::narrow<std::size_t>(attributes.maxThreadsPerBlock),
          dynamic(cudaDevAttrMaxSharedMemoryPerBlock),
          dynamic(cudaDevAttrMaxSharedMemoryPerBlockOptin),
          gsl::narrow<std::size_t>(attributes.numRegs),
          attributes.localSizeBytes,
          {attributes.requiredClusterWidth, attributes.requiredClusterHeight,
           attributes.requiredClusterDepth}};
}

}  // namespace

Function load_function(const Context& context, const code::Kernel& kernel,
                       rewrite::Prologue prologue) {
  cudaKernel_t handle = nullptr;
  if (!kernel.code) {
    check(kernel.linked.look_up(&handle, kernel.linked.address), "cudaGetKernel");
    return prepare(context, handle);
  }
  const code::Cubin cubin = kernel.code->cubin(context.architecture(), prologue);
  if (!cubin) fail(cudaErrorInvalidPtx, "assembling " + kernel.name);
  auto& all = core::immortal<Libraries>();
  const std::lock_guard lock(all.mutex);
  Library& library = library_for(all, cubin);
  Function& function = library.functions[{context.id(), kernel.symbol}];
  if (function.handle == nullptr) {
    call<cudaLibraryGetKernel>(&handle, library.handle, kernel.symbol.c_str());
    function = prepare(context, handle);
    function.waits = prologue != rewrite::Prologue::none;
  }
  return function;
}

std::byte* variable_address(const Context& context, const code::Code& code,
                            const std::string& variable) {
  const code::Cubin cubin = code.cubin(context.architecture(), rewrite::Prologue::none);
  auto& all = core::immortal<Libraries>();
  const std::lock_guard lock(all.mutex);
  void* address = nullptr;
  cudaLibrary_t library = library_for(all, cubin).handle;
  const char* const symbol = variable.c_str();
  code.binary(context.architecture()).summary.variables.at(symbol).is_managed
      ? call<cudaLibraryGetManaged>(&address, nullptr, library, symbol)
      : call<cudaLibraryGetGlobal>(&address, nullptr, library, symbol);
  return static_cast<std::byte*>(address);
}

void unload_unused_code() {
  auto& all = core::immortal<Libraries>();
  const std::lock_guard lock(all.mutex);
  if (all.loaded.empty()) return;
  const Sandbox sandbox;
  unload_unused(all);
}

}  // namespace holdfast::detail::cuda
