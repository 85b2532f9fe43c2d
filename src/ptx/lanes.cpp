#include "ptx/lanes.hpp"

#include "ptx/opcodes.hpp"
#include "ptx/symbols.hpp"

namespace holdfast::detail::ptx {
namespace {

bool is_vector_load(const Instruction& instruction) {
  return instruction.root() == "ld" && !instruction.operands.empty() &&
         instruction.operands[0].parts.size() > 1;
}

}  // namespace

Lanes::Lanes(const Function& function) {
  for_each_instruction(function, [&](const Instruction& instruction) {
    for (const Operand& operand :
         std::span(instruction.operands).subspan(is_vector_load(instruction) ? 1 : 0))
      operand.for_each_name([&](std::string_view name) { read_.insert(name); });
  });
}

std::size_t Lanes::spare_bytes(const Instruction& instruction) const {
  if (!is_vector_load(instruction)) return 0;
  const std::vector<Operand>& lanes = instruction.operands[0].parts;
  std::size_t used = lanes.size();
  while (used > 1 && !read_.contains(lanes[used - 1].text)) --used;
  return bytes_accessed(instruction) / lanes.size() * (lanes.size() - used);
}

}  // namespace holdfast::detail::ptx
