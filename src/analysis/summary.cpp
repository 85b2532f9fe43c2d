#include "analysis/summary.hpp"

#include <algorithm>

#include "analysis/waiting.hpp"
#include "core/text.hpp"
#include "kernel/flow.hpp"
#include "kernel/lift.hpp"
#include "kernel/toolkit_names.hpp"

namespace holdfast::detail::analysis {
namespace {

/// Whether it calls through a pointer, or takes a function's address. This reads its text, since
/// the answer matters even if it cannot be lifted.
bool uses_function_pointer(const ptx::Function& function, const ptx::Symbols& symbols) {
  return std::ranges::any_of(*function.body, [&](const ptx::Statement& statement) {
    const auto* instruction = std::get_if<ptx::Instruction>(&statement);
    if (instruction == nullptr) return false;
    bool names_function = false;
    for (const ptx::Operand& operand : instruction->operands) {
      operand.for_each_name([&](std::string_view name) {
        const ptx::Symbol* const symbol = symbols.find(name);
        names_function = names_function || (symbol != nullptr && symbol->function != nullptr);
      });
    }
    return names_function !=
           (instruction->opcode == "call" || instruction->opcode.starts_with("call."));
  });
}

/// Of one that has no body.
KernelSummary summarise_prototype(const std::string& name) {
  if (kernel::is_failed_assertion(name)) return {};
  return {.prints = name == "vprintf",
          .launches_kernels = kernel::is_device_launch(name),
          .may_run_long = true,
          .can_lead = false,
          .sees_all_variables = !kernel::is_system_call(name),
          .obstacle = "it calls " + name};
}

/// Of one function, without those that it calls.
KernelSummary summarise_alone(const Function& function, const Pointers& pointers) {
  KernelSummary summary{.may_run_long = has_loop(function),
                        .can_lead = !may_run_in_clusters(function),
                        .instructions = function.size(),
                        .obstacle = obstacle_to_waiting(function, pointers)};
  for_each_instruction(function, [&](const Instruction& instruction) {
    const Opcode& opcode = instruction.opcode;
    // A function's callee may be the function itself.
    if (opcode.is_any({Op::unknown, Op::nanosleep, Op::mbarrier}) ||
        (instruction.call && !function.is_kernel))
      summary.may_run_long = true;
    if (opcode.is_any({Op::unknown, Op::griddepcontrol})) summary.can_lead = false;
    if (opcode.op == Op::unknown) summary.sees_all_variables = true;
    if (opcode.op == Op::unknown || opcode.is_unrounded() || opcode.has_any({"approx", "full"}))
      summary.depends_on_assembler = true;
  });
  return summary;
}

/// What a function does with the addresses in its parameters, and with those of variables.
struct AddressUses {
  using Name = std::variant<std::size_t, const ptx::Symbol*>;
  bool are_known = false;
  std::set<Name> escaped{};
  std::set<Name> written{};
  std::set<Name> bases_of_stores{};
};

AddressUses address_uses(const Function& function, const Pointers& pointers) {
  Roots written, bases;
  for_each_instruction(function, [&](const Instruction& instruction) {
    const Opcode& opcode = instruction.opcode;
    const bool only_reads = opcode.effect <= kernel::Effect::load ||
                            (opcode.addressing != kernel::Addressing::none && !opcode.writes);
    for (const std::size_t i : only_reads ? std::vector<std::size_t>() : instruction.addresses()) {
      const Pointer& address = pointers.of(instruction.inputs[i]);
      written |= address.sources;
      if (address.has_one_root()) bases |= address.bases;
    }
  });
  const auto names = [&](const Roots& roots) {
    std::set<AddressUses::Name> found;
    for (const Root& root : pointers.list(roots)) {
      if (root.kind != Root::Kind::on_chip)
        found.insert(root.kind == Root::Kind::variable ? AddressUses::Name(root.variable)
                                                       : root.parameter);
    }
    return found;
  };
  return {true, names(pointers.escaped()), names(written), names(bases)};
}

void add(KernelSummary& whole, const KernelSummary& part) {
  whole.prints = whole.prints || part.prints;
  whole.launches_kernels = whole.launches_kernels || part.launches_kernels;
  whole.may_run_long = whole.may_run_long || part.may_run_long;
  whole.uses_function_pointers = whole.uses_function_pointers || part.uses_function_pointers;
  whole.can_lead = whole.can_lead && part.can_lead;
  whole.depends_on_assembler = whole.depends_on_assembler || part.depends_on_assembler;
  whole.sees_all_variables = whole.sees_all_variables || part.sees_all_variables;
  for (const auto& [name, written] : part.variables) whole.variables[name] |= written;
  whole.instructions += part.instructions;
  if (whole.obstacle.empty()) whole.obstacle = part.obstacle;
}

ParameterSummary summarise_parameter(const ptx::Declaration& parameter, std::size_t index,
                                     const AddressUses& uses) {
  using enum ParameterSummary::Sort;
  const ptx::Variable& variable = parameter.variables[0];
  ParameterSummary summary{size_of(parameter, variable), unknown,
                           !uses.are_known || uses.escaped.contains(index),
                           uses.bases_of_stores.contains(index)};
  for (const std::string& qualifier : parameter.qualifiers) {
    if (qualifier == ".ptr") summary.sort = pointer;
    if (!variable.extent.empty() || ptx::size_of(qualifier) < 4) continue;
    if (qualifier[1] == 'f') summary.sort = floating;
    if (qualifier[1] == 'u' || qualifier[1] == 's') summary.sort = integer;
  }
  return summary;
}

class Summariser {
 public:
  explicit Summariser(const ptx::Module& module)
      : module_(module), symbols_(module), lifter_(symbols_) {}

