// The proved mistakes with which a graph is not run.
#pragma once

#include "check/prover.hpp"

namespace holdfast::detail::check {

/// What holds for all execs of a graph on one GPU.
struct Refusals {
  /// The error's text for a mistake that rests on no param; or empty.
  std::string always{};
  /// For each param, whether a proof may rest on it.
  std::vector<bool> are_telling{};
  /// Those that rest on the params' first values.
  std::vector<Mistake> at_first{};
};

Refusals find_refusals(const ir::Recording& recording, code::Architecture gpu);

/// Judges one exec's launches. A proof takes far longer than a launch. So after some work, values
/// between those that were found right pass unjudged, and that range grows by doubling.
class LaunchJudge {
 public:
  /// Both must outlive this.
  LaunchJudge(const ir::Recording& recording, const Refusals& refusals, code::Architecture gpu);

  void note_param(Id param);
  /// Of a port whose size varies.
  void note_binding(Id port, std::size_t bytes);
  /// Throws `GraphError` if a node that is on would make a mistake.
  void check(const ir::State& state) {
    if (has_changed_) run_check(state);
    if (!mistakes_.empty()) refuse(state);
  }

 private:
  /// One end of the values of an integer param that are taken to be right.
  struct End {
    analysis::Wide right;
    std::optional<analysis::Wide> wrong{};  // the nearest beyond it, if one is known
  };
  using Range = std::array<End, 2>;

  void run_check(const ir::State& state);
  [[nodiscard]] Proofs prove_for(std::span<const Value> params);
  void widen(std::span<const Value> params, bool looks_ahead);
  /// Whether several params are not all at most as large as they were in one proof.
  [[nodiscard]] bool is_new_mix(std::span<const Value> params) const;
  void note_mix(std::span<const Value> params);
  void refuse(const ir::State& state);

  const ir::Recording& recording_;
  const Refusals& refusals_;
  Modules modules_;
  std::vector<Mistake> mistakes_;  // with the values last judged
  bool has_changed_ = false;
  std::vector<Id> changed_;  // since values were last found right
  std::vector<bool> are_changed_;
  std::map<Id, Range> ranges_;
  std::vector<Id> varied_;  // whose range is more than one value
  std::vector<std::vector<analysis::Wide>>
      peaks_;  // values of all params that were found right together
  int mixes_left_ = 256;
  std::map<Id, std::size_t> bound_;
  std::map<Id, std::size_t> least_bound_;  // that was found right
  std::int64_t work_left_ = 1U << 17U;
};

}  // namespace holdfast::detail::check
