#include "analysis/touches.hpp"

#include <algorithm>
#include <map>

#include "analysis/evaluator.hpp"

namespace holdfast::detail::analysis {
namespace {

/// The steps that a thread may run from a branch on, before the first that it must.
struct Fork {
  std::vector<std::size_t> steps{};
  std::size_t meeting = 0;
};

/// One past the last step stands for the end.
std::array<std::size_t, 2> successors_of(const std::vector<Slice::Step>& steps, std::size_t at) {
  const Slice::Step& step = steps[at];
  const std::size_t taken = step.kind == Slice::Step::Kind::branches ? step.target
                            : step.leaves()                          ? steps.size()
                                                                     : at + 1;
  return {taken, step.guard ? at + 1 : taken};
}

/// The meeting is on every way to the end, so take one. Go everywhere from the branch, but never
/// through the furthest step of that way that has been reached: the last such is the meeting.
Fork fork_at(const std::vector<Slice::Step>& steps, std::size_t branch) {
  constexpr std::size_t nowhere = ~std::size_t{0};
  const std::size_t end = steps.size();
  std::vector<std::size_t> before(end + 1, nowhere);
  std::vector reached{branch};
  before[branch] = branch;
  for (std::size_t i = 0; i < reached.size(); ++i) {
    for (const std::size_t next : successors_of(steps, reached[i])) {
      if (before[next] != nowhere) continue;
      before[next] = reached[i];
      if (next != end) reached.push_back(next);
    }
  }
  if (before[end] == nowhere) return {reached, end};

  std::vector<std::size_t> left(end + 1, nowhere);  // along that way, to the end
  left[end] = 0;
  for (std::size_t at = end; at != branch; at = before[at]) left[before[at]] = left[at] + 1;
  Fork fork{{branch}, branch};
  std::vector<bool> is_inside(end + 1);
  is_inside[branch] = true;
  const auto enter = [&](std::size_t at) {
    if (!is_inside[at]) fork.steps.push_back(at);
    is_inside[at] = true;
  };
  for (std::size_t i = 0; i < fork.steps.size(); ++i) {
    for (std::size_t next : successors_of(steps, fork.steps[i])) {
      if (left[next] < left[fork.meeting]) std::swap(next, fork.meeting);
      if (next != fork.meeting) enter(next);
    }
  }
  return fork;
}

class TouchFinder {
  using Kind = Slice::Step::Kind;

 public:
  TouchFinder(const Slice& slice, const Launch& launch, std::int64_t& budget,
              const std::function<void(const Touch&)>& visit)
      : steps_(slice.steps), evaluator_(slice, launch), budget_(budget), visit_(visit) {
    unknowns_.may_write.resize(launch.arguments.size());
  }

  Unknowns run(const Box& all) && {
    ways_.push_back({0, all, evaluator_.first_registers(all)});
    for (const std::int64_t reserve : {budget_ / 2, std::int64_t{0}}) {
      for (; !ways_.empty() && budget_ > reserve; --budget_) {
        ways_.back().at == steps_.size() ? ways_.pop_back() : advance(ways_.back());
      }
      std::ranges::reverse(ways_);
      prefers_low_ = false;
    }
    if (ways_.empty()) return std::move(unknowns_);
    for (const Slice::Step& step : steps_) note_unknown(step, Unknowns::Cause::none);
    unknowns_.is_cut_short = true;
    return std::move(unknowns_);
  }

 private:
  struct Read {
    std::size_t argument;
    std::size_t bytes;
    Affine offset;
    bool operator==(const Read&) const = default;
  };
  struct Way {
    std::size_t at;
    Box box;
    Registers registers;
    std::vector<Read> reads{};  // the latest few
  };

  void note_unknown(const Slice::Step& step, Unknowns::Cause cause) {
    if (step.kind != Kind::accesses) return;
    if (step.writes) unknowns_.may_write[step.argument] = true;
    if (unknowns_.cause != Unknowns::Cause::none) return;
    unknowns_.cause = cause;
    unknowns_.argument = step.argument;
  }

  void pass_over(const Slice::Step& step, Way& way) {
    note_unknown(step, Unknowns::Cause::guard);
    for (const Register result : step.results) way.registers[result] = {};
  }

  void pass_over_fork(Way& way) {
    auto [known, fresh] = forks_.try_emplace(way.at);
    if (fresh) known->second = fork_at(steps_, way.at);
    const auto& [inside, meeting] = known->second;
    budget_ -= std::ssize(inside) / 8 + (fresh ? std::ssize(steps_) / 8 : 0);
    for (const std::size_t at : inside) pass_over(steps_[at], way);
    way.at = meeting;
  }

  /// Both halves go on from the same step.
  void part(const Cut& cut) {
    budget_ -= 1 + std::ssize(ways_.back().registers) / 16;
    ways_.push_back(ways_.back());
    ways_.rbegin()[prefers_low_ ? 0 : 1].box.high.at(cut.digit) = cut.at - 1;
    ways_.rbegin()[prefers_low_ ? 1 : 0].box.low.at(cut.digit) = cut.at;
  }

  void access(const Slice::Step& step, Way& way) {
    constexpr std::size_t most_reads = 16;
    const Abstract address = Evaluator::value_of(step.inputs[0], way.registers);
    if (!address.is_known()) return note_unknown(step, Unknowns::Cause::index);
    const Read same{step.argument, step.bytes, evaluator_.form_of(address) - Affine{buffer_start}};
    const bool follows_read = step.writes && std::ranges::count(way.reads, same) > 0;
    visit_({way.box, same.offset, step.argument, step.instruction, step.bytes - step.spare_bytes,
            step.bytes, step.writes, follows_read});
    if (step.writes && !follows_read) return;
    if (way.reads.size() == most_reads) way.reads.erase(way.reads.begin(), way.reads.end() - 8);
    way.reads.push_back(same);
  }

  void advance(Way& way) {
    const Slice::Step& step = steps_[way.at];
    const Abstract guard = Evaluator::guard_of(step, way.registers);
    if (!guard.is_known()) return pass_over_fork(way);
    if (guard.bits == 0) return void(++way.at);
    if (step.leaves()) {
      evaluator_.run(step, way.registers, way.box);
      return void(way.at = successors_of(steps_, way.at)[0]);
    }

    if (step.kind == Kind::accesses) access(step, way);
    for (std::size_t i = 0; i < step.results.size(); ++i) {
      const Abstract result = evaluator_.result_of(step, i, way.registers, way.box);
      if (const Cut* cut = evaluator_.cut_in(result)) return part(*cut);
      way.registers[step.results[i]] = result;
    }
    ++way.at;
  }

  const std::vector<Slice::Step>& steps_;
  Evaluator evaluator_;
  std::int64_t& budget_;
  const std::function<void(const Touch&)>& visit_;
  std::vector<Way> ways_;  // the last goes first
  std::map<std::size_t, Fork> forks_;
  bool prefers_low_ = true;
  Unknowns unknowns_;
};

}  // namespace

Unknowns for_each_touch(const Slice& slice, const Launch& launch, std::int64_t& budget,
                        const std::function<void(const Touch&)>& visit) {
  return TouchFinder(slice, launch, budget, visit).run(Box::of(launch.grid));
}

}  // namespace holdfast::detail::analysis
