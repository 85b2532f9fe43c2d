// Each pass keeps every ordering that the plan needs, by a plain check of every pair of nodes.
#include "ir/access.hpp"
#include "optimize/passes.hpp"
#include "order/accesses.hpp"
#include "support/plans.hpp"
#include "support/random_graph.hpp"
#include "support/random_program.hpp"

namespace {

using hf::detail::ir::Id;
using hf::detail::ir::Plan;
using hf::detail::ir::Step;

struct Position {
  std::size_t step = 0;
  std::size_t member = 0;
};

std::vector<Position> positions(const Plan& plan) {
  std::vector<Position> all(plan.recording->nodes.size());
  for (const auto& steps : plan.schedules) {
    for (std::size_t step = 0; step < steps.size(); ++step) {
      for (std::size_t i = 0; i < steps[step].members.size(); ++i)
        all[steps[step].members[i]] = {step, i};
    }
  }
  return all;
}

bool share_storage(const Plan& plan, Id a, Id b) {
  std::vector<hf::detail::ir::Access> firsts;
  std::vector<hf::detail::ir::Access> seconds;
  hf::detail::order::add_accesses(*plan.recording, a, firsts);
  hf::detail::order::add_accesses(*plan.recording, b, seconds);
  for (const auto& x : firsts) {
    for (const auto& y : seconds) {
      if (x.buffer == y.buffer || x.buffer == hf::detail::ir::none ||
          y.buffer == hf::detail::ir::none)
        continue;
      if (plan.homes[x.buffer] != hf::detail::ir::none &&
          plan.homes[x.buffer] == plan.homes[y.buffer])
        return true;
    }
  }
  return false;
}

std::size_t count_faults(const Plan& written, const Plan& plan) {
  const std::vector<Position> at = positions(plan);
  std::size_t faults = 0;
  for (std::size_t scope = 0; scope < plan.schedules.size(); ++scope) {
    const auto& before = written.schedules[scope];
    const auto& steps = plan.schedules[scope];
    const auto needed = test::closure(before);
    const auto kept = test::closure(steps);
    std::ptrdiff_t nodes = 0;
    for (const auto& step : steps) nodes += std::ssize(step.members);
    faults += nodes != std::ranges::count_if(before, &Step::is<Step::Single>) ? 1U : 0U;
    for (std::size_t i = 0; i < before.size(); ++i) {
      for (std::size_t j = i + 1; j < before.size() && !before[i].members.empty(); ++j) {
        if (before[j].members.empty()) continue;
        const Position a = at[before[i].members[0]];
        const Position b = at[before[j].members[0]];
        const bool in_sequence =
            a.step == b.step && a.member < b.member && !steps[a.step].is<Step::Transfers>();
        if (needed[i][j] && !in_sequence && !kept[a.step][b.step]) ++faults;
        const bool ordered =
            (needed[i][j] && in_sequence) || kept[a.step][b.step] || kept[b.step][a.step];
        if (!ordered && share_storage(plan, before[i].members[0], before[j].members[0])) ++faults;
      }
    }
    for (const auto& step : steps) {
      if (step.overlaps && (scope != 0 || step.after.size() != 1 ||
                            step.prologue == hf::detail::rewrite::Prologue::none))
        ++faults;
    }
  }
  return faults;
}

}  // namespace

TEST_CASE("each pass keeps every ordering that a random plan needs") {
  namespace passes = hf::detail::optimize;
  std::array<std::size_t, 4> merged{};
  for (unsigned seed = 0; seed < test::setting("HOLDFAST_TEST_SEEDS", 300); ++seed) {
    CAPTURE(seed);
    const test::RandomGraph random(seed);
    const Plan& written = test::written(random.graph);
    Plan plan = written;
    using Pass = Plan (*)(Plan);
    for (const Pass pass : std::initializer_list<Pass>{
             passes::reduce_edges,
             [](Plan one) { return passes::fuse_elementwise(std::move(one), 90); },
             passes::gather_transfers, passes::join_host_nodes,
             [](Plan one) { return passes::share_scratch(std::move(one), 90); }}) {
      plan = pass(std::move(plan));
      CHECK(count_faults(written, plan) == 0);
    }
    for (const auto& step : plan.schedules[0]) {
      if (step.members.size() > 1)
        ++merged.at(step.is<Step::Transfers>() ? 0 : step.is<Step::Elementwise>() ? 1 : 2);
    }
    for (Id buffer = 0; buffer < plan.homes.size(); ++buffer)
      merged[3] += plan.homes[buffer] != buffer ? 1U : 0U;
    // The whole pipeline compiles kernels, so only a few seeds take it.
    if (seed % 50 == 0)
      CHECK(count_faults(written, test::optimized(random.graph, {.poll_host_nodes = true})) == 0);
  }
  CHECK(std::ranges::min(merged) > 0);  // every pass had something to do
}

TEST_CASE("the whole pipeline keeps every ordering of programs with real kernels and bodies") {
  for (unsigned seed = 0; seed < 3; ++seed) {
    const test::RandomProgram program(seed);
    CHECK(count_faults(test::written(program.graph), test::optimized(program.graph)) == 0);
  }
}
