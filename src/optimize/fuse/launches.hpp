// Decides which steps run in turn in the same threads, and which such groups run side by side.
#pragma once

#include "optimize/fuse/fusion_group.hpp"

namespace holdfast::detail::optimize {

struct SharedLaunch {
  std::vector<FusionGroup> groups{};
  std::vector<ir::Id> steps{};
};

/// Each step that may be fused at all is in one of them.
std::vector<SharedLaunch> find_launches(Calls& calls, Refusals& refusals,
                                        const ir::Schedule& steps);

}  // namespace holdfast::detail::optimize
