// The accesses that a launch is sure to make, whatever its data. Fusion asks what a thread may do;
// a proof of a mistake needs what it must.
#pragma once

#include <functional>

#include "analysis/affine.hpp"
#include "analysis/slice.hpp"

namespace holdfast::detail::analysis {

/// One access, which every thread of a box makes.
struct Touch {
  Box box{};
  Affine offset{};  // in bytes from the start of the argument
  std::size_t argument = 0;
  const Instruction* instruction = nullptr;
  std::size_t bytes = 0;
  std::size_t alignment = 0;  // that it needs
  bool writes = false;
  /// Whether each thread has just read these bytes.
  bool follows_read = false;
};

/// What was not followed.
struct Unknowns {
  enum class Cause : std::uint8_t { none, index, guard };
  Cause cause = Cause::none;  // of the first
  std::size_t argument = 0;
  /// For each argument, whether there may be stores to it beside the touches.
  std::vector<bool> may_write{};
  bool is_cut_short = false;  // by the budget
};

/// `slice` watches all buffers. Each step is taken from `budget`; if that is too small, the threads
/// at both ends of the launch come first. All that lies between an unknown guard and the place
/// where its ways meet again is passed over.
Unknowns for_each_touch(const Slice& slice, const Launch& launch, std::int64_t& budget,
                        const std::function<void(const Touch&)>& visit);

}  // namespace holdfast::detail::analysis
