#pragma once

#include "exec/replay.hpp"
#include "exec/tune/tuner.hpp"

namespace holdfast::detail::exec {

/// A launch that is timed.
struct Timing {
  Timing(const cuda::ContextPointer& context, std::size_t of)
      : candidate(of), start(context), end(context) {}
  std::size_t candidate;
  cuda::Timer start;
  cuda::Timer end;
};

/// An optimised plan in one exec: its candidates, and the choice among them.
class Tuning {
 public:
  /// `functions` has all that the plan needs.
  Tuning(std::shared_ptr<const IndexedPlan> indexed, std::shared_ptr<lower::Functions> functions,
         Common& common);

  struct Turn {
    Replay& replay;
    const Timing* timing;  // to record around the launch; or null
  };
  /// Up to date, for one launch. If that is then not made, call `give_up`.
  Turn next(const lower::Request& request);
  /// Keeps the cost model's choice, unless it has settled.
  void give_up();
  /// Takes in the timings that have arrived.
  void collect();
  /// It may not be up to date.
  Replay& best() { return replay_of(tuner_.best()); }
  void note_unsteady() { tuner_.note_unsteady(); }
  /// With the plan's first choice and functions, and none of its graphs.
  [[nodiscard]] std::unique_ptr<Replay> another_replay() const;
  void retire() &&;

  template <class Visit>
  void for_each_replay(const Visit& visit) const {
    for (const auto& [candidate, replay] : replays_) visit(*replay);
  }

  [[nodiscard]] const ir::Plan& plan() const { return indexed_->plan; }
  /// What was measured, as lines.
  [[nodiscard]] std::string report() const;

 private:
  Replay& replay_of(std::size_t candidate);
  [[nodiscard]] std::string key() const;
  void recall();
  void drop_losers();

  std::shared_ptr<const IndexedPlan> indexed_;
  std::shared_ptr<lower::Functions> functions_;
  Common& common_;
  Tuner tuner_;
  bool was_remembered_ = false;
  std::deque<Timing> timings_;                              // on their way, in order
  std::map<std::size_t, std::unique_ptr<Replay>> replays_;  // by candidate
};

}  // namespace holdfast::detail::exec
