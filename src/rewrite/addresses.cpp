#include "rewrite/addresses.hpp"

#include <set>

#include "core/text.hpp"
#include "kernel/toolkit_names.hpp"

namespace holdfast::detail::rewrite {
namespace {

/// The field that one result of an instruction is, if it is one.
std::optional<PointerField> field_in(const Function& kernel, const Instruction& load,
                                     std::size_t element) {
  const bool is_wide = load.opcode.loads_parameter() && load.opcode.type.bytes == 8;
  const std::optional<std::size_t> parameter =
      is_wide ? kernel.parameter_in(load.inputs[0]) : std::nullopt;
  return parameter ? std::optional(PointerField{*parameter, load.inputs[0].bits + 8 * element})
                   : std::nullopt;
}

}  // namespace

std::vector<const ptx::Symbol*> variables_named_by(const Function& kernel) {
  std::map<std::string_view, const ptx::Symbol*> by_name;
  for (const Function* function : functions_reached_from(kernel)) {
    for (const kernel::Symbol& symbol : function->symbols) {
      if (symbol.is_static() && symbol.in_module != nullptr &&
          !kernel::is_compilers_constant(symbol.name))
        by_name[symbol.name] = symbol.in_module;
    }
  }
  std::vector<const ptx::Symbol*> variables;
  for (const auto& [name, variable] : by_name) variables.push_back(variable);
  return variables;
}

VariableMover::VariableMover(Builder& out, const Function& source,
                             std::map<const ptx::Symbol*, Operand> places)
    : out_(out), source_(source), places_(std::move(places)) {
  for (const auto& [variable, place] : places_)
    moves_constants_ = moves_constants_ || variable->declaration->space == ".const";
  for (kernel::Symbol& symbol : out.function().symbols) {
    if (moves_constants_ && symbol.space == kernel::Space::constant)
      symbol.space = kernel::Space::global;
  }
}

void VariableMover::rewrite(Copier::Copy& copy) {
  if (moves_constants_) copy.instruction.opcode = copy.instruction.opcode.with("const", ".global");
  for (std::size_t i = 0; i < copy.original.inputs.size(); ++i) {
    const Operand& input = copy.original.inputs[i];
    const kernel::Symbol* const symbol = source_.symbol_in(input);
    const auto place = symbol != nullptr ? places_.find(symbol->in_module) : places_.end();
    if (place == places_.end()) continue;
    const kernel::Value start = out_.compute("ld.param.u64", {place->second});
    copy.instruction.inputs[i] =
        input.bits != 0 ? out_.compute("add.s64", {start, input.bits}) : start;
  }
}

std::vector<PointerField> fields_used_as_pointers(const Function& kernel, std::size_t parameter) {
  const std::vector<const Instruction*> definitions = find_definitions(kernel);
  std::set<PointerField> found;
  for_each_instruction(kernel, [&](const Instruction& instruction) {
    if (instruction.opcode.op != Op::cvta || instruction.inputs.size() != 1 ||
        !instruction.inputs[0].is_value())
      return;
    const kernel::Value pointer{instruction.inputs[0].index};
    const Instruction* const load = definitions[pointer.id];
    if (load == nullptr) return;
    const auto field = field_in(kernel, *load,
                                static_cast<std::size_t>(std::ranges::find(load->results, pointer) -
                                                         load->results.begin()));
    if (field && field->parameter == parameter) found.insert(*field);
  });
  return {found.begin(), found.end()};
}

FunctionPointer with_addresses_passed(const FunctionPointer& kernel,
                                      std::span<const PointerField> fields,
                                      std::span<const ptx::Symbol* const> variables) {
  Builder out(*kernel);
  const auto add_pointer = [&] {
    return out.add_parameter(core::cat("hf_address", out.function().parameters.size()), 8, 8);
  };
  std::map<PointerField, std::vector<Operand>> of_fields;
  for (const auto& [parameter, offset, has_bias] : fields) {
    for (int i = 0; i < (has_bias ? 2 : 1); ++i)
      of_fields[{parameter, offset}].push_back(add_pointer());
  }
  std::map<const ptx::Symbol*, Operand> of_variables;
  for (const ptx::Symbol* variable : variables) of_variables[variable] = add_pointer();

  VariableMover mover(out, *kernel, std::move(of_variables));
  const auto add = [&](Copier::Copy copy) {
    mover.rewrite(copy);
    out.add(copy.instruction, copy.predicate);
    for (std::size_t i = 0; i < copy.instruction.results.size(); ++i) {
      const std::optional<PointerField> field = field_in(*kernel, copy.original, i);
      if (!field || !of_fields.contains(*field)) continue;
      std::vector<Operand> terms;
      for (const Operand& passed : of_fields[*field])
        terms.emplace_back(out.compute("ld.param.u64", {passed}));
      out.set(copy.instruction.results[i], terms.size() > 1 ? "add.s64" : "mov.b64", terms,
              copy.predicate);
    }
  };
  Copier(out, *kernel).copy_all(add);
  return std::make_shared<const Function>(std::move(out).finish());
}

}  // namespace holdfast::detail::rewrite
