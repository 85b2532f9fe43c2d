#include "optimize/refusals.hpp"

#include <algorithm>

#include "ir/describe.hpp"
#include "ir/operation.hpp"

namespace holdfast::detail::optimize {

void Refusals::add(ir::Id earlier, ir::Id later, const Refusal& refusal) {
  constexpr std::size_t most = 40;
  const auto first = recording_.operation(earlier).means<ir::Launch>();
  const auto second = recording_.operation(later).means<ir::Launch>();
  if (!first || !second || seen_.size() == most ||
      !seen_.emplace(&first->kernel, &second->kernel, refusal.why).second)
    return;
  std::string line = core::cat(pass_, ": ", describe_node(recording_, later), " does not join ",
                               describe_node(recording_, earlier), ": ");
  if (refusal.culprit != ir::none)
    line += core::cat("in ", recording_.operation(refusal.culprit).title());
  if (refusal.view) line += core::cat(" on ", brief(recording_, *refusal.view));
  line += core::cat(refusal.culprit != ir::none ? ", " : "", refusal.why);
  if (std::ranges::count(lines, line) == 0) lines.push_back(std::move(line));
}

}  // namespace holdfast::detail::optimize
