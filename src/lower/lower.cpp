#include "lower/lower.hpp"

#include "core/overloaded.hpp"
#include "core/trace_range.hpp"
#include "lifetime/memory.hpp"
#include "lower/nodes.hpp"
#include "plan/describe.hpp"
#include "plan/schedule.hpp"

namespace holdfast::lower {
namespace {

void write_step(Writer& out) {
  const plan::Step& step = out.step();
  if (step.form == plan::Step::Form::join) return;
  const Id node = step.members[0];
  try {
    if (step.form == plan::Step::Form::transfer) return write_transfer(out);
    if (step.form == plan::Step::Form::fusion) return write_fusion(out);
    core::match(
        out.recording().operation(node).kind, [&](const plan::Copy&) { write_copy(out, node); },
        [&](const plan::Copy2D&) { write_copy_2d(out, node); },
        [&](const plan::Fill&) { write_fill(out, node); },
        [&](const plan::KernelLaunch&) { write_kernel(out, node); },
        [&](const plan::HostCall&) { write_host(out); },
        [&](const plan::Capture&) { write_capture(out, node); },
        [&](const plan::Control&) { write_control(out, node); },
        [](const plan::Transform&) {},  // always in a fusion
        [](const plan::GroupStart&) {}, [](const plan::GroupEnd&) {});
  } catch (const cuda::Failure& failure) {
    throw cuda::Failure(core::cat(failure.what(), "\n  in ", describe_node(out.recording(), node)),
                        failure.code());
  }
}

}  // namespace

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

Lowered::Lowered(Workshop& workshop, const Occasion& occasion)
    : context_(workshop.context),
      steps_(workshop.plan.schedules.size()),
      graph_(std::make_unique<cuda::Graph>(workshop.context)) {
  const core::TraceRange range("lower");
  add_scope(workshop, occasion, 0, graph_->get());
  if (occasion.purpose != Purpose::frozen) instantiate(workshop);
}

Lowered::~Lowered() {
  if (!exec_ || !has_conditional_ || has_capture_) return;
  std::size_t steps = 0;
  for (const auto& scope : steps_) steps += scope.size();
  lifetime::park(context_, *exec_, steps);
}

void Lowered::instantiate(Workshop& workshop) {
  if (has_conditional_) context_->note_conditional_exec();
  try {
    exec_ = lifetime::retrying_if_full(
        *context_, [&] { return std::make_unique<cuda::GraphExec>(context_, *graph_); });
  } catch (const cuda::Failure& failure) {
    throw cuda::Failure(failure.what() + captures_unfit_for_bodies(workshop), failure.code());
  }
  for (const auto& scope : steps_) {
    for (const NativeStep& step : scope) {
      for (const NativeStep::Node& node : step.nodes) {
        if (!node.enabled) cuda::call<cudaGraphNodeSetEnabled>(exec_->get(), node.handle, 0U);
      }
    }
  }
}

std::vector<cudaGraphNode_t> Lowered::add_scope(Workshop& workshop, const Occasion& occasion,
                                                Id scope, cudaGraph_t graph) {
  const plan::Recording& recording = *workshop.plan.recording;
  const plan::Schedule& steps = workshop.plan.schedules[scope];
  steps_[scope].resize(steps.size());
  const bool timed = occasion.purpose == Purpose::profile && scope == 0;
  cudaGraphNode_t start = timed ? add_timer(workshop.context, {}) : nullptr;

  std::vector<cudaGraphNode_t> ends(steps.size());
  std::vector<cudaGraphNode_t> after;
  for (Id i = 0; i < steps.size(); ++i) {
    after.clear();
    for (const Id earlier : steps[i].after) after.push_back(ends[earlier]);
    if (timed) after = {add_timer(workshop.context, after.empty() ? std::vector{start} : after)};

    // Nsight Systems shows a range around a node's creation beside the node's runs.
    std::optional<core::TraceRange> range;
    if (!steps[i].members.empty() && !recording.nodes[steps[i].members[0]].name.empty()) {
      range.emplace(path(recording, recording.nodes[steps[i].members[0]]).c_str());
    }
    Writer out(*this, workshop, occasion, {scope, i}, graph, after);
    write_step(out);
    ends[i] = out.finish_adding();
    const NativeStep& native = steps_[scope][i];
    has_conditional_ = has_conditional_ || native.has_conditional;
    has_capture_ = has_capture_ || native.is_capture;
    if (native.has_conditional && scope == 0) last_conditional_ = {ends[i], native.is_capture};
    if (timed) ends[i] = add_timer(workshop.context, {ends[i]});
  }

  std::vector<cudaGraphNode_t> last;
  const std::vector<Id> successors = plan::count_successors(steps);
  for (Id i = 0; i < steps.size(); ++i) {
    if (successors[i] == 0) last.push_back(ends[i]);
  }
  return last;
}

cudaGraphNode_t Lowered::add_timer(const cuda::ContextPointer& context,
                                   const std::vector<cudaGraphNode_t>& after) {
  cudaGraphNode_t node = nullptr;
  cuda::call<cudaGraphAddEventRecordNode>(&node, graph_->get(), after.data(), after.size(),
                                          timers_.emplace_back(context).get());
  return node;
}

bool Lowered::update(Workshop& workshop, const Occasion& occasion, StepIndex index,
                     std::vector<Owner>& retired) {
  std::vector<Owner>& kept = steps_[index.scope][index.step].kept;
  const auto old = std::ssize(kept);
  std::vector<cudaGraphNode_t> unused;
  Writer out(*this, workshop, occasion, index, nullptr, unused);
  write_step(out);
  if (!out.finish_updating()) return false;
  std::move(kept.begin(), kept.begin() + old, std::back_inserter(retired));
  kept.erase(kept.begin(), kept.begin() + old);
  return true;
}

std::pair<std::unique_ptr<cuda::Graph>, std::vector<Owner>> Lowered::take_apart() && {
  std::vector<Owner> kept;
  for (auto& scope : steps_) {
    for (NativeStep& step : scope) std::ranges::move(step.kept, std::back_inserter(kept));
  }
  return {std::move(graph_), std::move(kept)};
}

}  // namespace holdfast::lower
