#pragma once

#include "lower/lower.hpp"

namespace holdfast::detail::lower {

/// Takes down one step's CUDA nodes, one after another. The first time it adds them to a graph;
/// later, given the same calls, it updates them in the exec. So each kind of node has one function
/// for both, and the two cannot drift apart.
class Writer {
 public:
  /// With no `graph`, it updates. `after` is used as working space.
  Writer(Lowering& lowering, Environment& environment, const Request& request, StepIndex index,
         cudaGraph_t graph, std::vector<cudaGraphNode_t>& after, TrueEdges* true_edges = nullptr)
      : lowering_(lowering),
        environment_(environment),
        request_(request),
        index_(index),
        native_(lowering.steps_[index.scope][index.step]),
        graph_(graph),
        after_(after),
        true_edges_(true_edges) {}

  [[nodiscard]] Environment& environment() const { return environment_; }
  [[nodiscard]] const Request& request() const { return request_; }
  [[nodiscard]] const ir::Recording& recording() const { return *environment_.plan.recording; }
  [[nodiscard]] const ir::State& state() const { return environment_.state; }
  [[nodiscard]] const ir::Step& step() const {
    return environment_.plan.schedules[index_.scope][index_.step];
  }
  [[nodiscard]] bool in_body() const { return index_.scope != 0; }
  [[nodiscard]] bool is_adding() const { return graph_ != nullptr; }
  [[nodiscard]] bool is_enabled(Id node) const {
    return ir::is_enabled(recording(), state(), node);
  }
  /// Valid until the next call.
  [[nodiscard]] Value evaluate(const ir::Operand& operand) const {
    return ir::evaluate(recording(), state(), operand, room_);
  }
  /// Throws `OutOfRange` unless the node's windows are right at this moment.
  void check_windows(Id node) const {
    recording().operation(node).check_windows(state(), environment_.operands);
  }
  [[nodiscard]] std::optional<int> priority() const {
    return step().members.empty() ? std::nullopt : recording().nodes[step().members[0]].priority;
  }

  /// An empty pack for the next kernel's arguments.
  [[nodiscard]] ArgumentPack& arguments() const;
  /// How the step's kernel must begin, if it is the step's only node.
  [[nodiscard]] rewrite::Prologue prologue() const { return step().prologue; }

  /// The step's kernel with a late wait, if it has one that suits; else `function`.
  [[nodiscard]] cuda::Function late_or(const cuda::Function& function,
                                       const ir::Geometry& shape) const;

  /// The next node. `add(node*, graph, after*, count)` creates it; `set(exec, node)` updates it and
  /// returns CUDA's status. An update is refused if the type or `fixed` has changed.
  template <class Add, class Set>
  void node(cudaGraphNodeType type, std::uint64_t fixed, const Add& add, const Set& set) {
    if (is_adding()) {
      cudaGraphNode_t handle = nullptr;
      add(&handle, graph_, after_.data(), after_.size());
      native_.nodes.push_back({handle, type, fixed});
      after_.assign(1, handle);
    } else if (NativeStep::Node* old = next(type, fixed)) {
      refused_ = set(lowering_.exec(), old->handle) != cudaSuccess;
    }
  }

  /// The next node, for a type whose add and set calls take one struct.
  template <auto Add, auto Set, class Parameters>
  void node(cudaGraphNodeType type, Parameters parameters, std::uint64_t fixed = 0) {
    node(
        type, fixed, [&](auto... place) { cuda::call<Add>(place..., parameters); },
        [&](auto... target) { return cuda::attempt<Set>(target..., parameters); });
  }

  /// The next node is a kernel, with the arguments put in `arguments()`. Only kernels are disabled
  /// in place: turning a memset off and on can fault the GPU. Other kinds are not written
  /// while they are off, so a change lowers again.
  void kernel(const cuda::Function& function, const ir::Geometry& shape, bool enabled = true);
  /// The step's only node is a kernel that may overlap its neighbours: its predecessor only if
  /// `function` waits.
  void chained_kernel(const cuda::Function& function, const ir::Geometry& shape);

