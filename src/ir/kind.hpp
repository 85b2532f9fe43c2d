// What a kind of node must say about itself. Each kind has a file in ir/kinds/.
#pragma once

#include <gsl/span>

#include "compile/weight.hpp"
#include "ir/access.hpp"
#include "ir/describe.hpp"
#include "ir/shape.hpp"
#include "ir/values.hpp"

namespace holdfast::detail::ir {

/// A node's operands, with what is needed to look them up and to complain about them.
struct Operands {
  const Recording& recording;
  const std::vector<Operand>& list;
  Where where;
  const std::vector<Operand>* stated = nullptr;  // with their windows, if `list` has them settled

  [[nodiscard]] bool is_window(std::size_t i) const {
    return std::get<View>((stated != nullptr ? *stated : list)[i]).window != nullptr;
  }
  [[nodiscard]] const View& view(std::size_t i) const { return std::get<View>(list[i]); }
};

/// The values to check a node against.
struct Params {
  gsl::span<const Value> values;
  /// False while they are being set one at a time, so that two may not agree yet.
  bool are_settled;
};

enum class Work : std::uint8_t { moves, computes, calls_host, replays, steers, meets, marks };
enum class InBody : bool { refused, allowed };
enum class Cloning : bool { refused, allowed };

/// What holds for every node of a kind.
struct Traits {
  constexpr Traits(Work does, InBody body, Cloning clone)
      : work(does), in_body(body), cloning(clone) {}
  Work work;
  InBody in_body;
  Cloning cloning;
};

enum class Reach : std::uint8_t {
  nothing,   ///< it does not run
  operands,  ///< just the bytes of its views
  inferred,  ///< the user's code: taken to keep to its views, unless an operand could hide a
             ///< pointer
};

/// What a node may touch.
struct Effects {
  constexpr Effects(Reach how_far) : reach(how_far) {}
  Reach reach;
  /// Nodes with the same sequence keep their written order.
  std::optional<Access::Imaginary> sequence{};
  /// The kernel whose module's variables it may touch.
  const code::Kernel* kernel = nullptr;
};

// What a pass may take a node for.

/// Nothing: it is lowered as it stands.
struct Opaque {};
/// Operand 0 gets the bytes of operand 1, which is a view of its size or one element's value.
struct Assignment {};
/// Each element of operand 0 gets the lambda of the other operands.
struct Formula {
  std::string_view lambda;
  compile::Weight weight;
};
/// One launch of a kernel, whose arguments are the first operands.
struct Launch {
  const code::Kernel& kernel;
  const LaunchShape& shape;
};
/// A call on the host, with the operands.
struct Callback {
  Closure& closure;
};
/// Its one body, as often as operand 1 says. Operand 0 is a buffer to count in.
struct Repetition {};
using Meaning = std::variant<Opaque, Assignment, Formula, Launch, Callback, Repetition>;

/// The answers that each kind of node must give. None has a default.
template <class K>
concept NodeKind = requires(const K& kind, const Operands& operands, const Params& params) {
  { K::traits } -> std::convertible_to<Traits>;
  { kind.effects() } -> std::same_as<Effects>;
  { kind.meaning() } -> std::same_as<Meaning>;
  // "copy", "kernel saxpy". The first word names the kind.
  { kind.title() } -> std::same_as<std::string>;
  // Its shape or size, such as "grid 4, block 256". May be empty.
  { kind.details(operands) } -> std::same_as<std::string>;
  // These throw. They run again when a subgraph is tied, and the second when a param is set. The
  // first is given no windows: it runs for each launch, on the plain views that they then are.
  kind.check_buffers(operands);
  kind.check_values(operands, params);
};

// For the kinds' own use.

/// "to weights, 1.5 KiB", of operand 0.
std::string destination_text(const Operands& operands);

/// Throws unless operands 0 and 1 have the same size.
void refuse_other_size(const Operands& operands, std::string_view title);

/// Throws the error for operand 0 overlapping operand `source`.
[[noreturn]] void fail_overlap(const Operands& operands, std::string_view title,
                               std::size_t source);

}  // namespace holdfast::detail::ir
