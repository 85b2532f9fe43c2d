#include "optimize/fuse/drafts.hpp"

#include <gsl/narrow>

#include <algorithm>

#include "compile/rewritten.hpp"
#include "core/parallel.hpp"
#include "kernel/module_writer.hpp"
#include "optimize/fuse/reshape.hpp"
#include "optimize/recipes.hpp"
#include "optimize/slots.hpp"

namespace holdfast::detail::optimize {
namespace {

/// The size of each of a touch's accesses, if all are plain loads and stores of one whole register.
std::optional<std::size_t> word_of(const FusionGroup::Touch& touch) {
  const analysis::KernelInfo& info = *touch.part.call->kernel;
  std::optional<std::size_t> word;
  for (const analysis::ArgumentAccess& access : info.accesses) {
    if (!access.goes_to(touch.argument)) continue;
    const kernel::Instruction& one = *access.instruction;
    const kernel::Opcode& opcode = one.opcode;
    const bool loads = opcode.op == kernel::Op::ld && one.layout == "r[i]";
    if (access.is_ambiguous || (!loads && (opcode.op != kernel::Op::st || one.layout != "[i]i")))
      return std::nullopt;
    const kernel::Operand value = loads ? one.results[0] : one.inputs[1];
    const bool is_whole =
        value.is_constant() ||
        (value.is_value() && bytes_of(info.function->types[value.index]) == opcode.bytes());
    if (!is_whole || (opcode.bytes() != 4 && opcode.bytes() != 8) ||
        word.value_or(opcode.bytes()) != opcode.bytes())
      return std::nullopt;
    word = opcode.bytes();
  }
  return word;
}

/// The size of the one element of this range that each thread has, and no other thread touches.
std::optional<std::size_t> cell_for(Calls& calls, const FusionGroup& group,
                                    const ir::Access& range) {
  std::optional<std::size_t> word;
  std::vector<Calls::Placed> patterns;
  for (const FusionGroup::Touch& touch : group.touches()) {
    if (!touch.access.overlaps(range)) continue;
    const std::optional<std::size_t> own = word_of(touch);
    // A range that just one part touches has no pattern yet, and needs no cell.
    if (!touch.access.same_range(range) || !own || word.value_or(*own) != own ||
        (touch.part.call->patterns[touch.argument] == nullptr &&
         !cost::traffic_counts(group.threads())))
      return std::nullopt;
    Pattern* const pattern = &calls.pattern(*touch.part.call, touch.argument);
    word = own;
    const Calls::Placed placed{pattern, touch.part.stride};
    if (std::ranges::count(patterns, placed) == 0) patterns.push_back(placed);
  }
  return calls.is_one_to_one(patterns) ? word : std::nullopt;
}

class Drafter {
 public:
  Drafter(Calls& calls, std::span<const std::size_t> mentions)
      : calls_(calls), recording_(calls.recording()), mentions_(mentions), slots_(calls) {}

  Draft run(std::span<const FusionGroup> groups) && {
    const std::uint64_t fixed = std::ranges::max(groups, {}, &FusionGroup::block).block();
    const std::uint64_t threads = std::ranges::max(groups, {}, &FusionGroup::threads).threads();
    draft_.plan.block =
        fixed != 0 ? fixed : std::min<std::uint64_t>(256, core::round_up(threads, 32));
    draft_.kernel.shape = {{0, 1, 1}, {gsl::narrow<unsigned>(draft_.plan.block), 1, 1}};
    for (const FusionGroup& group : groups)
      draft_.kernel.cost = std::max(draft_.kernel.cost, group.load().cost);
    draft_.kernel.waits = !mentions_.empty() && calls_.gpu() >= 90 && !cost::fills_the_gpu(threads);
    for (const FusionGroup& group : groups) add_group(group);
    draft_.plan.waits = draft_.kernel.waits;
    if (groups.size() > 1 || groups[0].is_folded())
      draft_.kernel.least_threads = draft_.kernel.shape.grid[0] * draft_.plan.block;
    if (groups.size() == 1 && groups[0].parts().size() == 1) reshape(groups[0].parts()[0]);
    draft_.plan.slots = std::move(slots_.sizes);
    draft_.kernel.slots = std::move(slots_.sources);
    return std::move(draft_);
  }

