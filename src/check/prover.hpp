// Goes through a graph in the order of a launch, and gathers what is proved of each node.
#pragma once

#include "check/check.hpp"
#include "check/launch_checks.hpp"

namespace holdfast::detail::check {

struct Proofs {
  /// With `Aim::refusals`, only those that docs/reference/checking.md lists as refused.
  std::vector<Mistake> mistakes{};
  Gaps gaps{};
  bool has_bad_size = false;
  std::int64_t work = 0;  // in steps
};

Proofs prove(const ir::Recording& recording, Modules& modules, const Moment& moment, Aim aim,
             std::int64_t steps = steps_for_a_graph);

/// With the kernel's line, for which it may run the compiler.
Finding finding_for(const ir::Recording& recording, Modules& modules, const Mistake& mistake);

std::vector<Finding> findings(const ir::Recording& recording, code::Architecture gpu,
                              const Moment& moment);

}  // namespace holdfast::detail::check
