// Writes a listing's operations with new names for their registers. Scopes are then no longer
// needed, so operations can be moved and copied one by one.
#pragma once

#include <functional>
#include <map>

#include "ptx/listing.hpp"

namespace holdfast::detail::ptx {

/// The new name of a register that the kernel declares, a parameter or a part of the shape. Empty
/// keeps the old one.
using Naming = std::function<std::string(Register)>;

/// Any operation but a branch, whose label is for the caller to name.
Instruction respelled(const Listing& listing, const Operation& operation, const Naming& results,
                      const Naming& inputs);

/// Of a register of this size under this name. A size of 0 is a predicate's.
Declaration register_declaration(std::size_t bytes, std::string name);

/// For each operation, whether a branch goes to it.
std::vector<bool> branch_targets(const Listing& listing);

/// New names, by the old ones.
using NewNames = std::map<std::string, std::string, std::less<>>;
void rename(Operand& operand, const NewNames& names);

/// The tables, shared memory and local memory of the kernels that go into one, under names that
/// cannot clash. Copies of one kernel use the same.
class Variables {
 public:
  /// `kernel` is the name of the one that they go into.
  explicit Variables(std::string kernel) : kernel_(std::move(kernel)) {}

  const NewNames& of(const Listing& listing);

  /// Their declarations.
  [[nodiscard]] std::string of_module() const { return print(module_); }
  [[nodiscard]] const std::string& of_thread() const { return locals_; }

 private:
  std::string kernel_;
  std::map<const Function*, NewNames> names_;
  Module module_;
  std::string locals_;
};

/// Makes a load an ordinary one, which stays behind waits, barriers and stores.
void drop_read_only_mark(Instruction& load);

}  // namespace holdfast::detail::ptx
