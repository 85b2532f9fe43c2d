#include "rewrite/parameters.hpp"

#include <algorithm>

#include "analysis/pointers.hpp"

namespace holdfast::detail::rewrite {
namespace {

using analysis::Pointers;
using analysis::Root;

/// A compiler may take a struct's address first, and load its fields through that.
Function with_direct_loads(Function kernel) {
  const std::vector<const Instruction*> definitions = find_definitions(kernel);
  for_each_instruction(kernel, [&](Instruction& load) {
    if (!load.opcode.loads_parameter()) return;
    Operand address = load.inputs[0];
    while (const Instruction* const made =
               address.is_value() ? definitions[address.index] : nullptr) {
      const bool adds = made->opcode.op == Op::add && made->inputs.size() == 2 &&
                        made->inputs[1].kind == Operand::Kind::integer;
      if (!adds && (made->opcode.op != Op::mov || made->inputs.size() != 1)) return;
      address = made->inputs[0].plus(address.bits + (adds ? made->inputs[1].bits : 0));
    }
    if (kernel.parameter_in(address)) load.inputs[0] = address;
  });
  return kernel;
}

/// Calls `visit(instruction, parameter)` where one takes the address of the other.
template <class Visit>
void for_each_use_of_a_parameter(const Function& kernel, const Visit& visit) {
  const Pointers pointers(kernel, std::vector(kernel.parameters.size(), analysis::Passed::other));
  for_each_instruction(kernel, [&](const Instruction& instruction) {
    for (const Operand& input : instruction.inputs) {
      for (const Root& root : pointers.list(pointers.of(input).sources)) {
        if (root.kind == Root::Kind::parameter) visit(instruction, root.parameter);
      }
    }
  });
}

/// Whether an instruction that takes the address of the field's parameter leaves the field alone,
/// or loads just it.
bool respects(const Function& kernel, const Instruction& instruction, const PointerField& field) {
  const Opcode& opcode = instruction.opcode;
  if (!opcode.loads_parameter()) return opcode.is_any({Op::mov, Op::add, Op::mad});
  if (!kernel.parameter_in(instruction.inputs[0])) return opcode.type.is_float();  // of an array
  const std::uint64_t begin = instruction.inputs[0].bits;
  return begin >= field.offset + sizeof(void*) || begin + opcode.bytes() <= field.offset ||
         (opcode.type.bytes == sizeof(void*) && (field.offset - begin) % sizeof(void*) == 0);
}

}  // namespace

std::vector<ParameterWord> words_of(const Function& kernel) {
  using enum ParameterWord::Use;
  const Function direct = with_direct_loads(kernel);
  const Pointers pointers(direct, std::vector(kernel.parameters.size(), analysis::Passed::buffer),
                          Pointers::Calls::followed);
  std::map<PointerField, ParameterWord::Use> uses;
  for (const Function* function : functions_reached_from(direct)) {
    for_each_instruction(*function, [&](const Instruction& instruction) {
      const Opcode& opcode = instruction.opcode;
      const bool hands_on =
          instruction.call || opcode.writes || opcode.is_any({Op::setp, Op::sub, Op::unknown});
      const std::vector<std::size_t> addresses = instruction.addresses();
      for (std::size_t i = 0; i < instruction.inputs.size(); ++i) {
        const analysis::Pointer& input = pointers.of(*function, instruction.inputs[i]);
        const bool is_address = std::ranges::count(addresses, i) > 0 && opcode.may_address_global();
        if (!is_address && opcode.op != Op::cvta && !hands_on) continue;
        const auto use = !is_address && opcode.op != Op::cvta ? handed_on
                         : input.has_one_root()               ? pointer
                                                              : in_address;
        for (const Root& root : pointers.list(input.bases)) {
          if (root.kind != Root::Kind::argument || !root.offset) continue;
          ParameterWord::Use& known = uses[{root.parameter, *root.offset}];
          known = std::max(known, use);
        }
      }
    });
  }
  std::vector<ParameterWord> words;
  for (const auto& [field, use] : uses) words.push_back({field, use});
  return words;
}

std::vector<LoadedBytes> bytes_loaded_by(const Function& kernel) {
  const Function direct = with_direct_loads(kernel);
  std::vector<LoadedBytes> loaded(kernel.parameters.size(), LoadedBytes(std::in_place));
  for_each_use_of_a_parameter(direct, [&](const Instruction& one, std::size_t parameter) {
    if (one.opcode.is_any({Op::mov, Op::add, Op::mad})) return;
    LoadedBytes& own = loaded[parameter];
    if (!one.opcode.loads_parameter() || !direct.parameter_in(one.inputs[0])) own.reset();
    if (own) own->emplace(one.inputs[0].bits, one.inputs[0].bits + one.opcode.bytes());
  });
  return loaded;
}

FunctionPointer with_pointers_apart(const FunctionPointer& kernel,
                                    std::span<const PointerField> fields) {
  if (fields.empty() || !kernel->problem.empty()) return kernel;
  const auto direct = std::make_shared<const Function>(with_direct_loads(*kernel));
  bool is_clean = true;
  for_each_use_of_a_parameter(*direct, [&](const Instruction& instruction, std::size_t parameter) {
    for (const PointerField& field : fields)
      is_clean =
          is_clean && (field.parameter != parameter || respects(*direct, instruction, field));
  });
  if (is_clean) return with_addresses_passed(direct, fields, {});
  return std::make_shared<const Function>(
      Function{.problem = "it takes the address of a struct of pointers, or reads one in pieces",
               .name = kernel->name});
}

}  // namespace holdfast::detail::rewrite
