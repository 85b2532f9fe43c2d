#include "optimize/welds.hpp"

#include <gsl/narrow>

#include <algorithm>

#include "compile/weld.hpp"
#include "optimize/reshape.hpp"
#include "optimize/slots.hpp"

namespace holdfast::detail::optimize {
namespace {

/// The size of each of a touch's accesses, if all are plain loads and stores of one whole register.
std::optional<std::size_t> word_of(const Lane::Touch& touch) {
  const Callee& callee = *touch.part.call->callee;
  std::optional<std::size_t> word;
  for (const ptx::Operation& operation : callee.listing.operations) {
    if (callee.origins.argument_of(operation) != touch.argument) continue;
    const ptx::Instruction& instruction = callee.listing.instruction_of(operation);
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
  std::vector<Calls::Dealt> patterns;
  for (const Lane::Touch& touch : lane.touches()) {
    if (!touch.access.overlaps(range)) continue;
    Pattern* const pattern =
        touch.part.call->patterns[touch.argument];  // null if no other part touches it
    const std::optional<std::size_t> own = word_of(touch);
    if (!touch.access.same_range(range) || !own || word.value_or(*own) != own || pattern == nullptr)
      return std::nullopt;
    word = own;
    const Calls::Dealt dealt{pattern, touch.part.stride};
    if (std::ranges::count(patterns, dealt) == 0) patterns.push_back(dealt);
  }
  return calls.is_one_to_one(patterns) ? word : std::nullopt;
}

class Drafter {
 public:
  Drafter(Calls& calls, std::span<const std::size_t> mentions)
      : calls_(calls), recording_(calls.recording()), mentions_(mentions), slots_(calls) {}

  Draft run(std::span<const Lane> lanes) && {
    const std::uint64_t fixed = std::ranges::max(lanes, {}, &Lane::block).block();
    const std::uint64_t threads = std::ranges::max(lanes, {}, &Lane::threads).threads();
    draft_.text.block =
        fixed != 0 ? fixed : std::min<std::uint64_t>(256, core::round_up(threads, 32));
    draft_.weld.shape = {{0, 1, 1}, {gsl::narrow<unsigned>(draft_.text.block), 1, 1}};
    for (const Lane& lane : lanes) draft_.weld.cost = std::max(draft_.weld.cost, lane.load().cost);
    draft_.weld.waits = !mentions_.empty() && calls_.gpu() >= 90;
    for (const Lane& lane : lanes) add_lane(lane);
    draft_.text.waits = draft_.weld.waits;
    if (lanes.size() > 1 || lanes[0].is_folded())
      draft_.weld.least_threads = draft_.weld.shape.grid[0] * draft_.text.block;
    if (lanes.size() == 1 && lanes[0].parts().size() == 1) reshape(lanes[0].parts()[0]);
    draft_.text.slots = std::move(slots_.sizes);
    draft_.weld.slots = std::move(slots_.sources);
    return std::move(draft_);
  }

 private:
  /// How many threads run is an argument, so that calls which differ only in that share a kernel.
  void reshape(const Lane::Part& part) {
    const Reshaping reshaping = reshaping_of(calls_, *part.call);
    ptx::Weld::Part& written = draft_.text.lanes[0].parts[0];
    written.order = reshaping.order;
    written.limit = slots_.for_number(part.node, reshaping.threads);
    draft_.weld.least_threads = reshaping.threads;
    draft_.weld.shape.grid[0] =
        gsl::narrow<unsigned>((reshaping.threads + draft_.text.block - 1) / draft_.text.block);
  }

  /// Whether a range is scratch that the lane alone names.
  [[nodiscard]] bool dies_in(const Lane& lane, const ir::Access& range) const {
    if (mentions_.empty() || recording_.buffers[range.buffer].storage != ir::Storage::scratch)
      return false;
    std::map<ir::Id, std::size_t> here;  // for each buffer that has this storage
    for (const Lane::Part& part : lane.parts()) {
      for (std::size_t i = 0; i < part.call->arguments.size(); ++i) {
        if (!part.call->arguments[i].buffer_bytes) continue;
        if (const ir::Access access = calls_.access(part.node, *part.call, i);
            access.space == range.space)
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
          &pinned.listing, &pinned.origins, call.grid, {}, {}, part.follows_barrier, part.stride});
      if (!code::summary_of(*call.callee->kernel, calls_.gpu())->obstacle.empty())
        draft_.weld.waits = false;
      assume_shape(draft_.weld, part.node, call);
      if (call.fit == Call::Fit::at_most) {
        written.limit = slots_.for_threads(part.node);
      } else {
        draft_.weld.least_threads =
            std::max(draft_.weld.least_threads, call.grid.threads() * part.stride);
      }
      for (std::size_t i = 0; i < call.arguments.size(); ++i) {
        written.slots.push_back(slots_.for_argument(part.node, call, i));
        const bool is_touched = pinned.origins.reads[i] || pinned.origins.writes[i];
        written.treatments.push_back(is_touched ? treatment_of(calls_.access(part.node, call, i))
                                                : ptx::Weld::Treatment{});
      }
      draft_.weld.shape.shared_bytes =
          std::max(draft_.weld.shape.shared_bytes, gsl::narrow<unsigned>(call.shared_bytes));
    }
  }

  Calls& calls_;
  const ir::Recording& recording_;
  std::span<const std::size_t> mentions_;
  Slots slots_;
  Draft draft_;
};

}  // namespace

void assemble_welds(WeldKernels& kernels, code::Architecture gpu) {
  // Starting the assembler takes longer than a weld does, so they go as one module. The map's order
  // is by address, and would not find that in the cache again.
  const auto name_of = [](const WeldKernel& one) {
    return core::cat("holdfast_fused_", one.number);
  };
  std::vector<std::string> texts(kernels.size());
  for (const auto& [weld, one] : kernels) texts[one.number] = print(weld, name_of(one));
  const auto all = kernels.empty() ? nullptr : compile::assemble_module(core::join(texts, ""), gpu);
  for (auto& [weld, one] : kernels)
    one.kernel = all ? code::own_kernel(all, name_of(one))
                     : compile::assemble_kernel(texts[one.number], name_of(one), gpu);
}

Draft draft_weld(Calls& calls, std::span<const Lane> lanes, std::span<const std::size_t> mentions) {
  return Drafter(calls, mentions).run(lanes);
}

}  // namespace holdfast::detail::optimize