  Summary run() && {
    for (const ptx::Item& item : module_.items) {
      if (std::holds_alternative<ptx::Opaque>(item)) summary_.has_unknown_symbols = true;
      if (const auto* declaration = std::get_if<ptx::Declaration>(&item))
        add_variables(*declaration);
    }
    for (const ptx::Item& item : module_.items) {
      const auto* function = std::get_if<ptx::Function>(&item);
      if (function != nullptr && symbols_.find(function->name)->function == function)
        add_function(*function);
    }
    for (const ptx::Function* kernel : kernels_of(module_)) add_kernel(*kernel);
    return std::move(summary_);
  }

 private:
  void add_variables(const ptx::Declaration& declaration) {
    if (!ptx::Symbol{.declaration = &declaration}.is_static()) return;
    for (const ptx::Variable& variable : declaration.variables) {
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
      for (const ptx::Symbol* target : symbols_.find(variable.name)->uses) {
        note_use(*target, true, true);
        if (target->function != nullptr || target->name.starts_with("_ZTV"))
          summary.holds_functions = true;
      }
    }
  }

  void note_use(const ptx::Symbol& symbol, bool written, bool escaped) {
    if (!symbol.is_static()) return;
    VariableSummary& variable = summary_.variables[std::string(symbol.name)];
    variable.may_be_written = variable.may_be_written || written;
    variable.may_escape = variable.may_escape || escaped;
  }

  void add_function(const ptx::Function& function) {
    const ptx::Symbol* symbol = symbols_.find(function.name);
    KernelSummary& part = parts_[symbol];
    if (!function.is_kernel && !function.linkage.empty()) {
      const auto size = [](const ptx::Declaration& one) { return size_of(one, one.variables[0]); };
      summary_.sizes[function.name] = core::cat(
          core::join(function.results.value_or(std::vector<ptx::Declaration>()), ", ", size), '(',
          core::join(parameters_of(function), ", ", size), ')');
    }
    if (!function.body) {
      part = summarise_prototype(function.name);
      if (!kernel::is_system_call(function.name)) summary_.undefined.insert(function.name);
      return;
    }
    if (!function.linkage.empty())
      summary_.exported[function.name] = function.linkage != ".visible";
    const kernel::FunctionPointer lifted = lifter_.lift(function);
    AddressUses uses;
    if (lifted->problem.empty()) {
      const Pointers pointers(*lifted, std::vector(lifted->parameters.size(), Passed::buffer));
      part = summarise_alone(*lifted, pointers);
      uses = address_uses(*lifted, pointers);
    } else {
      part = {.may_run_long = true,
              .can_lead = false,
              .depends_on_assembler = true,
              .sees_all_variables = true,
              .obstacle = lifted->problem};
    }
    if (uses_function_pointer(function, symbols_)) {
      part.can_lead = false;
      part.uses_function_pointers = part.may_run_long = part.sees_all_variables = true;
      part.obstacle = "it uses function pointers";
    }
    for (const ptx::Declaration& parameter : parameters_of(function))
      part.parameters.push_back(summarise_parameter(parameter, part.parameters.size(), uses));
    for (const ptx::Symbol* used : symbol->uses) {
      if (!used->is_static()) continue;
      const bool escaped = !uses.are_known || uses.escaped.contains(used);
      if (kernel::is_compilers_constant(
              used->name)) {  // a copy serves as well, unless its address is kept
        if (escaped || !used->uses.empty()) shown_constants_.insert(used);
        continue;
      }
      const bool written = part.variables[std::string(used->name)] =
          escaped || uses.written.contains(used);
      note_use(*used, written, escaped);
    }
  }

  void add_kernel(const ptx::Function& kernel) {
    KernelSummary whole{.parameters = parts_[symbols_.find(kernel.name)].parameters,
                        .rules = launch_rules_of(kernel)};
    if (summary_.has_unknown_symbols) {
      add(whole, {.prints = true,
                  .may_run_long = true,
                  .can_lead = false,
                  .sees_all_variables = true,
                  .obstacle = "its module has PTX that Holdfast does not know"});
    }
    bool has_variables = false;
    for (const ptx::Symbol* symbol : symbols_.reached_from(kernel)) {
      if (symbol->function != nullptr) add(whole, parts_[symbol]);
      if (!symbol->is_static()) continue;
      if (symbol->name.starts_with("_ZTV")) whole.uses_function_pointers = has_variables = true;
      if (!kernel::is_compilers_constant(symbol->name))
        summary_.used_variables.emplace(symbol->name);
      has_variables = has_variables || !kernel::is_compilers_constant(symbol->name) ||
                      shown_constants_.contains(symbol);
    }
    whole.needs_only_variables = has_variables && whole.obstacle.empty();
    if (whole.needs_only_variables) whole.obstacle = "it uses a variable or a table of its module";
    summary_.kernels[kernel.name] = std::move(whole);
  }

  const ptx::Module& module_;
  ptx::Symbols symbols_;
  kernel::Lifter lifter_;
  std::unordered_map<const ptx::Symbol*, KernelSummary> parts_;  // of each function alone
  std::set<const ptx::Symbol*> shown_constants_;
  Summary summary_;
};

}  // namespace

Summary summarise(const ptx::Module& module) { return Summariser(module).run(); }

}  // namespace holdfast::detail::analysis
