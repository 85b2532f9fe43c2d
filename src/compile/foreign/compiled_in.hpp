// Finds the code of a kernel that somebody else has loaded.
#pragma once

#include "code/kernel.hpp"

namespace holdfast::detail::compile {

/// What the driver can tell of such a kernel's module. Without a GPU, all but `stub` is empty.
struct LoadedModule {
  /// The kernel's function on the host, if the runtime that registered it was at hand.
  const void* stub = nullptr;
  /// Tell one loading of a fatbin from another.
  std::pair<const void*, const void*> library_and_context{};
  /// The cubin that the driver has loaded, or made from PTX; empty if that cannot be had.
  std::function<std::string()> image{};
  /// The driver's own cubin for a fatbin that has none for this GPU; empty if that fails.
  std::function<std::string(std::string_view fatbin)> assemble{};
  std::function<std::byte*(const std::string& variable)> address_of{};
};

/// Gives `kernel` its code, if a fatbin in this process is shown to be its own and has PTX. It
/// needs its parameters, and its symbol unless there is a stub. May run the compiler.
void find_compiled_in(code::Kernel& kernel, const LoadedModule& module, code::Architecture gpu);

/// The code of a module whose cubin and PTX a framework has kept. Null if they cannot be read.
std::shared_ptr<const code::Code> code_from_both(std::string cubin, std::string ptx,
                                                 const LoadedModule& module,
                                                 code::Architecture gpu);

/// Makes it the kernel of its symbol in `code`, unless they disagree.
void place_if_there(code::Kernel& kernel, std::shared_ptr<const code::Code> code);

}  // namespace holdfast::detail::compile
