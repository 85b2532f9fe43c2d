#pragma once

#include "exec/changes.hpp"
#include "exec/renewal.hpp"
#include "exec/retired.hpp"

namespace holdfast::detail::exec {

/// What all the replays of one exec use.
struct Common {
  const ir::State& state;
  cuda::ContextPointer context;
  lower::Lasting lasting{};
  Retired retired{context};
  std::uint64_t graphs = 0;  // instantiated so far
};

/// One plan as a `cudaGraphExec_t`, which follows the exec's changes.
class Replay {
 public:
  Replay(std::shared_ptr<const IndexedPlan> indexed, std::shared_ptr<lower::Functions> functions,
         Common& common);
  Replay(const Replay&) = delete;
  Replay& operator=(const Replay&) = delete;

  /// Lowers the plan, or updates the steps that have changed.
  void bring_up_to_date(const lower::Request& request);
  /// Retires the replay's graph, and then the rest of it.
  static void retire(std::unique_ptr<Replay> replay);

  [[nodiscard]] const std::shared_ptr<const IndexedPlan>& indexed() const { return indexed_; }
  [[nodiscard]] lower::Environment& environment() { return environment_; }
  [[nodiscard]] Changes& changes() { return changes_; }
  /// Null until it is brought up to date, and if that throws.
  [[nodiscard]] const lower::Lowering* lowering() const { return lowering_.get(); }

 private:
  void renew(const lower::Request& request);

  // Members are destroyed from the bottom up: CUDA's handles before what their nodes point to.
  std::shared_ptr<const IndexedPlan> indexed_;
  std::shared_ptr<lower::Functions> functions_;
  Common& common_;
  lower::Environment environment_;
  Changes changes_;
  std::shared_ptr<lower::Lowering> lowering_;
  Renewal renewal_;
  std::uint64_t last_launch_ = 0;  // that it was brought up to date for
};

}  // namespace holdfast::detail::exec
