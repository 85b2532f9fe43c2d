// From a plan and one moment's state to a CUDA graph, and from one moment to the next.
#pragma once

#include <algorithm>
#include <cstring>
#include <deque>
#include <set>

#include "cuda/handles.hpp"
#include "lower/choices.hpp"
#include "lower/failures.hpp"
#include "lower/functions.hpp"
#include "lower/monitor.hpp"
#include "lower/poller.hpp"
#include "lower/survey.hpp"
#include "lower/true_edges.hpp"

namespace holdfast::detail::lower {

using ir::Id;

/// What a capture node's function recorded. It serves until the node's arguments change.
struct Captured {
  /// The function may have recorded their addresses.
  std::shared_ptr<const ir::Arguments> arguments;
  /// Null if CUDA cannot nest what was recorded; it is then captured straight into each graph.
  std::shared_ptr<const cuda::Graph> graph;
  Survey survey;
  detail::Exchange left{};  // by the function
  std::string key{};        // its arguments' values and memory, if the node is memoized
};

/// A kernel's arguments, in the form that CUDA takes them. Reused, so that updates do not allocate.
class ArgumentPack {
 public:
  void clear();
  /// Room for the next argument, valid until another is added.
  void* add(std::size_t bytes);
  template <class... T>
  ArgumentPack& put(const T&... values) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): a pointer is an argument like any other
    (std::memcpy(add(sizeof(T)), static_cast<const void*>(&values), sizeof(T)), ...);
    return *this;
  }
  void** pointers();

 private:
  std::vector<std::byte> bytes_;
  std::vector<std::size_t> offsets_;
  std::vector<void*> pointers_;
};

/// What an exec keeps whichever plan it runs.
struct Lasting {
  std::shared_ptr<Monitor> monitor{};  // null unless kernels have guards
  std::map<Id, Captured> captures{};
  std::map<Id, std::deque<Captured>> memoized{};  // the latest last
  std::set<Id> ever_captured{};                   // anything
  Owner common_to_captures{};
  std::map<Id, std::shared_ptr<const cuda::Block>> staging{};  // for copies of pageable memory
  /// By their number in a plan, and their size.
  std::map<std::pair<std::size_t, std::size_t>, std::shared_ptr<const cuda::Block>> spares{};

  [[nodiscard]] bool can_nest_captures() const {
    return std::ranges::all_of(captures,
                               [](const auto& one) { return one.second.graph != nullptr; });
  }

  /// Lowerings keep those that they use.
  void drop_unused_spares() {
    std::erase_if(spares, [](const auto& spare) { return spare.second.use_count() <= 1; });
  }
};

/// What outlasts any one lowering of a plan.
struct Environment {
  const ir::Plan& plan;
  const ir::State& state;
  cuda::ContextPointer context;
  Functions& functions;
  Lasting& lasting;
  std::set<const ir::Rewrite*> taken_apart{};
  std::vector<bool> holds_up_gpu{};  // for each top-level step, once a host step has asked
  /// For a tiled `repeat`, how many launches it is written out as; 0 once it is a loop.
  std::map<const ir::Rewrite*, std::uint64_t> unrolled{};
  ArgumentPack arguments{};
  std::vector<ir::Operand> operands{};  // working space
};

enum class Purpose : std::uint8_t {
  exec,     ///< to be launched and updated
  frozen,   ///< to be cloned or nested by others, and never updated
  profile,  ///< to be launched once, with timers around each step
};

/// What one lowering is for.
struct Request {
  Purpose purpose = Purpose::exec;
  std::shared_ptr<Failures> failures{};
  std::uint64_t next_launch = 1;
  Poller* poller = nullptr;  // without one, polled steps are ordinary host nodes
};

struct StepIndex {
  Id scope;
  Id step;
};

