#include "optimize/lane.hpp"

#include <algorithm>

#include "ir/operation.hpp"

namespace holdfast::detail::optimize {
namespace {

// What one multiprocessor does in about the time of a dependent launch, in threads times cost.
constexpr std::uint64_t work_worth_a_launch = std::uint64_t{4096} * 32;

// A thinned part takes a whole warp's time for one thread's work.
constexpr std::size_t most_cost_thinned = 200;

bool conflict(const Lane::Touch& a, const Lane::Touch& b) {
  return (a.access.writes || b.access.writes) && a.access.overlaps(b.access);
}

/// What the code does decides, and not whether a pointer is const.
std::vector<Lane::Touch> touches_of(const Calls& calls, const Lane::Part& part) {
  std::vector<Lane::Touch> touches;
  for (std::size_t i = 0; i < part.call->arguments.size(); ++i) {
    if (part.call->touches(i)) touches.push_back({calls.access(part.node, *part.call, i), part, i});
  }
  return touches;
}

/// Loads that are marked read-only may pass stores, and lose the mark if an earlier part writes
/// their bytes.
bool relies_on_read_only_loads(const Lane::Touch& touch, const Pattern& pattern) {
  const Callee& callee = *touch.part.call->callee;
  if (!pattern.has_many_accesses) return false;
  bool has_stored = callee.listing.has_loop;
  return std::ranges::any_of(callee.listing.operations, [&](const ptx::Operation& operation) {
    has_stored = has_stored || (operation.writes && callee.origins.argument_of(operation));
    return has_stored && callee.origins.argument_of(operation) == touch.argument &&
           callee.listing.instruction_of(operation).has(".nc");
  });
}

}  // namespace

Lane::Load Lane::Load::operator+(const Load& other) const {
  return {parts + other.parts,
          cost + other.cost,
          operations + other.operations,
          argument_bytes + other.argument_bytes,
          local_bytes + other.local_bytes,
          shared_bytes + other.shared_bytes};
}

bool Lane::Load::fits() const {
  return parts <= most_parts && operations <= 8000 && argument_bytes <= 4000 &&
         local_bytes <= 512 && shared_bytes <= 16U << 10U;
}

bool Lane::suits(std::uint64_t block) const {
  return block_ != 0 ? block == block_ : block >= 64 || threads_ <= block;
}

Lane::Load Lane::load_of(const Call& call, const std::vector<Touch>& touches) const {
  const ptx::Listing& listing = call.listing();
  const bool is_new =
      std::ranges::none_of(parts_, [&](const Part& part) { return part.call == &call; });
  Load load{1,
            call.cost * (1 + call.grid.threads() / (1U << 15U)),
            listing.operations.size(),
            0,
            listing.local_bytes,
            is_new ? listing.shared_bytes + call.shared_bytes : 0};
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    // No more than an estimate of what is left once arguments that are the same share a slot.
    const auto touch = std::ranges::find(touches, i, &Touch::argument);
    const bool repeats =
        touch != touches.end() && std::ranges::any_of(touches_, [&](const Touch& old) {
          return old.access.same_range(touch->access);
        });
    if (!repeats)
      load.argument_bytes +=
          core::round_up(call.arguments[i].buffer_bytes ? 8 : call.types[i]->size, 8);
  }
  return load;
}

std::optional<Refusal> Lane::spread(Calls& calls, Part& part, const std::vector<Touch>& touches,
                                    std::uint64_t& block) const {
  const std::uint64_t own = part.call->grid.block_size();
  const std::uint64_t tried = block != 0 ? block : own >= 64 ? own : 256;
  for (const Touch& later : touches) {
    for (const Touch& earlier : touches_) {
      if (!conflict(earlier, later)) continue;
      const auto refusal = [&](const Touch& touch, std::string_view why) {
        return Refusal{why, touch.part.node, calls.view(touch.part.node, touch.argument)};
      };
      if ((moves(earlier.access.window) || moves(later.access.window)) &&
          !earlier.access.same_start(later.access))
        return refusal(later, "its window moves against that of an earlier kernel");
      for (const Touch* touch : {&later, &earlier}) {
        const Pattern& pattern = calls.pattern(*touch->part.call, touch->argument);
        if (!pattern.problem.empty()) return refusal(*touch, pattern.problem);
        if (relies_on_read_only_loads(*touch, pattern))
          return refusal(*touch, "its read-only loads could no longer pass its stores");
      }
      const ptx::Sharing sharing = calls.sharing(
          {&calls.pattern(*earlier.part.call, earlier.argument), earlier.part.stride},
          {&calls.pattern(*part.call, later.argument), part.stride},
          static_cast<std::int64_t>(later.access.begin - earlier.access.begin), tried);
      if (sharing == ptx::Sharing::several_blocks)
        return refusal(later, "its threads share elements with other blocks of an earlier kernel");
      if (sharing != ptx::Sharing::one_block) continue;
      block = tried;
      part.follows_barrier = part.follows_barrier || earlier.barriers == barriers_;
    }
  }
  return std::nullopt;
}

