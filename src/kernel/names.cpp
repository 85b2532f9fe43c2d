#include "kernel/names.hpp"

#include <ranges>

namespace holdfast::detail::kernel {

Names::Names(Builder& out, const std::vector<ptx::Statement>& body) : out_(out) {
  constexpr std::size_t most_nested = 64;
  for (std::size_t i = 0; i < body.size(); ++i) {
    if (const auto* label = std::get_if<ptx::Label>(&body[i])) {
      const auto* next = i + 1 < body.size() ? std::get_if<ptx::Directive>(&body[i + 1]) : nullptr;
      const bool is_list = next != nullptr && next->name != ".loc" && next->name != ".pragma";
      if (!scopes_[open_.back()]
               .labels.try_emplace(label->name, Target{out.label(), is_list ? next : nullptr})
               .second)
        throw Unsupported{"it has two labels of one name"};
    } else if (std::holds_alternative<ptx::ScopeStart>(body[i])) {
      open_.push_back(scopes_.size());
      scopes_.emplace_back();
      if (open_.size() > most_nested) throw Unsupported{"its scopes are nested too deeply"};
    } else if (std::holds_alternative<ptx::ScopeEnd>(body[i])) {
      open_.pop_back();
    }
  }
}

void Names::enter_scope() { open_.push_back(++entered_); }

void Names::declare_registers(const ptx::Declaration& declaration) {
  const std::size_t bytes = ptx::size_of(declaration.qualifiers[0]);
  for (const ptx::Variable& variable : declaration.variables) {
    const std::optional<std::uint64_t> members = family_size(variable);
    if (declaration.qualifiers.size() != 1 || bytes > 16 ||
        (bytes == 0 && declaration.qualifiers[0] != ".pred") ||
        (members ? ptx::as_family_member(variable.name).has_value() : !variable.extent.empty()))
      throw Unsupported{"it has a register that Holdfast does not know"};
    if (members) {
      scopes_[open_.back()].families[variable.name] = {*members, type_of_size(bytes)};
    } else {
      declare(variable.name, out_.variable(type_of_size(bytes)));
    }
  }
}

std::optional<Operand> Names::find(std::string_view name) {
  const std::optional<ptx::FamilyMember> member = ptx::as_family_member(name);
  for (const std::size_t index : open_ | std::views::reverse) {
    Scope& scope = scopes_[index];
    if (const auto known = scope.names.find(name); known != scope.names.end()) return known->second;
    const auto family = member ? scope.families.find(member->family) : scope.families.end();
    if (family == scope.families.end() || member->number >= family->second.size) continue;
    const auto [entry, is_new] = family->second.members.try_emplace(member->number);
    if (is_new) entry->second = out_.variable(family->second.type);
    return entry->second;
  }
  return std::nullopt;
}

const Names::Target* Names::find_label(std::string_view name) const {
  for (const std::size_t index : open_ | std::views::reverse) {
    if (const auto found = scopes_[index].labels.find(name); found != scopes_[index].labels.end())
      return &found->second;
  }
  return nullptr;
}

}  // namespace holdfast::detail::kernel
