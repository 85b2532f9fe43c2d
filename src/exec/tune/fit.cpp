#include "exec/tune/fit.hpp"

#include <algorithm>
#include <ranges>

#include "ir/alternatives.hpp"
#include "optimize/cost.hpp"

namespace holdfast::detail::exec {
namespace {

std::uint64_t threads_of(const ir::Geometry& shape) {
  return ir::Geometry::volume(shape.grid) * ir::Geometry::volume(shape.block);
}

}  // namespace

Premises::Premises(const ir::Plan& plan) : plan_(plan), are_sizes_(plan.recording->params.size()) {
  if (!plan.alternatives) return;
  const ir::Recording& recording = *plan.recording;
  for (const ir::Step& step : plan.schedules | std::views::join) {
    const ir::Rewrite* const rewrite = rewrite_in(step);
    if (rewrite == nullptr) continue;
    rewrites_.push_back(rewrite);
    if (!rewrite->shapes.empty() || !rewrite->params.empty()) sized_.push_back(rewrite);
    for (const ir::Id param : rewrite->params) are_sizes_[param] = true;
  }
  for (ir::Id node = 0; node < recording.nodes.size(); ++node) {
    const ir::Operation& operation = recording.operation(node);
    const auto launch = operation.means<ir::Launch>();
    if (!launch || !launch->shape.varying) continue;
    const auto first = operation.operands.begin() + std::ssize(launch->kernel.parameters);
    ir::for_each<ir::ParamUse>({first, operation.operands.end()},
                               [&](ir::ParamUse use) { are_sizes_[use.param] = true; });
    if (const auto shape =
            launch->shape.given(launch->kernel, operation.in(recording), recording.initial_values))
      sizes_.push_back({node, threads_of(*shape)});
  }
}

Fit Premises::fit(const ir::State& state) {
  const ir::Recording& recording = *plan_.recording;
  const auto is_on = [&](const ir::Rewrite* one) { return one->is_on(recording, state); };
  if (!has_its_nodes_)
    has_its_nodes_ = std::ranges::all_of(rewrites_, is_on) &&
                     std::ranges::none_of(plan_.absent, [&](ir::Id node) {
                       return is_enabled(recording, state, node);
                     });
  const auto has_sizes = [&](const ir::Rewrite* one) {
    return one->has_its_sizes(recording, state);
  };
  if (!*has_its_nodes_ || !std::ranges::all_of(sized_, has_sizes)) return Fit::none;
  const auto is_alike = [&](const Size& size) {
    constexpr std::uint64_t leeway = 4;
    const std::uint64_t now = threads_of(shape_now(recording, state, size.node));
    const std::uint64_t larger = std::max(now, size.threads);
    return larger < optimize::cost::least_threads_coarsened ||
           larger <= leeway * std::min(now, size.threads);
  };
  return std::ranges::all_of(sizes_, is_alike) ? Fit::exact : Fit::loose;
}

}  // namespace holdfast::detail::exec
