#pragma once

namespace holdfast::detail::core {

/// An NVTX range on this thread, in the domain "Holdfast". Without a profiler it costs a branch.
class TraceRange {
 public:
  explicit TraceRange(const char* name) noexcept;
  TraceRange(const TraceRange&) = delete;
  TraceRange& operator=(const TraceRange&) = delete;
  ~TraceRange();
};

}  // namespace holdfast::detail::core
