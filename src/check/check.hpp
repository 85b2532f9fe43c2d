// Finds the mistakes inside kernels: by proof, and by guards that watch them run.
#pragma once

#include <holdfast/finding.hpp>

#include "ir/plan.hpp"

namespace holdfast::detail::check {

/// What `Graph::check` returns.
std::vector<Finding> findings(const ir::Plan& written, code::Architecture gpu);

/// Why a node is not checked in full.
using Gaps = std::vector<std::pair<ir::Id, std::string>>;

/// For `explain`, so it calls none of the user's functions.
struct Outlook {
  std::size_t mistakes = 0;
  Gaps gaps{};
};
Outlook outlook(const ir::Plan& written, code::Architecture gpu);

/// Gives each kernel node a guard. May run the compiler.
ir::Plan with_guards(ir::Plan plan, code::Architecture gpu);

/// Of a plan with guards.
Gaps gaps_in_guards(const ir::Plan& plan);

/// For a node that replays what others have recorded.
inline constexpr const char* unseen_kernels = "Holdfast does not see its kernels";

}  // namespace holdfast::detail::check
