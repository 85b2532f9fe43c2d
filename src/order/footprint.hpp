#pragma once

#include "order/accesses.hpp"

namespace holdfast::detail::order {

/// All that one node touches, indexed: a loop may touch thousands of buffers and have an edge for
/// each.
class Footprint {
 public:
  Footprint(const Recording& recording, Id node);

  [[nodiscard]] const std::vector<Access>& accesses() const { return accesses_; }
  /// One of them that conflicts with `other`, or null.
  [[nodiscard]] const Access* conflicting(const Access& other) const;

 private:
  struct Start {
    Id access = none;
    // Of the accesses that start in the same space, up to this one:
    Id furthest = none;
    Id furthest_writer = none;
  };

  std::vector<Access> accesses_;  // as written
  std::vector<Start> starts_;     // by space, then by first byte
};

/// Why the later of two nodes must wait for the earlier, if their accesses say so.
struct Conflict {
  Access earlier;
  Access later;
  View shared;  // its buffer is `none` for a hidden effect
};
std::optional<Conflict> conflict_between(const Recording& recording, const Footprint& earlier,
                                         const Footprint& later);

}  // namespace holdfast::detail::order
