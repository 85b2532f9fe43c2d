// A recording with its nodes put in order. Passes rewrite the order, never the recording, so
// handles and messages mean the same before and after them.
#pragma once

#include "ir/guard.hpp"
#include "ir/operation.hpp"

namespace holdfast::detail::ir {

struct Fusion;
struct Tiling;
struct FusedKernel;
struct LoneCall;
struct SpecialisedKernel;
struct Alternatives;

/// What becomes one node of the CUDA graph, or a few in a row.
struct Step {
  /// Its one member, as written.
  struct Single {};
  /// No member: a meeting point for edges.
  struct Join {};
  /// Independent assignments, in one kernel.
  struct Transfers {
    static constexpr std::size_t most = 120;  // what fits in 4 KiB of arguments
  };
  /// Formulas and fills in sequence, in one generated kernel.
  struct Elementwise {
    std::shared_ptr<const Fusion> fusion;  // null until the kernel is generated
  };
  /// Launches and assignments whose PTX was joined into one kernel.
  struct Fused {
    std::shared_ptr<const FusedKernel> rewrite;
  };
  /// Steps of a stencil, or a `repeat` of them, in a few launches on tiles.
  struct Tiled {
    std::shared_ptr<const Tiling> tiling;
  };
  /// Callbacks in sequence, in one.
  struct Callbacks {
    bool polled;  // through the polling thread
  };

  std::variant<Single, Join, Transfers, Elementwise, Fused, Tiled, Callbacks> form = Single{};
  /// Whether the edge from its one predecessor is programmatic.
  bool overlaps = false;
  /// Whether it could be, for a kernel that waits.
  bool may_overlap = false;
  /// Whether it is at either end of such an edge.
  bool chained = false;
  rewrite::Prologue prologue = rewrite::Prologue::none;
  /// Its kernel with that prologue, but with some loads before the wait; or null.
  code::KernelPointer late{};
  /// What runs in the place of its kernel while the shape suits; or null.
  std::shared_ptr<const SpecialisedKernel> specialised{};
  std::shared_ptr<const LoneCall> call{};  // for that, unless the step is fused
  std::vector<Id> members{};               // nodes
  std::vector<Id> after{};                 // earlier steps, ascending

  template <class Form>
  [[nodiscard]] bool is() const {
    return std::holds_alternative<Form>(form);
  }
  [[nodiscard]] bool is_polled() const {
    return is<Callbacks>() && std::get<Callbacks>(form).polled;
  }
};

/// The steps of one scope. Each comes after those that it waits for.
using Schedule = std::vector<Step>;

/// Where an exec keeps its own buffers: in one arena on the device and one on the host.
struct Layout {
  static constexpr std::size_t nowhere = ~std::size_t{0};
  std::vector<std::size_t> offsets{};  // one for each buffer
  std::size_t device_bytes = 0;
  std::size_t host_bytes = 0;
  std::size_t scratch_bytes = 0;  // the last of the device's
};

/// The edges as they were before kernels were fused or tiled. An item is a node or, after those, a
/// join. A step's edges are at its first member, and lead to first members.
struct TrueEdges {
  std::vector<std::vector<Id>> after{};  // for each item
  Id first_join = 0;
};

struct Plan {
  std::shared_ptr<const Recording> recording{};
  std::vector<Schedule> schedules{};  // one for each scope
  /// For each buffer, the buffer whose storage it uses: itself, other scratch, or `none`.
  std::vector<Id> homes{};
  Layout layout{};
  /// The sizes of the device memory that tilings work in. An exec does without if there is no room.
  std::vector<std::size_t> spares{};
  /// For an exec that takes such a kernel apart; null if there is none.
  std::shared_ptr<const TrueEdges> true_edges{};
  /// Under `check_bounds`, one for each kernel node; else null.
  std::shared_ptr<const Guards> guards{};
  /// For an exec to measure, and to start again from; null if kernels are not rewritten.
  std::shared_ptr<const Alternatives> alternatives{};
  /// Nodes that are in no step, so that the plan is right only while they are off.
  std::vector<Id> absent{};
  /// What each pass did, for `explain`.
  std::vector<std::string> notes{};
};

}  // namespace holdfast::detail::ir
