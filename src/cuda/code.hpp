// Loaded device code. Each cubin is loaded once, so all execs share its variables, and stays loaded
// a while after its last use, because unloading waits for the whole GPU.
#pragma once

#include <array>

#include "code/kernel.hpp"
#include "cuda/context.hpp"

namespace holdfast::detail::cuda {

struct Function {
  void* handle = nullptr;  // a cudaKernel_t or, if it is of one context, a CUfunction
  std::size_t most_threads = 0;
  std::size_t usual_shared_bytes = 0;  // dynamic, without opting in
  std::size_t most_shared_bytes = 0;
  std::size_t registers = 0;  // for each thread
  std::size_t local_bytes = 0;
  std::array<int, 3> required_cluster{};
  /// Whether it begins by waiting for its predecessor.
  bool waits = false;
  bool is_of_one_context = false;

  void set(cudaFuncAttribute attribute, int value) const;
};

/// The kernel, loaded into `context`, which must be current. May wait for the GPU the first time.
Function load_function(const Context& context, const code::Kernel& kernel,
                       rewrite::Prologue prologue);

std::byte* variable_address(const Context& context, const code::Code& code,
                            const std::string& variable);

/// Unloads the code that nothing can use any more.
void unload_unused_code();

}  // namespace holdfast::detail::cuda
