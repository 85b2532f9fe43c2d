#include "exec/tune/tuner.hpp"

#include <algorithm>
#include <cmath>
#include <set>

namespace holdfast::detail::exec {
namespace {

constexpr std::size_t most_timed_again = 5;

}  // namespace

Tuner::Tuner(std::span<const ir::Alternative> alternatives, bool is_steady)
    : alternatives_(alternatives), is_steady_(is_steady), is_settled_(alternatives.empty()) {
  for (std::size_t i = 0; i < alternatives.size(); ++i) candidates_.push_back({{i}});
}

double Tuner::least(std::size_t candidate) const {
  const std::vector<double>& times = candidates_[candidate].microseconds;
  return times.empty() ? HUGE_VAL : std::ranges::min(times);
}

double Tuner::score(std::size_t candidate) const {
  const std::vector<double>& times = candidates_[candidate].microseconds;
  return is_steady_ || times.empty() ? least(candidate) : std::ranges::max(times);
}

/// Its first launch also pays for cold caches.
bool Tuner::is_promising(std::size_t candidate) const {
  const bool is_cold = candidates_[candidate].microseconds.size() == 1;
  return least(candidate) < (is_cold ? 1.05 * least(first) + 5 : least(first));
}

bool Tuner::wins(std::size_t candidate) const {
  return candidates_[candidate].microseconds.size() > 1 &&
         score(candidate) < 0.98 * least(first) - 0.5;
}

std::size_t Tuner::part_of(std::size_t candidate) const {
  return alternatives_[candidates_[candidate].choice[0]].part;
}

bool Tuner::is_out(std::size_t candidate) const {
  if (is_settled_) return candidate != best_;
  return candidate != first && !candidates_[candidate].microseconds.empty() &&
         !is_promising(candidate) && std::ranges::count(queue_, candidate) == 0;
}

/// The quickest of each part come before the runners-up.
void Tuner::queue_promising() {
  std::vector<std::size_t> all;
  for (std::size_t i = 1; i < candidates_.size(); ++i) {
    if (is_promising(i)) all.push_back(i);
  }
  std::ranges::stable_sort(all, {}, [&](std::size_t one) { return least(one); });
  std::vector<bool> leads(candidates_.size());
  std::set<std::size_t> parts;
  for (const std::size_t one : all) leads[one] = parts.insert(part_of(one)).second;
  std::ranges::stable_partition(all, [&](std::size_t one) -> bool { return leads[one]; });
  all.resize(std::min(all.size(), most_timed_again));
  queue_.insert(queue_.end(), all.begin(), all.end());
}

void Tuner::queue_winners_together() {
  std::map<std::size_t, std::size_t> winners;  // of each part
  for (std::size_t i = 1; i < candidates_.size(); ++i) {
    if (!wins(i) || part_of(i) == ir::Alternative::whole) continue;
    std::size_t& winner = winners.try_emplace(part_of(i), i).first->second;
    if (score(i) < score(winner)) winner = i;
  }
  if (winners.size() < 2) return;
  ir::Choice together;
  for (const auto& [part, winner] : winners) together.push_back(candidates_[winner].choice[0]);
  std::ranges::sort(together);
  queue_.insert(queue_.end(), 2, candidates_.size());
  candidates_.push_back({std::move(together)});
}

void Tuner::start_round() {
  ++round_;
  if (round_ == 2 || round_ == 3) queue_promising();
  if (round_ == 3) queue_winners_together();
  for (std::size_t i = 0; i < alternatives_.size(); ++i) {
    const bool is_whole = alternatives_[i].part == ir::Alternative::whole;
    if (round_ == (is_whole ? 2 : 1) && alternatives_[i].least_microseconds < least(first))
      queue_.push_back(1 + i);
  }
  if (round_ == 1) queue_.push_front(first);
  if (!queue_.empty()) return queue_.push_back(first);
  for (std::size_t i = 1; i < candidates_.size(); ++i) {
    if (wins(i) && (best_ == first || score(i) < score(best_))) best_ = i;
  }
  is_settled_ = true;
}

std::optional<std::size_t> Tuner::next() {
  if (is_settled_ || !std::exchange(has_launched_, true)) return std::nullopt;
  if (queue_.empty() && awaited_ == 0) start_round();
  if (queue_.empty()) return std::nullopt;
  const std::size_t candidate = queue_.front();
  queue_.pop_front();
  ++awaited_;
  return candidate;
}

void Tuner::note(std::size_t candidate, double microseconds) {
  candidates_[candidate].microseconds.push_back(microseconds);
  if (--awaited_ == 0 && queue_.empty() && !is_settled_) start_round();
}

void Tuner::settle_on(const ir::Choice& choice) {
  best_ = static_cast<std::size_t>(std::ranges::find(candidates_, choice, &Candidate::choice) -
                                   candidates_.begin());
  if (best_ == candidates_.size()) candidates_.push_back({choice});
  is_settled_ = true;
}

}  // namespace holdfast::detail::exec
