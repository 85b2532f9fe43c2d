#include "optimize/callees.hpp"

#include "compile/rounding.hpp"
#include "core/text.hpp"
#include "kernel/flow.hpp"
#include "optimize/recipes.hpp"
#include "rewrite/inline.hpp"
#include "rewrite/reduction/split.hpp"

namespace holdfast::detail::optimize {
namespace {

std::unique_ptr<analysis::KernelInfo> analysed(const kernel::FunctionPointer& lifted,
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

std::string origin_of(const Callee& callee, code::Architecture gpu) {
  const auto& [fields, variables] = callee.further;
  std::vector<std::string_view> names;
  for (const ptx::Symbol* variable : variables) names.push_back(variable->name);
  return RecipeKey::of("pinned", compile::origin_of_pinned(*callee.kernel, gpu), callee.are_buffers,
                       fields, names);
}

std::vector<Callee> halves_in(const analysis::KernelInfo& kernel, Callee& whole) try {
  std::vector<Callee> halves;
  for (const auto& [function, accesses] : rewrite::halves_of(kernel)) {
    auto info = std::make_unique<analysis::KernelInfo>(function, whole.are_buffers);
    if (!kernel.origin.empty()) info->origin = core::cat(kernel.origin, " half ", halves.size());
    halves.push_back({.kernel = whole.kernel,
                      .name = core::cat(whole.name, "half ", halves.size(), ' '),
                      .further = whole.further,
                      .are_buffers = whole.are_buffers,
                      .info = std::move(info),
                      .whole = &whole,
                      .accesses = accesses});
    if (!halves.back().info->obstacle.empty()) return {};
  }
  halves[0].constant_loads = whole.constant_loads;
  return halves;
} catch (const kernel::Unsupported&) {
  return {};
}

}  // namespace

std::string_view Callee::why_unpinned() const {
  return (whole != nullptr ? whole : this)->is_one_too_many
             ? "the graph has too many different kernels whose rounding must be pinned; write "
               "fmaf, __fmul_rn and __fadd_rn"
             : "how the assembler contracts its products and sums could not be pinned; write fmaf "
               "or __fmul_rn";
}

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

void split(Callee& callee) { callee.halves = halves_in(*callee.info, callee); }

void pin_halves(Callee& whole) {
  std::vector<Callee> pinned =
      *whole.pinned ? halves_in(**whole.pinned, whole) : std::vector<Callee>();
  const bool are_alike =
      std::ranges::equal(*whole.halves, pinned, {}, &Callee::accesses, &Callee::accesses);
  for (std::size_t i = 0; i < whole.halves->size(); ++i)
    (*whole.halves)[i].pinned = are_alike ? std::move(pinned[i].info) : nullptr;
}

void pin(Callee& callee, code::Architecture gpu) {
  const kernel::FunctionPointer stated = compile::pin_rounding(*callee.kernel, gpu);
  auto info = stated ? analysed(stated, callee) : nullptr;
  // Rewrites tell accesses by their order.
  const bool is_alike =
      info && info->obstacle.empty() && info->accesses.size() == callee.info->accesses.size();
  if (is_alike) info->origin = origin_of(callee, gpu);
  callee.pinned = is_alike ? std::move(info) : nullptr;
}

}  // namespace holdfast::detail::optimize
