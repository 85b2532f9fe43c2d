// How a walk gets past a loop without making every round.
#include <utility>

#include "analysis/walk.hpp"

namespace holdfast::detail::analysis {
namespace {

constexpr std::size_t rounds_before_skipping = 8;

/// `now` after so many more rounds, if each changes it as the one since `before` did.
Registers after_rounds(const Registers& before, Registers now, std::uint64_t rounds) {
  for (std::size_t i = 0; i < now.size(); ++i) {
    if (now[i].is_known() && now[i].state == before[i].state && now[i].index == before[i].index)
      now[i].bits += rounds * (now[i].bits - before[i].bits);
  }
  return now;
}

}  // namespace

char Walker::sign_compared(const Slice::Step& step, const Registers& registers) const {
  if (step.kind != Slice::Step::Kind::computes || (step.arithmetic.verb != kernel::Verb::equal &&
                                                   step.arithmetic.verb != kernel::Verb::unequal))
    return ' ';
  const Abstract a = Evaluator::value_of(step.inputs[0], registers),
                 b = Evaluator::value_of(step.inputs[1], registers);
  if (!a.is_known() || !b.is_known()) return ' ';
  const Wide difference = (evaluator_.form_of(a) - evaluator_.form_of(b)).at(box_.low);
  const kernel::IntegerType type{step.arithmetic.type.bits, true};
  return static_cast<std::int64_t>(type.of(static_cast<std::uint64_t>(difference))) < 0 ? '-' : '+';
}

/// The signs of what a round compares for equality, since a count that has passed its end would
/// seem to go on; or nothing unless all threads go round once more, to `expected`.
std::optional<std::string> Walker::try_round(std::size_t branch, Registers registers,
                                             const Registers& expected) {
  const std::size_t start = slice_.steps[branch].target;
  budget_ -= std::ssize(registers) / 4;
  // The round is walked as a launch of its own, and leaves no trace.
  auto outer = std::tuple(std::exchange(ways_, {{start, std::move(registers)}}),
                          std::exchange(walk_, {}), std::exchange(style_, Style::joined),
                          std::exchange(has_lost_a_way_, false), fork_);
  std::optional<std::string> found;
  std::string signs;
  for (std::size_t steps = 0; steps <= 2 * (branch - start + 1); ++steps) {
    if (ways_.empty() || walk_.cut || ways_.back().at > branch) break;
    const std::size_t at = ways_.back().at;
    signs += sign_compared(slice_.steps[at], ways_.back().registers);
    if (!take_step()) break;
    if (at != branch) continue;
    const auto next = std::ranges::find(ways_, start, &Way::at);
    const auto agree = [](const Abstract& a, const Abstract& b) { return !a.is_known() || a == b; };
    if (next != ways_.end() && !walk_.cut && std::ranges::equal(expected, next->registers, agree))
      found = signs;
    break;
  }
  std::tie(ways_, walk_, style_, has_lost_a_way_, fork_) = std::move(outer);
  return found;
}

/// Finds the last rounds of a counted loop by doubling, and then by halving.
void Walker::skip_rounds(std::size_t branch, Registers& now) {
  Head& head = heads_[branch];
  if (++head.rounds % rounds_before_skipping == rounds_before_skipping - 1) head.registers = now;
  if (head.rounds % rounds_before_skipping != 0) return;
  const auto signs_after = [&](std::uint64_t rounds) {
    return try_round(branch, after_rounds(head.registers, now, rounds),
                     after_rounds(head.registers, now, rounds + 1));
  };
  const std::optional<std::string> signs = signs_after(0);
  std::uint64_t skipped = 0, leap = rounds_before_skipping;
  for (; signs && leap >> 40U == 0 && signs_after(skipped + leap) == signs; leap *= 2)
    skipped += leap;
  while (skipped > 0 && (leap /= 2) > 0) skipped += signs_after(skipped + leap) == signs ? leap : 0;
  now = after_rounds(head.registers, now, skipped);
  has_lost_a_way_ = has_lost_a_way_ || skipped > 0;
}

/// For a loop whose end is unknown. Returns whether another round could show anything new.
bool Walker::forget_changes(std::size_t branch, Registers& now) {
  walk_.has_open_loop = true;
  Registers& before = unbounded_[branch];
  bool is_new = before.empty();
  for (std::size_t i = 0; i < before.size(); ++i) {
    if (before[i] == now[i] && now[i].state != Abstract::State::cut) continue;
    is_new = is_new || before[i].state > Abstract::State::cut;
    now[i] = {};
  }
  before = now;
  return is_new;
}

}  // namespace holdfast::detail::analysis
