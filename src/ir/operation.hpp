// What one node does, as plain data.
#pragma once

#include "ir/kinds/capture.hpp"
#include "ir/kinds/control.hpp"
#include "ir/kinds/copy.hpp"
#include "ir/kinds/copy_2d.hpp"
#include "ir/kinds/embedded.hpp"
#include "ir/kinds/event_use.hpp"
#include "ir/kinds/fill.hpp"
#include "ir/kinds/host_call.hpp"
#include "ir/kinds/kernel_launch.hpp"
#include "ir/kinds/marker.hpp"
#include "ir/kinds/native.hpp"
#include "ir/kinds/transform.hpp"
#include "ir/kinds/whole_graph.hpp"

namespace holdfast::detail::ir {

template <NodeKind... Kinds>
using OneOf = std::variant<Kinds...>;

/// A scope that a node runs.
struct Body {
  Id scope = none;
  std::string role{};  // "then", "case 2"
  /// Whether it runs until it changes the node's operand 0.
  bool ends_by_flag = false;
};

/// Each call puts its question to the kind; ir/kind.hpp says what they mean.
struct Operation {
  OneOf<Capture, Control, Copy, Copy2D, Embedded, EventUse, Fill, HostCall, KernelLaunch, Marker,
        Native, Transform, WholeGraph>
      kind;
  std::vector<Operand> operands{};
  Where where{};
  std::vector<Body> bodies{};
  /// Whether it is ordered by its data even in manual order, as uploads and downloads are.
  bool always_ordered = false;
  /// Whether it is from somebody else's graph, which runs whatever mistakes it has.
  bool is_imported = false;
  /// Why such a node keeps its place among all others and is not rewritten; or empty.
  std::string_view stays{};
  /// Whether the host may be watching for what it stores. It then follows all before it, and shares
  /// a launch with none of that.
  bool may_signal = false;

  [[nodiscard]] Traits traits() const;
  [[nodiscard]] Effects effects() const;
  [[nodiscard]] Meaning meaning() const;
  [[nodiscard]] std::string title() const;
  [[nodiscard]] std::string details(const Recording& recording) const;
  void check_values(const Recording& recording, const Params& params) const;
  /// Both checks, with the params' first values.
  void check(const Recording& recording) const;

  /// What could not be checked before: its windows and derived values. Throws `OutOfRange` for a
  /// window. `room` is working space.
  void check_windows(const State& state, std::vector<Operand>& room) const;

  /// Its meaning, if that is an `M`.
  template <class M>
  [[nodiscard]] std::optional<M> means() const {
    const Meaning whichever = meaning();
    const M* found = std::get_if<M>(&whichever);
    return found != nullptr ? std::optional<M>(*found) : std::nullopt;
  }
  [[nodiscard]] bool is_marker() const { return traits().work == Work::marks; }
  [[nodiscard]] bool is_conditional() const { return traits().work == Work::steers; }
  [[nodiscard]] bool runs_users_code() const { return effects().reach == Reach::inferred; }

  [[nodiscard]] const View& view(std::size_t i) const { return std::get<View>(operands[i]); }
  [[nodiscard]] Operands in(const Recording& recording) const {
    return {recording, operands, where};
  }
};

/// Null unless that is what a recording has.
inline const WholeGraph* whole_graph_in(const Recording& recording) {
  return recording.nodes.size() == 1 ? std::get_if<WholeGraph>(&recording.operation(0).kind)
                                     : nullptr;
}

/// Why an imported kernel has declarations.
inline constexpr std::string_view may_reach_neighbour =
    "an index is not known, and could lead to the memory beside its own";

}  // namespace holdfast::detail::ir
