#include "rewrite/prologue.hpp"

#include <unordered_set>

#include "analysis/waiting.hpp"
#include "core/overloaded.hpp"
#include "kernel/lift.hpp"

namespace holdfast::detail::rewrite {
namespace {

ptx::Function rewritten(const ptx::Function& original, Prologue prologue, kernel::Lifter& lifter) {
  ptx::Function function = original;
  if (!function.body || prologue == Prologue::none) return function;
  std::vector<ptx::Statement>& body = *function.body;
  const kernel::FunctionPointer lifted = lifter.lift(original);
  const analysis::Pointers pointers(
      *lifted, std::vector(lifted->parameters.size(), analysis::Passed::buffer));
  for_each_instruction(*lifted, [&](const kernel::Instruction& load) {
    if (could_pass_wait(load, pointers))
      std::get<ptx::Instruction>(body[load.place.statement]).opcode =
          load.opcode.with("nc", "").spelling();
  });
  if (!function.is_kernel) return function;
  body.insert(body.begin(), ptx::Instruction{.opcode = "griddepcontrol.wait"});
  if (prologue == Prologue::release_wait)
    body.insert(body.begin(), ptx::Instruction{.opcode = "griddepcontrol.launch_dependents"});
  return function;
}

}  // namespace

ptx::Module with_prologue(const ptx::Module& module, const analysis::Summary& summary,
                          Prologue prologue) {
  const ptx::Symbols symbols(module);
  std::unordered_set<std::string_view> needed;
  for (const ptx::Function* kernel : kernels_of(module)) {
    if (!summary.kernels.at(kernel->name).obstacle.empty()) continue;
    for (const ptx::Symbol* symbol : symbols.reached_from(*kernel)) needed.insert(symbol->name);
  }
  kernel::Lifter lifter(symbols);
  ptx::Module copy;
  for (const ptx::Item& item : module.items) {
    core::match(
        item,
        [&](const ptx::Function& function) {
          const bool is_the_one =
              !function.body || symbols.find(function.name)->function == &function;
          if (needed.contains(function.name) && is_the_one)
            copy.items.emplace_back(rewritten(function, prologue, lifter));
        },
        [&](const ptx::Declaration& declaration) {
          const auto is_needed = [&](const ptx::Variable& one) {
            return needed.contains(one.name);
          };
          if (std::ranges::any_of(declaration.variables, is_needed)) copy.items.push_back(item);
        },
        [&](const ptx::Directive&) { copy.items.push_back(item); }, [](const ptx::Opaque&) {});
  }
  return copy;
}

}  // namespace holdfast::detail::rewrite
