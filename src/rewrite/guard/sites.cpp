#include "rewrite/guard/sites.hpp"

#include <bit>
#include <numeric>
#include <set>

#include "kernel/toolkit_names.hpp"
#include "rewrite/addresses.hpp"
#include "rewrite/guard/arrays.hpp"
#include "rewrite/guard/fault.hpp"

namespace holdfast::detail::rewrite {
namespace {

using analysis::Root;

/// 0 for an instruction that cannot simply be left out, or whose size is not known.
std::size_t bytes_to_judge(const Instruction& instruction) {
  const Opcode& opcode = instruction.opcode;
  const std::vector<Operand>& in = instruction.inputs;
  std::size_t bytes = 0;
  if (opcode.op == Op::cp && opcode.has_any({"ca", "cg"})) {
    if ((in.size() == 3 || in.size() == 4) && in[2].is_constant() &&
        !opcode.has("L2::cache_hint") && instruction.layout.starts_with("[i][i]"))
      bytes = in[2].bits;
  } else if ((opcode.is_access() || opcode.op == Op::ldu) && !opcode.has_any({"async", "bulk"}) &&
             instruction.addresses() == std::vector<std::size_t>{0}) {
    bytes = opcode.bytes();
  }
  return std::has_single_bit(bytes) ? bytes : 0;
}

class SiteFinder {
 public:
  SiteFinder(const Function& kernel, const Bounds& bounds)
      : kernel_(kernel), bounds_(bounds), hides_(bounds.may_hide_pointers) {
    sites_.ranges = bounds.ranges;
    sites_.variables = variables_named_by(kernel);
    for (const ptx::Symbol* variable : sites_.variables) {
      const bool is_constant = variable->declaration->space == ".const";
      sites_.ranges.push_back(is_constant ? Bounds::Right::read : Bounds::Right::write);
      moves_constants_ = moves_constants_ || is_constant;
    }
  }

  Sites run() && {
    const std::vector<const Function*> reached = functions_reached_from(kernel_);
    for (const Function* function : reached) survey(*function);
    if (!sites_.problem.empty()) return {sites_.problem};
    const analysis::Pointers pointers(kernel_, bounds_.arguments,
                                      analysis::Pointers::Calls::followed);
    for (const Function* function : reached) {
      const std::vector<std::uint32_t> uses = count_uses(*function);
      const Arrays arrays(*function);
      for_each_instruction(*function, [&](const Instruction& instruction) {
        const Opcode& opcode = instruction.opcode;
        if (opcode.op == Op::unknown || opcode.is_bulk_transfer())
          sites_.blind_spot = "its instruction " + opcode.spelling() + " is not judged";
        const bool is_moved =
            moves_constants_ && opcode.op == Op::ld && opcode.space == kernel::Space::constant;
        if (instruction.addresses().empty()) return;
        const Site site{.function = function,
                        .instruction = &instruction,
                        .spare_bytes = analysis::spare_bytes_of(instruction, uses)};
        if (add_on_chip(site, arrays) || (!opcode.may_address_global() && !is_moved)) return;
        const Operand& address =
            instruction.inputs[instruction.addresses().back()];  // a copy's source
        add(site, pointers, pointers.of(*function, address));
      });
    }
    return std::move(sites_);
  }

 private:
  void survey(const kernel::Symbol& symbol) {
    if (symbol.kind == kernel::Symbol::Kind::function && !symbol.body) {
      const ptx::Function& function = *symbol.in_module->function;
      // The driver sizes a recursive kernel's stack by a guess, and guards make its frames larger.
      if (!kernel::is_system_call(symbol.name))
        sites_.problem = !function.body       ? "it calls " + symbol.name
                         : function.is_kernel ? "it launches kernels"
                                              : "it is recursive";
      hides_ = hides_ || symbol.name == "malloc";
    }
    hides_ = hides_ || symbol.name.starts_with("%envreg");  // a cooperative launch's workspace
    if (!symbol.is_static() || kernel::is_private_table(symbol.name)) return;
    hides_ = true;  // it may hold a pointer, or be pointed to
    const auto is_constant = [](const ptx::Symbol* used) {
      return kernel::is_compilers_constant(used->name) && used->uses.empty();
    };
    if (symbol.in_module == nullptr) {
      sites_.problem = "it declares a variable";
    } else if (kernel::is_compilers_constant(symbol.name) &&
               !std::ranges::all_of(symbol.in_module->uses, is_constant)) {
      sites_.problem = "it has a table of addresses";
    }
  }

