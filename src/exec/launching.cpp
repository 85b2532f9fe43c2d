// An exec's birth, launches and end.
#include <algorithm>
#include <future>

#include "core/trace_range.hpp"
#include "cuda/waiting.hpp"
#include "exec/exec.hpp"
#include "exec/freeze.hpp"
#include "lifetime/memory.hpp"
#include "lifetime/release.hpp"
#include "lifetime/streams.hpp"
#include "order/loops.hpp"

namespace holdfast::detail::exec {

namespace {

/// Making a process's first context takes long enough to optimise a graph meanwhile. If that fails,
/// it is simply done again, and throws then.
std::future<void> optimize_ahead(const BuiltGraph& graph, const InstantiateOptions& options) {
  static std::atomic<bool> is_first{true};
  if (!is_first.exchange(false) || cuda::driver().status != cudaSuccess) return {};
  const optimize::Goal goal =
      optimize::goal_for(options, cuda::current_architecture(), cuda::current_capacity());
  return std::async(std::launch::async | std::launch::deferred,
                    [&graph, goal, proves = options.refuse_mistakes && !options.check_bounds] {
                      const compile::Carried::Scope carried(graph.carried());
                      std::ignore = graph.optimized(goal);
                      if (proves) std::ignore = graph.refusals(goal.gpu);
                    });
}

}  // namespace

std::shared_ptr<Exec> Exec::create(const BuiltGraph& graph, const InstantiateOptions& options,
                                   Where where) {
  const core::TraceRange range("instantiate");
  const compile::Carried::Scope carried(graph.carried());
  [[maybe_unused]] const std::future<void> ahead = optimize_ahead(graph, options);
  const cuda::ContextPointer context = cuda::Context::current();
  const Arena* const arena = options.scratch.get();
  if (arena != nullptr && !Internals::inside(*arena))
    core::fail(where, "this arena was moved from");
  std::shared_ptr<const check::Refusals> refusals;
  if (options.refuse_mistakes && !options.check_bounds)
    refusals = graph.refusals(context->architecture());
  if (refusals && !refusals->always.empty()) throw GraphError(refusals->always);
  return create(graph,
                optimize::goal_for(options, context->architecture(), cuda::current_capacity()),
                arena != nullptr ? Internals::inside(*arena) : nullptr, where, std::move(refusals));
}

std::shared_ptr<Exec> Exec::create(const BuiltGraph& graph, const optimize::Goal& goal,
                                   std::shared_ptr<SharedScratch> scratch, Where where,
                                   std::shared_ptr<const check::Refusals> refusals) {
  const cuda::ContextPointer context = cuda::Context::current();
  const cuda::Scope scope(*context);
  lifetime::limit_parked_execs(*context);
  auto indexed = graph.optimized(goal);
  if (scratch && scratch->context() != context)
    core::fail(
        where,
        "this arena belongs to another context; make it with the exec's context or device current");
  if (const std::size_t needed = indexed->plan.layout.scratch_bytes;
      scratch && scratch->bytes() < needed)
    core::fail(where, "the arena has ", scratch->bytes(), " bytes, and this graph's scratch needs ",
               needed);
  return {
      new Exec(std::move(indexed), goal, context, std::move(scratch), std::move(refusals), where),
      &retire};
}

Exec::Exec(std::shared_ptr<const IndexedPlan> indexed, const optimize::Goal& goal,
           const cuda::ContextPointer& context, std::shared_ptr<SharedScratch> scratch,
           std::shared_ptr<const check::Refusals> refusals, Where where)
    : indexed_(std::move(indexed)),
      context_(context),
      stream_(context),
      scratch_(std::move(scratch)),
      refusals_(std::move(refusals)),
      storage_(*indexed_, context, stream_.get(), scratch_ ? scratch_->block() : nullptr),
      writes_(context),
      timeline_(context),
      common_{storage_.state(), context},
      variants_(indexed_, goal, common_) {
  if (refusals_) judge_.emplace(recording(), *refusals_, context->architecture());

  common_.lasting.monitor =
      lower::Monitor::create(indexed_->plan, context, stream_.get(), failures_);
  if (indexed_->plan.schedules.size() > 1) context->reserve_streams();
  const ir::Schedule& steps = indexed_->plan.schedules[0];
  if (std::ranges::any_of(steps, &ir::Step::is_polled))
    poller_ = std::make_unique<lower::Poller>(context, steps);
  if (storage_.has_unbound_port()) return;
  try {
    storage_.check_bindings(where);
    variants_.present().bring_up_to_date(next_request());
  } catch (const ir::OutOfRange&) {  // NOLINT(bugprone-empty-catch): `launch` throws it, if it
                                     // still holds
  }
}

void Exec::retire(Exec* exec) noexcept {
  Owner owner{std::unique_ptr<Exec>(exec)};
  const cuda::EventPointer end = exec->timeline_.end();
  const std::uint64_t lane = exec->timeline_.lane();
  const cuda::ContextPointer context = exec->context_;
  const bool would_wait = exec->common_.retired.would_wait() || exec->variants_.would_wait();
  if (!would_wait && !lifetime::InCallback::active()) {
    context->if_alive([&] {
      // Even with nothing in flight there is a question to ask: inside somebody else's callback,
      // CUDA will not answer it, and would not destroy anything either.
      if (cuda::means_ended(end ? cuda::quietly<cudaEventQuery>(end->get())
                                : cuda::quietly<cudaStreamQuery>(exec->stream_.get()))) {
        owner.reset();
      }
    });
  }
  if (owner) lifetime::release_later(std::move(owner), end, lane);
}

void Exec::refuse_reentry(Where where) const {
  if (!mutex_.is_held_by_this_thread()) return;
  core::fail(where, "a derive or capture function cannot use the exec that is calling it");
}

lower::Request Exec::next_request() const {
  return {lower::Purpose::exec, failures_, launches_ + 1, poller_.get()};
}

void Exec::check_launch(Where where) {
  storage_.check_bindings(where);
  if (judge_) judge_->check(storage_.state());
  if (!has_new_switches_) return;
  for (const Id loop : indexed_->loops_with_flags)
    order::refuse_if_endless(recording(), loop, &storage_.state());
  has_new_switches_ = false;
}

void Exec::flush_writes(Garbage& garbage) {
  if (writes_.empty()) return;
  timeline_.add(stream_.get(), nullptr,
                [&] { writes_.enqueue(stream_.get(), variants_.own_functions()); });
  writes_.clear(common_.retired.owners());
  common_.retired.hand_over(timeline_, garbage);
}

bool Exec::has_prologues() const {
  const auto has_one = [](const auto& entry) { return entry.second.left.prologue != nullptr; };
  return whole_graph_in(recording()) != nullptr ||
         std::ranges::any_of(common_.lasting.captures, has_one);
}

void Exec::enqueue_prologues(cudaStream_t stream) const {
  if (const auto* whole = whole_graph_in(recording());
      whole != nullptr && !storage_.state().disabled[0])
    whole->launch(stream);
  for (const auto& [node, captured] : common_.lasting.captures) {
    if (captured.left.prologue && ir::is_enabled(recording(), storage_.state(), node))
      captured.left.prologue(stream);
  }
}

Launch Exec::launch(cudaStream_t stream, Where where) {
  const core::TraceRange range("launch");
  const cuda::Scope scope(*context_);
  Garbage garbage;
  if (cuda::context_of(stream) != context_->handle()) {
    core::fail(
        where,
        "this stream belongs to another context than the exec; instantiate the graph with the "
        "stream's context or device current");
  }
  const bool capturing = lifetime::is_capturing(stream);
  const std::lock_guard lock(mutex_);
  return capturing ? join_capture(stream, garbage, where) : enqueue(stream, garbage, where);
}

void Exec::run(Where where) {
  {
    const core::TraceRange range("launch");
    const cuda::Scope scope(*context_);
    Garbage garbage;
    const std::lock_guard lock(mutex_);
    enqueue(stream_.get(), garbage, where);
  }
  wait();
}

void Exec::launch_graph(cudaStream_t stream, const Tuning::Turn& turn) {
  cudaGraphExec_t graph = turn.replay.lowering()->exec();
  if (turn.timing != nullptr) {
    cuda::quietly<cudaGraphUpload>(graph, stream);  // or its first launch would pay for that
    cuda::quietly<cudaEventRecord>(turn.timing->start.get(), stream);
  }
  if (poller_) poller_->expect_launches(1);
  const cudaError_t status = cuda::attempt<cudaGraphLaunch>(graph, stream);
  if (status != cudaSuccess && poller_) poller_->expect_launches(-1);
  cuda::check(status, "cudaGraphLaunch");
  if (turn.timing != nullptr) cuda::quietly<cudaEventRecord>(turn.timing->end.get(), stream);
}

Launch Exec::enqueue(cudaStream_t stream, Garbage& garbage, Where where) {
  check_launch(where);
  const std::uint64_t graphs = common_.graphs;
  const Tuning::Turn turn = variants_.next(next_request());
  if (turn.timing != nullptr) graphs_for_timing_ += common_.graphs - graphs;
  if (std::exchange(graphs_seen_, common_.graphs) != common_.graphs) timeline_.forget_graph();
  common_.retired.hand_over(timeline_, garbage);
  if (common_.lasting.monitor) failures_->collect();  // makes room for this launch's fault
  const bool prepares = has_prologues();
  try {
    add_work(stream, writes_.empty() && !prepares ? turn.replay.lowering()->exec() : nullptr, [&] {
      if (!writes_.empty()) writes_.enqueue(stream, variants_.own_functions());
      if (prepares) enqueue_prologues(stream);
      launch_graph(stream, turn);
    });
  } catch (...) {
    variants_.give_up_tuning();
    throw;
  }
  writes_.clear(common_.retired.owners());
  common_.retired.hand_over(timeline_, garbage);
  return detail::Internals::make<Launch>(timeline_.end(), failures_, ++launches_);
}

/// Replays of a capture cannot take turns with other execs, so they need scratch of their own.
void Exec::leave_arena(Garbage& garbage) {
  const auto block =
      lifetime::allocate(context_, Space::device, indexed_->plan.layout.scratch_bytes);
  for (const Id buffer : storage_.move_scratch(block)) note_buffer(buffer, garbage);
  timeline_.retire(std::exchange(scratch_, nullptr), garbage);
}

Launch Exec::join_capture(cudaStream_t stream, Garbage& garbage, Where where) {
  check_launch(where);
  flush_writes(garbage);
  if (scratch_) leave_arena(garbage);
  // Replays must come after what the exec has in flight. The snapshot keeps the event from being
  // reused.
  const cuda::EventPointer in_flight = timeline_.is_idle() ? nullptr : timeline_.end();
  Replay& replay = variants_.present();
  add_to_capture(stream, replay.indexed(), storage_, replay.environment(), in_flight);
  storage_.share(Space::device);
  storage_.share(Space::host);
  return detail::Internals::make<Launch>(nullptr, nullptr, captured_launch);
}

void Exec::wait() {
  const cuda::Scope scope(*context_);
  Garbage garbage;
  std::unique_lock lock(mutex_);
  timeline_.check();
  flush_writes(garbage);
  const cuda::EventPointer end = timeline_.end();
  const std::uint64_t launches = launches_;
  std::shared_ptr<Variants::Job> job = variants_.job();
  lock.unlock();
  if (end) {
    cuda::wait_for(end->get());
    lock.lock();
    timeline_.note_ended(end);
    lock.unlock();
  }
  if (job) job->load(context_), garbage.add(std::move(job));
  failures_->rethrow(0, launches);
}

bool Exec::precede(cudaStream_t stream) {
  const cuda::Scope scope(*context_);
  Garbage garbage;
  std::unique_lock lock(mutex_);
  flush_writes(garbage);
  if (timeline_.is_idle()) return false;
  const cuda::EventPointer end = timeline_.end();
  lock.unlock();
  // A capture cannot depend on work outside it.
  lifetime::is_capturing(stream) ? cuda::wait_for(end->get())
                                 : cuda::call<cudaStreamWaitEvent>(stream, end->get(), 0U);
  return true;
}

bool Exec::follow(cudaStream_t stream, const detail::Region& buffer, Where where) {
  std::unique_lock lock(mutex_);
  std::optional<Space> shared = buffer.space;
  if (!ir::is_external(buffer))
    shared = storage_.shared_space(recording().find_buffer(buffer, where).buffer);
  if (!shared) return false;
  const cuda::Scope scope(*context_);
  if (lifetime::is_capturing(stream)) return false;
  if (cuda::attempt<cudaStreamQuery>(stream) == cudaSuccess) return true;
  // An idle exec uses host memory at once, and its user may then look.
  if (shared == Space::host && timeline_.is_idle()) {
    lock.unlock();
    cuda::wait_for(stream);
  } else {
    timeline_.add(stream, nullptr, [] {});
  }
  return true;
}

}  // namespace holdfast::detail::exec
