#include "check/allowed_ranges.hpp"

#include "ir/operation.hpp"

namespace holdfast::detail::check {

std::vector<ir::AllowedRange> allowed_ranges(const ir::Recording& recording, Id node) {
  const std::vector<ir::Operand>& operands = recording.operation(node).operands;
  std::vector<ir::AllowedRange> allowed;
  for (Id i = 0; i < operands.size(); ++i) {
    if (const auto* view = std::get_if<ir::View>(&operands[i])) allowed.push_back({*view, i});
  }
  for (const ir::Derived* derived : ir::derived_in(operands)) {
    for (const ir::Operand& operand : derived->operands) {
      if (const auto* view = std::get_if<ir::View>(&operand)) allowed.push_back({*view});
    }
  }
  for (const ir::View& view : recording.nodes[node].declared) allowed.push_back({view});
  return allowed;
}

std::vector<std::size_t> ranges_through(const ir::Recording& recording, Id node,
                                        const std::vector<ir::AllowedRange>& allowed,
                                        std::size_t index) {
  std::vector found{index};
  if (allowed[index].view.use != ir::Use::declared) return found;
  const std::uint64_t space = access_of(recording, allowed[index].view).space;
  for (std::size_t i = allowed.size() - recording.nodes[node].declared.size(); i < allowed.size();
       ++i) {
    if (access_of(recording, allowed[i].view).space == space) found.push_back(i);
  }
  return found;
}

}  // namespace holdfast::detail::check
