#include "ptx/syntax.hpp"

namespace holdfast::detail::ptx {

std::size_t Instruction::find(std::string_view modifier) const {
  for (auto at = opcode.find(modifier); at != std::string::npos;
       at = opcode.find(modifier, at + 1)) {
    const std::size_t end = at + modifier.size();
    if (end == opcode.size() || opcode[end] == '.' || opcode[end] == ':') return at;
  }
  return std::string::npos;
}

std::vector<const Opaque*> opaque_parts(const Module& module) {
  std::vector<const Opaque*> parts;
  const auto note = [&](const auto& part) {
    if (const auto* opaque = std::get_if<Opaque>(&part)) parts.push_back(opaque);
  };
  for (const Item& item : module.items) {
    note(item);
    const auto* function = std::get_if<Function>(&item);
    if (function == nullptr) continue;
    for (const Statement& attribute : function->attributes) note(attribute);
    if (!function->body) continue;
    for (const Statement& statement : *function->body) note(statement);
  }
  return parts;
}

}  // namespace holdfast::detail::ptx
