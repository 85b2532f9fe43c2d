#include "ptx/lanes.hpp"

#include <algorithm>
#include <bit>

#include "ptx/opcodes.hpp"
#include "ptx/symbols.hpp"

namespace holdfast::detail::ptx {
namespace {

bool is_vector_load(const Instruction& instruction) {
  return instruction.root() == "ld" && !instruction.operands.empty() &&
         instruction.operands[0].parts.size() > 1;
}

}  // namespace

std::optional<std::uint64_t> used_bytes_in(const Statement& statement) {
  constexpr std::string_view mark = "\"used_bytes_mask ";
  const auto* directive = std::get_if<Directive>(&statement);
  if (directive == nullptr || directive->name != ".pragma" ||
      !directive->arguments.source.starts_with(mark))
    return std::nullopt;
  const std::string_view rest = std::string_view(directive->arguments.source).substr(mark.size());
  return integer_in(rest.substr(0, rest.find('"')));
}

Lanes::Lanes(const Function& function) {
  std::uint64_t mask = 0;
  for (const Statement& statement : *function.body) {
    mask = used_bytes_in(statement).value_or(mask);
    const auto* instruction = std::get_if<Instruction>(&statement);
    if (instruction == nullptr) continue;
    if (mask != 0 && instruction->root() == "ld") masks_[instruction] = mask;
    mask = 0;
  }
  for_each_instruction(function, [&](const Instruction& instruction) {
    for (const Operand& operand :
         std::span(instruction.operands).subspan(is_vector_load(instruction) ? 1 : 0))
      operand.for_each_name([&](std::string_view name) { read_.insert(name); });
  });
}

std::size_t Lanes::spare_bytes(const Instruction& instruction) const {
  if (const auto mask = masks_.find(&instruction); mask != masks_.end()) {
    const std::size_t bytes = bytes_accessed(instruction);
    return bytes -
           std::min<std::size_t>(bytes, static_cast<unsigned>(std::bit_width(mask->second)));
  }
  if (!is_vector_load(instruction)) return 0;
  const std::vector<Operand>& lanes = instruction.operands[0].parts;
  std::size_t used = lanes.size();
  while (used > 1 && !read_.contains(lanes[used - 1].text)) --used;
  return bytes_accessed(instruction) / lanes.size() * (lanes.size() - used);
}

}  // namespace holdfast::detail::ptx
