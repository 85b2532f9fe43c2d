// Proposes what an exec times. docs/internals/tuning.md has the method.
#include "ir/alternatives.hpp"

#include <gsl/narrow>

#include <algorithm>
#include <numeric>
#include <ranges>

#include "compile/toolchain/cache.hpp"
#include "ir/rewrite.hpp"
#include "optimize/calls.hpp"
#include "optimize/passes.hpp"
#include "optimize/tune/kernels.hpp"

namespace holdfast::detail::optimize {
namespace {

/// Each candidate is instantiated, which takes some microseconds for each step.
constexpr std::size_t most_steps = 1U << 14U;
/// Between the starts of two kernels with a plain edge, on any GPU that was tried.
constexpr double least_microseconds_of_a_launch = 0.6;

enum Parts : std::uint8_t { releases = ir::Alternative::whole + 1, turns, first_kernel };

std::size_t count_steps(const std::vector<Schedule>& schedules) {
  return static_cast<std::size_t>(std::ranges::distance(schedules | std::views::join));
}

std::size_t longest_path(const Schedule& steps) {
  std::vector<std::size_t> lengths(steps.size());
  for (Id i = 0; i < steps.size(); ++i) {
    for (const Id earlier : steps[i].after) lengths[i] = std::max(lengths[i], lengths[earlier]);
    lengths[i] += steps[i].members.empty() ? 0U : 1U;
  }
  return lengths.empty() ? 0 : std::ranges::max(lengths);
}

bool has_branches(const Schedule& steps) {
  return longest_path(steps) < static_cast<std::size_t>(std::ranges::count_if(
                                   steps, [](const Step& step) { return !step.members.empty(); }));
}

/// Branches that signal to each other, or that have priorities, must stay side by side.
bool can_run_in_turn(const Schedule& plain, Calls& calls) {
  return std::ranges::all_of(plain, [&](const Step& step) {
    if (priority_of(calls.recording(), step)) return false;
    if (!step.is<Step::Single>() ||
        calls.recording().operation(step.members[0]).means<ir::Assignment>())
      return true;
    const Call* const call = calls.of(step);
    return call != nullptr && call->is_understood();
  });
}

/// Each branch runs for as long as it can, so that its data stay in the cache.
std::vector<Id> depth_first(const Schedule& steps) {
  std::vector<std::vector<Id>> successors(steps.size());
  std::vector<std::size_t> awaited(steps.size());
  std::vector<Id> ready, sequence;
  for (auto i = gsl::narrow<Id>(steps.size()); i-- > 0;) {
    for (const Id earlier : steps[i].after) successors[earlier].push_back(i);
    awaited[i] = steps[i].after.size();
    if (awaited[i] == 0) ready.push_back(i);
  }
  while (!ready.empty()) {
    sequence.push_back(ready.back());
    ready.pop_back();
    for (const Id later : successors[sequence.back()]) {
      if (--awaited[later] == 0) ready.push_back(later);
    }
  }
  return sequence;
}

/// A programmatic edge joins two steps that have no other there, so those stay neighbours.
void put_in_turn(Schedule& steps, const std::vector<Id>& sequence) {
  Schedule chain;
  for (const Id i : sequence) {
    if (steps[i].members.empty()) continue;
    steps[i].after.assign(chain.empty() ? 0 : 1,
                          gsl::narrow<Id>(chain.size() - (chain.empty() ? 0 : 1)));
    chain.push_back(std::move(steps[i]));
  }
  steps = std::move(chain);
}

void be_plain(Plan& plan) {
  plan.schedules = plan.alternatives->plain;
  plan.true_edges = nullptr;
  plan.notes.clear();
}

void be_plain_in_turn(Plan& plan) {
  be_plain(plan);
  std::vector<Id> as_written(plan.schedules[0].size());
  std::iota(as_written.begin(), as_written.end(), Id{0});
  put_in_turn(plan.schedules[0], as_written);
}

void release_nothing_early(Plan& plan) {
  for (Step& step : plan.schedules[0]) {
    step.prologue = std::min(step.prologue, rewrite::Prologue::wait);
    step.late = nullptr;
  }
}

/// Instantiating a branch or a loop may wait for the GPU, and destroying one with a capture does.
/// Small kernels could not gain enough to be worth that.
bool is_worth_tuning(const Plan& plan, bool has_busy_kernels) {
  const auto replays = [](const ir::Node& node) {
    return node.operation->traits().work == ir::Work::replays;
  };
  return plan.schedules.size() == 1 ||
         (has_busy_kernels && std::ranges::none_of(plan.recording->nodes, replays));
}

bool is_steady(const ir::Node& node) {
  using enum ir::Work;
  const ir::Work work = node.operation->traits().work;
  return work != calls_host && work != meets &&
         (work != steers || node.operation->means<ir::Repetition>());
}

std::string key_of(const Plan& plan, const ir::Alternatives& alternatives, Calls& calls) {
  const ir::Recording& recording = *plan.recording;
  std::string key = calls.digest();
  for (const ir::Alternative& one : alternatives.all) compile::extend_key(key, one.name);
  for (const ir::Buffer& buffer : recording.buffers) key += core::cat(' ', buffer.bytes);
  for (const Step& step : alternatives.plain | std::views::join) {
    key += core::cat(';', core::join(step.after, " "));
    if (step.members.empty()) continue;
    const ir::Operation& operation = recording.operation(step.members[0]);
    compile::extend_key(key, operation.title());
    const auto launch = operation.means<ir::Launch>();
    if (launch) key += operation.details(recording);
    for (const ir::Operand& operand : operation.operands) {
      const Value* const value = ir::known_value(operand, recording.initial_values);
      if (value != nullptr && core::is_integer(*value->type))
        key += core::cat(' ', core::show(*value));
    }
  }
  return compile::digest(key);
}

std::vector<ir::Alternative> alternatives_to(const Plan& plan, const std::vector<Schedule>& plain,
                                             Calls& calls, const Goal& goal) {
  if (count_steps(plan.schedules) > most_steps ||
      !has_kernels_to_rewrite(*plan.recording, goal.gpu))
    return {};
  std::vector<ir::Alternative> all = specialised_kernels(plan, calls, goal, first_kernel);
  if (!is_worth_tuning(plan, !all.empty())) return {};
  const Schedule& steps = plan.schedules[0];
  if (std::ranges::count(steps, rewrite::Prologue::release_wait, &Step::prologue) > 0)
    all.push_back({releases, "no early launches", release_nothing_early});
  const bool may_take_turns = has_branches(plain[0]) && can_run_in_turn(plain[0], calls);
  if (may_take_turns && has_branches(steps))
    all.push_back({turns, "the branches in turn", [](Plan& own) {
                     put_in_turn(own.schedules[0], depth_first(own.schedules[0]));
                   }});
  if (count_steps(plain) > most_steps) return all;
  const auto floor = [](std::size_t launches) {
    return least_microseconds_of_a_launch * static_cast<double>(launches);
  };
  const auto is_rewritten = [](const Step& step) {
    return step.chained || step.is<Step::Transfers>() || rewrite_in(step) != nullptr;
  };
  if (std::ranges::any_of(plan.schedules | std::views::join, is_rewritten))
    all.push_back(
        {ir::Alternative::whole, "the nodes as written", be_plain, floor(longest_path(plain[0]))});
  if (may_take_turns)
    all.push_back({ir::Alternative::whole, "the nodes as written, one after another",
                   be_plain_in_turn, floor(plain[0].size())});
  return all;
}

}  // namespace

Plan propose_alternatives(Plan plan, std::vector<Schedule> plain, Calls& calls, const Goal& goal) {
  ir::Alternatives own{std::move(plain)};
  if (goal.tunes) own.all = alternatives_to(plan, own.plain, calls, goal);
  if (!own.all.empty() && goal.weighs_parts) own.key = key_of(plan, own, calls);
  own.is_steady = std::ranges::all_of(plan.recording->nodes, is_steady);
  if (!own.all.empty())
    plan.notes.push_back(
        "tune: an exec also tries " +
        core::join(own.all, "; ", [](const ir::Alternative& one) { return one.name; }));
  plan.alternatives = std::make_shared<const ir::Alternatives>(std::move(own));
  return plan;
}

}  // namespace holdfast::detail::optimize
