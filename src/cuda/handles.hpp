// One owner for each kind of CUDA handle. Constructors need their context to be current;
// destructors see to that themselves, never wait, and do nothing in a context that is gone.
#pragma once

#include <utility>

#include "cuda/context.hpp"

namespace holdfast::detail::cuda {

template <class Handle, auto Destroy>
class Owned {
 public:
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() {
    if (handle_ != nullptr) context_->if_alive([&] { quietly<Destroy>(handle_); });
  }

  [[nodiscard]] Handle get() const { return handle_; }
  [[nodiscard]] Context& context() const { return *context_; }
  Handle release() { return std::exchange(handle_, nullptr); }

 protected:
  explicit Owned(ContextPointer context, Handle handle = nullptr)
      : context_(std::move(context)), handle_(handle) {}

  /// Where a creating call writes the handle.
  Handle* out() { return &handle_; }

 private:
  ContextPointer context_;
  Handle handle_;
  [[no_unique_address]] Counted counted_;
};

class Graph : public Owned<cudaGraph_t, cudaGraphDestroy> {
 public:
  explicit Graph(ContextPointer context) : Owned(std::move(context)) {
    call<cudaGraphCreate>(out(), 0U);
  }
  Graph(ContextPointer context, cudaGraph_t captured) : Owned(std::move(context), captured) {}
};

class GraphExec : public Owned<cudaGraphExec_t, cudaGraphExecDestroy> {
 public:
  GraphExec(ContextPointer context, const Graph& graph, bool uses_priorities)
      : Owned(std::move(context)) {
    call<cudaGraphInstantiateWithFlags>(
        out(), graph.get(),
        uses_priorities ? 0ULL + cudaGraphInstantiateFlagUseNodePriority : 0ULL);
  }
};

class Stream : public Owned<cudaStream_t, cudaStreamDestroy> {
 public:
  explicit Stream(ContextPointer context) : Stream(std::move(context), nullptr) {}
  Stream(ContextPointer context, int priority) : Owned(std::move(context)) {
    call<cudaStreamCreateWithPriority>(out(), unsigned{cudaStreamNonBlocking}, priority);
  }

 protected:
  Stream(ContextPointer context, cudaStream_t spare) : Owned(std::move(context), spare) {
    if (spare == nullptr) call<cudaStreamCreateWithFlags>(out(), unsigned{cudaStreamNonBlocking});
  }
};

/// A stream that goes back to its context. It must be idle by then.
class PooledStream : public Stream {
 public:
  explicit PooledStream(const ContextPointer& context)
      : Stream(context, context->streams().take()) {}
  PooledStream(const PooledStream&) = delete;
  PooledStream& operator=(const PooledStream&) = delete;
  ~PooledStream() { context().streams().give(release()); }
};

class Timer : public Owned<cudaEvent_t, cudaEventDestroy> {
 public:
  explicit Timer(ContextPointer context) : Owned(std::move(context)) {
    call<cudaEventCreate>(out());
  }
};

/// An event without timing. It goes back to its context, so it may be dropped on any thread.
class Event : public Owned<cudaEvent_t, cudaEventDestroy> {
 public:
  explicit Event(const ContextPointer& context) : Owned(context, context->events().take()) {
    if (get() == nullptr) call<cudaEventCreateWithFlags>(out(), unsigned{cudaEventDisableTiming});
  }
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event() { context().events().give(release()); }

  /// Whether the work before it is known to be over, by success, by a fault, or with its context.
  [[nodiscard]] bool has_ended() const noexcept;
};

using EventPointer = std::shared_ptr<const Event>;

/// Whether the status of a query shows that nothing is running any more.
bool means_ended(cudaError_t status) noexcept;

/// Pooled memory.
class Block {
 public:
  Block(ContextPointer context, Space space, std::size_t bytes);
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() { context_->pool(space_).give(piece_); }

  [[nodiscard]] std::byte* data() const { return piece_.data; }
  [[nodiscard]] std::size_t bytes() const { return piece_.bytes; }

 private:
  ContextPointer context_;
  Space space_;
  Pool::Piece piece_;
  [[no_unique_address]] Counted counted_;
};

}  // namespace holdfast::detail::cuda
