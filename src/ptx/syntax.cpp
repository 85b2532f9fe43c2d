#include "ptx/syntax.hpp"

#include <charconv>

#include "ptx/tokens.hpp"

namespace holdfast::detail::ptx {

std::span<const Declaration> parameters_of(const Function& function) {
  return function.parameters ? *function.parameters : std::span<const Declaration>();
}

std::optional<std::uint64_t> integer_in(std::string_view literal) {
  const bool negative = literal.starts_with('-');
  if (negative) literal.remove_prefix(1);
  if (literal.ends_with('U')) literal.remove_suffix(1);
  int base = literal.starts_with('0') ? 8 : 10;
  if (base == 8 && literal.find_first_of("xXbB") == 1) {
    base = literal.find_first_of("xX") == 1 ? 16 : 2;
    literal.remove_prefix(2);
  }
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(literal.begin(), literal.end(), value, base);
  if (error != std::errc{} || end != literal.end()) return std::nullopt;
  return negative ? 0 - value : value;
}

std::size_t size_of(std::string_view type) {
  if (type.starts_with(".bf16") || type.starts_with(".f16")) return type.ends_with("x2") ? 4 : 2;
  if (type.size() < 3 || type.find_first_of("bsuf") != 1) return 0;
  return integer_in(type.substr(2)).value_or(0) / 8;
}

std::size_t size_of(const Declaration& declaration, const Variable& variable) {
  std::size_t element = 0;
  std::size_t count = 1;
  for (const std::string& qualifier : declaration.qualifiers) {
    if (qualifier.starts_with(".v")) count = integer_in(qualifier.substr(2)).value_or(0);
    element = std::max(element, size_of(qualifier));
  }
  for (std::string_view rest = variable.extent; !rest.empty();) {
    if (take_token(rest).text == "[") count *= integer_in(take_token(rest).text).value_or(0);
  }
  return element * count;
}

std::optional<FamilyMember> as_family_member(std::string_view name) {
  FamilyMember member{name.substr(0, name.find_last_not_of("0123456789") + 1), 0};
  const auto [end, error] =
      std::from_chars(name.begin() + member.family.size(), name.end(), member.number);
  return error == std::errc{} ? std::optional(member) : std::nullopt;
}

std::optional<std::uint64_t> family_size(const Variable& variable) {
  std::string_view rest = variable.extent;
  return take_token(rest).text == "<" ? integer_in(take_token(rest).text) : std::nullopt;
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
