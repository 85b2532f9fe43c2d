// What each address may be an offset from, in a kernel and the functions that it calls.
#pragma once

#include <bitset>
#include <map>

#include "kernel/function.hpp"

namespace holdfast::detail::analysis {

using kernel::Block;
using kernel::BlockId;
using kernel::Function;
using kernel::Instruction;
using kernel::Op;
using kernel::Opcode;
using kernel::Operand;

struct Root {
  enum class Kind : std::uint8_t {
    argument,   ///< the address that is passed in some bytes of a parameter
    parameter,  ///< the parameter itself
    variable,
    on_chip,  ///< shared or local memory, by a generic address
  };
  Kind kind = Kind::on_chip;
  std::size_t parameter = 0;
  std::optional<std::uint64_t> offset{};  // of those bytes, if it is constant
  const ptx::Symbol* variable = nullptr;  // null for one that a function declares

  auto operator<=>(const Root&) const = default;
};

/// By their numbers. The last bit stands for all that have no bit of their own.
using Roots = std::bitset<256>;

struct Pointer {
  Roots bases{};    // that it may be an offset from
  Roots sources{};  // that it may be computed from in any way; never on-chip memory
  /// Whether it may be an offset from none: a number, or a pointer that was loaded.
  bool may_be_number = false;
  /// Whether it may depend on an address in another way than as that plus a number.
  bool is_tangled = false;
  /// Whether an address may be subtracted in it. Added to another address, it may leave a number.
  bool subtracts_address = false;
  bool may_be_from_integer = false;  // that is an argument
  /// Whether its low bits may have been cleared, as for an atomic on part of a word.
  bool may_be_rounded_down = false;

  [[nodiscard]] bool is_traced() const { return bases.any() && !may_be_number && !is_tangled; }
  [[nodiscard]] bool has_one_root() const {
    return is_traced() && bases.count() == 1 && !bases[bases.size() - 1];
  }
  bool operator==(const Pointer&) const = default;
};

enum class Passed : std::uint8_t { buffer, wide_integer, other };

class Pointers {
 public:
  enum class Calls : bool { opaque, followed };

  /// `passed` has an entry for each parameter. A call that is not followed lets its arguments
  /// escape.
  Pointers(const Function& function, std::span<const Passed> passed, Calls calls = Calls::opaque);

  [[nodiscard]] const Pointer& of(const Operand& operand) const { return of(*top_, operand); }
  [[nodiscard]] const Pointer& of(const Function& function, const Operand& operand) const {
    return nodes_[node_of(function, operand)];
  }
  [[nodiscard]] std::vector<Root> list(const Roots& roots) const;
  /// Where it has found two pointers equal, the compiler may use either for the other.
  [[nodiscard]] Roots with_equals(Roots roots) const;
  /// Those from which it may leave an address where other code could find it.
  [[nodiscard]] const Roots& escaped() const { return escaped_; }

 private:
  class Solver;
  using Node = std::size_t;
  enum Fixed : std::uint8_t { nothing, number, mask, on_chip };

  [[nodiscard]] Node node_of(const Function& function, const Operand& operand) const;

  const Function* top_;
  std::map<const Function*, Node> first_nodes_;  // of its values, and then of its symbols
  std::vector<Pointer> nodes_;
  std::vector<Root> roots_;
  std::vector<Roots> equals_;
  Roots escaped_;
};

}  // namespace holdfast::detail::analysis
