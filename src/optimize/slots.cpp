#include "optimize/slots.hpp"

#include <gsl/narrow>

#include <algorithm>

namespace holdfast::detail::optimize {

std::size_t Slots::add(ir::Slot slot) {
  // The kernel may load a class as widely as its size allows.
  const std::size_t size = slot.type->size;
  sizes.push_back({size, std::min<std::size_t>(size & (0 - size), 16)});
  sources.push_back(std::move(slot));
  return sources.size() - 1;
}

std::size_t Slots::for_argument(ir::Id node, const Call& call, std::size_t argument,
                                Sharing sharing) {
  const ir::Operand& operand = calls_.operands(node)[argument];
  if (const ptx::Symbol* variable = call.variable(argument)) {
    const auto same = std::ranges::find_if(sources, [&](const ir::Slot& slot) {
      return slot.variable == variable->name &&
             calls_.recording().operation(slot.node).means<ir::Launch>()->kernel.code ==
                 call.callee->kernel->code;
    });
    if (same != sources.end()) return static_cast<std::size_t>(same - sources.begin());
    const std::size_t slot =
        add({node, argument, operand, type_of<void*>, std::string(variable->name)});
    if (variable->declaration->space == ".const")
      sizes[slot].constant_bytes = size_of(*variable->declaration, *variable->variable);
    return slot;
  }
  const auto* view = std::get_if<ir::View>(&operand);
  const Type* type = view != nullptr ? type_of<void*> : call.types[argument];
  if (sharing == Sharing::never) return add({node, argument, operand, type});
  const ir::Access own = view != nullptr ? calls_.access(*view) : ir::Access{};
  const auto same = std::ranges::find_if(sources, [&](const ir::Slot& slot) {
    const auto* other = std::get_if<ir::View>(&slot.operand);
    if (view == nullptr || other == nullptr)
      return slot.index != ir::Slot::threads && slot.variable.empty() &&
             slot.type->kind == type->kind && slot.type->size == type->size &&
             same_value(slot.operand, operand);
    return calls_.access(*other).same_start(own);
  });
  if (same == sources.end()) return add({node, argument, operand, type});
  // The slot's view covers all that is reached through it.
  if (view != nullptr && own.end > calls_.access(std::get<ir::View>(same->operand)).end)
    same->operand = *view;
  return static_cast<std::size_t>(same - sources.begin());
}

std::size_t Slots::for_threads(ir::Id node) {
  const ir::Operation& own = calls_.recording().operation(node);
  const auto same = std::ranges::find_if(sources, [&](const ir::Slot& slot) {
    if (slot.index != ir::Slot::threads) return false;
    const ir::Operation& other = calls_.recording().operation(slot.node);
    const ir::StatedShape& a = *own.means<ir::Launch>()->shape.varying;
    const ir::StatedShape& b = *other.means<ir::Launch>()->shape.varying;
    return a.covers == b.covers && std::ranges::equal(a.extents, b.extents, [&](auto x, auto y) {
             return x.operand == ir::none || y.operand == ir::none
                        ? x.operand == y.operand && x.value == y.value
                        : same_value(own.operands[x.operand], other.operands[y.operand]);
           });
  });
  return same != sources.end() ? static_cast<std::size_t>(same - sources.begin())
                               : add({node, ir::Slot::threads, {}, type_of<std::uint32_t>});
}

std::size_t Slots::for_number(ir::Id node, std::uint32_t number) {
  const Type* type = type_of<std::uint32_t>;
  return add({node, 0, Value{type, std::make_shared<const std::uint32_t>(number)}, type});
}

void add_assumptions(const Calls& calls, ir::Rewrite& rewrite, ir::Id node, const Call& call) {
  for (std::size_t i = call.callee->stated();
       const auto& [parameter, offset, has_bias] : call.callee->further.fields) {
    const ir::View view = *calls.view(node, i++);
    if (std::holds_alternative<ir::DerivedPointer>(calls.operands(node)[parameter]))
      rewrite.pointers.push_back({node, parameter, offset, view});
  }
  if (call.fit == Call::Fit::constant) return;
  rewrite.shapes.push_back({node,
                            {.grid = call.grid.blocks,
                             .block = call.grid.block,
                             .shared_bytes = gsl::narrow<unsigned>(call.shared_bytes)},
                            call.fit == Call::Fit::at_most});
}

}  // namespace holdfast::detail::optimize
