// What ordering and the optimiser need to know about a module's kernels.
#pragma once

#include <map>
#include <set>

#include "ptx/syntax.hpp"

namespace holdfast::detail::ptx {

/// Each answer covers the functions that the kernel calls, and errs on the side of caution.
struct KernelSummary {
  bool prints = false;
  /// Whether a thread can run for any length of time: it loops, sleeps, or runs unknown code.
  bool may_run_long = false;
  /// Virtual calls count too. Such pointers hold only within one loaded copy of a module.
  bool uses_function_pointers = false;
  /// Whether a programmatic edge may leave it: it has no clusters, and releases no kernel itself.
  bool can_lead = true;
  std::size_t instructions = 0;
  std::vector<bool> escaping_parameters{};
  /// Why it cannot be made to wait for its predecessor, such as "it has a tex instruction"; or
  /// empty.
  std::string obstacle{};
};

struct Summary {
  std::map<std::string, KernelSummary, std::less<>> kernels{};  // by symbol
  std::set<std::string> declared_variables{};
  /// The variables that some kernel can reach, without the compiler's own constants. CCCL's
  /// headers declare thousands that none can.
  std::set<std::string> used_variables{};
  /// Whether something outside any function is opaque. It may be a variable.
  bool has_unknown_symbols = false;
};

Summary summarise(const Module& module);

}  // namespace holdfast::detail::ptx
