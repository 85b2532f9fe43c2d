#pragma once

#include <holdfast/launch.hpp>
#include <holdfast/profile.hpp>

#include "exec/exec_mutex.hpp"
#include "exec/shared_scratch.hpp"
#include "exec/timeline.hpp"
#include "exec/tune/variants.hpp"
#include "exec/writes.hpp"

namespace holdfast::detail::exec {

/// What a `Launch` has for its number if it joined a capture.
inline constexpr std::uint64_t captured_launch = ~std::uint64_t{0};

/// What is behind a `GraphExec`. Changes are noted and checked at once, and reach CUDA at the next
/// launch. One lock covers all; host nodes never take it, so it may be held while a launch blocks.
class Exec {
 public:
  /// The last owner of the result lets go without waiting: the exec itself lasts until it is idle.
  static std::shared_ptr<Exec> create(const BuiltGraph& graph, const InstantiateOptions& options,
                                      Where where);
  /// The same for any goal, in the current context.
  static std::shared_ptr<Exec> create(const BuiltGraph& graph, const optimize::Goal& goal,
                                      std::shared_ptr<SharedScratch> scratch, Where where,
                                      std::shared_ptr<const check::Refusals> refusals = nullptr);

  [[nodiscard]] const ir::Recording& recording() const { return indexed_->recording(); }

  // launching.cpp
  /// Throws if the caller is a function that this exec is running under its lock.
  void refuse_reentry(Where where) const;
  Launch launch(cudaStream_t stream, Where where);
  void run(Where where);
  void wait();
  /// Puts the launches and writes so far before what `stream` is given next. False if all had
  /// ended.
  bool precede(cudaStream_t stream);
  /// If others can see `buffer`, puts what `stream` has been given before the exec's next use of
  /// it. False if they cannot, or the stream is being captured.
  bool follow(cudaStream_t stream, const detail::Region& buffer, Where where);

  // changing.cpp
  void set(const detail::Handle& param, Value value, Where where);
  void bind(const detail::Region& buffer, const detail::Region& memory, Where where);
  void set_enabled(const detail::Handle& node, bool enabled, Where where);
  void write(const detail::Region& buffer, const detail::Contents& contents, Where where);
  void read(void* values, const detail::Region& buffer, Where where);
  /// A window as the plain region that it is, by the values last set.
  detail::Region settled(const detail::Region& window, Where where);
  detail::Region share(const detail::Region& buffer, Where where);

  // findings.cpp
  std::vector<Finding> findings(Where where);

  // profiling.cpp
  Profile profile(Where where);
  std::string explain();

  // For other languages.
  [[nodiscard]] const std::shared_ptr<lower::Failures>& failures() const { return failures_; }
  /// Only the capture functions change this.
  [[nodiscard]] const Owner& common_to_captures() const {
    return common_.lasting.common_to_captures;
  }

  /// How often a plan has been lowered and instantiated, other than to be timed.
  [[nodiscard]] std::size_t lowerings() const { return common_.graphs - graphs_for_timing_; }

 private:
  Exec(std::shared_ptr<const IndexedPlan> indexed, const optimize::Goal& goal,
       const cuda::ContextPointer& context, std::shared_ptr<SharedScratch> scratch,
       std::shared_ptr<const check::Refusals> refusals, Where where);
  static void retire(Exec* exec) noexcept;

  [[nodiscard]] Backing backing(const detail::Region& buffer, Where where) const;
  void forget_captures(const std::vector<Id>& nodes, Garbage& garbage);
  /// Throws for what is wrong only once all changes are made.
  void check_launch(Where where);
  void leave_arena(Garbage& garbage);

  [[nodiscard]] lower::Request next_request() const;

  /// As `timeline_.add`, for work that uses scratch.
  template <class Enqueue>
  void add_work(cudaStream_t stream, cudaGraphExec_t graph, const Enqueue& enqueue) {
    scratch_ ? scratch_->add(timeline_, stream, graph, enqueue)
             : timeline_.add(stream, graph, enqueue);
  }
  [[nodiscard]] bool has_prologues() const;
  void enqueue_prologues(cudaStream_t stream) const;
  void flush_writes(Garbage& garbage);
  void note_buffer(Id buffer, Garbage& garbage);
  void launch_graph(cudaStream_t stream, const Tuning::Turn& turn);
  Launch enqueue(cudaStream_t stream, Garbage& garbage, Where where);
  Launch join_capture(cudaStream_t stream, Garbage& garbage, Where where);

  // Members are destroyed from the bottom up: CUDA's handles before what their nodes point to.
  std::shared_ptr<const IndexedPlan> indexed_;
  cuda::ContextPointer context_;
  std::shared_ptr<lower::Failures> failures_ = std::make_shared<lower::Failures>(true);
  cuda::PooledStream stream_;
  std::shared_ptr<SharedScratch> scratch_;           // null unless it has an arena
  std::shared_ptr<const check::Refusals> refusals_;  // null unless it refuses mistakes
  std::optional<check::LaunchJudge> judge_;
  bool has_new_switches_ = false;
  Storage storage_;
  Writes writes_;
  Timeline timeline_;
  std::unique_ptr<lower::Poller> poller_;
  Common common_;
  Variants variants_;
  ExecMutex mutex_;
  std::uint64_t launches_ = 0;
  std::uint64_t graphs_seen_ = 0;  // by the timeline
  std::uint64_t graphs_for_timing_ = 0;
};

}  // namespace holdfast::detail::exec
