#include "ptx/footprint.hpp"

#include <algorithm>
#include <numeric>

namespace holdfast::detail::ptx {
namespace {

constexpr std::size_t most_granules = 1U << 20U;
constexpr std::uint32_t largest_block = 1024;

bool is_coalesced(const Footprint& footprint) {
  std::size_t touched = 0;
  std::size_t jumps = 0;
  std::uint32_t previous = 0;
  for (const Footprint::Threads& threads : footprint.granules) {
    touched += threads.any() ? 1U : 0U;
    if (threads.any() && threads.last - previous > 1 && previous - threads.last > 1) ++jumps;
    previous = threads.any() ? threads.last : ~std::uint32_t{0} / 2;
  }
  return jumps <= 4 + touched / 8;
}

}  // namespace

Footprint footprint_of(const Slice& slice, const Grid& grid, std::span<const Argument> arguments,
                       std::size_t argument, std::int64_t& budget) {
  Footprint footprint{.granule = 16};
  for (const Slice::Step& step : slice.steps) {
    if (step.kind == Operation::Kind::accesses)
      footprint.granule = std::min(footprint.granule, step.bytes);
  }
  // A buffer that is sized for the worst case may be far larger than what the launch touches.
  const std::size_t granules =
      std::min((*arguments[argument].buffer_bytes + footprint.granule - 1) / footprint.granule,
               most_granules);
  if (grid.threads() >> 31U != 0) return {"it is too large to follow"};
  budget -= static_cast<std::int64_t>(granules / 4);
  if (budget < 0) return {"it does too much to follow"};
  footprint.granules.resize(granules);

  Walker walker(slice, grid, arguments, budget);
  for (std::uint32_t thread = 0; thread < grid.threads(); ++thread) {
    const Walk& walk = walker.walk(thread);
    if (!walk.problem.empty()) return {walk.problem};
    footprint.most_accesses = std::max(footprint.most_accesses, walk.accesses.size());
    for (const auto& [offset, bytes] : walk.accesses) {
      if (offset + bytes > granules * footprint.granule) return {"it is too large to follow"};
      for (std::size_t i = offset / footprint.granule; i * footprint.granule < offset + bytes;
           ++i) {
        auto& [first, last] = footprint.granules[i];
        first = std::min(first, last = thread);
        if (last - first >= largest_block)
          return {"threads of different blocks share its elements"};
      }
    }
  }
  footprint.is_coalesced = is_coalesced(footprint);
  return footprint;
}

Sharing sharing_between(Dealt earlier, Dealt later, std::int64_t distance, std::uint64_t block) {
  if (distance < 0) return sharing_between(later, earlier, -distance, block);
  const Footprint& a = *earlier.footprint;
  const Footprint& b = *later.footprint;
  const auto start = static_cast<std::size_t>(distance);
  const std::size_t step = std::gcd(std::gcd(a.granule, b.granule), start);
  const std::size_t end =
      std::min(a.granules.size() * a.granule, start + b.granules.size() * b.granule);
  Sharing sharing = Sharing::nobody;
  for (std::size_t at = start; at < end; at += step) {
    const Footprint::Threads x = earlier.threads_of(at / a.granule);
    const Footprint::Threads y = later.threads_of((at - start) / b.granule);
    if (!x.any() || !y.any()) continue;
    const std::uint32_t first = std::min(x.first, y.first);
    const std::uint32_t last = std::max(x.last, y.last);
    if (first != last && first / block != last / block) return Sharing::several_blocks;
    sharing = std::max(sharing, first == last ? Sharing::one_thread : Sharing::one_block);
  }
  return sharing;
}

bool is_one_to_one(std::span<const Dealt> footprints) {
  constexpr std::uint32_t nobody = ~std::uint32_t{0};
  std::vector<std::uint32_t> owners;
  std::vector<bool> owns;
  for (const Dealt& dealt : footprints) {
    const Footprint* const footprint = dealt.footprint;
    if (!footprint->problem.empty() || footprint->granule != footprints[0].footprint->granule)
      return false;
    owners.resize(std::max(owners.size(), footprint->granules.size()), nobody);
    for (std::size_t i = 0; i < footprint->granules.size(); ++i) {
      const auto [first, last] = dealt.threads_of(i);
      if (first > last || (first == last && owners[i] == first)) continue;
      if (first >= owns.size()) owns.resize(2 * std::size_t{first} + 1);
      if (first != last || owners[i] != nobody || owns[first]) return false;
      owners[i] = first;
      owns[first] = true;
    }
  }
  return true;
}

std::optional<std::size_t> cost_of_thread(const Slice& slice, const Grid& grid,
                                          std::span<const Argument> arguments,
                                          std::int64_t& budget) {
  constexpr std::uint64_t samples = 16;
  Walker walker(slice, grid, arguments, budget);
  std::size_t cost = 0;
  for (std::uint64_t i = 0; i <= samples; ++i) {
    const Walk& walk = walker.walk((grid.threads() - 1) * i / samples);
    if (!walk.problem.empty() || walk.may_spin) return std::nullopt;
    cost = std::max(cost, walk.cost);
  }
  return cost;
}

bool ends_together(const Slice& slice, const Grid& grid, std::span<const Argument> arguments,
                   std::int64_t& budget) {
  constexpr std::uint64_t warp = 32;
  Walker walker(slice, grid, arguments, budget);
  Walk::Meetings expected;
  for (std::uint64_t thread = 0; thread < grid.threads(); ++thread) {
    const Walk& walk = walker.walk(thread);
    if (!walk.problem.empty() || walk.meetings.empty()) return false;
    if (thread % grid.block_size() == 0) expected.of_block = walk.meetings[0].of_block;
    if (thread % grid.block_size() % warp == 0) expected.of_warp = walk.meetings[0].of_warp;
    if (std::ranges::count(walk.meetings, expected) != std::ssize(walk.meetings)) return false;
  }
  return true;
}

}  // namespace holdfast::detail::ptx
