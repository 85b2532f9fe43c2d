// Other ways to run a plan. Each gives the same bits, so only a clock can choose among them.
#pragma once

#include <functional>

#include "ir/plan.hpp"

namespace holdfast::detail::ir {

struct Alternative {
  /// One that replaces the whole plan goes with no other.
  static constexpr std::size_t whole = 0;

  std::size_t part = whole;  // a candidate has at most one for each
  std::string name{};
  std::function<void(Plan&)> apply{};
  double least_microseconds = 0;  // that its launches alone would take
};

/// Some of a plan's alternatives, in their order. With none, it is the cost model's choice.
using Choice = std::vector<std::size_t>;

struct Alternatives {
  std::vector<Schedule> plain{};  // before any kernel was rewritten
  std::vector<Alternative> all{};
  /// Tells this graph from others, in every run of the program. If empty, no choice is kept.
  std::string key{};
  /// Whether all launches take about as long: no node branches, waits or calls the host.
  bool is_steady = true;
};

inline Plan chosen(Plan plan, const Choice& choice) {
  for (const std::size_t one : choice) plan.alternatives->all[one].apply(plan);
  return plan;
}

}  // namespace holdfast::detail::ir
