// Runs a slice for one thread of a launch. Where a guard is unknown, it goes both ways.
#pragma once

#include <functional>
#include <unordered_map>

#include "ptx/grid.hpp"
#include "ptx/slice.hpp"

namespace holdfast::detail::ptx {

/// What one thread may do.
struct Walk {
  struct Access {
    std::size_t offset;
    std::size_t bytes;
  };
  struct Meetings {
    std::uint32_t of_block = 0;
    std::uint32_t of_warp = 0;
    bool operator==(const Meetings&) const = default;
  };
  /// Why the rest says nothing, or empty.
  std::string_view problem{};
  std::vector<Access> accesses{};    // if the slice watches one argument
  std::vector<Meetings> meetings{};  // on each way to its end
  std::size_t cost = 0;              // of all its ways together
  bool may_spin = false;
};

/// A way that depends on something unknown, and leads past the end of a buffer, is taken to be one
/// that the thread does not go. That is what bounds a loop whose count is unknown.
class Walker {
 public:
  /// Each step is taken from `budget`. All three must outlive this.
  Walker(const Slice& slice, const Grid& grid, std::span<const Argument> arguments,
         std::int64_t& budget)
      : slice_(slice), grid_(grid), arguments_(arguments), budget_(budget) {}

  /// Valid until the next call.
  const Walk& walk(std::uint64_t thread);

 private:
  using Value = std::optional<std::uint64_t>;
  struct Way {
    std::size_t at = 0;
    std::vector<Value> registers{};
    Walk::Meetings meetings{};
    std::size_t trail = 0;  // how much of `trail_` leads to it
    bool is_certain = true;
  };

  [[nodiscard]] Value value_of(const Input& input) const;
  [[nodiscard]] Value computed(const Slice::Step& step) const;
  bool has_been_here(const std::vector<Register>& live);
  /// These two return whether the way goes on.
  bool access(const Slice::Step& step, bool surely);
  bool advance();

  const Slice& slice_;
  Grid grid_;
  std::span<const Argument> arguments_;
  std::int64_t& budget_;
  Walk walk_;
  Way way_;
  std::vector<Way> others_;
  std::unordered_map<std::string, std::size_t> seen_;  // states, and where each was on the trail
  std::vector<const std::string*> trail_;
};

}  // namespace holdfast::detail::ptx
