#include "lower/lower.hpp"

#include <algorithm>

#include "core/overloaded.hpp"
#include "core/trace_range.hpp"
#include "ir/describe.hpp"
#include "lifetime/memory.hpp"
#include "lower/nodes.hpp"
#include "order/schedule.hpp"

namespace holdfast::detail::lower {
namespace {

/// CUDA does not say which node it refuses, and only a kernel's code could.
std::string unseen_kernels_in_bodies(const ir::Recording& recording) {
  std::set<std::string> kernels;
  for (const ir::Node& node : recording.nodes) {
    const auto launch = node.operation->means<ir::Launch>();
    if (launch && !launch->kernel.code && node.scope != 0 && kernels.size() < 8)
      kernels.insert(launch->kernel.name);
  }
  return kernels.empty() ? ""
                         : "\n  CUDA allows no kernel that launches kernels in the body of a "
                           "branch or loop; look at " +
                               core::join(kernels, ", ");
}

void write_step(Writer& out) {
  const ir::Step& step = out.step();
  for (const Id node : step.members) out.check_windows(node);
  try {
    core::match(
        step.form, [&](ir::Step::Single) { write_node(out, step.members[0]); },
        [](ir::Step::Join) {}, [&](const auto& merged) { write(out, merged); });
  } catch (const cuda::Failure& failure) {
    throw cuda::Failure(
        core::cat(failure.what(), "\n  in ", describe_node(out.recording(), step.members[0])),
        failure.code());
  }
}

}  // namespace

void write_node(Writer& out, Id node) {
  std::visit([&](const auto& kind) { write(out, node, kind); },
             out.recording().operation(node).kind);
}

void ArgumentPack::clear() {
  bytes_.clear();
  offsets_.clear();
}

void* ArgumentPack::add(std::size_t bytes) {
  offsets_.push_back(bytes_.size());
  bytes_.resize(bytes_.size() + core::round_up(bytes, alignof(std::max_align_t)));
  return &bytes_[offsets_.back()];
}

void** ArgumentPack::pointers() {
  pointers_.clear();
  for (const std::size_t offset : offsets_) pointers_.push_back(&bytes_[offset]);
  return pointers_.data();
}

Lowering::Lowering(Environment& environment, const Request& request)
    : context_(environment.context),
      steps_(environment.plan.schedules.size()),
      graph_(std::make_unique<cuda::Graph>(environment.context)) {
  const core::TraceRange range("lower");
  add_all(environment, request, graph_->get(), nullptr);
}

Lowering::Lowering(Environment& environment, const Request& request, cudaGraph_t graph,
                   cudaGraphNode_t start, std::vector<cudaGraphNode_t>& ends)
    : context_(environment.context), steps_(environment.plan.schedules.size()) {
  ends = add_all(environment, request, graph, start);
}

Lowering::~Lowering() {
  if (!exec_ || disposal() != Disposal::parked) return;
  std::size_t steps = 0;
  for (const auto& scope : steps_) steps += scope.size();
  lifetime::park(context_, *exec_, steps);
}

void Lowering::instantiate(const Environment& environment) try {
  if (has_conditional_) context_->note_conditional_exec();
  lifetime::retrying_if_full(*context_, [&] { make_exec(); });
} catch (const cuda::Failure& failure) {
  throw cuda::Failure(failure.what() + captures_unfit_for_bodies(environment) +
                          unseen_kernels_in_bodies(*environment.plan.recording),
                      failure.code());
}

bool Lowering::is_cheap_to_renew(const Environment& environment) const {
  return !has_conditional_ && environment.lasting.can_nest_captures();
}

bool Lowering::try_to_instantiate() noexcept try {
  make_exec();
  return true;
} catch (const std::exception&) {
  return false;
}

void Lowering::make_exec() {
  exec_ = std::make_unique<cuda::GraphExec>(context_, *graph_, has_priority_);
  for (const auto& scope : steps_) {
    for (const NativeStep& step : scope) {
      for (const NativeStep::Node& node : step.nodes) {
        if (!node.enabled) cuda::call<cudaGraphNodeSetEnabled>(exec_->get(), node.handle, 0U);
      }
    }
  }
}

std::vector<cudaGraphNode_t> Lowering::add_scope(Environment& environment, const Request& request,
                                                 Id scope, cudaGraph_t graph,
                                                 cudaGraphNode_t start) {
  const ir::Recording& recording = *environment.plan.recording;
  const ir::Schedule& steps = environment.plan.schedules[scope];
  steps_[scope].resize(steps.size());
  const bool timed = request.purpose == Purpose::profile && scope == 0;
  if (timed) start = add_timer(environment.context, {});

  std::vector<cudaGraphNode_t> ends(steps.size());
  std::optional<TrueEdges> true_edges;
  if (environment.plan.true_edges && !timed) {
    true_ends_.resize(environment.plan.true_edges->after.size());
    true_edges.emplace(*environment.plan.true_edges, true_ends_, graph, start);
  }
  std::vector<cudaGraphNode_t> after;
  for (Id i = 0; i < steps.size(); ++i) {
    after.clear();
    for (const Id earlier : steps[i].after) after.push_back(ends[earlier]);
    if (after.empty() && start != nullptr) after = {start};
    if (true_edges && true_edges->are_in_force()) {
      if (steps[i].members.empty()) continue;
      const std::vector<cudaGraphNode_t> merged =
          std::exchange(after, true_edges->before(steps[i].members));
      steps_[scope][i].has_other_edges = after != merged;
    }
    const std::vector<cudaGraphNode_t> awaited = true_edges ? after : TrueEdges::Nodes();
    if (timed) after = {add_timer(environment.context, after)};

    // Nsight Systems shows a range around a node's creation beside the node's runs.
    std::optional<core::TraceRange> range;
    if (!steps[i].members.empty() && !recording.nodes[steps[i].members[0]].name.empty()) {
      range.emplace(path(recording, recording.nodes[steps[i].members[0]]).c_str());
    }
    Writer out(*this, environment, request, {scope, i}, graph, after,
               true_edges ? &*true_edges : nullptr);
    write_step(out);
    if (!out.has_own_ends()) ends[i] = out.finish_adding();
    if (true_edges && !out.has_own_ends()) true_edges->note(steps[i].members, awaited, ends[i]);
    const NativeStep& native = steps_[scope][i];
    has_conditional_ = has_conditional_ || native.has_conditional;
    has_priority_ = has_priority_ || out.priority();
    has_capture_ = has_capture_ || native.is_capture;
    if (native.has_conditional && scope == 0) last_conditional_ = {ends[i], native.is_capture};
    if (timed) ends[i] = add_timer(environment.context, {ends[i]});
  }

  if (true_edges && true_edges->are_in_force()) return true_edges->last();
  std::vector<cudaGraphNode_t> last;
  const std::vector<Id> successors = order::count_successors(steps);
  for (Id i = 0; i < steps.size(); ++i) {
    if (successors[i] == 0) last.push_back(ends[i]);
  }
  return last;
}

std::vector<cudaGraphNode_t> Lowering::add_all(Environment& environment, const Request& request,
                                               cudaGraph_t graph, cudaGraphNode_t start) {
  std::vector<cudaGraphNode_t> ends = add_scope(environment, request, 0, graph, start);
  true_ends_ = {};
  monitor_ = environment.lasting.monitor;
  if (!monitor_) return ends;
  environment.arguments.clear();
  monitor_->put_collection(environment.arguments, request.purpose == Purpose::exec);
  return {add_lone_thread(graph, ends, environment.functions.get(compile::Builtin::collect),
                          environment.arguments)};
}

cudaGraphNode_t Lowering::add_timer(const cuda::ContextPointer& context,
                                    const std::vector<cudaGraphNode_t>& after) {
  cudaGraphNode_t node = nullptr;
  cuda::call<cudaGraphAddEventRecordNode>(&node, graph_->get(), after.data(), after.size(),
                                          timers_.emplace_back(context).get());
  return node;
}

bool Lowering::update(Environment& environment, const Request& request, StepIndex index,
                      std::vector<Owner>& retired) {
  if (steps_[index.scope].empty()) return true;  // the body of a loop that is tiled
  std::vector<Owner>& kept = steps_[index.scope][index.step].kept;
  const auto old = std::ssize(kept);
  std::vector<cudaGraphNode_t> unused;
  Writer out(*this, environment, request, index, nullptr, unused);
  write_step(out);
  if (!out.finish_updating()) return false;
  if (!std::exchange(steps_[index.scope][index.step].was_updated, true)) ++updated_steps_;
  std::move(kept.begin(), kept.begin() + old, std::back_inserter(retired));
  kept.erase(kept.begin(), kept.begin() + old);
  return true;
}

std::pair<std::unique_ptr<cuda::Graph>, std::vector<Owner>> Lowering::take_apart() && {
  std::vector<Owner> kept;
  for (auto& scope : steps_) {
    for (NativeStep& step : scope) std::ranges::move(step.kept, std::back_inserter(kept));
  }
  if (monitor_) kept.push_back(std::move(monitor_));
  return {std::move(graph_), std::move(kept)};
}

}  // namespace holdfast::detail::lower
