#include "ptx/sites.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "ptx/flow.hpp"
#include "ptx/lanes.hpp"
#include "ptx/opcodes.hpp"
#include "ptx/summary.hpp"

namespace holdfast::detail::ptx {
namespace {

/// 0 for an instruction that cannot simply be left out, or whose size is not known.
std::size_t bytes_to_judge(const Instruction& instruction) {
  const std::string_view root = instruction.root();
  const std::size_t operands = instruction.operands.size();
  std::size_t bytes = 0;
  if (instruction.opcode.starts_with("cp.async.c")) {
    if ((operands == 3 || operands == 4) && !instruction.has(".L2::cache_hint"))
      bytes = integer_in(instruction.operands[2].text).value_or(0);
  } else if (root == "ld" || root == "ldu" || root == "st" || root == "atom" || root == "red") {
    if (operands >= 2 && !instruction.has(".async") && !instruction.has(".bulk"))
      bytes = bytes_accessed(instruction);
  }
  return std::has_single_bit(bytes) ? bytes : 0;
}

bool recurses(const Symbol& symbol, const Symbols& symbols) {
  return symbol.function != nullptr &&
         std::ranges::any_of(symbols.reached_from(*symbol.function), [&](const Symbol* reached) {
           return std::ranges::count(reached->uses, &symbol) > 0;
         });
}

class SiteFinder {
 public:
  SiteFinder(std::span<const Symbol* const> reached, const Bounds& bounds)
      : reached_(reached), bounds_(bounds), hides_(bounds.may_hide_pointers) {
    sites_.ranges = bounds.ranges;
  }

  Sites run(const Symbols& symbols) && {
    for (const Symbol* symbol : reached_)
      symbol->function != nullptr ? survey(*symbol->function) : survey(*symbol);
    // The driver sizes a recursive kernel's stack by a guess, and guards make its frames larger.
    if (std::ranges::any_of(reached_, [&](const Symbol* one) { return recurses(*one, symbols); }))
      sites_.problem = "it is recursive";
    if (!sites_.problem.empty()) return {sites_.problem};
    const auto provenance = trace_provenance(reached_, symbols, bounds_.arguments);
    for (const Symbol* symbol : reached_) {
      if (symbol->function == nullptr || !symbol->function->body) continue;
      const std::vector<Statement>& body = *symbol->function->body;
      const Lanes lanes(*symbol->function);
      for (std::size_t i = 0; i < body.size(); ++i) {
        const auto found = provenance.find(std::get_if<Instruction>(&body[i]));
        if (found == provenance.end()) continue;
        const auto& [instruction, from] = *found;
        add({.function = symbol->function,
             .statement = i,
             .spare_bytes = lanes.spare_bytes(*instruction),
             .may_be_rounded_down = from.may_be_rounded_down},
            *instruction, from);
      }
    }
    return std::move(sites_);
  }

 private:
  void survey(const Symbol& variable) {
    if (!variable.is_static() || is_private_table(variable.name)) return;
    hides_ = true;  // it may hold a pointer, or be pointed to
    if (is_compilers_constant(variable.name)) {
      const auto is_constant = [](const Symbol* used) { return is_compilers_constant(used->name); };
      if (!std::ranges::all_of(variable.uses, is_constant))
        sites_.problem = "it has a table of addresses";
      return;
    }
    const bool is_constant = variable.declaration->space == ".const";
    sites_.variables.push_back(&variable);
    sites_.ranges.push_back(is_constant ? Bounds::Right::read : Bounds::Right::write);
    sites_.moves_constants = sites_.moves_constants || is_constant;
  }

  void survey(const Function& function) {
    if (!function.body) {
      if (!is_system_call(function.name)) sites_.problem = "it calls " + function.name;
      hides_ = hides_ || function.name == "malloc";
      return;
    }
    if (function.is_kernel && &function != reached_[0]->function)
      sites_.problem = "it launches kernels";
    if (!flow_of(*function.body)) sites_.problem = "it has PTX that Holdfast does not know";
    for (const Statement& statement : *function.body) {
      const auto* declaration = std::get_if<Declaration>(&statement);
      if (Symbol{.declaration = declaration}.is_static()) sites_.problem = "it declares a variable";
    }
    for_each_instruction(function, [&](const Instruction& instruction) {
      if (instruction.root() == "setmaxnreg") sites_.problem = "it has the instruction setmaxnreg";
      // A cooperative launch's workspace, and the launch's own parameters.
      hides_ =
          hides_ || instruction.opcode.starts_with("cvta.param") ||
          (instruction.operands.size() == 2 && instruction.operands[1].text.starts_with("%envreg"));
    });
  }

  void add(Site site, const Instruction& instruction, const Provenance& from) {
    if (!may_access_global(instruction) &&
        !(sites_.moves_constants && instruction.opcode.starts_with("ld.const")))
      return;
    for (const std::size_t argument : from.arguments)
      site.ranges.insert(site.ranges.end(), bounds_.ranges_of[argument].begin(),
                         bounds_.ranges_of[argument].end());
    for (std::size_t i = 0; i < sites_.variables.size(); ++i) {
      if (from.variables.contains(sites_.variables[i]))
        site.ranges.push_back(bounds_.ranges.size() + i);
    }
    const bool may_be_constant = std::ranges::any_of(from.variables, [](const Symbol* variable) {
      return is_compilers_constant(variable->name);
    });
    site.is_traced =
        !from.may_be_loose && (!site.ranges.empty() || may_be_constant || from.may_be_on_chip);
    if (site.is_traced && site.ranges.empty()) return;

    site.bytes = bytes_to_judge(instruction);
    site.writes = effect_of(instruction.root()) == Effect::store && instruction.root() != "cp";
    site.may_be_on_chip = !instruction.has(".global") && (from.may_be_on_chip || !site.is_traced);
    if (site.bytes == 0) {
      sites_.blind_spot = "its instruction " + instruction.opcode + " is not judged";
    } else if (may_be_constant || (!site.is_traced && (hides_ || from.may_be_from_integer))) {
      sites_.blind_spot =
          "it can hide pointers, so accesses that are not traced to an argument are not judged";
    } else {
      if (!site.is_traced) {
        site.ranges.resize(sites_.ranges.size());
        std::iota(site.ranges.begin(), site.ranges.end(), 0);
      }
      sites_.all.push_back(std::move(site));
    }
  }

  std::span<const Symbol* const> reached_;
  const Bounds& bounds_;
  bool hides_;
  Sites sites_;
};

}  // namespace

Sites find_sites(std::span<const Symbol* const> reached, const Symbols& symbols,
                 const Bounds& bounds) {
  return SiteFinder(reached, bounds).run(symbols);
}

}  // namespace holdfast::detail::ptx
