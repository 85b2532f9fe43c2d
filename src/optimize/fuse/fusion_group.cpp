#include "optimize/fuse/fusion_group.hpp"

#include <algorithm>

#include "ir/operation.hpp"

namespace holdfast::detail::optimize {
namespace {

bool conflict(const FusionGroup::Touch& a, const FusionGroup::Touch& b) {
  return (a.access.writes || b.access.writes) && a.access.overlaps(b.access);
}

/// What the code does decides, and not whether a pointer is const.
std::vector<FusionGroup::Touch> touches_of(const Calls& calls, const FusionGroup::Part& part) {
  std::vector<FusionGroup::Touch> touches;
  for (std::size_t i = 0; i < part.call->arguments.size(); ++i) {
    if (part.call->touches(i)) touches.push_back({calls.access(part.node, *part.call, i), part, i});
  }
  return touches;
}

/// Loads that are marked read-only may pass stores, and lose the mark if an earlier part writes
/// their bytes.
bool relies_on_read_only_loads(const FusionGroup::Touch& touch, const Pattern& pattern) {
  const analysis::KernelInfo& kernel = *touch.part.call->kernel;
  bool has_stored = kernel.has_loop;
  return pattern.has_many_accesses &&
         std::ranges::any_of(kernel.accesses, [&](const analysis::ArgumentAccess& access) {
           has_stored = has_stored || access.instruction->opcode.writes;
           return has_stored && access.goes_to(touch.argument) &&
                  access.instruction->opcode.has("nc");
         });
}

}  // namespace

FusionGroup::Load FusionGroup::Load::operator+(const Load& other) const {
  return {parts + other.parts,
          cost + other.cost,
          operations + other.operations,
          argument_bytes + other.argument_bytes,
          local_bytes + other.local_bytes,
          shared_bytes + other.shared_bytes};
}

bool FusionGroup::Load::fits() const {
  return parts <= most_parts && operations <= 8000 && argument_bytes <= 4000 &&
         local_bytes <= 512 && shared_bytes <= 16U << 10U;
}

bool FusionGroup::suits(std::uint64_t block) const {
  return block_ != 0 ? block == block_ : block >= 64 || threads_ <= block;
}

std::size_t FusionGroup::time(Calls& calls) const {
  std::size_t time = 0;
  for (const Part& part : parts_) time += calls.time_of(*part.call);
  return time;
}

std::optional<std::size_t> FusionGroup::time_added(Calls& calls, ir::Id node, Call& call) const {
  const analysis::KernelInfo& kernel = *call.kernel;
  if (call.cost > cost::most_light || kernel.synchronises || is_folded_ ||
      (!parts_.empty() && call.grid.threads() != threads_) ||
      calls.time_of_a_thread(call) > cost::most_light)
    return std::nullopt;
  const bool loads = std::ranges::any_of(touches_of(calls, {node, &call}), [&](const Touch& touch) {
    return kernel.reads[touch.argument] && std::ranges::none_of(touches_, [&](const Touch& old) {
             return old.access.same_range(touch.access);
           });
  });
  return loads || parts_.empty() ? analysis::trip_to_memory : 0;
}

bool FusionGroup::shares_memory(const Calls& calls, ir::Id node, Call& call) const {
  return std::ranges::any_of(touches_of(calls, {node, &call}), [&](const Touch& touch) {
    return std::ranges::any_of(touches_,
                               [&](const Touch& old) { return old.access.overlaps(touch.access); });
  });
}

FusionGroup::Load FusionGroup::load_of(const Call& call, const std::vector<Touch>& touches) const {
  const analysis::KernelInfo& kernel = *call.kernel;
  const bool is_new =
      std::ranges::none_of(parts_, [&](const Part& part) { return part.call == &call; });
  Load load{1,
            cost::of_all_threads(call.cost, call.grid.threads()),
            kernel.size,
            0,
            kernel.local_bytes,
            is_new ? kernel.shared_bytes + call.shared_bytes : 0};
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    // No more than an estimate of what is left once arguments that are the same share a slot.
    const auto touch = std::ranges::find(touches, i, &Touch::argument);
    const std::string& value = call.arguments[i].value;
    const auto has_range = [&](const Touch& old) { return old.access.same_range(touch->access); };
    const auto has_value = [&](const Part& old) {
      return std::ranges::count(old.call->arguments, value, &analysis::Argument::value) > 0;
    };
    const bool repeats = touch != touches.end()
                             ? std::ranges::any_of(touches_, has_range)
                             : value.size() > 8 && std::ranges::any_of(parts_, has_value);
    if (!repeats)
      load.argument_bytes +=
          core::round_up(call.arguments[i].buffer_bytes ? 8 : call.types[i]->size, 8);
  }
  return load;
}

