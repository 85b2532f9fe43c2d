#include "ptx/prelude.hpp"

#include <algorithm>

#include "ptx/spelling.hpp"

namespace holdfast::detail::ptx {

std::string Prelude::declare(std::string_view family, std::size_t bytes) {
  std::string name = core::cat(family, registers_++);
  declarations_ += print(Statement(register_declaration(bytes, name)));
  return name;
}

const std::vector<std::string>& Prelude::shared(const std::string& text,
                                                const std::vector<std::size_t>& bytes) {
  const auto [entry, is_new] = known_.try_emplace(text);
  if (!is_new) return entry->second;
  std::string named = text;
  for (std::size_t i = 0; i < bytes.size(); ++i)
    core::replace_all(named, result(i), entry->second.emplace_back(declare("%hf_v", bytes[i])));
  first_ += named + '\n';
  return entry->second;
}

std::string Prelude::add_value(std::string_view opcode, std::size_t bytes,
                               const std::vector<std::string>& inputs, bool may_move) {
  const auto instruction = [&](std::string_view name) {
    return core::cat(opcode, ' ', name, ", ", core::join(inputs, ", "), ';');
  };
  if (may_move && std::ranges::all_of(inputs, is_invariant))
    return shared(instruction(result(0)), {bytes})[0];
  std::string name = declare("%hf_t", bytes);
  line(instruction(name));
  return name;
}

}  // namespace holdfast::detail::ptx
