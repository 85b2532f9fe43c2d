#include "ptx/summary.hpp"

#include <algorithm>

#include "ptx/escape.hpp"
#include "ptx/flow.hpp"
#include "ptx/overlap.hpp"
#include "ptx/symbols.hpp"

namespace holdfast::detail::ptx {
namespace {

/// The mathematical library's tables, whose addresses never leave it.
bool is_private_table(std::string_view name) { return name.starts_with("__cudart_"); }

bool is_compilers_constant(std::string_view name) {
  return is_private_table(name) || name.starts_with("$str") || name.starts_with("__unnamed_") ||
         name.starts_with("__const_") || name.starts_with("_ZTV");
}

/// Whether an instruction calls through a pointer, or takes a function's address.
bool uses_function_pointer(const Instruction& instruction, const Symbols& symbols) {
  bool names_function = false;
  for (const Operand& operand : instruction.operands) {
    operand.for_each_name([&](std::string_view name) {
      const Symbol* symbol = symbols.find(name);
      names_function = names_function || (symbol != nullptr && symbol->function != nullptr);
    });
  }
  return names_function != (instruction.root() == "call");
}

/// Of one function, without those that it calls.
KernelSummary summarise_alone(const Function& function, const Symbols& symbols) {
  if (!function.body) {
    return {.prints = function.name == "vprintf",
            .may_run_long = true,
            .can_lead = false,
            .obstacle = "it calls " + function.name};
  }
  const std::optional<Flow> flow = flow_of(*function.body);
  KernelSummary summary{.may_run_long = !flow || has_loop(*flow),
                        .can_lead = flow && !may_run_in_clusters(function),
                        .obstacle = obstacle_to_waiting(function, flow)};
  for_each_instruction(function, [&](const Instruction& instruction) {
    ++summary.instructions;
    const std::string_view root = instruction.root();
    // A function's callee may be the function itself.
    if (root == "nanosleep" || root == "mbarrier" || (root == "call" && !function.is_kernel)) {
      summary.may_run_long = true;
    }
    if (root == "griddepcontrol") summary.can_lead = false;
    if (uses_function_pointer(instruction, symbols)) {
      summary.can_lead = false;
      summary.uses_function_pointers = summary.may_run_long = true;
      summary.obstacle = "it uses function pointers";
    }
  });
  return summary;
}

KernelSummary summarise_variable(const Symbol& variable) {
  if (!variable.is_static() || is_private_table(variable.name)) return {};
  return {.uses_function_pointers = variable.name.starts_with("_ZTV"),
          .obstacle = "it uses a variable or a table of its module"};
}

void add(KernelSummary& whole, const KernelSummary& part) {
  whole.prints = whole.prints || part.prints;
  whole.may_run_long = whole.may_run_long || part.may_run_long;
  whole.uses_function_pointers = whole.uses_function_pointers || part.uses_function_pointers;
  whole.can_lead = whole.can_lead && part.can_lead;
  whole.instructions += part.instructions;
  if (whole.obstacle.empty()) whole.obstacle = part.obstacle;
}

}  // namespace

Summary summarise(const Module& module) {
  const Symbols symbols(module);
  Summary summary;
  for (const Item& item : module.items) {
    if (std::holds_alternative<Opaque>(item)) summary.has_unknown_symbols = true;
    const auto* declaration = std::get_if<Declaration>(&item);
    if (declaration == nullptr || !Symbol{.declaration = declaration}.is_static()) continue;
    for (const Variable& variable : declaration->variables)
      summary.declared_variables.insert(variable.name);
  }

  std::unordered_map<const Symbol*, KernelSummary> parts;
  for (const Function* kernel : kernels_of(module)) {
    KernelSummary whole{.escaping_parameters = escaping_parameters(*kernel)};
    if (summary.has_unknown_symbols) {
      add(whole, {.prints = true,
                  .may_run_long = true,
                  .can_lead = false,
                  .obstacle = "its module has PTX that Holdfast does not know"});
    }
    for (const Symbol* symbol : symbols.reached_from(*kernel)) {
      const auto [part, fresh] = parts.try_emplace(symbol);
      if (fresh) {
        part->second = symbol->function != nullptr ? summarise_alone(*symbol->function, symbols)
                                                   : summarise_variable(*symbol);
      }
      add(whole, part->second);
      if (symbol->is_static() && !is_compilers_constant(symbol->name)) {
        summary.used_variables.emplace(symbol->name);
      }
    }
    summary.kernels[kernel->name] = std::move(whole);
  }
  return summary;
}

}  // namespace holdfast::detail::ptx