/// The CUDA nodes that one step became.
struct NativeStep {
  struct Node {
    cudaGraphNode_t handle;
    cudaGraphNodeType type;
    std::uint64_t fixed;  // stands for what an update cannot change
    bool enabled = true;
  };
  std::vector<Node> nodes{};
  std::vector<Owner> kept{};  // what the nodes point to
  std::optional<cudaGraphConditionalHandle> condition{};
  bool is_chained_kernel = false;
  bool has_other_edges = false;  // than its step, so none is programmatic
  bool has_conditional = false;
  bool is_capture = false;
  bool was_updated = false;
};

/// One lowering. Its context must be current for all but its destruction.
class Lowering {
 public:
  Lowering(Environment& environment, const Request& request);
  /// A frozen one in somebody else's graph, after a node of that. `ends` are its last nodes.
  Lowering(Environment& environment, const Request& request, cudaGraph_t graph,
           cudaGraphNode_t start, std::vector<cudaGraphNode_t>& ends);
  Lowering(const Lowering&) = delete;
  Lowering& operator=(const Lowering&) = delete;
  ~Lowering();

  void instantiate(const Environment& environment);
  /// Uses nothing but this lowering, and reclaims no memory, so the release thread may.
  bool try_to_instantiate() noexcept;

  /// Whether instantiating it again would wait for nothing, and run no capture function.
  [[nodiscard]] bool is_cheap_to_renew(const Environment& environment) const;
  /// How many of its steps have been updated. CUDA replays those more slowly.
  [[nodiscard]] std::size_t updated_steps() const { return updated_steps_; }

  [[nodiscard]] Disposal disposal() const { return disposal_for(has_conditional_, has_capture_); }

  /// Brings a step up to the environment's state for later launches, adding what it no longer needs
  /// to `retired`. If the driver refuses, returns false, and this lowering must not be launched
  /// again.
  [[nodiscard]] bool update(Environment& environment, const Request& request, StepIndex index,
                            std::vector<Owner>& retired);

  [[nodiscard]] cudaGraph_t graph() const { return graph_->get(); }
  [[nodiscard]] cudaGraphExec_t exec() const { return exec_->get(); }

  /// Of a frozen lowering: the graph if it is its own, and all that its nodes point to.
  std::pair<std::unique_ptr<cuda::Graph>, std::vector<Owner>> take_apart() &&;

  /// Of a profile: one at the start, then one before and one after each top-level step.
  [[nodiscard]] const std::deque<cuda::Timer>& timers() const { return timers_; }

 private:
  friend class Writer;

  /// Returns the nodes that nothing in the scope waits for.
  std::vector<cudaGraphNode_t> add_scope(Environment& environment, const Request& request, Id scope,
                                         cudaGraph_t graph, cudaGraphNode_t start = nullptr);
  /// The top scope and then, if kernels have guards, the node that collects their fault.
  std::vector<cudaGraphNode_t> add_all(Environment& environment, const Request& request,
                                       cudaGraph_t graph, cudaGraphNode_t start);
  void make_exec();
  cudaGraphNode_t add_timer(const cuda::ContextPointer& context,
                            const std::vector<cudaGraphNode_t>& after);

  cuda::ContextPointer context_;
  bool has_conditional_ = false;
  bool has_capture_ = false;
  bool has_priority_ = false;
  std::size_t updated_steps_ = 0;
  /// The end of the latest top-level step that has a conditional node.
  struct {
    cudaGraphNode_t end = nullptr;
    bool is_capture = false;
  } last_conditional_;

  // In this order, so that the handles go before what their nodes point to.
  std::shared_ptr<Monitor> monitor_;
  std::vector<std::vector<NativeStep>> steps_;
  TrueEdges::Nodes true_ends_;  // while it is being made
  std::deque<cuda::Timer> timers_;
  std::unique_ptr<cuda::Graph> graph_;
  std::unique_ptr<cuda::GraphExec> exec_;
};

}  // namespace holdfast::detail::lower
