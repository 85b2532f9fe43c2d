// What a kernel's code shows of why it makes each access.
#pragma once

#include "analysis/kernel_info.hpp"

namespace holdfast::detail::check {

class Roles {
 public:
  struct Role {
    // Without the ends of a load that the compiler has widened.
    std::size_t first_used = 0;
    std::size_t end_of_used = 0;
    bool is_result_used = true;
    bool is_test = false;         // a load that is only compared
    bool stores_uniform = false;  // a value that is the same for all threads
  };

  explicit Roles(const analysis::KernelInfo& kernel);

  /// The access may be in a function that the kernel calls.
  [[nodiscard]] Role of(const kernel::Instruction& access) const;

 private:
  std::unordered_map<const kernel::Instruction*, Role> roles_;
};

}  // namespace holdfast::detail::check
