// Follows a launch node by node, to find reads of scratch that nothing has written. In any doubt,
// bytes count as written.
#pragma once

#include "check/launch_checks.hpp"

namespace holdfast::detail::check {

class ScratchWatch {
 public:
  ScratchWatch(const ir::Recording& recording, const LaunchChecks& checks, Aim aim)
      : recording_(recording), checks_(checks), aim_(aim) {}

  /// Takes in the next node, and returns its mistakes. `known` is null unless it is a kernel that
  /// has a result.
  std::vector<Mistake> follow(Id node, const LaunchChecks::Case* known);

 private:
  [[nodiscard]] bool is_scratch(const ir::View& view) const {
    return recording_.buffers[view.buffer].storage == ir::Storage::scratch;
  }
  void give_up_on(const ir::View& view);
  void note_stores(const ir::View& view, const Spans& stores);
  std::vector<Mistake> follow_kernel(Id node, const LaunchCheck& check, const CheckResult& result);
  std::vector<Mistake> follow_own(Id node);

  const ir::Recording& recording_;
  const LaunchChecks& checks_;
  Aim aim_;
  std::map<Id, Spans> written_;  // by buffer
  std::int64_t budget_ = 1U << 18U;
};

}  // namespace holdfast::detail::check