bool Lane::thins(Calls& calls, Part& part, std::vector<Touch>& touches,
                 std::uint64_t& block) const {
  const Call& call = *part.call;
  const std::uint64_t own = call.grid.threads();
  if (is_folded_ || !call.listing().may_be_reshaped || call.fit == Call::Fit::at_most ||
      threads_ <= own || threads_ % own != 0 || call.cost > most_cost_thinned)
    return false;
  Part thinned{part.node, part.call, false, static_cast<std::uint32_t>(threads_ / own)};
  std::uint64_t tried = block_;
  if (spread(calls, thinned, touches, tried) || (tried != 0 && !suits(tried))) return false;
  for (Touch& touch : touches) touch.part = thinned;
  part = thinned;
  block = tried;
  return true;
}

bool Lane::folds(Calls& calls, const Part& part, std::uint64_t block) const {
  std::uint64_t work = 0;
  const auto can_fold = [&](const Part& one) {
    Call& call = *one.call;
    if (one.stride > 1) return false;
    if (call.grid.threads() <= block) return true;
    work += call.grid.threads() * call.cost;
    if (!call.listing().may_be_reshaped || call.grid.threads() > 4 * block ||
        work > work_worth_a_launch)
      return false;
    return std::ranges::all_of(touches_of(calls, one), [&](const Touch& touch) {
      constexpr std::size_t one_line = 128;
      return *call.arguments[touch.argument].buffer_bytes <= one_line ||
             calls.pattern(call, touch.argument).is_coalesced;
    });
  };
  return can_fold(part) && (is_folded_ || std::ranges::all_of(parts_, can_fold));
}

std::optional<Refusal> Lane::add(Calls& calls, ir::Id node, Call& call) {
  Part part{node, &call};
  std::vector<Touch> touches = touches_of(calls, part);
  const Load load = load_ + load_of(call, touches);
  const ptx::Listing& listing = call.listing();
  const std::uint64_t own = call.grid.block_size();
  std::uint64_t block = listing.may_be_reshaped ? block_ : own;
  bool is_folded = is_folded_;
  if (!parts_.empty()) {
    if (!load.fits()) return Refusal{"the fused kernel would be too large"};
    if (calls.recording().nodes[node].priority != calls.recording().nodes[parts_[0].node].priority)
      return Refusal{"their priorities differ"};
    if (block != 0 &&
        (!suits(block) || (block < 64 && own != block && call.grid.threads() > block)))
      return Refusal{"they need blocks of different sizes"};
    if (const auto refusal =
            is_folded ? Refusal{"it is too large for the one block that runs the others", node}
                      : spread(calls, part, touches, block);
        refusal && !thins(calls, part, touches, block)) {
      block = !listing.may_be_reshaped ? own
              : block_ != 0
                  ? block_
                  : std::min<std::uint64_t>(
                        1024, core::round_up(std::max(threads_, call.grid.threads()), 32));
      if (!folds(calls, part, block)) return refusal;
      is_folded = part.follows_barrier = true;
    }
    if (!calls.can_be_followed(*parts_.back().call))
      return Refusal{"some of its threads may end while others still synchronise",
                     parts_.back().node};
    for (const Part& one : {parts_.back(), part}) {
      if (calls.pin(*one.call->callee) == nullptr)
        return Refusal{
            "how the assembler contracts its products and sums could not be pinned; write fmaf or "
            "__fmul_rn",
            one.node};
    }
  }

  part.follows_barrier =
      part.follows_barrier || (uses_shared_memory_ && listing.uses_shared_memory);
  if (part.follows_barrier) ++barriers_;
  parts_.push_back(part);
  for (Touch& touch : touches) {
    touch.barriers = barriers_;
    const auto same = std::ranges::find_if(touches_, [&](const Touch& old) {
      return old.part.call == &call && old.argument == touch.argument &&
             old.part.stride == part.stride && old.access.same_range(touch.access);
    });
    (same != touches_.end() ? *same : touches_.emplace_back(touch)) = touch;
  }
  load_ = load;
  block_ = block;
  threads_ = std::max(threads_, call.grid.threads());
  is_folded_ = is_folded;
  uses_shared_memory_ = uses_shared_memory_ || listing.uses_shared_memory;
  return std::nullopt;
}

}  // namespace holdfast::detail::optimize
