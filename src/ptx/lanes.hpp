// A compiler that knows an address to be aligned may load four elements where the source asks for
// three. The fourth is no access of the user's.
#pragma once

#include <map>
#include <set>

#include "ptx/syntax.hpp"

namespace holdfast::detail::ptx {

/// If it is the pragma with which the compiler marks such a load: a bit for each byte that is used.
std::optional<std::uint64_t> used_bytes_in(const Statement& statement);

class Lanes {
 public:
  /// `function` has a body, and must outlive this.
  explicit Lanes(const Function& function);

  /// How many bytes at the end of a load nothing uses.
  [[nodiscard]] std::size_t spare_bytes(const Instruction& instruction) const;

 private:
  std::set<std::string_view> read_;
  std::map<const Instruction*, std::uint64_t> masks_;
};

}  // namespace holdfast::detail::ptx
