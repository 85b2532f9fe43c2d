#include "optimize/welds.hpp"

#include <gsl/narrow>

#include <algorithm>

namespace holdfast::detail::optimize {
namespace {

/// The size of each of a touch's accesses, if all are plain loads and stores of one whole register.
std::optional<std::size_t> word_of(const Lane::Touch& touch) {
  const Callee& callee = *touch.part.call->callee;
  std::optional<std::size_t> word;
  for (const ptx::Operation& operation : callee.listing.operations) {
    if (callee.origins.argument_of(operation) != touch.argument) continue;
    const auto& instruction =
        std::get<ptx::Instruction>((*callee.listing.kernel->body)[operation.statement]);
    if (instruction.root() != "ld" && instruction.root() != "st") return std::nullopt;
    if (instruction.operands.size() != 2 ||
        !instruction.operands[operation.writes ? 1 : 0].parts.empty())
      return std::nullopt;
    const ptx::Register value = operation.writes ? operation.inputs[1].from : operation.results[0];
    const bool is_whole =
        value == ptx::Input::constant ||
        (value >= ptx::first_parameter && callee.listing.register_bytes[value] == operation.bytes);
    if (!is_whole || (operation.bytes != 4 && operation.bytes != 8) ||
        word.value_or(operation.bytes) != operation.bytes)
      return std::nullopt;
    word = operation.bytes;
  }
  return word;
}

/// The size of the one element of this range that each thread has, and no other thread touches.
std::optional<std::size_t> cell_for(Calls& calls, const Lane& lane, const ir::Access& range) {
  std::optional<std::size_t> word;
  std::vector<Pattern*> patterns;
  for (const Lane::Touch& touch : lane.touches()) {
    if (!touch.access.overlaps(range)) continue;
    Pattern* const pattern =
        touch.part.call->patterns[touch.argument];  // null if no other part touches it
    const std::optional<std::size_t> own = word_of(touch);
    if (!touch.access.same_range(range) || !own || word.value_or(*own) != own || pattern == nullptr)
      return std::nullopt;
    word = own;
    if (std::ranges::count(patterns, pattern) == 0) patterns.push_back(pattern);
  }
  return calls.is_one_to_one(patterns) ? word : std::nullopt;
}

class Drafter {
 public:
  Drafter(Calls& calls, std::span<const std::size_t> mentions)
      : calls_(calls), recording_(calls.recording()), mentions_(mentions) {}

  Draft run(std::span<const Lane> lanes) && {
    const std::uint64_t fixed = std::ranges::max(lanes, {}, &Lane::block).block();
    const std::uint64_t threads = std::ranges::max(lanes, {}, &Lane::threads).threads();
    draft_.text.block =
        fixed != 0 ? fixed : std::min<std::uint64_t>(256, core::round_up(threads, 32));
    draft_.weld.shape = {{0, 1, 1}, {gsl::narrow<unsigned>(draft_.text.block), 1, 1}};
    draft_.weld.is_brief =
        std::ranges::all_of(lanes, [](const Lane& lane) { return lane.load().cost <= 2000; });
    for (const Lane& lane : lanes) add_lane(lane);
    return std::move(draft_);
  }

 private:
  std::size_t slot_for(const Lane::Part& part, std::size_t i) {
    const ir::Operand& operand = recording_.operation(part.node).operands[i];
    const bool is_buffer = part.call->arguments[i].buffer_bytes.has_value();
    const Type* type = is_buffer ? type_of<void*> : part.call->types[i];
    const ir::Access own = is_buffer ? calls_.access(part.node, i) : ir::Access{};
    std::vector<ir::Weld::Slot>& slots = draft_.weld.slots;
    const auto same = std::ranges::find_if(slots, [&](const ir::Weld::Slot& slot) {
      const ir::Operand& other = recording_.operation(slot.node).operands[slot.operand];
      if (!is_buffer || !std::holds_alternative<ir::View>(other))
        return slot.type->kind == type->kind && slot.type->size == type->size &&
               same_value(other, operand);
      const ir::Access known = calls_.access(slot.node, slot.operand);
      return known.space == own.space && known.begin == own.begin;
    });
    if (same != slots.end()) return static_cast<std::size_t>(same - slots.begin());
    slots.push_back({part.node, i, type});
    // The kernel may load a class as widely as its size allows.
    draft_.text.slots.push_back(
        {type->size, std::min<std::size_t>(type->size & (0 - type->size), 16)});
    return slots.size() - 1;
  }

