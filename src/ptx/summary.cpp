#include "ptx/summary.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "ptx/addresses.hpp"
#include "ptx/flow.hpp"
#include "ptx/overlap.hpp"
#include "ptx/symbols.hpp"

namespace holdfast::detail::ptx {
namespace {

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
            .launches_kernels = is_device_launch(function.name),
            .may_run_long = true,
            .can_lead = false,
            .sees_all_variables = !is_system_call(function.name),
            .obstacle = "it calls " + function.name};
  }
  const std::optional<Flow> flow = flow_of(*function.body);
  KernelSummary summary{.may_run_long = !flow || has_loop(*flow),
                        .can_lead = flow && !may_run_in_clusters(function),
                        .sees_all_variables = !flow,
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
      summary.uses_function_pointers = summary.may_run_long = summary.sees_all_variables = true;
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
  whole.launches_kernels = whole.launches_kernels || part.launches_kernels;
  whole.may_run_long = whole.may_run_long || part.may_run_long;
  whole.uses_function_pointers = whole.uses_function_pointers || part.uses_function_pointers;
  whole.can_lead = whole.can_lead && part.can_lead;
  whole.sees_all_variables = whole.sees_all_variables || part.sees_all_variables;
  for (const auto& [name, written] : part.variables) whole.variables[name] |= written;
  whole.instructions += part.instructions;
  if (whole.obstacle.empty()) whole.obstacle = part.obstacle;
}

ParameterSummary summarise_parameter(const Declaration& parameter, const AddressUses& uses) {
  using enum ParameterSummary::Sort;
  const Variable& variable = parameter.variables[0];
  ParameterSummary summary{size_of(parameter, variable), unknown,
                           !uses.are_known || uses.escaped.contains(variable.name),
                           uses.bases_of_stores.contains(variable.name)};
  for (const std::string& qualifier : parameter.qualifiers) {
    if (qualifier == ".ptr") summary.sort = pointer;
    if (!variable.extent.empty() || size_of(qualifier) < 4) continue;
    if (qualifier[1] == 'f') summary.sort = floating;
    if (qualifier[1] == 'u' || qualifier[1] == 's') summary.sort = integer;
  }
  return summary;
}

class Summariser {
 public:
  explicit Summariser(const Module& module) : module_(module), symbols_(module) {}

  Summary run() && {
    for (const Item& item : module_.items) {
      if (std::holds_alternative<Opaque>(item)) summary_.has_unknown_symbols = true;
      if (const auto* declaration = std::get_if<Declaration>(&item)) add_variables(*declaration);
    }
    for (const Item& item : module_.items) {
      const auto* function = std::get_if<Function>(&item);
      if (function != nullptr && symbols_.find(function->name)->function == function)
        add_function(*function);
    }
    for (const Function* kernel : kernels_of(module_)) add_kernel(*kernel);
    return std::move(summary_);
  }

 private:
  void add_variables(const Declaration& declaration) {
    if (!Symbol{.declaration = &declaration}.is_static()) return;
    for (const Variable& variable : declaration.variables) {
      VariableSummary& summary = summary_.variables[variable.name];
      summary.bytes = size_of(declaration, variable);
      if (summary.bytes != 0 && !declaration.linkage.empty())
        summary_.sizes[variable.name] = std::to_string(summary.bytes);
      summary.is_constant_space = declaration.space == ".const";
      summary.is_managed = std::ranges::any_of(declaration.qualifiers, [](const std::string& one) {
        return one.starts_with(".attribute");
      });
      if (declaration.linkage == ".extern") {
        summary_.undefined.insert(variable.name);
      } else if (!declaration.linkage.empty()) {
        summary_.exported[variable.name] = declaration.linkage != ".visible";
      }
      for (const Symbol* target : symbols_.find(variable.name)->uses) {
        note_use(*target, true, true);
        if (target->function != nullptr || target->name.starts_with("_ZTV"))
          summary.holds_functions = true;
      }
    }
  }

  void note_use(const Symbol& symbol, bool written, bool escaped) {
    if (!symbol.is_static()) return;
    VariableSummary& variable = summary_.variables[std::string(symbol.name)];
    variable.may_be_written = variable.may_be_written || written;
    variable.may_escape = variable.may_escape || escaped;
  }

  void add_function(const Function& function) {
    const Symbol* symbol = symbols_.find(function.name);
    KernelSummary& part = parts_[symbol] = summarise_alone(function, symbols_);
    if (!function.is_kernel && !function.linkage.empty()) {
      const auto size = [](const Declaration& one) { return size_of(one, one.variables[0]); };
      summary_.sizes[function.name] =
          core::cat(core::join(function.results.value_or(std::vector<Declaration>()), ", ", size),
                    '(', core::join(parameters_of(function), ", ", size), ')');
    }
    if (!function.body) {
      if (!is_system_call(function.name)) summary_.undefined.insert(function.name);
      return;
    }
    if (!function.linkage.empty())
      summary_.exported[function.name] = function.linkage != ".visible";
    const AddressUses uses = address_uses(function);
    for (const Declaration& parameter : parameters_of(function))
      part.parameters.push_back(summarise_parameter(parameter, uses));
    for (const Symbol* used : symbol->uses) {
      if (!used->is_static() || is_compilers_constant(used->name)) continue;
      const bool escaped = !uses.are_known || uses.escaped.contains(used->name);
      const bool written = part.variables[std::string(used->name)] =
          escaped || uses.written.contains(used->name);
      note_use(*used, written, escaped);
    }
  }

  void add_kernel(const Function& kernel) {
    KernelSummary whole{.parameters = parts_[symbols_.find(kernel.name)].parameters,
                        .rules = launch_rules_of(kernel)};
    if (summary_.has_unknown_symbols) {
      add(whole, {.prints = true,
                  .may_run_long = true,
                  .can_lead = false,
                  .sees_all_variables = true,
                  .obstacle = "its module has PTX that Holdfast does not know"});
    }
    for (const Symbol* symbol : symbols_.reached_from(kernel)) {
      symbol->function != nullptr ? add(whole, parts_[symbol])
                                  : add(whole, summarise_variable(*symbol));
      if (symbol->is_static() && !is_compilers_constant(symbol->name))
        summary_.used_variables.emplace(symbol->name);
    }
    summary_.kernels[kernel.name] = std::move(whole);
  }

  const Module& module_;
  Symbols symbols_;
  std::unordered_map<const Symbol*, KernelSummary> parts_;  // of each function alone
  Summary summary_;
};

}  // namespace

bool is_private_table(std::string_view name) { return name.starts_with("__cudart_"); }

bool is_compilers_constant(std::string_view name) {
  return is_private_table(name) || name.starts_with("$str") || name.starts_with("__unnamed_") ||
         name.starts_with("__const_") || name.starts_with("_ZTV");
}

bool is_system_call(std::string_view name) {
  return name == "vprintf" || name == "malloc" || name == "free" || name == "__assertfail" ||
         name == "cudaGraphSetConditional";
}

bool is_from_toolkit(std::string_view function) {
  return is_system_call(function) || function.starts_with("__internal");
}

bool is_device_launch(std::string_view function) {
  return (function.starts_with("cuda") || function.starts_with("__cuda")) &&
         function.find("Launch") != std::string_view::npos &&
         function.find("Programmatic") == std::string_view::npos;
}

Summary summarise(const Module& module) { return Summariser(module).run(); }

}  // namespace holdfast::detail::ptx
