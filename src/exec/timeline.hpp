#pragma once

#include "cuda/handles.hpp"
#include "cuda/stream_turn.hpp"

namespace holdfast::detail::exec {

/// Owners to drop once the exec's lock is let go, since a user's destructor may do anything.
class Garbage {
 public:
  Garbage() = default;
  Garbage(const Garbage&) = delete;
  Garbage& operator=(const Garbage&) = delete;
  ~Garbage();
  void add(Owner owner) { owners_.push_back(std::move(owner)); }

 private:
  std::vector<Owner> owners_;
};

/// Keeps an exec's work in order across streams, and knows when it has ended. An event follows each
/// piece of work; one that nobody refers to any more is recorded again.
class Timeline {
 public:
  explicit Timeline(cuda::ContextPointer context) : context_(std::move(context)) {}

  /// The event after all work so far; null if that is known to have ended.
  [[nodiscard]] const cuda::EventPointer& end() const { return end_; }
  /// Asks the driver if it has to. The context must be current.
  [[nodiscard]] bool is_idle();
  void note_ended(const cuda::EventPointer& event);

  /// Calls `enqueue()` to put work on `stream`, after all earlier work. `graph` says that the work
  /// is just a launch of that graph, which CUDA orders after its earlier launches anyway.
  template <class Enqueue>
  void add(cudaStream_t stream, cudaGraphExec_t graph, const Enqueue& enqueue) {
    const cuda::StreamTurn turn(stream);
    const cuda::EventPointer& event = prepare(stream, graph);
    try {
      enqueue();
    } catch (...) {
      record(event, stream, nullptr);  // some of it may be on its way
      throw;
    }
    record(event, stream, graph);
    check();
  }

  /// Throws if the device faulted while there was no event to show it.
  void check() const { cuda::check(fault_, "cudaStreamSynchronize"); }

  /// Call when there is a new graph, which may have an old one's address.
  void forget_graph() { last_graph_ = nullptr; }

  /// Drops `owner` when the work so far has ended.
  void retire(Owner owner, Garbage& garbage) const;
  [[nodiscard]] std::uint64_t lane() const { return reinterpret_cast<std::uintptr_t>(this); }

 private:
  const cuda::EventPointer& prepare(cudaStream_t stream, cudaGraphExec_t graph);
  void record(const cuda::EventPointer& event, cudaStream_t stream, cudaGraphExec_t graph) noexcept;

  cuda::ContextPointer context_;
  std::vector<cuda::EventPointer> events_;
  std::size_t cursor_ = 0;
  cuda::EventPointer end_;
  cudaError_t fault_ = cudaSuccess;
  cudaStream_t last_stream_ = nullptr;
  cudaGraphExec_t last_graph_ = nullptr;
};

}  // namespace holdfast::detail::exec
