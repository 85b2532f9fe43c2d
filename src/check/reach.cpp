#include "check/reach.hpp"

#include <algorithm>

#include "core/limits.hpp"
#include "ir/operation.hpp"

namespace holdfast::detail::check {
namespace {

constexpr std::int64_t most_steps_for_a_slice = 1U << 14U;
constexpr std::int64_t least_steps_for_a_slice = 1U << 6U;
constexpr auto any_length = static_cast<std::int64_t>(core::limits::buffer_bytes);

/// How far its buffer may go on, before a view's start and after it.
analysis::Reach::Range room_around(const ir::Recording& recording, const ir::View& view) {
  const ir::Access whole = whole_of(recording, view.buffer);
  const analysis::Wide start = access_of(recording, view).begin;
  return {whole.begin - start - (ir::moves(view.window.get()) ? view.window->extent : 0),
          whole.end - start};
}

/// Adds the ranges that leave `[0, bytes)` on a side where there is room: by more than one block's
/// share of so many, unless that is 0.
void add_outside(const analysis::Reach& reach, Id argument, analysis::Wide bytes,
                 analysis::Reach::Range room, std::int64_t blocks_of_slack,
                 std::vector<Overreach>& found) {
  for (const bool writes : {false, true}) {
    for (const bool is_certain : {false, true}) {
      auto [begin, end] = reach.ranges.at(writes ? 1 : 0).at(is_certain ? 1 : 0);
      const analysis::Wide slack = blocks_of_slack > 0 ? (end - begin) / blocks_of_slack : 0;
      const bool is_before = begin < -slack && room.begin < 0;
      const bool is_after = end > bytes + slack && room.end > bytes;
      if (!is_before && !is_after) continue;
      if (!reach.is_whole)
        std::tie(begin, end) = std::pair(is_before ? room.begin : begin, is_after ? room.end : end);
      found.push_back({argument, static_cast<std::int64_t>(std::max(begin, room.begin)),
                       static_cast<std::int64_t>(std::min(end, room.end)), writes,
                       is_certain && reach.is_whole && blocks_of_slack == 0});
    }
  }
}

}  // namespace

const analysis::Reach& ReachFinder::reach_of(const code::Kernel& kernel, const analysis::Grid& grid,
                                             std::vector<analysis::Argument> arguments,
                                             Id watched) {
  static const analysis::Reach nothing;
  arguments[watched].buffer_bytes = any_length;
  const CheckedKernel& checked = modules_.checked_kernel(kernel, arguments);
  if (!checked.problem.empty()) return nothing;
  const auto [slice, is_new] = slices_.try_emplace({&checked, watched});
  if (is_new) slice->second = slice_of(*checked.info, arguments, {watched, true});
  if (!slice->second) return nothing;
  std::string values;
  for (std::size_t i = 0; i < arguments.size(); ++i)
    values += slice->second->uses_value[i] ? arguments[i].value : "";
  const auto [known, fresh] = reaches_.try_emplace({&slice->second, grid, std::move(values)});
  if (!fresh) return known->second;
  const std::int64_t share =
      std::clamp(steps_left_ / 16, least_steps_for_a_slice, most_steps_for_a_slice);
  std::int64_t budget = share;
  known->second =
      analysis::reach_of(*slice->second, {&*checked.info, grid, std::move(arguments)}, budget);
  steps_left_ -= share - budget;
  return known->second;
}

std::vector<Overreach> ReachFinder::of(Id node, const ir::Launch& launch) {
  const std::vector<ir::Operand>& operands = recording_.operation(node).operands;
  std::vector<Overreach> found;
  std::optional<LaunchChecks::Given> given;
  for (Id i = 0; i < launch.kernel.parameters.size(); ++i) {
    const auto* view = std::get_if<ir::View>(&operands[i]);
    if (view == nullptr || view->use == ir::Use::declared) continue;
    const analysis::Reach::Range room = room_around(recording_, *view);
    if (room.begin == 0 && room.end <= view->bytes) continue;
    if (!given) given = checks_.given_to(node, launch);
    if (!given->problem.empty() || given->grid.threads() == 0) break;

    std::vector<analysis::Argument> constants = given->arguments;
    bool varies = launch.shape.varying != nullptr;
    for (std::size_t j = 0; j < constants.size(); ++j) {
      if (std::holds_alternative<Value>(operands[j]) || constants[j].value.empty() ||
          launch.kernel.parameters[j].type.kind == Kind::floating)
        continue;
      constants[j].value.clear();
      varies = true;
    }
    const std::size_t before = found.size();
    add_outside(reach_of(launch.kernel, given->grid, given->arguments, i), i, view->bytes, room, 0,
                found);
    if (!varies) continue;
    // Once it is seen to go outside, other params may take it anywhere.
    if (found.size() > before) {
      const bool writes =
          recording_.nodes[node].effects->stores[i] != analysis::MemoryEffects::Stores::never;
      found.push_back({i, static_cast<std::int64_t>(room.begin),
                       static_cast<std::int64_t>(room.end), writes, false});
      continue;
    }
    // A param is what stops the last block, or a loop, at the end of most slices. `launch` sees to
    // that. But a grid that is far larger than the slice is meant for more.
    const analysis::Reach& ever = reach_of(launch.kernel, given->grid, constants, i);
    const auto& [x, y, z] = given->grid.blocks;
    if (ever.is_whole && !ever.has_open_loop)
      add_outside(ever, i, view->bytes, room, z > 1 ? z : y > 1 ? y : x, found);
  }
  return found;
}

}  // namespace holdfast::detail::check
