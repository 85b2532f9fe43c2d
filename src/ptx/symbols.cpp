#include "ptx/symbols.hpp"

#include <unordered_set>

#include "core/overloaded.hpp"

namespace holdfast::detail::ptx {
namespace {

template <class Visit>
void for_each_name(const Statement& statement, const Visit& visit) {
  const auto visit_all = [&](const Text& text) {
    for (const std::string& name : text.names) visit(name);
  };
  core::match(
      statement,
      [&](const Instruction& instruction) {
        for (const Operand& operand : instruction.operands) operand.for_each_name(visit);
      },
      [&](const Declaration& declaration) {
        for (const Variable& variable : declaration.variables) {
          if (variable.initialiser) visit_all(*variable.initialiser);
        }
      },
      [&](const Directive& directive) { visit_all(directive.arguments); },
      [&](const Opaque& opaque) { visit_all(opaque); }, [](const Label&) {}, [](ScopeStart) {},
      [](ScopeEnd) {});
}

}  // namespace

Symbols::Symbols(const Module& module) {
  std::vector<const Variable*> initialised;
  for (const Item& item : module.items) {
    if (const auto* function = std::get_if<Function>(&item)) {
      Symbol& symbol = symbols_[function->name];
      if (symbol.function == nullptr || function->body) symbol = {function->name, function};
    } else if (const auto* declaration = std::get_if<Declaration>(&item)) {
      for (const Variable& variable : declaration->variables) {
        symbols_[variable.name] = {variable.name, nullptr, declaration, &variable};
        if (variable.initialiser) initialised.push_back(&variable);
      }
    }
  }
  const auto note_use = [&](Symbol& user, std::string_view name) {
    if (const Symbol* used = find(name)) user.uses.push_back(used);
  };
  for (const Variable* variable : initialised) {
    for (const std::string& name : variable->initialiser->names)
      note_use(symbols_.at(variable->name), name);
  }
  for (auto& entry : symbols_) {
    Symbol& symbol = entry.second;
    if (symbol.function == nullptr || !symbol.function->body) continue;
    for (const Statement& statement : *symbol.function->body)
      for_each_name(statement, [&](std::string_view name) { note_use(symbol, name); });
  }
}

const Symbol* Symbols::find(std::string_view name) const {
  const auto found = symbols_.find(name);
  return found == symbols_.end() ? nullptr : &found->second;
}

std::vector<const Symbol*> Symbols::reached_from(const Function& kernel) const {
  std::vector<const Symbol*> reached{find(kernel.name)};
  std::unordered_set<const Symbol*> seen{reached[0]};
  for (std::size_t i = 0; i < reached.size(); ++i) {
    for (const Symbol* used : reached[i]->uses) {
      if (seen.insert(used).second) reached.push_back(used);
    }
  }
  return reached;
}

std::vector<const Function*> kernels_of(const Module& module) {
  std::vector<const Function*> kernels;
  for (const Item& item : module.items) {
    const auto* function = std::get_if<Function>(&item);
    if (function != nullptr && function->is_kernel && function->body) kernels.push_back(function);
  }
  return kernels;
}

}  // namespace holdfast::detail::ptx
