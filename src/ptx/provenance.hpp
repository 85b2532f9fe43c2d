// Where the address of each access may come from, in any kernel and the functions that it calls.
// Unlike `Origins` it needs no listing, and an address may have several sources. Order is ignored,
// which can only add to them.
#pragma once

#include <map>
#include <set>

#include "ptx/symbols.hpp"

namespace holdfast::detail::ptx {

struct Provenance {
  /// Arguments that are buffers, and variables, that it may be an offset from.
  std::set<std::size_t> arguments{};
  std::set<const Symbol*> variables{};
  bool may_be_on_chip = false;
  /// Whether it may be an offset from none of those: a number, or a pointer that was loaded.
  bool may_be_loose = false;
  bool may_be_from_integer = false;  // that is an argument
  /// Whether its low bits may have been cleared, as for an atomic on part of a word.
  bool may_be_rounded_down = false;

  bool operator==(const Provenance&) const = default;
};

enum class Passed : std::uint8_t { buffer, wide_integer, other };

/// Of the address in global memory for each instruction that has one.
/// `reached` starts with the kernel, and `passed` has an entry for each of its parameters.
std::map<const Instruction*, Provenance> trace_provenance(std::span<const Symbol* const> reached,
                                                          const Symbols& symbols,
                                                          std::span<const Passed> passed);

}  // namespace holdfast::detail::ptx
