#include "analysis/regions.hpp"

#include <utility>

namespace holdfast::detail::analysis {
namespace {

/// Calls `visit(box, walk)` for each box, until it returns false. Once the budget is below
/// `turning_point`, it turns from the lowest threads to the highest.
template <class Visit>
void for_each_box(const Slice& slice, const Launch& launch, Style style, std::int64_t& budget,
                  const Visit& visit, std::int64_t turning_point = 0) {
  Walker walker(slice, launch, style, budget);
  bool prefers_low = true;
  for (std::vector open{Box::of(launch.grid)}; !open.empty();) {
    if (budget < turning_point && std::exchange(prefers_low, false)) std::ranges::reverse(open);
    Walk& walk = walker.walk(open.back());
    if (walk.cut) {
      if (const std::optional<Box> high = open.back().apply(*walk.cut))
        open.insert(open.end() - (prefers_low ? 1 : 0), *high);
      continue;
    }
    if (!visit(open.back(), walk)) return;
    open.pop_back();
  }
}

/// So that no way is given up for going past the end of one.
void make_buffers_endless(Launch& launch) {
  for (Argument& argument : launch.arguments) {
    if (argument.buffer_bytes) argument.buffer_bytes = buffer_start;
  }
}

void widen(Reach::Range& range, Wide begin, Wide end) {
  range = range.begin == range.end
              ? Reach::Range{begin, end}
              : Reach::Range{std::min(range.begin, begin), std::max(range.end, end)};
}

/// The usual case: all threads of the launch meet equally often.
bool all_meet_alike(const Slice& slice, const Launch& launch, std::int64_t& budget) {
  std::optional<Walk::Meetings> expected;
  bool are_alike = true;
  for_each_box(slice, launch, Style::exact, budget, [&](const Box&, const Walk& walk) {
    if (!expected && !walk.meetings.empty()) expected = walk.meetings[0];
    return are_alike = walk.has_ended && !walk.meetings.empty() &&
                       std::ranges::count(walk.meetings, *expected) == std::ssize(walk.meetings);
  });
  return are_alike;
}

}  // namespace

Regions regions_of(const Slice& slice, const Launch& launch, Style style, std::int64_t& budget) {
  Regions regions;
  for_each_box(slice, launch, style, budget, [&](const Box& box, Walk& walk) {
    if (!walk.has_ended) regions = {too_much_to_follow};
    if (walk.has_ended && (walk.may_trap || !walk.accesses.empty()))
      regions.all.push_back({box, std::move(walk.accesses), walk.may_trap});
    return walk.has_ended;
  });
  return regions;
}

std::string_view problem_with(const BoxAccess& access, const Box& box, const Launch& launch) {
  if (!access.offset)
    return "its index depends on data or on a param; pass a constant where you can";
  const auto [low, high] = access.offset->over(box);
  const bool is_inside =
      low >= 0 && high + access.bytes <= Wide{*launch.arguments[access.argument].buffer_bytes};
  return is_inside ? "" : "it may go outside its slice";
}

Reach reach_of(const Slice& slice, const Launch& launch, std::int64_t& budget) {
  Reach reach;
  const auto add = [&](const Box& box, const Walk& walk) {
    for (const BoxAccess& access : walk.accesses) {
      if (!access.offset) continue;
      const auto [low, high] = access.offset->over(box);
      Reach::Range& range = reach.ranges.at(access.writes ? 1 : 0).at(access.is_certain ? 1 : 0);
      range = {std::min(range.begin, low),
               std::max(range.end, high + access.bytes - access.spare_bytes)};
    }
    reach.is_whole = reach.is_whole && walk.has_ended;
    reach.has_open_loop = reach.has_open_loop || walk.has_open_loop;
    return budget >= 0;
  };
  for_each_box(slice, launch, Style::ends_of_loops, budget, add, budget / 2);
  reach.is_whole = reach.is_whole && budget >= 0;
  return reach;
}

Bounds bounds_of(const Slice& slice, Launch launch, std::int64_t& budget) {
  make_buffers_endless(launch);
  const std::int64_t quarter = budget / 4;
  for (const Style style : {Style::joined, Style::exact, Style::ends_of_loops}) {
    Bounds bounds{style == Style::ends_of_loops ? Bounds::Are::seen_at_ends : Bounds::Are::proved};
    const std::int64_t share = style == Style::exact ? 2 * quarter : quarter;
    std::int64_t left = share;
    bool has_ended = true;
    for_each_box(slice, launch, style, left, [&](const Box& box, const Walk& walk) {
      has_ended = walk.has_ended && !walk.has_open_loop;
      for (const BoxAccess& access : walk.accesses) {
        if (!access.offset) {
          bounds.are = Bounds::Are::unknown;
          break;
        }
        const auto [low, high] = access.offset->over(box);
        const Wide end = high + access.bytes - access.spare_bytes;
        widen(bounds.possible, low, end);
        if (access.is_certain) widen(bounds.certain, low, end);
      }
      return has_ended && bounds.are != Bounds::Are::unknown;
    });
    budget -= share - left;
    if (has_ended && bounds.are != Bounds::Are::unknown) return bounds;
    if (has_ended && style == Style::exact) break;  // an index depends on data
  }
  return {};
}

BusyThreads busy_threads(const Slice& slice, Launch launch, std::int64_t& budget) {
  make_buffers_endless(launch);
  std::vector<std::pair<Wide, std::set<Turn>>> boxes;  // with the first thread of each
  Wide last = 0;
  bool is_whole = true;
  for_each_box(slice, launch, Style::joined, budget, [&](const Box& box, Walk& walk) {
    const Affine::Range threads = box.thread_number(launch.grid).over(box);
    if (walk.may_trap || std::ranges::any_of(walk.accesses, &BoxAccess::writes))
      last = std::max(last, threads.high);
    boxes.emplace_back(threads.low, std::move(walk.turns));
    return is_whole = walk.has_ended;
  });
  if (!is_whole) return {launch.grid.threads()};
  std::set<Turn> taken;
  for (auto& [first, turns] : boxes) {
    if (first <= last) taken.merge(turns);
  }
  BusyThreads busy{static_cast<std::uint64_t>(last) + 1};
  std::ranges::copy_if(taken, std::back_inserter(busy.turns),
                       [&](Turn turn) { return !taken.contains({turn.block, 1 - turn.edge}); });
  return busy;
}

std::optional<std::size_t> time_of_slowest(const Slice& slice, const Launch& launch,
                                           std::int64_t& budget) {
  std::optional<std::size_t> slowest = 0;
  for_each_box(slice, launch, Style::joined, budget, [&](const Box&, const Walk& walk) {
    slowest =
        walk.has_ended ? std::optional(std::max(*slowest, walk.cost + walk.stall)) : std::nullopt;
    return slowest.has_value();
  });
  return slowest;
}

std::optional<std::size_t> cost_of_thread(const Slice& slice, const Launch& launch,
                                          std::int64_t& budget) {
  constexpr std::uint64_t samples = 16;
  Walker walker(slice, launch, Style::exact, budget);
  std::size_t cost = 0;
  for (std::uint64_t i = 0; i <= samples; ++i) {
    const Walk& walk = walker.walk(launch.grid.thread((launch.grid.threads() - 1) * i / samples));
    if (!walk.has_ended || walk.may_spin) return std::nullopt;
    cost = std::max(cost, walk.cost);
  }
  return cost;
}

bool ends_together(const Slice& slice, const Launch& launch, std::int64_t& budget) {
  constexpr std::uint64_t warp = 32;
  const std::int64_t share = budget / 256;
  std::int64_t left = share;
  const bool are_alike = all_meet_alike(slice, launch, left);
  budget -= share - left;
  if (are_alike || launch.grid.threads() > most_threads_run) return are_alike;

  Walker walker(slice, launch, Style::exact, budget);
  Walk::Meetings expected;
  for (std::uint64_t thread = 0; thread < launch.grid.threads(); ++thread) {
    const Walk& walk = walker.walk(launch.grid.thread(thread));
    if (!walk.has_ended || walk.meetings.empty()) return false;
    if (thread % launch.grid.block_size() == 0) expected.of_block = walk.meetings[0].of_block;
    if (thread % launch.grid.block_size() % warp == 0) expected.of_warp = walk.meetings[0].of_warp;
    if (std::ranges::count(walk.meetings, expected) != std::ssize(walk.meetings)) return false;
  }
  return true;
}

}  // namespace holdfast::detail::analysis
