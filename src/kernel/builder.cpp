#include "kernel/builder.hpp"

#include "core/text.hpp"
#include "kernel/ssa.hpp"

namespace holdfast::detail::kernel {

Instruction make_instruction(Opcode opcode, std::vector<Value> results,
                             std::vector<Operand> inputs) {
  const auto group = [](std::size_t count, char each) {
    return count > 1 ? core::cat('{', std::string(count, each), '}') : std::string(count, each);
  };
  std::string layout = group(results.size(), 'r');
  if (!opcode.is_access()) {
    layout += std::string(inputs.size(), 'i');
  } else {
    layout += "[i]" + (opcode.elements() > 1 ? group(inputs.size() - 1, 'i')
                                             : std::string(inputs.size() - 1, 'i'));
  }
  return {std::move(opcode), std::move(results), std::move(inputs), std::move(layout)};
}

Type result_type(const Opcode& opcode) {
  if (opcode.is_any({Op::setp, Op::isspacep}) || opcode.type.kind == DataType::Kind::predicate)
    return Type::predicate;
  return type_of_size(std::max<std::size_t>(
      std::size_t{opcode.first_type.bytes} * (opcode.has("wide") ? 2 : 1), 2));
}

Builder::Builder(const Function& header)
    : function_{{},
                header.name,
                header.linkage,
                header.is_kernel,
                header.attributes,
                header.symbols,
                header.parameters,
                header.results,
                {},
                std::vector<Block>(1)} {
  for (SymbolId id = 0; id < header.symbols.size(); ++id)
    imported_[{&header, id}] = Operand::symbol(id);
  place(label());
}

Operand Builder::add_symbol(Symbol symbol) {
  function_.symbols.push_back(std::move(symbol));
  return Operand::symbol(static_cast<SymbolId>(function_.symbols.size() - 1));
}

Operand Builder::add_parameter(std::string name, std::size_t bytes, std::size_t alignment) {
  ptx::Declaration declaration{.space = ".param",
                               .qualifiers = {core::cat(".align ", alignment), ".b8"},
                               .variables = {{name, core::cat('[', bytes, ']')}}};
  const Operand added = add_symbol({Symbol::Kind::parameter, std::move(name), Space::parameter,
                                    nullptr, std::move(declaration)});
  function_.parameters.push_back(added.index);
  return added;
}

Operand Builder::import(const Function& source, SymbolId symbol) {
  const auto [entry, is_new] = imported_.try_emplace({&source, symbol});
  if (!is_new) return entry->second;
  const Symbol& wanted = source.symbols[symbol];
  const auto same = std::ranges::find_if(function_.symbols, [&](const Symbol& one) {
    return wanted.in_module != nullptr && one.in_module == wanted.in_module &&
           one.body == wanted.body;
  });
  return entry->second =
             same == function_.symbols.end()
                 ? add_symbol(wanted)
                 : Operand::symbol(static_cast<SymbolId>(same - function_.symbols.begin()));
}

Value Builder::variable(Type type) {
  function_.types.push_back(type);
  return {static_cast<std::uint32_t>(function_.types.size() - 1)};
}

Block& Builder::current() {
  if (has_ended_) place(label());
  return function_.blocks.back();
}

void Builder::add(Instruction instruction, const std::optional<Condition>& predicate) {
  if (predicate) return only_if(*predicate, [&] { add(std::move(instruction)); });
  current().instructions.push_back(std::move(instruction));
}

void Builder::add_at_start(Instruction instruction) {
  function_.blocks[0].instructions.push_back(std::move(instruction));
}

Value Builder::compute(Opcode opcode, std::vector<Operand> inputs) {
  const Value result = variable(result_type(opcode));
  set(result, std::move(opcode), std::move(inputs));
  return result;
}

void Builder::set(Value variable, Opcode opcode, std::vector<Operand> inputs,
                  const std::optional<Condition>& predicate) {
  add(make_instruction(std::move(opcode), {variable}, std::move(inputs)), predicate);
}

void Builder::assign(Value variable, const Operand& input,
                     const std::optional<Condition>& predicate) {
  const std::size_t bytes = bytes_of(type_of(variable));
  set(variable, bytes == 0 ? "mov.pred" : core::cat("mov.b", 8 * bytes), {input}, predicate);
}

Builder::Label Builder::label() {
  places_.push_back(0);
  return {static_cast<BlockId>(places_.size() - 1)};
}

void Builder::place(Label label, std::vector<Value> parameters, bool is_predicated) {
  if (!has_ended_) jump(label);
  has_ended_ = false;
  places_[label.id] = static_cast<BlockId>(function_.blocks.size());
  function_.blocks.push_back({.parameters = std::move(parameters), .is_predicated = is_predicated});
}

void Builder::end(Terminator terminator) {
  current().end = std::move(terminator);
  has_ended_ = true;
}

void Builder::jump_if(const Condition& condition, Label target, bool is_uniform) {
  const Label next = label();
  Terminator branch{
      Terminator::Kind::branch, condition.value, {{target.id}, {next.id}}, is_uniform};
  if (condition.is_negated) std::swap(branch.edges[0], branch.edges[1]);
  end(std::move(branch));
  place(next);
}

void Builder::end_if(const Condition& condition, Terminator::Kind kind) {
  only_if(condition, [&] { end({kind}); });
}

Function Builder::finish() && {
  for (Block& block : function_.blocks) {
    for (Edge& edge : block.end.edges) edge.to = places_[edge.to];
  }
  return finished(std::move(function_));
}

}  // namespace holdfast::detail::kernel
