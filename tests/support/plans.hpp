// Looking inside graphs, with no GPU.
#pragma once

#include "optimize/optimize.hpp"
#include "support/test.hpp"

namespace test {

const hf::detail::ir::Plan& written(const hf::Graph& graph);
hf::detail::ir::Plan optimized(const hf::Graph& graph, const hf::detail::optimize::Goal& goal = {});

/// The same with no kernels fused, to see what the other passes do.
hf::detail::ir::Plan unfused(const hf::Graph& graph, hf::detail::optimize::Goal goal = {});

/// `[a][b]` says whether a path leads from step a to step b. Plain and slow, to check the fast
/// ways.
std::vector<std::vector<bool>> closure(const hf::detail::ir::Schedule& steps);

/// Whether the first node must end before the second starts.
bool is_before(const hf::detail::ir::Plan& plan, const hf::Node& first, const hf::Node& second);
bool is_before(const hf::GraphBuilder& g, const hf::Node& first, const hf::Node& second);
bool are_unordered(const hf::GraphBuilder& g, const hf::Node& a, const hf::Node& b);

/// Kernels of one name from so many modules, which cannot fuse. Number `i` turns the buffer "x"
/// into `3 * x + i`.
hf::Graph chain_of_modules(int count);

/// For the GPU at hand. Much quicker than asking `explain`.
bool has_fused_kernel(const hf::Graph& graph);

template <class Form>
std::size_t count_steps(const hf::detail::ir::Plan& plan) {
  std::ptrdiff_t count = 0;
  for (const auto& steps : plan.schedules)
    count += std::ranges::count_if(steps, &hf::detail::ir::Step::is<Form>);
  return static_cast<std::size_t>(count);
}

}  // namespace test
