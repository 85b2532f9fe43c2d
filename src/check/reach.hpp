// Finds where a kernel goes outside the slices that it is given, but stays in their buffers.
#pragma once

#include "check/docket.hpp"
#include "ptx/regions.hpp"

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
  ReachFinder(const ir::Recording& recording, Modules& modules, const Docket& docket)
      : recording_(recording), modules_(modules), docket_(docket) {}

  /// Where an index is not known, or the graph's steps have run out, the slice is trusted.
  std::vector<Overreach> of(Id node, const ir::Launch& launch);

 private:
  const ptx::Reach& reach_of(const code::Kernel& kernel, const ptx::Grid& grid,
                             std::vector<ptx::Argument> arguments, Id watched);

  const ir::Recording& recording_;
  Modules& modules_;
  const Docket& docket_;
  std::map<std::pair<const Defendant*, Id>, std::optional<ptx::Slice>> slices_;
  std::map<std::tuple<const void*, ptx::Grid, std::string>, ptx::Reach> reaches_;
  std::int64_t steps_left_ = steps_for_a_graph;
};

}  // namespace holdfast::detail::check
