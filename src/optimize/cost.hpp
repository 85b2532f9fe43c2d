// What is worth doing. Time is counted in simple instructions of one thread, as `Call::cost` is; a
// dependent launch takes about 300. Tiles have a finer model of their own, in tile/tile_choice.cpp.
#pragma once

#include <cstddef>
#include <cstdint>

namespace holdfast::detail::optimize::cost {

inline constexpr std::size_t of_a_launch = 300;
/// However little it does.
inline constexpr std::size_t of_a_thread = 16;
inline constexpr std::size_t unbounded = 1U << 30U;

/// Of a launch in which the GPU runs about this many threads at a time, at a lone thread's pace.
constexpr std::size_t of_all_threads(std::size_t of_one, std::uint64_t threads) {
  return of_one * (1 + threads / (1U << 15U));
}

/// Beyond this, what a kernel takes is its memory traffic and not its launch.
inline constexpr std::uint64_t most_threads_unfilled = 1U << 18U;
constexpr bool fills_the_gpu(std::uint64_t threads) { return threads > most_threads_unfilled; }

/// A fused kernel has the traffic of many, so there that counts sooner.
constexpr bool traffic_counts(std::uint64_t threads) { return threads >= 1U << 14U; }

// Fusing

/// Beyond this a thread takes longer than launching it does, and fusing could only cost.
inline constexpr std::size_t most_fused = 5 * of_a_launch;
/// The same where the GPU is full. Only a thread that mostly waits for memory gains then.
inline constexpr std::size_t most_streaming = of_a_launch;
/// Up to this, a part costs next to nothing once its elements are in registers.
inline constexpr std::size_t most_light = 48;
/// A thinned part takes a whole warp's time for one thread's work.
inline constexpr std::size_t most_thinned = 200;
/// The most that fusing may hold up something else.
inline constexpr std::size_t most_delay = of_a_launch;
/// The most that independent branches may wait for one another. Side by side they would need one
/// more launch, for what joins them.
inline constexpr std::size_t most_in_series = 2 * of_a_launch;
/// What one multiprocessor does in about the time of a launch, in threads times cost.
inline constexpr std::uint64_t most_work_of_one_block = std::uint64_t{4096} * 32;
/// A moved kernel reads `__constant__` memory with loads. The GPU makes so many during a launch.
inline constexpr std::uint64_t most_constant_loads = 1U << 21U;
inline constexpr std::uint64_t most_threads_side_by_side = 1U << 20U;
/// A larger fill or copy is left to CUDA.
inline constexpr std::uint64_t most_assigned = 1U << 14U;
/// With fewer threads, any shape takes the time of a launch.
inline constexpr std::uint64_t least_threads_reshaped = 1U << 14U;

// Specialising

/// With less in all its launches, a kernel is not worth assembling again.
inline constexpr double least_work_tuned = 4 * of_a_launch;
/// With less in each, launching it takes the time.
inline constexpr double least_work_of_a_tuned_launch = of_a_launch / 3.0;
/// With fewer threads, the GPU has room for them all, and each had better have little to do.
inline constexpr std::uint64_t least_threads_coarsened = 1U << 17U;
/// A longer thread has loads enough of its own.
inline constexpr std::size_t most_coarsened = 2 * of_a_launch;

// Dropping edges

/// Shorter kernels are quicker in line than between a fork and a join, and fusion lets them share a
/// launch.
inline constexpr std::size_t least_on_the_side = of_a_launch;

// Overlapping

/// On a larger grid, every block pays for the wait and the launch hides nothing.
inline constexpr std::uint64_t most_blocks_waiting = 1024;
/// Blocks that are launched early settle wherever there is room, not evenly, and hold it while they
/// wait. So they must be few, and what they wait for must be brief.
inline constexpr std::uint64_t most_early_on_a_multiprocessor = 2;
/// Where two blocks settle on one multiprocessor, they take twice as long. In threads times cost.
inline constexpr std::uint64_t most_work_of_an_early_block = 1U << 16U;
inline constexpr std::uint64_t most_early_of_any_work = 16;
inline constexpr std::size_t most_brief = 2000;

}  // namespace holdfast::detail::optimize::cost
