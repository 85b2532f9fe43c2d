#include "ptx/launch_rules.hpp"

#include <algorithm>

#include "ptx/tokens.hpp"

namespace holdfast::detail::ptx {

unsigned as_extent(std::uint64_t stated) {
  return static_cast<unsigned>(std::clamp<std::uint64_t>(stated, 1, 2048));
}

LaunchRules launch_rules_of(const Function& kernel) {
  LaunchRules rules;
  for (const Statement& attribute : kernel.attributes) {
    const auto* directive = std::get_if<Directive>(&attribute);
    if (directive == nullptr) continue;
    LaunchRules::Triple numbers{};
    std::string_view rest = directive->arguments.source;
    for (unsigned& number : numbers) {
      number = as_extent(integer_in(take_token(rest).text).value_or(1));
      take_token(rest);
    }
    if (directive->name == ".reqntid") rules.block = numbers;
    if (directive->name == ".reqnctapercluster") rules.cluster = numbers;
    if (directive->name == ".maxclusterrank") rules.most_in_cluster = numbers[0];
    if (directive->name == ".explicitcluster") rules.needs_cluster = true;
    if (directive->name == ".blocksareclusters") rules.grid_counts_clusters = true;
  }
  return rules;
}

}  // namespace holdfast::detail::ptx
