#pragma once

#include <holdfast/detail/handle.hpp>

namespace holdfast {
namespace detail::cuda {
class Event;
}
namespace detail::lower {
class Failures;
}

/// One launch of an exec. It may be dropped, copied, or kept after its exec is gone. A launch that
/// joined a capture has not run, so both calls throw `GraphError` for it.
class Launch {
 public:
  /// A launch that has already ended.
  Launch() = default;

  /// Whether the launch has ended. Never blocks. Throws `CudaError` after a device fault.
  [[nodiscard]] bool done(detail::Where where = detail::Where::current()) const;

  /// Blocks until the launch has ended, then rethrows what one of its host nodes threw, or its
  /// `AccessError`, once.
  void wait(detail::Where where = detail::Where::current()) const;

 private:
  friend detail::Internals;
  Launch(std::shared_ptr<const detail::cuda::Event> end,
         std::shared_ptr<detail::lower::Failures> failures, std::uint64_t number)
      : end_(std::move(end)), failures_(std::move(failures)), number_(number) {}

  std::shared_ptr<const detail::cuda::Event> end_;  // null under capture
  std::shared_ptr<detail::lower::Failures> failures_;
  std::uint64_t number_ = 0;
};

}  // namespace holdfast
