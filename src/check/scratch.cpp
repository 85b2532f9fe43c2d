#include "check/scratch.hpp"

#include <set>

#include "analysis/solver.hpp"
#include "check/allowed_ranges.hpp"
#include "ir/operation.hpp"

namespace holdfast::detail::check {

void ScratchWatch::give_up_on(const ir::View& view) {
  if (is_scratch(view)) written_[view.buffer].add(0, recording_.buffers[view.buffer].bytes);
}

/// As whole elements, since a struct that was written field by field is loaded with its padding.
void ScratchWatch::note_stores(const ir::View& view, const Spans& stores) {
  written_[view.buffer].add(stores, recording_.element(view).size, view.offset);
}

std::vector<Mistake> ScratchWatch::follow_kernel(Id node, const LaunchCheck& check,
                                                 const CheckResult& result) {
  std::map<std::size_t, ir::View> views;  // by argument
  const bool is_plain = check.kernel->untraced.empty() && check.kernel->blind_spot.empty();
  for (const auto& [stated, argument] : allowed_ranges(recording_, node)) {
    if (!is_scratch(stated)) continue;
    const auto view = is_plain && argument != ir::none ? checks_.view_now(stated) : std::nullopt;
    if (!view || result.unknowns.may_write[argument]) give_up_on(stated);
    if (!view) continue;
    views[argument] = *view;
    note_stores(*view, result.first_stores[argument]);  // another thread may have come first
  }

  std::vector<Mistake> found;
  std::set<std::size_t> blamed;
  for (const analysis::Touch& read : result.reads) {
    if (!views.contains(read.argument) || blamed.contains(read.argument)) continue;
    const ir::View& view = views[read.argument];
    const Spans& written = written_[view.buffer];
    const auto is_unwritten = [&](analysis::Wide low, analysis::Wide high) {
      low = std::max<analysis::Wide>(low, 0) + view.offset;  // what is outside is another mistake
      high = std::min<analysis::Wide>(high, analysis::Wide{view.bytes} - read.bytes) + view.offset;
      return low == high ? !written.meets(low, low + read.bytes)
                         : low < high && !written.covers(low, high + 1);
    };
    if (const auto thread = lowest_thread(read.offset, read.box, is_unwritten, budget_)) {
      found.push_back(mistake_in(read, Mistake::Kind::unwritten, check.grid, *thread));
      // For a refusal there may be more, since a load may turn out not to matter.
      if (check.aim == Aim::findings || found.size() >= 8) blamed.insert(read.argument);
    }
  }
  for (const auto& [argument, view] : views) note_stores(view, result.stores[argument]);
  return found;
}

std::vector<Mistake> ScratchWatch::follow_own(Id node) {
  const ir::Operation& operation = recording_.operation(node);
  std::vector<Mistake> found;
  std::vector<ir::View> stored;
  for (const auto& [stated, operand] : allowed_ranges(recording_, node)) {
    const auto view = operand != ir::none ? checks_.view_now(stated) : std::nullopt;
    if (!view) give_up_on(stated);
    if (!view || !is_scratch(stated) || view->bytes == 0) continue;
    if (view->use != ir::Use::reads) {
      stored.push_back(*view);
      continue;
    }
    // It is usual to copy a buffer along with its padding, but not to compute with that, or to take
    // it for a result.
    const Spans& written = written_[view->buffer];
    const std::size_t end = view->offset + view->bytes;
    const bool is_result = aim_ == Aim::findings && operation.means<ir::Assignment>() &&
                           recording_.buffers[operation.view(0).buffer].space == Space::host;
    if (operation.means<ir::Formula>() || is_result ? written.covers(view->offset, end)
                                                    : written.meets(view->offset, end))
      continue;
    found.push_back(
        {.kind = Mistake::Kind::unwritten,
         .argument = operand,
         .offset = static_cast<std::int64_t>(written.gap_from(view->offset) - view->offset),
         .bytes = 1});
  }
  for (const ir::View& view : stored)
    written_[view.buffer].add(view.offset, view.offset + view.bytes);
  return found;
}

std::vector<Mistake> ScratchWatch::follow(Id node, const LaunchChecks::Case* known) {
  const ir::Operation& operation = recording_.operation(node);
  if (known != nullptr) return follow_kernel(node, known->first, known->second);
  if (operation.traits().work == ir::Work::moves || operation.means<ir::Formula>() ||
      operation.is_conditional())
    return follow_own(node);
  if (operation.is_marker()) return {};
  for (const ir::AllowedRange& range : allowed_ranges(recording_, node)) give_up_on(range.view);
  return {};
}

}  // namespace holdfast::detail::check
