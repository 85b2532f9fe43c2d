#include "check/permits.hpp"

#include "ir/operation.hpp"

namespace holdfast::detail::check {

std::vector<ir::Permit> permits_of(const ir::Recording& recording, Id node) {
  const std::vector<ir::Operand>& operands = recording.operation(node).operands;
  std::vector<ir::Permit> permits;
  for (Id i = 0; i < operands.size(); ++i) {
    if (const auto* view = std::get_if<ir::View>(&operands[i])) permits.push_back({*view, i});
  }
  for (const ir::Derived* derived : ir::derived_in(operands)) {
    for (const ir::Operand& operand : derived->operands) {
      if (const auto* view = std::get_if<ir::View>(&operand)) permits.push_back({*view});
    }
  }
  for (const ir::View& view : recording.nodes[node].declared) permits.push_back({view});
  return permits;
}

std::vector<std::size_t> permits_through(const ir::Recording& recording, Id node,
                                         const std::vector<ir::Permit>& permits,
                                         std::size_t index) {
  std::vector found{index};
  if (permits[index].view.use != ir::Use::declared) return found;
  const std::uint64_t space = access_of(recording, permits[index].view).space;
  for (std::size_t i = permits.size() - recording.nodes[node].declared.size(); i < permits.size();
       ++i) {
    if (access_of(recording, permits[i].view).space == space) found.push_back(i);
  }
  return found;
}

}  // namespace holdfast::detail::check
