// What ordering and the optimiser need to know about a module's kernels.
#pragma once

#include <array>
#include <map>
#include <set>

#include "ptx/launch_rules.hpp"

namespace holdfast::detail::analysis {

struct ParameterSummary {
  enum class Sort : std::uint8_t { unknown, integer, floating, pointer };
  std::size_t bytes = 0;
  Sort sort = Sort::unknown;
  /// Whether the kernel may leave it, or an address computed from it, where a later kernel could
  /// find it.
  bool may_escape = true;
  bool is_base_of_store = false;
};

/// Each answer covers the functions that the kernel calls, and errs on the side of caution.
struct KernelSummary {
  bool prints = false;
  bool launches_kernels = false;
  /// Whether a thread can run for any length of time: it loops, sleeps, or runs unknown code.
  bool may_run_long = false;
  /// Virtual calls count too. Such pointers hold only within one loaded copy of a module.
  bool uses_function_pointers = false;
  /// Whether a programmatic edge may leave it: it has no clusters, and releases no kernel itself.
  bool can_lead = true;
  /// Whether two assemblers could give it different bits: it leaves a rounding open, approximates,
  /// or is not understood.
  bool depends_on_assembler = false;
  std::size_t instructions = 0;
  std::vector<ParameterSummary> parameters{};
  ptx::LaunchRules rules{};
  /// The variables that it names, and whether it may write each.
  std::map<std::string, bool> variables{};
  /// Whether it may reach others too.
  bool sees_all_variables = false;
  /// Why it cannot be made to wait for its predecessor, such as "it has a tex instruction"; or
  /// empty.
  std::string obstacle{};
  /// Whether that is only because a rewritten module would have variables of its own.
  bool needs_only_variables = false;
};

struct VariableSummary {
  std::size_t bytes = 0;
  bool is_managed = false;
  bool is_constant_space = false;
  bool may_be_written = false;  // by any function
  bool holds_functions = false;
  /// Whether a kernel that does not name it may come by its address.
  bool may_escape = false;
};

struct Summary {
  std::map<std::string, KernelSummary, std::less<>> kernels{};  // by symbol
  std::map<std::string, VariableSummary, std::less<>> variables{};
  /// The variables that some kernel can reach, without the compiler's own constants. CCCL's
  /// headers declare thousands that none can.
  std::set<std::string> used_variables{};
  /// Functions and variables that only a linker could supply.
  std::set<std::string> undefined{};
  /// Those that a linker could take from here, and whether each is weak.
  std::map<std::string, bool> exported{};
  /// The sizes of a function's results and parameters, or of a variable, as text; where they are
  /// stated.
  std::map<std::string, std::string> sizes{};
  /// Whether something outside any function is opaque. It may be a variable.
  bool has_unknown_symbols = false;
};

Summary summarise(const ptx::Module& module);

}  // namespace holdfast::detail::analysis
