#pragma once

#include "exec/timeline.hpp"
#include "lower/lower.hpp"

namespace holdfast::detail::exec {

/// What an exec has replaced, and its launches may still be using.
class Retired {
 public:
  explicit Retired(cuda::ContextPointer context) : context_(std::move(context)) {}

  [[nodiscard]] std::vector<Owner>& owners() { return owners_; }
  /// It may be null.
  void add(std::shared_ptr<lower::Lowering> lowering);
  /// Has all dropped once the timeline's work so far has ended.
  void hand_over(const Timeline& timeline, Garbage& garbage);
  /// Whether destroying this would wait for the GPU.
  [[nodiscard]] bool would_wait() const { return !spent_.empty(); }

 private:
  cuda::ContextPointer context_;
  std::vector<Owner> owners_;
  std::vector<Owner> spent_;  // lowerings that cannot go without a wait
  std::size_t parked_ = 0;    // lowerings, since it last had those destroyed
};

}  // namespace holdfast::detail::exec
