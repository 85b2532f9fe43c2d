// The parts of a graph that are tuned each on its own: all the launches of one kernel.
#pragma once

#include "ir/specialised.hpp"
#include "optimize/calls.hpp"
#include "optimize/optimize.hpp"
#include "rewrite/specialise/specialise.hpp"

namespace holdfast::detail::optimize {

struct Part {
  struct Launch {
    ir::Id scope;
    ir::Id step;
    ir::Geometry shape;  // at first
    bool has_constant_shape;
    std::shared_ptr<const ir::LoneCall> call{};  // null if it is fused
  };

  std::string name{};
  std::vector<Launch> launches{};
  std::size_t cost = 0;  // of its longest thread
  /// Of all its launches together, in the units of `cost.hpp`, and without what launching takes.
  double work = 0;

  // The rest is filled in only for those that are returned.
  /// Gives its code, with its rounding stated. A warm start does not ask for that.
  std::function<kernel::FunctionPointer()> code{};
  std::string origin{};  // stands for the code
  // As its `KernelInfo` has them.
  std::size_t size = 0;
  bool has_loop = false;
  bool may_be_reshaped = false;
  rewrite::LaunchFacts facts{};
};

/// The few in which a launch spends much of its time, the longest first. May run the assembler.
std::vector<Part> find_busy_parts(const ir::Plan& plan, Calls& calls, const Goal& goal);

}  // namespace holdfast::detail::optimize
