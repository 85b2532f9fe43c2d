// A compiler that knows an address to be aligned may load four elements where the source asks for
// three. The fourth is no access of the user's.
#pragma once

#include <set>

#include "ptx/syntax.hpp"

namespace holdfast::detail::ptx {

class Lanes {
 public:
  /// `function` has a body, and must outlive this.
  explicit Lanes(const Function& function);

  /// How many bytes at the end of a vector load go to registers that nothing reads.
  [[nodiscard]] std::size_t spare_bytes(const Instruction& instruction) const;

 private:
  std::set<std::string_view> read_;
};

}  // namespace holdfast::detail::ptx
