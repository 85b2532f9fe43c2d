#include "ptx/merge.hpp"

#include <map>
#include <set>

#include "core/overloaded.hpp"
#include "core/text.hpp"
#include "ptx/syntax.hpp"
#include "ptx/tokens.hpp"

namespace holdfast::detail::ptx {
namespace {

struct Definition {
  std::string name{};  // empty unless the item is a function or a variable
  std::string linkage{};
};

Definition definition_in(const Item& item) {
  return core::match(
      item, [](const Function& one) { return Definition{one.name, one.linkage}; },
      [](const Declaration& one) { return Definition{one.variables[0].name, one.linkage}; },
      [](const auto&) { return Definition{}; });
}

bool is_line(const Statement& statement) {
  const auto* directive = std::get_if<Directive>(&statement);
  return directive != nullptr && directive->name == ".loc";
}

std::string with_suffix(std::string_view text, const std::set<std::string, std::less<>>& names,
                        const std::string& suffix) {
  std::string result;
  for (std::string_view rest = text; !rest.empty();) {
    if (const Token token = take_token(rest); !names.contains(token.text)) continue;
    result.append(text.substr(0, text.size() - rest.size())).append(suffix);
    text = rest;
  }
  return result.append(text);
}

/// Each module with no symbol of its own that another has too.
std::vector<Module> read_apart(std::span<const std::string> texts) {
  std::vector<Module> modules;
  std::map<std::string, std::set<std::size_t>> homes;
  for (const std::string& text : texts) {
    for (const Item& item : modules.emplace_back(read(text)).items)
      homes[definition_in(item).name].insert(modules.size() - 1);
  }
  for (std::size_t i = 0; i < modules.size(); ++i) {
    std::set<std::string, std::less<>> clashes;
    for (const Item& item : modules[i].items) {
      const auto [name, linkage] = definition_in(item);
      if (!name.empty() && linkage.empty() && homes[name].size() > 1) clashes.insert(name);
    }
    if (!clashes.empty()) modules[i] = read(with_suffix(texts[i], clashes, core::cat('$', i)));
  }
  return modules;
}

}  // namespace

std::string merged(std::span<const std::string> modules) {
  std::vector<Module> all = read_apart(modules);
  std::map<std::string, const Item*> chosen;  // the strongest of each name
  const auto strength = [](const Item& item) {
    const auto* function = std::get_if<Function>(&item);
    const std::string linkage = definition_in(item).linkage;
    if (linkage == ".extern" || (function != nullptr && !function->body)) return 0;
    return linkage == ".visible" ? 2 : 1;
  };
  for (const Module& module : all) {
    for (const Item& item : module.items) {
      const Item*& best = chosen[definition_in(item).name];
      if (best == nullptr || strength(item) > strength(*best)) best = &item;
    }
  }
  // Nothing may be used before it is declared.
  Module header, prototypes, variables, rest;
  for (const Module& module : all) {
    for (const Item& item : module.items) {
      const std::string name = definition_in(item).name;
      const auto* directive = std::get_if<Directive>(&item);
      const auto* function = std::get_if<Function>(&item);
      if (directive != nullptr && &module == all.data()) header.items.push_back(item);
      if (directive != nullptr || (!name.empty() && chosen[name] != &item)) continue;
      if (function != nullptr && !function->is_kernel) {
        Function prototype = *function;
        prototype.body.reset();
        prototypes.items.emplace_back(std::move(prototype));
      }
      if (function != nullptr && !function->body) continue;
      Item& kept =
          (std::holds_alternative<Declaration>(item) ? variables : rest).items.emplace_back(item);
      if (function != nullptr && &module != all.data())  // they number files in their own ways
        std::erase_if(*std::get<Function>(kept).body, is_line);
    }
  }
  return print(header) + print(prototypes) + print(variables) + print(rest);
}

}  // namespace holdfast::detail::ptx
