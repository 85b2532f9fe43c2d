#include "optimize/callees.hpp"

#include "compile/rounding.hpp"
#include "kernel/flow.hpp"
#include "rewrite/inline.hpp"

namespace holdfast::detail::optimize {
namespace {

std::unique_ptr<const analysis::KernelInfo> analysed(const kernel::FunctionPointer& lifted,
                                                     const Callee& callee) try {
  const kernel::FunctionPointer inlined = rewrite::with_calls_inlined(lifted);
  auto info = std::make_unique<analysis::KernelInfo>(
      callee.further.size() > 0
          ? rewrite::with_addresses_passed(inlined, callee.further.fields, callee.further.variables)
          : inlined,
      callee.are_buffers);
  // A rewrite loads constants once, for all its parts.
  const std::size_t first = callee.are_buffers.size() - callee.further.variables.size();
  std::erase_if(info->stalls, [&](const kernel::Instruction* load) {
    const analysis::ArgumentAccess* const access = info->access_of(*load);
    return access != nullptr && access->arguments[0] >= first &&
           callee.further.variables[access->arguments[0] - first]->declaration->space == ".const";
  });
  return info;
} catch (const kernel::Unsupported&) {
  return nullptr;
}

std::string problem_with(const code::Kernel& kernel, code::Architecture gpu,
                         std::size_t arguments) {
  constexpr std::size_t most_instructions = 4000;
  const analysis::KernelSummary* summary = code::summary_of(kernel, gpu);
  if (!code::has_ptx(kernel, gpu) ||
      summary->parameters.size() + (kernel.parameters.size() - kernel.own_parameters()) !=
          arguments)
    return "Holdfast does not have its PTX";
  if (const std::string& obstacle = kernel.code->binary(gpu).obstacle; !obstacle.empty())
    return obstacle;
  if (!summary->can_lead && !summary->obstacle.empty()) return summary->obstacle;
  if (summary->instructions > most_instructions) return "it is too long";
  const kernel::FunctionPointer lifted = code::lifted(kernel, gpu);
  if (!lifted->problem.empty()) return lifted->problem;
  return rewrite::may_fold_across_calls(*lifted)
             ? "it passes a constant to a function, and has approximate instructions"
             : "";
}

}  // namespace

Callee make_callee(const code::Kernel& kernel, code::Architecture gpu,
                   std::span<const analysis::Argument> arguments, FurtherArguments further) {
  Callee callee{.kernel = &kernel,
                .problem = problem_with(kernel, gpu, arguments.size() - further.size()),
                .further = std::move(further)};
  for (const analysis::Argument& argument : arguments)
    callee.are_buffers.push_back(argument.buffer_bytes.has_value());
  if (!callee.problem.empty()) return callee;
  const kernel::FunctionPointer lifted = code::lifted(kernel, gpu);
  callee.info = analysed(lifted, callee);
  callee.problem = callee.info ? callee.info->obstacle : "it is too long";
  callee.is_as_written = callee.info && callee.info->function == lifted;
  for (const kernel::Function* function : functions_reached_from(*lifted)) {
    for_each_instruction(*function, [&](const kernel::Instruction& one) {
      callee.constant_loads +=
          one.opcode.op == kernel::Op::ld && one.opcode.space == kernel::Space::constant ? 1U : 0U;
    });
  }
  return callee;
}

void pin(Callee& callee, code::Architecture gpu) {
  const kernel::FunctionPointer stated = compile::pin_rounding(*callee.kernel, gpu);
  auto info = stated ? analysed(stated, callee) : nullptr;
  // Rewrites tell accesses by their order.
  const bool is_alike =
      info && info->obstacle.empty() && info->accesses.size() == callee.info->accesses.size();
  callee.pinned = is_alike ? std::move(info) : nullptr;
}

}  // namespace holdfast::detail::optimize
