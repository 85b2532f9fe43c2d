// A load marked `.nc` promises that nothing writes its memory, so the assembler may move it above
// the wait. The mark has to go. That is free only if it had nothing else to move the load above.
#include "ptx/overlap.hpp"

#include <algorithm>
#include <array>
#include <unordered_set>
#include <utility>

#include "core/overloaded.hpp"
#include "core/text.hpp"
#include "ptx/opcodes.hpp"
#include "ptx/spelling.hpp"
#include "ptx/symbols.hpp"

namespace holdfast::detail::ptx {
namespace {

bool is_read_only_load(const Instruction& instruction) {
  return instruction.root() == "ld" && instruction.has(".nc");
}

/// Whether an ordinary load of global memory must stay below this.
bool holds_loads_back(const Instruction& instruction) {
  switch (*effect_of(instruction.root())) {
    case Effect::none:
      return false;
    case Effect::load:
      return instruction.has(".volatile") || instruction.has(".acquire");
    case Effect::store:
      return instruction.root() != "st" ||
             !(instruction.has(".shared") || instruction.has(".local") ||
               instruction.has(".param"));
    case Effect::control:
      return instruction.root() == "call";
    case Effect::barrier:
    case Effect::special:
      break;
  }
  return true;
}

bool gains_from_read_only_loads(const Function& function, const Flow& flow) {
  // Each block is walked at most twice: before anything holds loads back, and after. A function
  // that is not a kernel may be called after anything.
  std::vector<std::array<bool, 2>> seen(flow.size());
  for (std::vector open{std::pair{std::size_t{0}, !function.is_kernel}}; !open.empty();) {
    auto [block, held] = open.back();
    open.pop_back();
    if (std::exchange(seen[block].at(held ? 1 : 0), true)) continue;
    for (std::size_t i = flow[block].begin; i < flow[block].end; ++i) {
      const auto* instruction = std::get_if<Instruction>(&(*function.body)[i]);
      if (instruction == nullptr) continue;
      if (held && is_read_only_load(*instruction)) return true;
      held = held || holds_loads_back(*instruction);
    }
    for (const std::size_t next : flow[block].successors) open.emplace_back(next, held);
  }
  return false;
}

void rewrite(Function& function, Prologue prologue) {
  if (!function.body || prologue == Prologue::none) return;
  std::vector<Statement>& body = *function.body;
  for (Statement& statement : body) {
    auto* load = std::get_if<Instruction>(&statement);
    if (load != nullptr && is_read_only_load(*load)) drop_read_only_mark(*load);
  }
  if (!function.is_kernel) return;
  body.insert(body.begin(), Instruction{.opcode = "griddepcontrol.wait"});
  if (prologue == Prologue::release_wait) {
    body.insert(body.begin(), Instruction{.opcode = "griddepcontrol.launch_dependents"});
  }
}

}  // namespace

bool may_run_in_clusters(const Function& function) {
  return std::ranges::any_of(function.attributes, [](const Statement& attribute) {
    const auto* directive = std::get_if<Directive>(&attribute);
    return directive == nullptr || directive->name.find("cluster") != std::string::npos;
  });
}

std::string obstacle_to_waiting(const Function& function, const std::optional<Flow>& flow) {
  if (!flow) return "it has PTX that Holdfast does not know";
  if (may_run_in_clusters(function)) return "it may run in clusters";
  for (const Statement& statement : *function.body) {
    // These read through caches that a wait does not refresh, or steer the launch themselves.
    const auto* instruction = std::get_if<Instruction>(&statement);
    if (instruction != nullptr &&
        (effect_of(instruction->root()) == Effect::special || instruction->has(".bulk"))) {
      return core::cat("it has the instruction ", instruction->opcode);
    }
    const auto* declaration = std::get_if<Declaration>(&statement);
    if (Symbol{.declaration = declaration}.is_static()) return "it declares a variable";
  }
  return gains_from_read_only_loads(function, *flow)
             ? "its read-only loads could no longer pass its stores"
             : "";
}

Module without_prologues(Module module) {
  for (Item& item : module.items) {
    auto* function = std::get_if<Function>(&item);
    if (function == nullptr || !function->body) continue;
    std::erase_if(*function->body, [](const Statement& statement) {
      const auto* instruction = std::get_if<Instruction>(&statement);
      return instruction != nullptr && instruction->root() == "griddepcontrol";
    });
  }
  return module;
}

Module with_prologue(const Module& module, const Summary& summary, Prologue prologue) {
  const Symbols symbols(module);
  std::unordered_set<std::string_view> needed;
  for (const Function* kernel : kernels_of(module)) {
    if (!summary.kernels.at(kernel->name).obstacle.empty()) continue;
    for (const Symbol* symbol : symbols.reached_from(*kernel)) needed.insert(symbol->name);
  }
  Module copy;
  for (const Item& item : module.items) {
    core::match(
        item,
        [&](const Function& function) {
          if (!needed.contains(function.name)) return;
          rewrite(std::get<Function>(copy.items.emplace_back(function)), prologue);
        },
        [&](const Declaration& declaration) {
          const auto is_needed = [&](const Variable& one) { return needed.contains(one.name); };
          if (std::ranges::any_of(declaration.variables, is_needed)) copy.items.push_back(item);
        },
        [&](const Directive&) { copy.items.push_back(item); }, [](const Opaque&) {});
  }
  return copy;
}

}  // namespace holdfast::detail::ptx
