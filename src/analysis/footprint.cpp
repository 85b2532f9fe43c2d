#include "analysis/footprint.hpp"

namespace holdfast::detail::analysis {
namespace {

constexpr std::size_t most_granules = 1U << 20U;
constexpr std::uint32_t largest_block = 1024;

}  // namespace

bool Footprint::is_coalesced() const {
  std::size_t touched = 0;
  std::size_t jumps = 0;
  std::uint32_t previous = 0;
  for (const Threads& threads : granules) {
    touched += threads.any() ? 1U : 0U;
    if (threads.any() && threads.last - previous > 1 && previous - threads.last > 1) ++jumps;
    previous = threads.any() ? threads.last : ~std::uint32_t{0} / 2;
  }
  return problem.empty() && jumps <= 4 + touched / 8;
}

Footprint footprint_of(const Slice& slice, const Launch& launch, std::size_t argument,
                       std::int64_t& budget) {
  if (launch.grid.threads() > most_threads_run)
    return {"its index is too irregular to follow on so many threads"};
  Footprint footprint{.granule = 16};
  for (const Slice::Step& step : slice.steps) {
    if (step.kind == Slice::Step::Kind::accesses)
      footprint.granule = std::min(footprint.granule, step.bytes);
  }
  // A buffer that is sized for the worst case may be far larger than what the launch touches.
  const std::size_t granules = std::min(
      (*launch.arguments[argument].buffer_bytes + footprint.granule - 1) / footprint.granule,
      most_granules);
  budget -= static_cast<std::int64_t>(granules / 4);
  if (budget < 0) return {too_much_to_follow};
  footprint.granules.resize(granules);

  Walker walker(slice, launch, Style::exact, budget);
  for (std::uint32_t thread = 0; thread < launch.grid.threads(); ++thread) {
    const Walk& walk = walker.walk(launch.grid.thread(thread));
    if (!walk.has_ended) return {too_much_to_follow};
    footprint.most_accesses = std::max(footprint.most_accesses, walk.accesses.size());
    for (const BoxAccess& access : walk.accesses) {
      if (const std::string_view problem = problem_with(access, {}, launch); !problem.empty())
        return {problem};
      const auto offset = static_cast<std::size_t>(access.offset->constant);
      if (offset + access.bytes > granules * footprint.granule)
        return {"it is too large to follow"};
      for (std::size_t i = offset / footprint.granule;
           i * footprint.granule < offset + access.bytes; ++i) {
        auto& [first, last] = footprint.granules[i];
        first = std::min(first, last = thread);
        if (last - first >= largest_block)
          return {"threads of different blocks share its elements"};
      }
    }
  }
  return footprint;
}

}  // namespace holdfast::detail::analysis
