#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <mutex>
#include <vector>

namespace holdfast::detail::lower {

/// What host nodes have thrown, by the number of their launch, until somebody waits for it. What
/// nobody claims goes to the error handler.
class Failures {
 public:
  /// Nobody can wait for a native graph or a capture, so there `kept` is false.
  explicit Failures(bool kept) : kept_(kept) {}
  Failures(const Failures&) = delete;
  Failures& operator=(const Failures&) = delete;
  ~Failures();

  void add(std::uint64_t launch, const std::exception_ptr& error) noexcept;
  [[nodiscard]] bool has_failed(std::uint64_t launch) const { return latest_ == launch; }

  /// Claims the failures of these launches. Rethrows the earliest, and reports the others.
  void rethrow(std::uint64_t first, std::uint64_t last);

 private:
  struct Failure {
    std::uint64_t launch;
    std::exception_ptr error;
  };

  bool kept_;
  std::atomic<std::uint64_t> latest_{0};  // launches count from 1
  std::mutex mutex_;
  std::vector<Failure> unclaimed_;
};

}  // namespace holdfast::detail::lower
