#include "code/module.hpp"

#include <algorithm>

#include "code/stated.hpp"
#include "core/error.hpp"
#include "core/type.hpp"

namespace holdfast::detail::code {

std::string checked_name(std::string_view name, Where where) {
  if (name.empty() || core::printable(name) != name ||
      name.find_first_of(";#\"\\") != std::string_view::npos ||
      name.find("//") != std::string_view::npos || name.find("/*") != std::string_view::npos) {
    core::fail<CompileError>(where, core::in_quotes(name), " is not a C++ name");
  }
  return std::string(name);
}

Kernel Module::find(const std::string& name, Stated stated, Where where) const {
  std::vector<Kernel> found;
  const Unit* home = nullptr;
  for (const Unit& unit : units_) {
    for (Kernel& kernel : unit.kernels(name, where)) {
      const bool repeats = std::ranges::count(found, kernel.symbol, &Kernel::symbol) > 0;
      if (repeats && !name.ends_with('>'))  // any unit may instantiate a template
        core::fail<CompileError>(where, "kernel ", name, " is in both ", home->name, " and ",
                                 unit.name);
      if (!repeats) found.push_back(std::move(kernel));
      home = &unit;
    }
  }
  if (found.empty())
    core::fail<core::UnknownSymbol>(
        where, core::join(units_, "\n", [&](const Unit& unit) { return unit.absence(name); }));
  if (stated) return with_stated_types(std::move(found), *stated, where);
  if (found.size() > 1) {
    core::fail<CompileError>(where, "kernel ", name, " is overloaded in ", home->name,
                             "; pick one by its types, as in kernel<",
                             core::join(found[0].spellings, ", "), ">(", core::in_quotes(name),
                             ')');
  }
  if (!found[0].is_typed) {
    core::fail<CompileError>(where, home->name, " does not give the types of the ",
                             core::counted(found[0].parameters.size(), "parameter"), " of ", name,
                             "; state them, as in kernel<float*, int>(", core::in_quotes(name),
                             ')');
  }
  return std::move(found[0]);
}

KernelPointer Module::kernel(std::string_view name, Stated stated, Where where) {
  std::string key(name);
  if (stated)
    key += '\n' +
           core::join(*stated, "\n", [](const Parameter& one) { return core::spell(one.type); });
  std::unique_lock lock(mutex_);
  if (const auto known = kernels_.find(key); known != kernels_.end()) return known->second;
  lock.unlock();  // so that threads can compile templates side by side
  auto found = std::make_shared<const Kernel>(find(checked_name(name, where), stated, where));
  lock.lock();
  return kernels_.emplace(key, std::move(found)).first->second;
}

std::shared_ptr<const Variable> Module::variable(std::string_view name, Where where) {
  std::optional<Variable> found;
  for (const Unit& unit : units_) {
    std::optional<Variable> here = unit.variable(checked_name(name, where), where);
    if (here && found)
      core::fail<CompileError>(where, "several of the module's sources define ",
                               core::in_quotes(name));
    if (here) found = std::move(here);
  }
  if (!found) {
    core::fail<core::UnknownSymbol>(
        where, core::join(units_, " + ", [](const Unit& unit) { return unit.name; }),
        " has no __device__ or __constant__ variable ", core::in_quotes(name));
  }
  const std::lock_guard lock(mutex_);
  auto& known = variables_[{found->code.get(), found->symbol}];
  if (!known) known = std::make_shared<const Variable>(std::move(*found));
  return known;
}

}  // namespace holdfast::detail::code
