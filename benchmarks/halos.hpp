// What an expert makes of `wave` and `line`: several steps a launch in shared memory, between two
// copies of the fields. Each takes as many launches as it is told, so as to match Holdfast's depth.
#pragma once

#include "by_hand.hpp"

namespace bench {

/// That `explain` says a stencil became.
int launches_in(const std::string& explanation);

struct WaveByHand {
  /// The fields are ex, ey and hz.
  WaveByHand(int n, int steps, int launches, const std::array<std::vector<float>, 3>& fields,
             const std::vector<float>& source);
  RawModule module;
  ByHand hand{has_programmatic_edges()};
  const float* result;  // hz
};

struct LineByHand {
  LineByHand(int steps, int launches, const std::vector<float>& start);
  RawModule module;
  ByHand hand{has_programmatic_edges()};
  const float* result;
};

}  // namespace bench
