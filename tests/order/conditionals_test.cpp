#include "support/plans.hpp"
#include "support/random_loops.hpp"

using Builder = hf::GraphBuilder;

TEST_CASE("no two branches or loops can run side by side, at any depth or in any order") {
  std::size_t pairs = 0;
  std::size_t side_by_side = 0;
  const auto check = [&](const hf::detail::ir::Plan& plan) {
    for (const hf::detail::ir::Schedule& steps : plan.schedules) {
      const auto is_conditional = [&](std::size_t i) {
        return !steps[i].members.empty() &&
               plan.recording->operation(steps[i].members[0]).is_conditional();
      };
      const auto path = test::closure(steps);
      for (std::size_t later = 0; later < steps.size(); ++later) {
        for (std::size_t earlier = 0; earlier < later && is_conditional(later); ++earlier) {
          pairs += is_conditional(earlier) ? 1U : 0U;
          side_by_side += is_conditional(earlier) && !path[earlier][later] ? 1U : 0U;
        }
      }
    }
  };
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    Builder inner;
    test::add_random_loops(inner, random);
    Builder g(seed % 2 == 0 ? hf::Order::inferred : hf::Order::manual);
    test::add_random_loops(g, random);
    g.subgraph(inner.build());
    const hf::Graph graph = g.build();
    check(test::optimized(graph));
    check(test::optimized(graph, {hf::detail::optimize::Level::none}));
  }
  CHECK(pairs > 1000);
  CHECK(side_by_side == 0);
}

TEST_CASE("explain says why two loops that share nothing are ordered") {
  Builder g;
  for (int i = 0; i < 2; ++i) g.repeat(1, [](Builder&) {});
  CHECK(test::contains(g.build().explain(), "after #1: branches and loops run one at a time"));
}
