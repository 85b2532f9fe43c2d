#include "analysis/footprint.hpp"

#include <atomic>
#include <utility>

#include "core/parallel.hpp"

namespace holdfast::detail::analysis {
namespace {

constexpr std::size_t most_granules = 1U << 20U;
constexpr std::uint32_t largest_block = 1024;
/// Batches are run on all cores, a wave at a time. Most problems show in the first, which is short.
constexpr std::uint32_t threads_in_a_batch = 1024, growth_of_a_wave = 16;

/// What some threads in a row touch, up to the first problem.
struct alignas(64) Batch {  // a line of the cache for each core
  struct Touch {
    std::uint32_t thread;
    std::uint32_t first;  // granule
    std::uint32_t last;
  };
  std::vector<Touch> touches{};
  std::size_t most_accesses = 0;
  std::string_view problem{};
  std::atomic<std::int64_t> steps = 0;  // set at its end
};

class FootprintFinder {
 public:
  FootprintFinder(const Slice& slice, const Launch& launch, Footprint& footprint)
      : slice_(slice), launch_(launch), footprint_(footprint) {}

  /// Returns a problem, or nothing. Neither that nor `budget` depends on how many cores there are.
  std::string_view add_wave(std::uint32_t begin, std::uint32_t end, std::int64_t& budget) {
    std::vector<Batch> batches((end - begin + threads_in_a_batch - 1) / threads_in_a_batch);
    core::in_parallel(batches.size(), [&](std::size_t i) {
      // No fewer than it would have in its turn.
      std::int64_t allowed = budget;
      for (const Batch& earlier : std::span(batches).first(i)) allowed -= earlier.steps;
      const auto first = static_cast<std::uint32_t>(begin + i * threads_in_a_batch);
      std::int64_t left = allowed;
      batches[i].problem = walk(batches[i], first, std::min(end, first + threads_in_a_batch), left);
      batches[i].steps = allowed - left;
    });
    std::string_view problem;
    for (const Batch& batch : batches) {
      budget -= batch.steps;
      if (budget < 0) return problem.empty() ? too_much_to_follow : problem;
      if (problem.empty()) problem = add(batch);
    }
    return problem;
  }

 private:
  std::string_view walk(Batch& batch, std::uint32_t begin, std::uint32_t end,
                        std::int64_t& budget) const {
    const std::size_t granule = footprint_.granule;
    Walker walker(slice_, launch_, Style::exact, budget);
    for (std::uint32_t thread = begin; thread < end; ++thread) {
      const Walk& walk = walker.walk(launch_.grid.thread(thread));
      if (!walk.has_ended) return too_much_to_follow;
      batch.most_accesses = std::max(batch.most_accesses, walk.accesses.size());
      for (const BoxAccess& access : walk.accesses) {
        if (const std::string_view problem = problem_with(access, {}, launch_); !problem.empty())
          return problem;
        const auto offset = static_cast<std::size_t>(access.offset->constant);
        if (offset + access.bytes > footprint_.granules.size() * granule)
          return "it is too large to follow";
        batch.touches.push_back(
            {thread, static_cast<std::uint32_t>(offset / granule),
             static_cast<std::uint32_t>((offset + access.bytes - 1) / granule)});
      }
    }
    return {};
  }

  std::string_view add(const Batch& batch) {
    footprint_.most_accesses = std::max(footprint_.most_accesses, batch.most_accesses);
    for (const Batch::Touch& touch : batch.touches) {
      for (std::size_t i = touch.first; i <= touch.last; ++i) {
        auto& [first, last] = footprint_.granules[i];
        first = std::min(first, last = touch.thread);
        if (last - first >= largest_block) return "threads of different blocks share its elements";
      }
    }
    return batch.problem;
  }

  const Slice& slice_;
  const Launch& launch_;
  Footprint& footprint_;
};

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

  FootprintFinder finder(slice, launch, footprint);
  const auto threads = static_cast<std::uint32_t>(launch.grid.threads());
  for (std::uint32_t begin = 0, end = 2 * threads_in_a_batch; begin < threads;
       begin = std::exchange(end, end * growth_of_a_wave)) {
    const std::string_view problem = finder.add_wave(begin, std::min(end, threads), budget);
    if (!problem.empty()) return {problem};
  }
  return footprint;
}

}  // namespace holdfast::detail::analysis
