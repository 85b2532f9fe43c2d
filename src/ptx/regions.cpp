#include "ptx/regions.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "ptx/registers.hpp"

namespace holdfast::detail::ptx {
namespace {

// A loop whose end depends on data never settles.
constexpr std::int64_t most_steps_in_a_box = 1 << 14;

constexpr std::size_t rounds_before_skipping = 8;

/// How loops are followed.
enum class Rounds : std::uint8_t {
  all,
  /// The middle of a long one is skipped, and one whose end is unknown has unknown indices after a
  /// round or two. So not every access is seen, and none is certain once that has happened.
  first_and_last,
};

/// Runs a slice for all the threads of a box at once. At an unknown guard it goes both ways, and
/// joins them where they meet.
class BoxWalker {
  using Kind = Operation::Kind;

 public:
  BoxWalker(const Slice& slice, std::span<const Argument> arguments, const Box& box, Rounds rounds)
      : slice_(slice), arguments_(arguments), rounds_(rounds), region{box, {}} {}

  /// Stops early if the box must be cut.
  void run(const Grid& grid, std::int64_t& budget) {
    const Registers& first = ways_[0] = first_registers(slice_, grid);
    budget -= std::ssize(first) / 8;
    for (std::int64_t steps = 0; !ways_.empty() && !cut && steps < most_steps_in_a_box; ++steps) {
      if (!take_step(budget)) return;
    }
  }

  [[nodiscard]] bool has_ended() const { return ways_.empty(); }
  [[nodiscard]] bool has_met_open_loop() const { return !unbounded_.empty(); }

 private:
  /// What a loop's registers were when it last went round.
  struct Head {
    Registers registers{};
    std::size_t rounds = 0;
  };

  /// Returns false if the budget has run out.
  bool take_step(std::int64_t& budget) {
    budget -= ways_.size() > 1 ? 1 + std::ssize(ways_.begin()->second) / 8 : 1;
    if (budget < 0) return false;
    auto way = ways_.extract(ways_.begin());
    const std::size_t from = way.key();
    if (!advance(way.key(), way.mapped())) return true;
    if (rounds_ == Rounds::first_and_last && way.key() <= from)
      skip_rounds(from, way.mapped(), budget);
    if (const auto [place, is_new, rest] = ways_.insert(std::move(way)); !is_new)
      join(place->second, rest.mapped());
    return true;
  }

  /// `now` after so many more rounds, if each changes it as the one since `before` did.
  static Registers after_rounds(const Registers& before, Registers now, Wide rounds) {
    for (std::size_t i = 0; i < now.size(); ++i) {
      auto* form = std::get_if<Affine>(&now[i]);
      const auto* earlier = std::get_if<Affine>(&before[i]);
      if (form != nullptr && earlier != nullptr && form->factors == earlier->factors)
        form->constant += rounds * (form->constant - earlier->constant);
    }
    return now;
  }

  /// The signs of what a round compares for equality, since a count that has passed its end would
  /// seem to go on; or nothing unless all threads go round once more, to `expected`.
  std::optional<std::string> try_round(std::size_t branch, const Registers& registers,
                                       const Registers& expected, std::int64_t& budget) const {
    BoxWalker trial(slice_, arguments_, region.box, Rounds::all);
    const std::size_t start = slice_.steps[branch].target;
    trial.ways_[start] = registers;
    budget -= std::ssize(registers) / 4;
    std::string signs;
    for (std::size_t steps = 0; steps <= 2 * (branch - start + 1); ++steps) {
      if (trial.ways_.empty() || trial.cut || trial.ways_.begin()->first > branch) break;
      const std::size_t at = trial.ways_.begin()->first;
      signs += sign_compared(slice_.steps[at], trial.ways_.begin()->second);
      if (!trial.take_step(budget)) break;
      if (at != branch) continue;
      const auto next = trial.ways_.find(start);
      const auto agree = [](const Symbolic& a, const Symbolic& b) {
        const auto* form = std::get_if<Affine>(&a);
        return form == nullptr ||
               (std::holds_alternative<Affine>(b) && *form == std::get<Affine>(b));
      };
      if (next == trial.ways_.end() || trial.cut ||
          !std::ranges::equal(expected, next->second, agree))
        break;
      return signs;
    }
    return std::nullopt;
  }

