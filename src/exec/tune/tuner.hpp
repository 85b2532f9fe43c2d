// Decides which candidate each launch times, and which wins. It knows nothing of CUDA.
//
// It goes in three rounds. The first times each alternative once. The second times again those that
// could win, and the plain graph. The third adds the winners of all parts together. The cost
// model's choice is timed in each, since clocks drift.
#pragma once

#include <deque>

#include "ir/alternatives.hpp"

namespace holdfast::detail::exec {

class Tuner {
 public:
  /// Not counting those that are made while a round's timings are still on their way.
  static constexpr std::size_t most_launches = 32;
  /// The cost model's choice.
  static constexpr std::size_t first = 0;

  struct Candidate {
    ir::Choice choice{};
    std::vector<double> microseconds{};
  };

  /// `alternatives` must outlive this.
  Tuner(std::span<const ir::Alternative> alternatives, bool is_steady);

  /// The candidate that the next launch should run and time. With nothing, it should run `best()`.
  std::optional<std::size_t> next();
  /// Call once for each that `next` gave.
  void note(std::size_t candidate, double microseconds);
  /// Or this, if its launch was refused.
  void take_back(std::size_t candidate) {
    queue_.push_front(candidate);
    --awaited_;
  }
  /// Launches differ in their work, so a candidate wins only if its slowest beats the first's
  /// quickest.
  void note_unsteady() { is_steady_ = is_steady_ && is_settled_; }
  void settle_on(const ir::Choice& choice);

  [[nodiscard]] bool is_settled() const { return is_settled_; }
  [[nodiscard]] bool is_steady() const { return is_steady_; }
  [[nodiscard]] std::size_t best() const { return best_; }
  /// Whether it will not be launched again.
  [[nodiscard]] bool is_out(std::size_t candidate) const;
  [[nodiscard]] const std::vector<Candidate>& candidates() const { return candidates_; }

 private:
  [[nodiscard]] double least(std::size_t candidate) const;
  [[nodiscard]] double score(std::size_t candidate) const;
  [[nodiscard]] bool is_promising(std::size_t candidate) const;
  [[nodiscard]] bool wins(std::size_t candidate) const;
  [[nodiscard]] std::size_t part_of(std::size_t candidate) const;
  void queue_promising();
  void queue_winners_together();
  void start_round();

  std::span<const ir::Alternative> alternatives_;
  std::vector<Candidate> candidates_{1};  // the first, then one for each alternative, then others
  std::deque<std::size_t> queue_;
  std::size_t awaited_ = 0;
  int round_ = 0;
  std::size_t best_ = first;
  bool has_launched_ = false;
  bool is_steady_;
  bool is_settled_;
};

}  // namespace holdfast::detail::exec
