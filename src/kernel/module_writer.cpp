#include "kernel/module_writer.hpp"

#include "core/text.hpp"
#include "kernel/emit.hpp"

namespace holdfast::detail::kernel {
namespace {

ptx::Function prototype_of(const ptx::Function& function) {
  return {function.linkage, function.is_kernel,  function.results,
          function.name,    function.parameters, function.attributes};
}

std::string claim_in(std::set<std::string>& taken, const std::set<std::string>& outer,
                     const std::string& wanted) {
  std::string name = wanted;
  for (std::size_t i = taken.size(); outer.contains(name) || !taken.insert(name).second; ++i)
    name = core::cat(wanted, '_', i);
  return name;
}

}  // namespace

std::string ModuleWriter::claim(const std::string& name) { return claim_in(taken_, {}, name); }

const std::string& ModuleWriter::name_of(const ptx::Symbol& symbol, bool moves_constant) {
  const auto [entry, is_new] = names_.try_emplace({&symbol, moves_constant}, symbol.name);
  if (!is_new) return entry->second;
  if (symbol.function !=
      nullptr) {  // one that is not ours to write, and so has one name everywhere
    if (taken_.insert(entry->second).second)
      module_.items.emplace_back(prototype_of(*symbol.function));
    return entry->second;
  }
  for (const ptx::Symbol* used : symbol.uses) {
    if (used->uses.empty()) name_of(*used, moves_constant);
  }
  const ptx::Declaration& whole = *symbol.declaration;
  ptx::Declaration own{whole.linkage,
                       moves_constant && whole.space == ".const" ? ".global" : whole.space,
                       whole.qualifiers,
                       {*symbol.variable}};
  own.variables[0].name = entry->second = claim(entry->second);
  module_.items.emplace_back(std::move(own));
  return entry->second;
}

const std::string& ModuleWriter::name_of(const Function& callee) {
  const auto [entry, is_new] = names_.try_emplace({&callee, false});
  if (!is_new) return entry->second;
  ptx::Function function = written(callee);
  function.name = entry->second = claim(callee.name);
  module_.items.emplace_back(std::move(function));
  return entry->second;
}

ptx::Function ModuleWriter::written(const Function& function) {
  std::vector<std::string> names;
  for (const Symbol& symbol : function.symbols) {
    const bool has_moved = symbol.space == Space::global && symbol.in_module != nullptr &&
                           symbol.in_module->declaration->space == ".const";
    names.push_back(symbol.body && symbol.body->problem.empty() ? name_of(*symbol.body)
                    : symbol.in_module != nullptr ? name_of(*symbol.in_module, has_moved)
                                                  : symbol.name);
  }
  std::set<std::string> own;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (!function.symbols[i].declaration) continue;
    std::ranges::replace(names[i], '%', '$');  // lest it be taken for a register
    names[i] = claim_in(own, taken_, names[i]);
  }
  return emit(function, names);
}

void ModuleWriter::add(const Function& kernel, std::string name) {
  taken_.insert(name);
  ptx::Function function = written(kernel);
  function.name = std::move(name);
  module_.items.emplace_back(std::move(function));
}

void ModuleWriter::add_as_written(const ptx::Function& kernel, const ptx::Symbols& symbols,
                                  const std::string& name) {
  const std::vector<const ptx::Symbol*> reached = symbols.reached_from(kernel);
  for (const ptx::Symbol* symbol : std::span(reached).subspan(1)) name_of(*symbol, false);
  for (const ptx::Symbol* symbol : reached) {
    if (symbol->function == nullptr || !symbol->function->body) continue;
    auto& copy = std::get<ptx::Function>(module_.items.emplace_back(*symbol->function));
    if (symbol == reached[0]) copy.name = claim(name);
  }
}

}  // namespace holdfast::detail::kernel
