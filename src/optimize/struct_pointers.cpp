#include "optimize/struct_pointers.hpp"

#include <cstring>

#include "code/lifted.hpp"
#include "core/fields.hpp"
#include "ir/access.hpp"
#include "ir/operation.hpp"

namespace holdfast::detail::optimize {
namespace {

void add_constant(const ir::Recording& recording, ir::Id node, std::size_t parameter,
                  const Value& value, std::vector<StructPointer>& found) {
  for (std::size_t at = 0; at + sizeof(void*) <= value.type->size; at += sizeof(void*)) {
    std::uint64_t address = 0;
    std::memcpy(&address, static_cast<const std::byte*>(value.object.get()) + at, sizeof address);
    for (ir::View view : recording.nodes[node].declared) {
      const ir::Access range = access_of(recording, view);
      if (recording.buffers[view.buffer].storage != ir::Storage::memory ||
          recording.buffers[view.buffer].is_tied() || view.window || address < range.begin ||
          address >= range.end)
        continue;
      view.offset += address - range.begin;
      view.bytes = range.end - address;

      found.push_back({{parameter, at}, view});
      break;
    }
  }
}

void add_derived(const code::Kernel& kernel, code::Architecture gpu, std::size_t parameter,
                 const ir::Derived& derived, std::vector<StructPointer>& found) {
  std::vector<ir::View> views;
  for (const ir::Operand& operand : derived.operands) {
    if (const auto* view = std::get_if<ir::View>(&operand)) views.push_back(*view);
  }
  if (views.empty() || !code::has_ptx(kernel, gpu)) return;
  std::vector<rewrite::PointerField> fields;
  for (const std::size_t offset : core::places_for_pointers(*derived.result))
    fields.push_back({parameter, offset});
  if (fields.size() != views.size())
    fields = rewrite::fields_used_as_pointers(*code::lifted(kernel, gpu), parameter);
  for (std::size_t i = 0; fields.size() == views.size() && i < views.size(); ++i) {
    if (fields[i].offset + sizeof(void*) <= derived.result->size)
      found.push_back({fields[i], views[i]});
  }
}

}  // namespace

std::vector<StructPointer> struct_pointers_of(const ir::Recording& recording, ir::Id node,
                                              code::Architecture gpu) {
  const ir::Operation& operation = recording.operation(node);
  const code::Kernel& kernel = operation.means<ir::Launch>()->kernel;
  std::vector<StructPointer> found;
  for (std::size_t i = 0; i < kernel.parameters.size(); ++i) {
    if (kernel.parameters[i].type.kind != Kind::record) continue;
    if (const auto* value = std::get_if<Value>(&operation.operands[i]))
      add_constant(recording, node, i, *value, found);
    if (const auto* derived = std::get_if<ir::DerivedPointer>(&operation.operands[i]))
      add_derived(kernel, gpu, i, **derived, found);
  }
  // Where no pointer leads to some declared memory, the kernel gets there from another's.
  const auto is_pointed_to = [&](const ir::View& declared) {
    return std::ranges::any_of(
        found, [&](const StructPointer& one) { return one.view.buffer == declared.buffer; });
  };
  // A count that is in the struct may be unknown, so nothing would show an access past a slice.
  const auto ends_with_its_buffer = [&](const StructPointer& one) {
    return !one.view.window &&
           one.view.offset + one.view.bytes == recording.buffers[one.view.buffer].bytes;
  };
  if (!std::ranges::all_of(recording.nodes[node].declared, is_pointed_to) ||
      !std::ranges::all_of(found, ends_with_its_buffer))
    return {};
  return found;
}

}  // namespace holdfast::detail::optimize