  void survey(const Function& function) {
    if (!function.problem.empty()) sites_.problem = function.problem;
    for (const kernel::Symbol& symbol : function.symbols) survey(symbol);
    for_each_instruction(function, [&](const Instruction& instruction) {
      if (instruction.opcode.op == Op::setmaxnreg)
        sites_.problem = "it has the instruction setmaxnreg";
      hides_ = hides_ || (instruction.opcode.op == Op::cvta && instruction.opcode.has("param"));
    });
  }

  /// Returns whether it is an access to shared or local memory.
  bool add_on_chip(Site site, const Arrays& arrays) {
    const Instruction& access = *site.instruction;
    const bool says_so = access.opcode.has_any({"shared", "local"});
    if (!access.opcode.is_access() || (!says_so && access.opcode.space != kernel::Space::generic))
      return false;
    site.arrays = arrays.behind(access.inputs[0]);
    site.bytes = bytes_to_judge(access);
    site.writes = access.opcode.writes;
    if (site.bytes == 0 || site.arrays.empty() || site.arrays.size() > ArrayFault::most_arrays) {
      if (says_so)
        sites_.blind_spot = "not all its shared and local addresses are traced to an array";
      return says_so;
    }
    sites_.all.push_back(std::move(site));
    return true;
  }

  void add(Site site, const analysis::Pointers& pointers, const analysis::Pointer& from) {
    const Opcode& opcode = site.instruction->opcode;
    std::set<std::size_t> arguments, variables;
    bool may_be_constant = false, may_be_on_chip = false;
    for (const Root& root : pointers.list(pointers.with_equals(from.bases))) {
      const auto variable = std::ranges::find(sites_.variables, root.variable);
      if (root.kind == Root::Kind::argument) arguments.insert(root.parameter);
      if (variable != sites_.variables.end())
        variables.insert(bounds_.ranges.size() +
                         static_cast<std::size_t>(variable - sites_.variables.begin()));
      may_be_constant = may_be_constant ||
                        (root.kind == Root::Kind::variable && variable == sites_.variables.end());
      may_be_on_chip =
          may_be_on_chip || root.kind == Root::Kind::on_chip || root.kind == Root::Kind::parameter;
    }
    for (const std::size_t argument : arguments)
      site.ranges.insert(site.ranges.end(), bounds_.ranges_of[argument].begin(),
                         bounds_.ranges_of[argument].end());
    site.ranges.insert(site.ranges.end(), variables.begin(), variables.end());
    site.is_traced =
        !from.may_be_number && (!site.ranges.empty() || may_be_constant || may_be_on_chip);
    if (site.is_traced && site.ranges.empty()) return;

    site.bytes = bytes_to_judge(*site.instruction);
    site.writes = opcode.writes;
    site.may_be_on_chip = !opcode.has("global") && (may_be_on_chip || !site.is_traced);
    site.may_be_rounded_down = from.may_be_rounded_down;
    if (site.bytes == 0) {
      sites_.blind_spot = "its instruction " + opcode.spelling() + " is not judged";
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

  const Function& kernel_;
  const Bounds& bounds_;
  bool hides_;
  bool moves_constants_ = false;
  Sites sites_;
};

}  // namespace

Sites find_sites(const Function& kernel, const Bounds& bounds) {
  return SiteFinder(kernel, bounds).run();
}

}  // namespace holdfast::detail::rewrite