  [[nodiscard]] char sign_compared(const Slice::Step& step, const Registers& registers) const {
    if (step.arithmetic.verb != Verb::equal && step.arithmetic.verb != Verb::unequal) return ' ';
    const Symbolic a = value_of(step.inputs[0], registers), b = value_of(step.inputs[1], registers);
    if (!std::holds_alternative<Affine>(a) || !std::holds_alternative<Affine>(b)) return ' ';
    const Wide difference = (std::get<Affine>(a) - std::get<Affine>(b)).at(region.box.low);
    const IntegerType type{step.arithmetic.type.bits, true};
    return static_cast<std::int64_t>(type.of(static_cast<std::uint64_t>(difference))) < 0 ? '-'
                                                                                          : '+';
  }

  /// Finds the last rounds of a counted loop by doubling, and then by halving.
  void skip_rounds(std::size_t branch, Registers& now, std::int64_t& budget) {
    Head& head = heads_[branch];
    if (++head.rounds % rounds_before_skipping == rounds_before_skipping - 1) head.registers = now;
    if (head.rounds % rounds_before_skipping != 0) return;
    const auto signs_after = [&](Wide rounds) {
      return try_round(branch, after_rounds(head.registers, now, rounds),
                       after_rounds(head.registers, now, rounds + 1), budget);
    };
    const std::optional<std::string> signs = signs_after(0);
    Wide skipped = 0, leap = rounds_before_skipping;
    for (; signs && leap < Wide{1} << 40U && signs_after(skipped + leap) == signs; leap *= 2)
      skipped += leap;
    while (skipped > 0 && (leap /= 2) > 0)
      skipped += signs_after(skipped + leap) == signs ? leap : 0;
    now = after_rounds(head.registers, now, skipped);
    has_lost_a_way_ = has_lost_a_way_ || skipped > 0;
  }

  /// For a loop whose end is unknown. Returns whether another round could show anything new.
  bool forget_changes(std::size_t branch, Registers& now) {
    Registers& before = unbounded_[branch];
    bool is_new = before.empty();
    for (std::size_t i = 0; i < before.size(); ++i) {
      const auto* earlier = std::get_if<Affine>(&before[i]);
      const auto* form = std::get_if<Affine>(&now[i]);
      if (earlier != nullptr && form != nullptr && *form == *earlier) continue;
      is_new = is_new || earlier != nullptr;
      now[i] = Unknown{};
    }
    before = now;
    return is_new;
  }

  void join(Symbolic& into, const Symbolic& other) const {
    const auto* a = std::get_if<Affine>(&into);
    const auto* b = std::get_if<Affine>(&other);
    if (a != nullptr && b != nullptr) {
      if (*a != *b) into = fork_;
    } else if (a != nullptr || std::holds_alternative<Cut>(other)) {
      into = other;
    }
  }
  void join(Registers& into, const Registers& other) const {
    for (std::size_t i = 0; i < into.size(); ++i) join(into[i], other[i]);
  }

  /// Returns whether the way goes on.
  bool access(const Slice::Step& step, const Symbolic& address, bool is_guarded) {
    if (const auto* needed = std::get_if<Cut>(&address); needed != nullptr && slice_.watches_one)
      cut = *needed;
    Region::Access made{step.statement, step.bytes,
                        step.writes,    !is_guarded && ways_.empty() && !has_lost_a_way_,
                        std::nullopt,   step.spare_bytes};
    if (const auto* form = std::get_if<Affine>(&address)) {
      made.offset = *form - Affine{buffer_start};
      if (!made.is_certain &&
          made.offset->over(region.box).low >= Wide{*arguments_[step.argument].buffer_bytes})
        return is_guarded;
    }
    region.accesses.push_back(made);
    return true;
  }

  /// Returns whether the way goes on.
  bool advance(std::size_t& at, Registers& registers) {
    const Slice::Step& step = slice_.steps[at++];
    time += step.cost + step.stall;
    const Symbolic guard = step.guard ? value_of(*step.guard, registers) : Affine{1};
    const auto* known = std::get_if<Affine>(&guard);
    if (known != nullptr && (known->constant & 1) == 0) return true;
    if (known == nullptr) fork_ = guard;
    if (const auto* open = std::get_if<Cut>(&guard); open != nullptr && open->is_cheap) cut = *open;

    if (step.kind == Kind::branches && known != nullptr) at = step.target;
    if (step.kind == Kind::branches && known == nullptr) {
      Registers taken = registers;
      if (rounds_ == Rounds::first_and_last && step.target < at &&
          std::holds_alternative<Unknown>(guard) && !forget_changes(at - 1, taken))
        return true;
      if (const auto [place, is_new] = ways_.try_emplace(step.target, std::move(taken)); !is_new)
        join(place->second, registers);
    }
    if (step.kind == Kind::ends ||
        (step.kind == Kind::accesses &&
         !access(step, value_of(step.inputs[0], registers), known == nullptr))) {
      has_lost_a_way_ = true;
      return known == nullptr;
    }
    for (std::size_t i = 0; i < step.results.size(); ++i) {
      const Symbolic result = result_of(step, i, registers, arguments_, region.box);
      known != nullptr ? void(registers[step.results[i]] = result)
                       : join(registers[step.results[i]], result);
    }
    return true;
  }