  /// The next node is a kernel that waits for the step's last node, which is a kernel too. The edge
  /// is programmatic where CUDA allows that.
  void following_kernel(const cuda::Function& function, const ir::Geometry& shape);

  /// The step's only node is a kernel as somebody else's graph had it.
  void imported_kernel(const cuda::Function& function, const ir::Geometry& shape,
                       const ir::LaunchExtras& extras);

  /// Keeps what the nodes point to until they point elsewhere and their launches have ended.
  void keep(Owner owner) { native_.kept.push_back(std::move(owner)); }
  void refuse_update() { refused_ = true; }

  /// For nodes that a capture adds by itself: where they go, and what comes before and after.
  [[nodiscard]] cudaGraph_t graph() const { return graph_; }
  [[nodiscard]] std::vector<cudaGraphNode_t>& after() const { return after_; }
  /// Gives up the graph, which CUDA may have destroyed along with a broken capture.
  void abandon_graph() { lowering_.graph_->release(); }

  void note_capture() { native_.is_capture = true; }
  /// Call before the first node of a step that has a conditional node. The plan keeps branches and
  /// loops apart, but only a lowering sees those that a capture records.
  void note_conditional();
  /// The step's conditional handle.
  cudaGraphConditionalHandle condition();
  /// Adds a scope's steps to `body`, unless it is `none`, and then whatever `finish` writes. An
  /// update runs only `finish`, since the body's steps are updated on their own.
  template <class Finish>
  void body(Id scope, cudaGraph_t body, const Finish& finish) {
    if (!is_adding()) return finish();
    cudaGraph_t outer = std::exchange(graph_, body);
    auto outer_after = std::exchange(
        after_, scope != ir::none ? lowering_.add_scope(environment_, request_, scope, body)
                                  : std::vector<cudaGraphNode_t>());
    finish();
    graph_ = outer;
    after_ = std::move(outer_after);
  }

  /// One part of a step that is taken apart, with the nodes that `write` gives. Without true edges
  /// the parts follow one another.
  template <class Write>
  void part(std::span<const Id> members, const Write& write) {
    if (true_edges_ == nullptr) return write();
    true_edges_->put_in_force();
    has_own_ends_ = true;
    const TrueEdges::Nodes awaited = after_ = true_edges_->before(members);
    const std::size_t before = native_.nodes.size();
    write();
    true_edges_->note(members, awaited, native_.nodes.size() > before ? after_[0] : add_meeting());
  }
  /// Whether it was written as such parts, and so has no one last node.
  [[nodiscard]] bool has_own_ends() const { return has_own_ends_; }

  /// Whether a body that has been added is sure to run something, whatever updates follow.
  [[nodiscard]] bool has_work(Id scope) const;

  /// The one node that later steps wait for.
  cudaGraphNode_t finish_adding();
  [[nodiscard]] bool finish_updating() const {
    return !refused_ && written_ == native_.nodes.size();
  }

 private:
  NativeStep::Node* next(cudaGraphNodeType type, std::uint64_t fixed);
  void enable_last(bool enabled);
  cudaGraphNode_t add_meeting();
  void write_kernel(const cuda::Function& function, const ir::Geometry& shape, bool enabled,
                    const CUgraphEdgeData* edge, const ir::LaunchExtras* extras = nullptr);

  Lowering& lowering_;
  Environment& environment_;
  const Request& request_;
  StepIndex index_;
  NativeStep& native_;
  cudaGraph_t graph_;
  std::vector<cudaGraphNode_t>& after_;
  TrueEdges* true_edges_;
  bool has_own_ends_ = false;
  std::size_t written_ = 0;
  bool refused_ = false;
  mutable std::int64_t room_ = 0;
};

/// A kernel of one thread that belongs to no step.
cudaGraphNode_t add_lone_thread(cudaGraph_t graph, std::span<const cudaGraphNode_t> after,
                                const cuda::Function& function, ArgumentPack& arguments);

}  // namespace holdfast::detail::lower
