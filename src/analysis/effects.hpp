// Which memory a kernel's code may touch, whatever the launch and whatever is `const`.
#pragma once

#include <cstdint>
#include <vector>

namespace holdfast::detail::kernel {
struct Function;
}

namespace holdfast::detail::analysis {

struct MemoryEffects {
  enum class Stores : std::uint8_t {
    never,
    perhaps,  ///< at an address that may come from elsewhere too
    plainly,
  };

  std::vector<Stores> stores{};  // through each argument
  /// At an address that is traced to no argument or variable.
  bool reads_elsewhere = false;
  bool writes_elsewhere = false;
};

/// Of a kernel and all that it calls. `are_addresses` has an entry for each parameter.
MemoryEffects memory_effects(const kernel::Function& kernel,
                             const std::vector<bool>& are_addresses);

}  // namespace holdfast::detail::analysis
