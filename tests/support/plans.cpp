#include "support/plans.hpp"

#include <algorithm>

#include "cuda/driver.hpp"
#include "exec/built_graph.hpp"

namespace test {

using hf::detail::ir::Id;

const hf::detail::ir::Plan& written(const hf::Graph& graph) {
  return hf::detail::Internals::inside(graph)->written();
}

hf::detail::ir::Plan optimized(const hf::Graph& graph, const hf::detail::optimize::Goal& goal) {
  return hf::detail::optimize::optimize(written(graph), goal);
}

bool has_fused_kernel(const hf::Graph& graph) {
  using namespace hf::detail;
  const optimize::Goal goal =
      optimize::goal_for({}, cuda::current_architecture(), cuda::current_capacity());
  return count_steps<ir::Step::Fused>(Internals::inside(graph)->optimized(goal)->plan) > 0;
}

hf::detail::ir::Plan unfused(const hf::Graph& graph, hf::detail::optimize::Goal goal) {
  goal.fuses_kernels = false;
  return optimized(graph, goal);
}

std::vector<std::vector<bool>> closure(const hf::detail::ir::Schedule& steps) {
  std::vector path(steps.size(), std::vector<bool>(steps.size()));
  for (Id later = 0; later < steps.size(); ++later) {
    for (const Id earlier : steps[later].after) {
      REQUIRE(earlier < later);
      path[earlier][later] = true;
      for (Id first = 0; first < earlier; ++first)
        path[first][later] = path[first][later] || path[first][earlier];
    }
  }
  return path;
}

bool is_before(const hf::detail::ir::Plan& plan, const hf::Node& first, const hf::Node& second) {
  const Id a = hf::detail::Internals::inside(first).index;
  const Id b = hf::detail::Internals::inside(second).index;
  const hf::detail::ir::Schedule& steps = plan.schedules[plan.recording->nodes[a].scope];
  const auto step_of = [&](Id node) {
    const auto has_it = [&](const hf::detail::ir::Step& step) {
      return std::ranges::count(step.members, node) > 0;
    };
    return static_cast<std::size_t>(std::ranges::find_if(steps, has_it) - steps.begin());
  };
  return closure(steps).at(step_of(a)).at(step_of(b));
}

bool is_before(const hf::GraphBuilder& g, const hf::Node& first, const hf::Node& second) {
  return is_before(written(g.build()), first, second);
}

bool are_unordered(const hf::GraphBuilder& g, const hf::Node& a, const hf::Node& b) {
  return !is_before(g, a, b) && !is_before(g, b, a);
}

hf::Graph chain_of_modules(int count) {
  hf::GraphBuilder g;
  const auto x = g.device_buffer<unsigned>(1).named("x");
  for (int i = 0; i < count; ++i) {
    const std::string source =
        "__global__ void k(volatile unsigned* x) { *x = 3 * *x + " + std::to_string(i) + "; }";
    g.kernel(hf::compile(source).kernel("k"), {}, x);
  }
  return g.build();
}

}  // namespace test