 private:
  /// How many threads run is an argument, so that calls which differ only in that share a kernel.
  void reshape(const FusionGroup::Part& part) {
    const Reshaping reshaping = reshaping_of(calls_, *part.call);
    if (!reshaping.pays) return;
    rewrite::FusionPlan::Part& written = draft_.plan.sequences[0].parts[0];
    written.order = reshaping.order;
    written.limit = slots_.for_number(part.node, reshaping.threads);
    draft_.kernel.least_threads = reshaping.threads;
    draft_.kernel.shape.grid[0] =
        gsl::narrow<unsigned>((reshaping.threads + draft_.plan.block - 1) / draft_.plan.block);
  }

  /// Such as `if (i < n)`: with only the threads that pass it running, it need not be tested.
  void settle_guards(const FusionGroup::Part& part, rewrite::FusionPlan::Part& written) {
    Call& call = *part.call;
    if (call.fit != Call::Fit::constant || part.stride > 1 || !call.kernel->may_be_reshaped ||
        call.kernel->function->blocks.size() == 1)
      return;
    auto [count, turns] = calls_.busy_threads(call);
    if (turns.empty()) return;
    written.turns = std::move(turns);
    if (count == call.grid.threads() && count % draft_.plan.block == 0) return;
    const auto [limit, is_new] = limits_.try_emplace(count);
    if (is_new) limit->second = slots_.for_number(part.node, gsl::narrow<std::uint32_t>(count));
    written.limit = limit->second;
  }

