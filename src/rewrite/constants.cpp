#include "rewrite/constants.hpp"

namespace holdfast::detail::rewrite {
namespace {

constexpr std::size_t most_words = 16;  // each holds registers to the end

/// From the parameter that the address comes from, if that distance is a number.
std::optional<std::uint64_t> offset_of(Operand address,
                                       std::span<const Instruction* const> definitions) {
  while (const Instruction* const made =
             address.is_value() ? definitions[address.index] : nullptr) {
    if (made->opcode.loads_parameter()) return address.bits;
    const bool adds = made->opcode.op == Op::add && made->inputs[1].kind == Operand::Kind::integer;
    if (!adds && (made->opcode.op != Op::mov || made->inputs.size() != 1)) break;
    address = made->inputs[0].plus(address.bits + (adds ? made->inputs[1].bits : 0));
  }
  return std::nullopt;
}

}  // namespace

void Constants::load(const KernelInfo& kernel, std::span<const std::size_t> slots,
                     const std::function<bool(std::size_t)>& changes) {
  if (std::ranges::all_of(slots,
                          [&](std::size_t slot) { return slots_[slot].constant_bytes == 0; }))
    return;
  const std::vector<const Instruction*> definitions = find_definitions(*kernel.function);
  for (const auto& [load, arguments, is_ambiguous] : kernel.accesses) {
    if (is_ambiguous || changes(arguments[0]) || load->opcode.op != Op::ld ||
        load->inputs.size() != 1 || load->results.size() != load->opcode.elements())
      continue;
    const std::size_t bytes = load->opcode.bytes(), slot = slots[arguments[0]];
    const std::size_t size = slots_[slot].constant_bytes;
    const std::optional<std::uint64_t> offset = offset_of(load->inputs[0], definitions);
    if (!offset || *offset >= size || bytes > size - *offset || *offset % bytes != 0) continue;
    const kernel::Type type = kernel.function->types[load->results[0].id];
    const std::tuple key{slot, *offset, load->opcode.spelling(), type};
    if (words_.size() == most_words && !words_.contains(key)) continue;
    std::vector<kernel::Value>& values = words_[key];
    loads_[{load, slot}] = &values;
    if (!values.empty()) continue;
    while (values.size() < load->results.size()) values.push_back(out_.variable(type));
    const Operand start = out_.compute("ld.param.u64", {parameters_[slot]});
    out_.add(kernel::make_instruction(load->opcode, values, {start.plus(*offset)}));
  }
}

bool Constants::stands_in(const Copier::Copy& copy, const analysis::ArgumentAccess& access,
                          std::span<const std::size_t> slots) {
  const auto known = loads_.find({&copy.original, slots[access.arguments[0]]});
  if (known == loads_.end()) return false;
  for (std::size_t i = 0; i < known->second->size(); ++i)
    out_.assign(copy.instruction.results[i], (*known->second)[i], copy.predicate);
  return true;
}

}  // namespace holdfast::detail::rewrite