  /// Whether a range is scratch that the lane alone names.
  [[nodiscard]] bool dies_in(const Lane& lane, const ir::Access& range) const {
    if (mentions_.empty() || recording_.buffers[range.buffer].storage != ir::Storage::scratch)
      return false;
    std::map<ir::Id, std::size_t> here;  // for each buffer that has this storage
    for (const Lane::Part& part : lane.parts()) {
      for (std::size_t i = 0; i < part.call->arguments.size(); ++i) {
        if (!part.call->arguments[i].buffer_bytes) continue;
        if (const ir::Access access = calls_.access(part.node, i); access.space == range.space)
          ++here[access.buffer];
      }
    }
    return std::ranges::all_of(here,
                               [&](const auto& one) { return one.second == mentions_[one.first]; });
  }

  void add_lane(const Lane& lane) {
    ptx::Weld::Lane& out = draft_.text.lanes.emplace_back();
    out.blocks = (lane.threads() + draft_.text.block - 1) / draft_.text.block;
    draft_.weld.shape.grid[0] += gsl::narrow<unsigned>(out.blocks);
    draft_.weld.local_bytes += lane.load().local_bytes;

    std::map<std::array<std::uint64_t, 3>, ptx::Weld::Treatment> treatments;
    const auto treatment_of = [&](const ir::Access& range) {
      const auto [entry, fresh] = treatments.try_emplace({range.space, range.begin, range.end});
      ptx::Weld::Treatment& treatment = entry->second;
      if (!fresh) return treatment;
      treatment.changes = lane.parts().size() > 1 &&
                          std::ranges::any_of(lane.touches(), [&](const Lane::Touch& touch) {
                            return touch.access.writes && touch.access.overlaps(range);
                          });
      constexpr std::size_t most_cells = 24;
      if (!treatment.changes || lane.is_folded() || out.cell_bytes.size() == most_cells)
        return treatment;
      if (const auto bytes = cell_for(calls_, lane, range)) {
        treatment = {true, out.cell_bytes.size(), dies_in(lane, range)};
        out.cell_bytes.push_back(*bytes);
      }
      return treatment;
    };
    for (const Lane::Part& part : lane.parts()) {
      const Call& call = *part.call;
      const Callee::Pinned& pinned = *calls_.pin(*call.callee);
      ptx::Weld::Part& written = out.parts.emplace_back(ptx::Weld::Part{
          &pinned.listing, &pinned.origins, call.grid, {}, {}, part.follows_barrier});
      for (std::size_t i = 0; i < call.arguments.size(); ++i) {
        written.slots.push_back(slot_for(part, i));
        const bool is_touched = pinned.origins.reads[i] || pinned.origins.writes[i];
        written.treatments.push_back(is_touched ? treatment_of(calls_.access(part.node, i))
                                                : ptx::Weld::Treatment{});
      }
      draft_.weld.shape.shared_bytes =
          std::max(draft_.weld.shape.shared_bytes, gsl::narrow<unsigned>(call.shared_bytes));
    }
  }

  Calls& calls_;
  const ir::Recording& recording_;
  std::span<const std::size_t> mentions_;
  Draft draft_;
};

}  // namespace

Draft draft_weld(Calls& calls, std::span<const Lane> lanes, std::span<const std::size_t> mentions) {
  return Drafter(calls, mentions).run(lanes);
}

}  // namespace holdfast::detail::optimize
