#pragma once

#include <gsl/util>

#include <mutex>

#include "exec/timeline.hpp"
#include "lifetime/memory.hpp"

namespace holdfast::detail::exec {

/// What is behind an `Arena`: memory, and whose turn it last was.
class SharedScratch {
 public:
  /// In the current context.
  explicit SharedScratch(std::size_t bytes) : context_(cuda::Context::current()), bytes_(bytes) {
    const cuda::Scope scope(*context_);
    block_ = lifetime::allocate(context_, Space::device, bytes);
  }

  [[nodiscard]] const cuda::ContextPointer& context() const { return context_; }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  [[nodiscard]] const std::shared_ptr<const cuda::Block>& block() const { return block_; }

  /// As `timeline.add`, and after what other execs have queued on this memory.
  template <class Enqueue>
  void add(Timeline& timeline, cudaStream_t stream, cudaGraphExec_t graph, const Enqueue& enqueue) {
    const std::lock_guard lock(mutex_);
    bool has_waited = !end_ || end_ == timeline.end();
    const auto pass_on = gsl::finally([&] {
      if (has_waited) end_ = timeline.end();
    });
    timeline.add(stream, graph, [&] {
      if (!has_waited) cuda::call<cudaStreamWaitEvent>(stream, end_->get(), 0U);
      has_waited = true;
      enqueue();
    });
  }

 private:
  cuda::ContextPointer context_;
  std::size_t bytes_;
  std::shared_ptr<const cuda::Block> block_;
  std::mutex mutex_;
  cuda::EventPointer end_;  // of the latest work on it; null if that has ended
};

}  // namespace holdfast::detail::exec
