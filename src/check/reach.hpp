// Finds where a kernel goes outside the slices that it is given, but stays in their buffers.
#pragma once

#include "analysis/regions.hpp"
#include "check/launch_checks.hpp"

namespace holdfast::detail::check {

struct Overreach {
  Id argument;
  std::int64_t begin;  // in bytes from the argument's start
  std::int64_t end;
  bool writes;
  bool is_certain;
};

class ReachFinder {
 public:
  ReachFinder(const ir::Recording& recording, Modules& modules, const LaunchChecks& checks)
      : recording_(recording), modules_(modules), checks_(checks) {}

  /// Where an index is not known, or the graph's steps have run out, the slice is trusted.
  std::vector<Overreach> of(Id node, const ir::Launch& launch);

 private:
  const analysis::Reach& reach_of(const code::Kernel& kernel, const analysis::Grid& grid,
                                  std::vector<analysis::Argument> arguments, Id watched);

  const ir::Recording& recording_;
  Modules& modules_;
  const LaunchChecks& checks_;
  std::map<std::pair<const CheckedKernel*, Id>, std::optional<analysis::Slice>> slices_;
  std::map<std::tuple<const void*, analysis::Grid, std::string>, analysis::Reach> reaches_;
  std::int64_t steps_left_ = steps_for_a_graph;
};

}  // namespace holdfast::detail::check
