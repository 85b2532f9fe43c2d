#pragma once

#include "ir/values.hpp"
#include "lower/failures.hpp"

namespace holdfast::detail::lower {

/// One run of a host node.
struct HostTurn {
  std::shared_ptr<Failures> failures;
  std::uint64_t launch;
  /// Whether only host nodes come after it, and it declares no buffer beside its arguments.
  bool may_be_late;
};

/// The closures of one host step, with the arguments of some run of launches. A change of arguments
/// makes a new one, so launches already queued keep theirs.
class HostStep {
 public:
  struct Call {
    detail::Closure* closure;
    ir::Arguments arguments;
    std::string name;
    bool may_be_late;
  };

  /// Each launch runs each step once, so counting runs tells which launch this is.
  HostStep(std::vector<Call> calls, std::shared_ptr<Failures> failures, std::uint64_t first_launch);
  HostStep(const HostStep&) = delete;
  HostStep& operator=(const HostStep&) = delete;
  ~HostStep();

  /// A `cudaHostFn_t`.
  static void run(void* step) noexcept;

 private:
  std::vector<Call> calls_;
  std::shared_ptr<Failures> failures_;
  std::atomic<std::uint64_t> launch_;
};

}  // namespace holdfast::detail::lower
