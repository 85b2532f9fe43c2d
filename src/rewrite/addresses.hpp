// A rewritten kernel is in a module of its own, so it must be told where the original's variables
// are. Once they are parameters, they are analysed as any other buffer is; and so are the pointers
// inside a struct.
#pragma once

#include "rewrite/moving.hpp"

namespace holdfast::detail::rewrite {

/// Of its module, without the compiler's own constants; those of the functions that it calls too.
std::vector<const ptx::Symbol*> variables_named_by(const Function& kernel);

/// Has instructions take those variables' addresses from a parameter.
class VariableMover {
 public:
  /// The address of each variable is at that operand. `out` has the symbols of `source`.
  VariableMover(Builder& out, const Function& source, std::map<const ptx::Symbol*, Operand> places);

  /// Adds the loads that it then needs.
  void rewrite(Copier::Copy& copy);

 private:
  Builder& out_;
  const Function& source_;
  std::map<const ptx::Symbol*, Operand> places_;
  /// Whether `__constant__` memory is among them. All of that is then read as global memory.
  bool moves_constants_ = false;
};

/// Eight bytes of a parameter.
struct PointerField {
  std::size_t parameter;
  std::uint64_t offset;
  /// Whether the address that is passed for it comes with a distance to add, as a further
  /// parameter.
  bool has_bias = false;
  auto operator<=>(const PointerField&) const = default;
};

/// The fields of a parameter that the code takes for pointers to global memory.
std::vector<PointerField> fields_used_as_pointers(const Function& kernel, std::size_t parameter);

/// With a further parameter in the place of each field, and then of each variable.
FunctionPointer with_addresses_passed(const FunctionPointer& kernel,
                                      std::span<const PointerField> fields,
                                      std::span<const ptx::Symbol* const> variables);

}  // namespace holdfast::detail::rewrite
