// The kernels of a graph, made ready to be analysed and moved.
#pragma once

#include "analysis/slice.hpp"
#include "code/kernel.hpp"
#include "rewrite/addresses.hpp"

namespace holdfast::detail::optimize {

/// The addresses that a kernel is given after its own arguments.
struct FurtherArguments {
  std::vector<rewrite::PointerField> fields{};
  std::vector<const ptx::Symbol*> variables{};

  [[nodiscard]] std::size_t size() const { return fields.size() + variables.size(); }
  auto operator<=>(const FurtherArguments&) const = default;
};

/// A kernel, for one choice of which arguments are buffers, which constants, and which may change.
struct Callee {
  const code::Kernel* kernel = nullptr;
  std::string name{};     // for `Findings`
  std::string problem{};  // why it is not understood, or empty
  FurtherArguments further{};
  std::vector<bool> are_buffers{};
  /// With its calls inlined and its further arguments. Null if it could not be lifted.
  std::unique_ptr<const analysis::KernelInfo> info{};
  /// Whether that is still the function that its module has.
  bool is_as_written = false;
  std::size_t constant_loads = 0;  // in its text
  /// The same once its rounding is stated, or null if it cannot be. Nothing until that is tried.
  std::optional<std::unique_ptr<const analysis::KernelInfo>> pinned{};
  bool is_one_too_many = false;  // to be pinned
  std::map<std::optional<std::size_t>, std::optional<analysis::Slice>> slices{};
  std::optional<std::optional<analysis::Slice>> pinned_slice{};

  /// Its head and its tail, as `rewrite::Halves` has them, or none. Nothing until that is tried.
  std::optional<std::vector<Callee>> halves{};
  Callee* whole = nullptr;       // that it is a half of
  std::vector<bool> accesses{};  // for each of the whole's, whether it has that

  /// How many arguments its module gives it.
  [[nodiscard]] std::size_t stated() const { return are_buffers.size() - further.size(); }
  [[nodiscard]] std::string_view why_unpinned() const;
};

/// `arguments` ends with the further ones.
Callee make_callee(const code::Kernel& kernel, code::Architecture gpu,
                   std::span<const analysis::Argument> arguments, FurtherArguments further);

/// Sets `halves`. The callee has no problem, and must stay where it is.
void split(Callee& callee);
/// Sets `pinned` of both halves, from that of the whole.
void pin_halves(Callee& whole);

/// Sets `pinned`. May run the assembler; different callees may be pinned at once.
void pin(Callee& callee, code::Architecture gpu);

}  // namespace holdfast::detail::optimize
