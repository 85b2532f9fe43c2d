#pragma once

#include "optimize/run.hpp"

namespace holdfast::detail::optimize {

/// A run, and the steps that it is.
struct FoundRun {
  Run run{};
  std::vector<ir::Id> steps{};
  /// Whether each step's call takes its params to have their first values.
  std::vector<Calls::Params> params{};

  /// How many of its parts touch a field at another cell than their own.
  [[nodiscard]] std::size_t parts_that_reach() const;
};

class RunFinder {
 public:
  explicit RunFinder(Calls& calls) : calls_(calls), refusals(calls.recording(), "tile stencils") {}

  /// Each starts with a step that reads a neighbour, and can become one step without making a
  /// cycle.
  std::vector<FoundRun> runs_in(const ir::Schedule& steps);
  /// All of a body as one run, if it is one.
  std::optional<FoundRun> whole(const ir::Schedule& steps);

 private:
  Roles& roles(Call& call);
  [[nodiscard]] bool has_telling_params(const ir::Step& step) const;
  bool reads_a_neighbour(Call* call);
  bool can_start(const ir::Step& step);
  std::optional<Refusal> add(FoundRun& found, const ir::Schedule& steps, ir::Id step);

  Calls& calls_;
  std::map<const Call*, Roles> roles_;
  std::map<const Call*, bool> reads_a_neighbour_;

 public:
  Refusals refusals;
};

}  // namespace holdfast::detail::optimize