std::optional<Refusal> FusionGroup::spread(Calls& calls, Part& part,
                                           const std::vector<Touch>& touches,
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
          return refusal(
              *touch, "its read-only loads (__restrict__, __ldg) could no longer pass its stores");
      }
      const analysis::Dependence found = calls.dependence(
          {&calls.pattern(*earlier.part.call, earlier.argument), earlier.part.stride},
          {&calls.pattern(*part.call, later.argument), part.stride},
          static_cast<std::int64_t>(later.access.begin - earlier.access.begin), tried);
      if (found == analysis::Dependence::any)
        return refusal(later, "its threads share elements with other blocks of an earlier kernel");
      if (found == analysis::Dependence::unknown)
        return refusal(later,
                       "its threads may share elements with other blocks of an earlier kernel");
      if (found != analysis::Dependence::same_block) continue;
      block = tried;
      part.follows_barrier = part.follows_barrier || earlier.barriers == barriers_;
    }
  }
  return std::nullopt;
}

bool FusionGroup::thins(Calls& calls, Part& part, std::vector<Touch>& touches,
                        std::uint64_t& block) const {
  const Call& call = *part.call;
  const std::uint64_t own = call.grid.threads();
  if (is_folded_ || !call.kernel->may_be_reshaped || call.fit == Call::Fit::at_most ||
      cost::fills_the_gpu(threads_) || threads_ <= own || threads_ % own != 0 ||
      call.cost > cost::most_thinned)
    return false;
  Part thinned{part.node, part.call, false, static_cast<std::uint32_t>(threads_ / own)};
  std::uint64_t tried = block_;
  if (spread(calls, thinned, touches, tried) || (tried != 0 && !suits(tried))) return false;
  for (Touch& touch : touches) touch.part = thinned;
  part = thinned;
  block = tried;
  return true;
}

bool FusionGroup::folds(Calls& calls, const Part& part, std::uint64_t block) const {
  std::uint64_t work = 0;
  const auto can_fold = [&](const Part& one) {
    Call& call = *one.call;
    if (one.stride > 1) return false;
    if (call.grid.threads() <= block) return true;
    work += call.grid.threads() * call.cost;
    if (!call.kernel->may_be_reshaped || call.grid.threads() > 4 * block ||
        work > cost::most_work_of_one_block)
      return false;
    return std::ranges::all_of(touches_of(calls, one), [&](const Touch& touch) {
      constexpr std::size_t one_line = 128;
      return *call.arguments[touch.argument].buffer_bytes <= one_line ||
             calls.is_coalesced(calls.pattern(call, touch.argument));
    });
  };
  return can_fold(part) && (is_folded_ || std::ranges::all_of(parts_, can_fold));
}

std::optional<Refusal> FusionGroup::add(Calls& calls, ir::Id node, Call& call) {
  Part part{node, &call};
  std::vector<Touch> touches = touches_of(calls, part);
  const Load load = load_ + load_of(call, touches);
  const analysis::KernelInfo& kernel = *call.kernel;
  const std::uint64_t own = call.grid.block_size();
  std::uint64_t block = kernel.may_be_reshaped ? block_ : own;
  bool is_folded = is_folded_;
  if (!parts_.empty()) {
    if (!load.fits()) return Refusal{"the fused kernel would be too large"};
    const auto is_busy = [](const Part& one) { return one.call->cost > cost::most_streaming; };
    if (cost::fills_the_gpu(std::max(threads_, call.grid.threads())) &&
        (is_busy(part) || std::ranges::any_of(parts_, is_busy)))
      return Refusal{"they fill the GPU, and do too much for each byte to gain"};
    if (calls.recording().nodes[node].priority != calls.recording().nodes[parts_[0].node].priority)
      return Refusal{"their priorities differ"};
    if (block != 0 &&
        (!suits(block) || (block < 64 && own != block && call.grid.threads() > block)))
      return Refusal{"they need blocks of different sizes; launch them with the same blockDim"};
    if (const auto refusal =
            is_folded ? Refusal{"it is too large for the one block that runs the others", node}
                      : spread(calls, part, touches, block);
        refusal && !thins(calls, part, touches, block)) {
      block = !kernel.may_be_reshaped ? own
              : block_ != 0
                  ? block_
                  : std::min<std::uint64_t>(
                        1024, core::round_up(std::max(threads_, call.grid.threads()), 32));
      if (!folds(calls, part, block)) return refusal;
      is_folded = part.follows_barrier = true;
    }
    if (!calls.can_be_followed(*parts_.back().call))
      return Refusal{
          "some of its threads may end while others still synchronise; let all reach each "
          "__syncthreads()",
          parts_.back().node};
    for (const Part& one : {parts_.back(), part}) {
      if (calls.pinned(*one.call->callee) == nullptr)
        return Refusal{one.call->callee->why_unpinned(), one.node};
    }
  }

  part.follows_barrier = part.follows_barrier || (uses_shared_memory_ && kernel.uses_shared_memory);
  if (part.follows_barrier) ++barriers_;
  const std::optional<std::size_t> light =
      light_time_ && !part.follows_barrier ? time_added(calls, node, call) : std::nullopt;
  light_time_ = light ? std::optional(*light_time_ + *light) : std::nullopt;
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
  uses_shared_memory_ = uses_shared_memory_ || kernel.uses_shared_memory;
  return std::nullopt;
}

}  // namespace holdfast::detail::optimize