  const Slice& slice_;
  std::span<const Argument> arguments_;
  Rounds rounds_;
  // By their branches.
  std::map<std::size_t, Head> heads_;
  std::map<std::size_t, Registers> unbounded_;
  std::map<std::size_t, Registers> ways_;  // by their next step; the earliest goes first
  Symbolic fork_;                          // the latest guard that was not known
  bool has_lost_a_way_ = false;

 public:
  Region region;
  std::optional<Cut> cut;
  std::size_t time = 0;  // of all its ways together
};

/// Calls `visit(walker)` for each box, until it returns false. Once the budget is below
/// `turning_point`, it turns from the lowest threads to the highest.
template <class Visit>
void for_each_box(const Slice& slice, const Grid& grid, std::span<const Argument> arguments,
                  std::int64_t& budget, std::int64_t turning_point, Rounds rounds,
                  const Visit& visit) {
  bool prefers_low = true;
  for (std::vector open{Box::of(grid)}; !open.empty();) {
    if (budget < turning_point && std::exchange(prefers_low, false)) std::ranges::reverse(open);
    BoxWalker walker(slice, arguments, open.back(), rounds);
    walker.run(grid, budget);
    if (const std::optional<Cut> cut = walker.cut) {
      open.push_back(open.back());
      open.rbegin()[prefers_low ? 0 : 1].high.at(cut->digit) = cut->at - 1;
      open.rbegin()[prefers_low ? 1 : 0].low.at(cut->digit) = cut->at;
      continue;
    }
    if (!visit(walker)) return;
    open.pop_back();
  }
}

}  // namespace

Regions regions_of(const Slice& slice, const Grid& grid, std::span<const Argument> arguments,
                   std::int64_t& budget) {
  Regions regions;
  for_each_box(slice, grid, arguments, budget, 0, Rounds::all, [&](BoxWalker& walker) {
    if (!walker.has_ended()) regions = {"it does too much to follow"};
    if (walker.has_ended() && !walker.region.accesses.empty())
      regions.all.push_back(std::move(walker.region));
    return walker.has_ended();
  });
  return regions;
}

Reach reach_of(const Slice& slice, const Grid& grid, std::span<const Argument> arguments,
               std::int64_t& budget) {
  Reach reach;
  for_each_box(slice, grid, arguments, budget, budget / 2, Rounds::first_and_last,
               [&](const BoxWalker& walker) {
                 for (const Region::Access& access : walker.region.accesses) {
                   if (!access.offset) continue;
                   const auto [low, high] = access.offset->over(walker.region.box);
                   Reach::Range& range =
                       reach.ranges.at(access.writes ? 1 : 0).at(access.is_certain ? 1 : 0);
                   range = {std::min(range.begin, low),
                            std::max(range.end, high + access.bytes - access.spare_bytes)};
                 }
                 reach.is_whole = reach.is_whole && walker.has_ended();
                 reach.has_open_loop = reach.has_open_loop || walker.has_met_open_loop();
                 return budget >= 0;
               });
  reach.is_whole = reach.is_whole && budget >= 0;
  return reach;
}

std::optional<std::size_t> time_of_slowest(const Slice& slice, const Grid& grid,
                                           std::span<const Argument> arguments,
                                           std::int64_t& budget) {
  std::optional<std::size_t> slowest = 0;
  for_each_box(slice, grid, arguments, budget, 0, Rounds::all, [&](const BoxWalker& walker) {
    slowest = walker.has_ended() ? std::optional(std::max(*slowest, walker.time)) : std::nullopt;
    return slowest.has_value();
  });
  return slowest;
}

}  // namespace holdfast::detail::ptx
