#include <algorithm>
#include <map>

#include "core/parallel.hpp"
#include "ir/fusion.hpp"
#include "optimize/passes.hpp"

namespace holdfast::detail::optimize {

using ir::View;

std::vector<std::size_t> count_mentions(const ir::Recording& recording) {
  std::vector<std::size_t> mentions(recording.buffers.size());
  const auto count = [&](const View& view) { ++mentions[view.buffer]; };
  for (const ir::Node& node : recording.nodes) {
    ir::for_each<View>(node.operation->operands, count);
    std::ranges::for_each(node.declared, count);
  }
  return mentions;
}

Plan generate_kernels(Plan plan, code::Architecture gpu, bool registers) {
  const ir::Recording& recording = *plan.recording;
  std::vector<std::size_t> mentions;
  std::size_t vanished = 0;
  std::map<std::string, std::vector<std::pair<ir::Fusion*, Where>>> alike;  // by their source
  for (Schedule& steps : plan.schedules) {
    for (Step& step : steps) {
      const bool is_formula =
          step.is<Step::Single>() && recording.operation(step.members[0]).means<ir::Formula>();
      if (!is_formula && !step.is<Step::Elementwise>()) continue;
      if (mentions.empty()) mentions = count_mentions(recording);

      std::vector<const ir::Operation*> operations;
      std::map<Id, std::size_t> mentions_here;
      for (const Id node : step.members) {
        operations.push_back(&recording.operation(node));
        for (const ir::Operand& operand : operations.back()->operands) {
          if (const auto* view = std::get_if<View>(&operand)) ++mentions_here[view->buffer];
        }
      }
      // In a loop, scratch carries a value to the next round when its writer is disabled.
      const bool runs_once = &steps == &plan.schedules.front();
      const auto is_private = [&](const View& view) {
        return registers && runs_once &&
               recording.buffers[view.buffer].storage == ir::Storage::scratch &&
               mentions_here[view.buffer] == mentions[view.buffer];
      };
      ir::Fusion fusion = ir::fuse(recording, operations, is_private);

      std::map<Id, bool> in_memory;
      for (std::size_t i = 0; i < fusion.arrays.size(); ++i) {
        const auto& array = fusion.program.arrays[i];
        if (is_private(fusion.arrays[i]))
          in_memory[fusion.arrays[i].buffer] |= array.is_in_memory();
      }
      for (const auto& [buffer, needed] : in_memory) {
        if (needed) continue;
        plan.homes[buffer] = ir::none;
        ++vanished;
      }
      const auto made = std::make_shared<ir::Fusion>(std::move(fusion));
      if (made->count > 0)
        alike[elementwise_source(made->program)].push_back({made.get(), operations[0]->where});
      step.form = Step::Elementwise{made};
    }
  }
  const std::vector work(alike.begin(), alike.end());
  core::in_parallel(work.size(), [&](std::size_t i) {
    const auto& [first, where] = work[i].second[0];
    const code::KernelPointer kernel = compile::compile_elementwise(first->program, gpu, where);
    for (const auto& user : work[i].second) user.first->kernel = kernel;
  });
  if (vanished > 0) {
    plan.notes.push_back(
        core::cat("fuse: kept ", core::counted(vanished, "scratch buffer"), " in registers"));
  }
  return plan;
}

}  // namespace holdfast::detail::optimize