  /// Whether a range is scratch that the group alone names.
  [[nodiscard]] bool dies_in(const FusionGroup& group, const ir::Access& range) const {
    if (mentions_.empty() || range.buffer == ir::none ||
        recording_.buffers[range.buffer].storage != ir::Storage::scratch)
      return false;
    std::map<ir::Id, std::size_t> here;  // for each buffer that has this storage
    for (const FusionGroup::Part& part : group.parts()) {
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

  /// Where traffic counts, what is only read stays in a register too, and of several stores only
  /// the last is made.
  rewrite::FusionPlan::Treatment choose_treatment(const FusionGroup& group, const ir::Access& range,
                                                  std::vector<rewrite::FusionPlan::Cell>& cells) {
    using enum rewrite::FusionPlan::Cell::Stores;
    constexpr std::size_t most_cells = 24;
    constexpr std::ptrdiff_t most_deferred = 8;  // each takes two more registers
    std::size_t users = 0, writers = 0;
    for (const FusionGroup::Part& part : group.parts()) {
      for (std::size_t i = 0; i < part.call->arguments.size(); ++i) {
        if (!part.call->touches(i) || !calls_.access(part.node, *part.call, i).overlaps(range))
          continue;
        ++users;
        writers += part.call->kernel->writes[i] ? 1U : 0U;
      }
    }
    const bool streams = cost::traffic_counts(group.threads());
    const bool dies = writers > 0 && dies_in(group, range);
    const bool has_room =
        cells.size() < most_cells || (dies && cells.size() < FusionGroup::most_parts);
    const bool is_wanted = streams ? users > 1 : writers > 0;
    const auto bytes =
        is_wanted && has_room && !group.is_folded() ? cell_for(calls_, group, range) : std::nullopt;
    if (!bytes) return {writers > 0};
    // Threads that leave the last part early would come to the store, and not end.
    const bool defers =
        streams && writers > 1 && calls_.can_be_followed(*group.parts().back().call) &&
        std::ranges::count(cells, deferred, &rewrite::FusionPlan::Cell::stores) < most_deferred;
    cells.push_back({*bytes, dies ? dropped : defers ? deferred : kept});
    return {writers > 0, cells.size() - 1};
  }

  void add_group(const FusionGroup& group) {
    rewrite::FusionPlan::Sequence& out = draft_.plan.sequences.emplace_back();
    out.blocks = (group.threads() + draft_.plan.block - 1) / draft_.plan.block;
    draft_.kernel.shape.grid[0] += gsl::narrow<unsigned>(out.blocks);
    draft_.kernel.local_bytes += group.load().local_bytes;

    std::map<std::array<std::uint64_t, 3>, rewrite::FusionPlan::Treatment> treatments;
    const auto treatment_of = [&](const ir::Access& range) {
      const auto [entry, fresh] = treatments.try_emplace({range.space, range.begin, range.end});
      if (fresh && group.parts().size() > 1)
        entry->second = choose_treatment(group, range, out.cells);
      return entry->second;
    };
    for (const FusionGroup::Part& part : group.parts()) {
      const Call& call = *part.call;

      rewrite::FusionPlan::Part& written = out.parts.emplace_back(rewrite::FusionPlan::Part{
          calls_.pinned(*call.callee), call.grid, {}, {}, part.follows_barrier, part.stride});
      const analysis::KernelSummary& summary =
          *code::summary_of(*call.callee->kernel, calls_.gpu());
      if (!summary.obstacle.empty() && !summary.needs_only_variables) draft_.kernel.waits = false;
      add_assumptions(calls_, draft_.kernel, part.node, call);
      if (call.fit == Call::Fit::at_most) {
        written.limit = slots_.for_threads(part.node);
      } else {
        draft_.kernel.least_threads =
            std::max(draft_.kernel.least_threads, call.grid.threads() * part.stride);
      }
      if (group.parts().size() > 1 && !group.is_folded()) settle_guards(part, written);
      for (std::size_t i = 0; i < call.arguments.size(); ++i) {
        written.slots.push_back(slots_.for_argument(part.node, call, i));

        written.treatments.push_back(call.touches(i)
                                         ? treatment_of(calls_.access(part.node, call, i))
                                         : rewrite::FusionPlan::Treatment{});
      }
      draft_.kernel.shape.shared_bytes =
          std::max(draft_.kernel.shape.shared_bytes, gsl::narrow<unsigned>(call.shared_bytes));
    }
  }

  Calls& calls_;
  const ir::Recording& recording_;
  std::span<const std::size_t> mentions_;
  Slots slots_;
  std::map<std::uint64_t, std::size_t> limits_;  // the slot of each
  Draft draft_;
};

}  // namespace

void assemble_fused(FusedKernels& kernels, code::Architecture gpu) {
  // Starting the assembler takes as long as about this many instructions do, so small kernels go as
  // one module. The map's order is by address, and would not find that in the cache again.
  constexpr std::size_t least_in_a_module = 1500;
  std::vector<FusedKernels::value_type*> in_order(kernels.size());
  for (auto& entry : kernels) in_order[entry.second.number] = &entry;
  std::vector<std::vector<FusedKernels::value_type*>> modules;
  std::size_t size = least_in_a_module;
  for (auto* const entry : in_order) {
    if (size >= least_in_a_module) modules.emplace_back(), size = 0;
    modules.back().push_back(entry);
    for (const auto& sequence : entry->first.sequences) {
      for (const auto& part : sequence.parts) size += part.kernel->size;
    }
  }
  const auto assemble_together = [&](std::span<FusedKernels::value_type* const> entries) {
    const auto name_of = [](const NumberedKernel& one) {
      return core::cat("holdfast_fused_", one.number);
    };
    const auto write = [&] {
      kernel::ModuleWriter writer;
      for (const auto* const entry : entries)
        writer.add(fused(entry->first), name_of(entry->second));
      return std::move(writer).finish();
    };
    std::string recipe;
    bool all_wait = true;  // and so are not rewritten again for that
    for (const auto* const entry : entries) {
      recipe += RecipeKey::of("fused", entry->first, entry->second.number);
      all_wait = all_wait && entry->first.waits;
    }
    const auto all = compile::assemble_module(
        recipe, write, gpu, all_wait ? compile::Summarised::no : compile::Summarised::yes);
    for (auto* const entry : entries)
      entry->second.kernel = all ? code::own_kernel(all, name_of(entry->second)) : nullptr;
    return all != nullptr;
  };
  core::in_parallel(modules.size(), [&](std::size_t i) {
    if (assemble_together(modules[i]) || modules[i].size() == 1) return;
    for (auto* const& entry : modules[i]) assemble_together({&entry, 1});
  });
}

Draft draft_fusion(Calls& calls, std::span<const FusionGroup> groups,
                   std::span<const std::size_t> mentions) {
  return Drafter(calls, mentions).run(groups);
}

}  // namespace holdfast::detail::optimize
