// What all the threads of one launch do: who touches which bytes, how long, and whether they stay
// together.
#pragma once

#include "ptx/walk.hpp"

namespace holdfast::detail::ptx {

/// Which threads may touch each part of one argument.
struct Footprint {
  struct Threads {
    std::uint32_t first = ~std::uint32_t{0};
    std::uint32_t last = 0;
    [[nodiscard]] bool any() const { return first <= last; }
  };
  /// Why the rest says nothing, or empty.
  std::string_view problem{};
  std::size_t granule = 1;  // bytes
  std::vector<Threads> granules{};
  std::size_t most_accesses = 0;  // by one thread
  /// Whether neighbouring threads mostly touch neighbouring bytes.
  bool is_coalesced = false;
};

/// `slice` watches just `argument`. It gives up on bytes that threads share from too far apart to
/// be in one block.
Footprint footprint_of(const Slice& slice, const Grid& grid, std::span<const Argument> arguments,
                       std::size_t argument, std::int64_t& budget);

/// Who shares a byte.
enum class Sharing : std::uint8_t { nobody, one_thread, one_block, several_blocks };

/// A footprint whose thread `i` is thread `i * stride` of the kernel that runs it.
struct Dealt {
  const Footprint* footprint;
  std::uint32_t stride = 1;

  [[nodiscard]] Footprint::Threads threads_of(std::size_t granule) const {
    const Footprint::Threads own = footprint->granules[granule];
    return own.any() ? Footprint::Threads{own.first * stride, own.last * stride} : own;
  }
};

/// Of two footprints, the second `distance` bytes after the first, if threads are dealt into blocks
/// of `block`.
Sharing sharing_between(Dealt earlier, Dealt later, std::int64_t distance, std::uint64_t block);

/// Whether, in footprints of one range together, no granule has two threads and no thread two
/// granules.
bool is_one_to_one(std::span<const Dealt> footprints);

/// About the most that a thread does, from a sample of them; nothing if it may not end. `slice`
/// watches all.
std::optional<std::size_t> cost_of_thread(const Slice& slice, const Grid& grid,
                                          std::span<const Argument> arguments,
                                          std::int64_t& budget);

/// Whether it is proved that no thread ends while another still has to meet it. `slice` watches
/// all.
bool ends_together(const Slice& slice, const Grid& grid, std::span<const Argument> arguments,
                   std::int64_t& budget);

}  // namespace holdfast::detail::ptx
