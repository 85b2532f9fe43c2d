#include <holdfast/graph.hpp>

#include "api/located.hpp"
#include "check/check.hpp"
#include "exec/exec.hpp"
#include "exec/freeze.hpp"
#include "inspect/inspect.hpp"
#include "store/store.hpp"

namespace holdfast {

using namespace detail;

namespace {

const exec::BuiltGraph& checked(const std::shared_ptr<const exec::BuiltGraph>& graph, Where where) {
  if (!graph) core::fail(where, "this graph is empty: no builder made it");
  return *graph;
}

}  // namespace

const ir::Recording& Graph::recording(Where where) const {
  return *checked(inside_, where).written().recording;
}

Graph Graph::open(const std::string& path, Where where) {
  return store::open(path, where, [&](store::Opened opened) {
    return Graph(lifetime::guarded(std::make_shared<const exec::BuiltGraph>(
        std::move(opened.recording), opened.gpu, where, std::move(opened.carried))));
  });
}

void Graph::save(const std::string& path, Where where) const {
  api::at(where, [&] { store::save(recording(where), path, where); });
}

GraphExec Graph::instantiate(const InstantiateOptions& options, Where where) const {
  InstantiateOptions in_force = options;
  in_force.check_bounds = optimize::checks_all_bounds(where) || options.check_bounds;
  return api::at(where, [&] {
    return detail::Internals::make<GraphExec>(
        exec::Exec::create(checked(inside_, where), in_force, where));
  });
}

NativeGraph Graph::to_native(Where where) const {
  return api::at(where, [&] {
    return detail::Internals::make<NativeGraph>(
        exec::make_native(checked(inside_, where), where).release());
  });
}

std::vector<NodeInfo> Graph::nodes(Where where) const {
  return inspect::list_nodes(checked(inside_, where).written());
}

std::vector<Finding> Graph::check(Where where) const {
  return check::findings(checked(inside_, where).written(), cuda::current_architecture());
}

std::string Graph::to_dot(Where where) const {
  return inspect::to_dot(checked(inside_, where).written());
}

std::string Graph::explain(const InstantiateOptions& options, Where where) const {
  const exec::BuiltGraph& graph = checked(inside_, where);
  const optimize::Goal goal =
      optimize::goal_for(options, cuda::current_architecture(), cuda::current_capacity());
  const ir::Plan& plan = graph.optimized(goal)->plan;
  const bool adds_guards = optimize::checks_all_bounds(where) && !plan.guards;
  return inspect::explain(graph.written(), adds_guards ? check::with_guards(plan, goal.gpu) : plan,
                          goal);
}

std::size_t Graph::scratch_bytes(const InstantiateOptions& options, Where where) const {
  const optimize::Goal goal =
      optimize::goal_for(options, cuda::current_architecture(), cuda::current_capacity());
  return checked(inside_, where).optimized(goal)->plan.layout.scratch_bytes;
}

Arena::Arena(std::size_t bytes, Where where) {
  core::checked_bytes(*type_of<std::byte>, bytes, where);
  inside_ = api::at(
      where, [&] { return lifetime::guarded(std::make_shared<exec::SharedScratch>(bytes)); });
}

std::size_t Arena::size() const noexcept { return inside_ ? inside_->bytes() : 0; }

cudaGraph_t NativeGraph::get() const noexcept { return inside_ ? inside_->get() : nullptr; }

cudaGraph_t NativeGraph::release() noexcept {
  const auto graph = std::move(inside_);
  return graph ? graph->release() : nullptr;
}

void NativeGraph::Destroy::operator()(cuda::Graph* graph) const noexcept {
  lifetime::release_now(std::unique_ptr<cuda::Graph>(graph));
}

}  // namespace holdfast
