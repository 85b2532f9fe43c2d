#include "kernel/function.hpp"

#include <bit>
#include <unordered_set>

#include "core/text.hpp"

namespace holdfast::detail::kernel {

Type type_of_size(std::size_t bytes) { return static_cast<Type>(1 + std::bit_width(bytes)); }

std::string shape_register_name(std::uint32_t index) {
  return core::cat(std::array{"%tid.", "%ctaid.", "%ntid.", "%nctaid."}.at(index / 3),
                   "xyz"[index % 3]);
}

std::vector<std::size_t> Instruction::addresses() const {
  std::vector<std::size_t> found;
  std::size_t next = 0;
  for (std::size_t i = 0; i < layout.size(); ++i) {
    if (layout[i] == 'i' && i > 0 && layout[i - 1] == '[') found.push_back(next);
    if (layout[i] == 'i' || layout[i] == 'u') ++next;
  }
  return found;
}

std::size_t Symbol::bytes() const {
  const ptx::Declaration* const own = declaration            ? &*declaration
                                      : in_module != nullptr ? in_module->declaration
                                                             : nullptr;
  if (own == nullptr) return 0;
  return size_of(*own, declaration ? own->variables[0] : *in_module->variable);
}

std::optional<std::size_t> Function::parameter_in(const Operand& operand) const {
  const Symbol* const symbol = symbol_in(operand);
  if (symbol == nullptr || symbol->kind != Symbol::Kind::parameter) return std::nullopt;
  return std::ranges::find(parameters, operand.index) - parameters.begin();
}

bool Function::is_end_written(BlockId block) const {
  const Terminator& end = blocks[block].end;
  return (end.kind != Terminator::Kind::jump || end.edges[0].to != block + 1) &&
         (block + 1 == blocks.size() || !blocks[block + 1].is_predicated);
}

std::size_t Function::size() const {
  std::size_t count = 0;
  for (BlockId i = 0; i < blocks.size(); ++i)
    count += blocks[i].instructions.size() + (is_end_written(i) ? 1 : 0);
  return count;
}

std::vector<const Function*> functions_reached_from(const Function& function) {
  std::vector reached{&function};
  std::unordered_set<const Function*> seen{&function};
  for (std::size_t i = 0; i < reached.size(); ++i) {
    for (const Symbol& symbol : reached[i]->symbols) {
      if (symbol.body && seen.insert(symbol.body.get()).second)
        reached.push_back(symbol.body.get());
    }
  }
  return reached;
}

std::vector<std::uint32_t> count_uses(const Function& function) {
  std::vector<std::uint32_t> uses(function.types.size());
  const auto count = [&](const Operand& input) {
    if (input.is_value()) ++uses[input.index];
  };
  for (const Block& block : function.blocks) {
    for (const Instruction& instruction : block.instructions)
      std::ranges::for_each(instruction.inputs, count);
    for_each_input(block.end, count);
  }
  return uses;
}

std::vector<const Instruction*> find_definitions(const Function& function) {
  std::vector<const Instruction*> definitions(function.types.size());
  for_each_instruction(function, [&](const Instruction& instruction) {
    for (const Value result : instruction.results) definitions[result.id] = &instruction;
  });
  return definitions;
}

}  // namespace holdfast::detail::kernel
