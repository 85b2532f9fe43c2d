#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <vector>

namespace holdfast::detail::lower {

/// What host nodes have thrown and guards have found, by the number of their launch, until somebody
/// waits for it. What nobody claims goes to the error handler.
class Failures {
 public:
  static constexpr std::size_t most_kept =
      1024;  // for a program that launches for ever and never waits

  /// Nobody can wait for a native graph or a capture, so there `kept` is false.
  explicit Failures(bool kept) : kept_(kept) {}
  Failures(const Failures&) = delete;
  Failures& operator=(const Failures&) = delete;
  ~Failures();

  /// Of a host node. The launch's later host nodes are skipped.
  void add(std::uint64_t launch, const std::exception_ptr& error) noexcept;
  [[nodiscard]] bool has_failed(std::uint64_t launch) const { return latest_ == launch; }

  /// Shows ThreadSanitizer that a later wait comes after that host step, as the driver has it.
  void note_host_step() noexcept { ++host_steps_; }

  /// Of a launch that has ended.
  void keep(std::uint64_t launch, const std::exception_ptr& error) noexcept;
  /// `source` keeps the failures that have come to it since it was last called.
  void set_source(std::function<void()> source);
  void collect();

  /// Claims the failures of these launches. Rethrows the earliest, and reports the others.
  void rethrow(std::uint64_t first, std::uint64_t last);

 private:
  struct Failure {
    std::uint64_t launch;
    std::exception_ptr error;
  };

  bool kept_;
  std::atomic<std::uint64_t> latest_{0};  // launches count from 1
  std::atomic<bool> may_have_any_{false};
  std::atomic<std::uint64_t> host_steps_{0};
  std::mutex source_mutex_;
  std::function<void()> source_;
  std::mutex mutex_;
  std::vector<Failure> unclaimed_;
};

}  // namespace holdfast::detail::lower
