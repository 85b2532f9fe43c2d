#pragma once

#include "optimize/tile/stencil_chain.hpp"

namespace holdfast::detail::optimize {

/// A run, and the steps that it is.
struct FoundChain {
  StencilChain chain{};
  std::vector<ir::Id> steps{};
  /// Whether each step's call takes its params to have their first values.
  std::vector<Calls::Params> params{};

  /// How many of its parts touch a field at another cell than their own.
  [[nodiscard]] std::size_t parts_that_reach() const;
};

class ChainFinder {
 public:
  explicit ChainFinder(Calls& calls)
      : calls_(calls), refusals(calls.recording(), "tile stencils") {}

  /// Each starts with a step that reads a neighbour, and can become one step without making a
  /// cycle.
  std::vector<FoundChain> chains_in(const ir::Schedule& steps);
  /// All of a body as one run, if it is one.
  std::optional<FoundChain> whole(const ir::Schedule& steps);

  /// Empty if it may start one.
  std::string_view why_it_starts_none(const ir::Step& step);

 private:
  StencilSteps& stencil_steps(Call& call);

  std::string_view why_no_stencil(Call* call);
  bool reads_a_neighbour(Call* call) { return why_no_stencil(call).empty(); }
  bool can_start(const ir::Step& step) { return why_it_starts_none(step).empty(); }
  std::optional<Refusal> add(FoundChain& found, const ir::Schedule& steps, ir::Id step);

  Calls& calls_;
  std::map<const Call*, StencilSteps> stencil_steps_;
  std::map<const Call*, std::string_view> reasons_;  // of `why_no_stencil`

 public:
  Refusals refusals;
};

}  // namespace holdfast::detail::optimize
