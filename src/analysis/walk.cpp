#include "analysis/walk.hpp"

#include <utility>

namespace holdfast::detail::analysis {
namespace {

// A loop whose end depends on data may never settle.
constexpr std::int64_t most_steps_in_a_box = 1 << 14;

}  // namespace

Walker::Walker(const Slice& slice, const Launch& launch, Style style, std::int64_t& budget)
    : slice_(slice),
      launch_(launch),
      style_(style),
      budget_(budget),
      evaluator_(slice, launch, style == Style::exact ? Splits::allowed : Splits::never) {}

Walk& Walker::walk(const Box& box) {
  box_ = box;
  return run(evaluator_.first_registers(box));
}

Walk& Walker::walk(const Digits& thread) {
  box_.low = box_.high = thread;
  return run(evaluator_.first_registers(thread));
}

Walk& Walker::run(Registers first) {
  walk_.accesses.clear();
  walk_.meetings.clear();
  walk_ = {.accesses = std::move(walk_.accesses), .meetings = std::move(walk_.meetings)};
  if (!seen_.empty()) seen_.clear();
  heads_.clear();
  unbounded_.clear();
  has_lost_a_way_ = has_forked_ = false;
  budget_ -= 4 + std::ssize(first) / 8;
  ways_.clear();
  ways_.push_back({0, std::move(first)});
  for (std::int64_t steps = 0;
       !ways_.empty() && !walk_.cut && steps < most_steps_in_a_box && take_step();)
    ++steps;
  walk_.has_ended = ways_.empty() && !walk_.cut;
  return walk_;
}

bool Walker::take_step() {
  budget_ -=
      style_ != Style::exact && ways_.size() > 1 ? 1 + std::ssize(ways_.back().registers) / 8 : 1;
  if (budget_ < 0) return false;
  Way way = std::move(ways_.back());
  ways_.pop_back();
  const std::size_t from = way.at;
  if (!advance(way)) return true;
  if (style_ == Style::ends_of_loops && way.at <= from) skip_rounds(from, way.registers);
  go_on(std::move(way));
  return true;
}

void Walker::go_on(Way way) {
  auto place = ways_.end();
  while (style_ != Style::exact && place != ways_.begin() && place[-1].at <= way.at) --place;
  if (place == ways_.end() || place->at != way.at) return void(ways_.insert(place, std::move(way)));
  for (std::size_t i = 0; i < way.registers.size(); ++i)
    place->registers[i] = Evaluator::joined(place->registers[i], way.registers[i], fork_);
}

bool Walker::has_been_here(Way& way) {
  std::string state;
  const auto note = [&](const auto& value) {
    state.append(reinterpret_cast<const char*>(&value), sizeof value);
  };
  note(way.at);
  note(way.meetings);
  const std::vector<Register>& live = *slice_.steps[way.at].live;
  for (const Register one : live)
    note(way.registers[one].is_known() ? way.registers[one] : Abstract{way.registers[one].state});
  budget_ -= 8 + std::ssize(live);
  trail_.resize(way.trail);
  const auto [seen, is_new] = seen_.try_emplace(std::move(state), way.trail++);
  if (!is_new && seen->second < trail_.size() && trail_[seen->second] == &seen->first)
    walk_.may_spin = true;
  trail_.push_back(&seen->first);
  return !is_new;
}

bool Walker::access(const Slice::Step& step, const Abstract& address) {
  if (address.state == Abstract::State::elsewhere) return true;
  if (const Cut* needed = evaluator_.cut_in(address); needed != nullptr && slice_.watches_one)
    walk_.cut = *needed;
  const bool is_certain = ways_.empty() && !has_lost_a_way_ && !step.is_ambiguous;
  BoxAccess made{step.instruction, step.argument, step.bytes,
                 step.spare_bytes, step.writes,   is_certain};
  if (address.is_known()) {
    made.offset = evaluator_.form_of(address);
    made.offset->constant -= buffer_start;
    const Wide too_far = Wide{*launch_.arguments[step.argument].buffer_bytes} -
                         Wide{step.bytes - step.spare_bytes} + 1;
    const auto [low, high] = is_certain ? Affine::Range{} : made.offset->over(box_);
    if (!is_certain && low >= too_far) return step.is_ambiguous;
    if (!is_certain && high >= too_far && style_ == Style::exact)
      walk_.cut = cut_at(*made.offset, too_far, box_);
  }
  walk_.accesses.push_back(made);
  return true;
}

bool Walker::leave(const Slice::Step& step, Way& way) {
  const Abstract guard = Evaluator::guard_of(step, way.registers);
  for (const bool holds : {false, true}) {
    if (step.fork && style_ == Style::joined && (!guard.is_known() || (guard.bits != 0) == holds))
      walk_.turns.insert({*step.fork, holds == step.is_negated ? 1U : 0U});
  }
  if (guard.is_known() && guard.bits == 0) return true;
  if (!guard.is_known()) {
    if (const Cut* cut = evaluator_.cut_in(guard);
        cut != nullptr && (cut->is_cheap || style_ == Style::exact))
      walk_.cut = *cut;
    fork_ = guard;
    has_forked_ = true;
    // Where ways stay apart, one that is seen to repeat another is dropped.
    has_lost_a_way_ = has_lost_a_way_ || style_ == Style::exact;
    budget_ -= style_ == Style::exact ? 4 + std::ssize(way.registers) / 4 : 0;
  }
  if (step.kind != Slice::Step::Kind::branches) {
    step.kind == Slice::Step::Kind::traps ? void(walk_.may_trap = true)
                                          : walk_.meetings.push_back(way.meetings);
    has_lost_a_way_ = true;
    return !guard.is_known();
  }
  const std::size_t branch = way.at - 1;
  const bool is_open_loop =
      style_ == Style::ends_of_loops && step.target <= branch && guard == Abstract{};
  Way other = guard.is_known() ? Way{} : way;
  Way& taken = guard.is_known() ? way : other;
  evaluator_.run(step, taken.registers, box_);
  taken.at = step.target;
  if (!guard.is_known() && (!is_open_loop || forget_changes(branch, other.registers)))
    go_on(std::move(other));
  return true;
}

bool Walker::advance(Way& way) {
  using Kind = Slice::Step::Kind;
  const Slice::Step& step = slice_.steps[way.at];
  if (style_ == Style::exact && has_forked_ && step.live && step.kind != Kind::ends &&
      has_been_here(way))
    return false;
  ++way.at;
  walk_.cost += step.cost;
  walk_.stall += step.stall;
  if (step.leaves()) return leave(step, way);
  if (step.kind == Kind::meets_block) ++way.meetings.of_block;
  if (step.kind == Kind::meets_warp) ++way.meetings.of_warp;
  if (step.kind == Kind::accesses &&
      !access(step, Evaluator::value_of(step.inputs[0], way.registers))) {
    has_lost_a_way_ = true;
    return false;
  }
  evaluator_.run(step, way.registers, box_);
  return true;
}

}  // namespace holdfast::detail::analysis
