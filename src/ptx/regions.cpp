#include "ptx/regions.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "ptx/registers.hpp"

namespace holdfast::detail::ptx {
namespace {

// A loop whose end depends on data never settles.
constexpr std::int64_t most_steps_in_a_box = 1 << 14;

/// Runs a slice for all the threads of a box at once. At an unknown guard it goes both ways, and
/// joins them where they meet.
class BoxWalker {
  using Kind = Operation::Kind;

 public:
  BoxWalker(const Slice& slice, std::span<const Argument> arguments, const Box& box)
      : slice_(slice), arguments_(arguments), region{box, {}} {}

  /// Stops early if the box must be cut.
  void run(const Grid& grid, std::int64_t& budget) {
    const Registers& first = ways_[0] = first_registers(slice_, grid);
    const std::int64_t copying = std::ssize(first) / 8;
    budget -= copying;
    for (std::int64_t steps = 0; !ways_.empty() && !cut; ++steps) {
      budget -= ways_.size() > 1 ? 1 + copying : 1;
      if (budget < 0 || steps == most_steps_in_a_box) return;
      auto way = ways_.extract(ways_.begin());
      if (!advance(way.key(), way.mapped())) continue;
      if (const auto [place, is_new, rest] = ways_.insert(std::move(way)); !is_new)
        join(place->second, rest.mapped());
    }
  }

  [[nodiscard]] bool has_ended() const { return ways_.empty(); }

 private:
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
      if (const auto [place, is_new] = ways_.try_emplace(step.target, registers); !is_new)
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
                  std::int64_t& budget, std::int64_t turning_point, const Visit& visit) {
  bool prefers_low = true;
  for (std::vector open{Box::of(grid)}; !open.empty();) {
    if (budget < turning_point && std::exchange(prefers_low, false)) std::ranges::reverse(open);
    BoxWalker walker(slice, arguments, open.back());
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
  for_each_box(slice, grid, arguments, budget, 0, [&](BoxWalker& walker) {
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
  for_each_box(slice, grid, arguments, budget, budget / 2, [&](const BoxWalker& walker) {
    for (const Region::Access& access : walker.region.accesses) {
      if (!access.offset) continue;
      const auto [low, high] = access.offset->over(walker.region.box);
      Reach::Range& range = reach.ranges.at(access.writes ? 1 : 0).at(access.is_certain ? 1 : 0);
      range = {std::min(range.begin, low),
               std::max(range.end, high + access.bytes - access.spare_bytes)};
    }
    reach.is_whole = reach.is_whole && walker.has_ended();
    return budget >= 0;
  });
  reach.is_whole = reach.is_whole && budget >= 0;
  return reach;
}

std::optional<std::size_t> time_of_slowest(const Slice& slice, const Grid& grid,
                                           std::span<const Argument> arguments,
                                           std::int64_t& budget) {
  std::optional<std::size_t> slowest = 0;
  for_each_box(slice, grid, arguments, budget, 0, [&](const BoxWalker& walker) {
    slowest = walker.has_ended() ? std::optional(std::max(*slowest, walker.time)) : std::nullopt;
    return slowest.has_value();
  });
  return slowest;
}

}  // namespace holdfast::detail::ptx
