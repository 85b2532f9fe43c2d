#include "import/operations.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/error.hpp"
#include "core/overloaded.hpp"

namespace holdfast::detail::import {
namespace {

class HostFunction final : public Closure {
 public:
  /// With an operand, its data is `offset` bytes into that.
  HostFunction(RawHostCall node, std::optional<std::size_t> offset)
      : node_(node), offset_(offset) {}

 private:
  void call(const Slot* slots, Exchange&) override {
    node_.function(offset_ ? static_cast<std::byte*>(const_cast<void*>(slots[0].data)) + *offset_
                           : node_.data);
  }
  RawHostCall node_;
  std::optional<std::size_t> offset_;
};

/// Null unless a host function's data is in memory that is known. It may be any number.
Area* area_of(const RawHostCall& call, Areas& areas) {
  Area* const area = areas.at(reinterpret_cast<Address>(call.data));
  return area != nullptr && area->problem.empty() ? area : nullptr;
}

std::vector<RawOther::Span> spans_of(const RawCopy& copy) {
  const auto& [width, height, to_pitch, from_pitch] = copy.rectangle;
  return {{copy.to, (height - 1) * to_pitch + width, true},
          {copy.from, (height - 1) * from_pitch + width, false}};
}

/// Calls `visit(offset, bytes)` for each run of the spans that is in one area of each.
template <class Visit>
void for_each_piece(std::span<const RawOther::Span> spans, Areas& areas, std::string_view user,
                    const Visit& visit) {
  for (std::size_t done = 0; done < spans[0].bytes;) {
    std::size_t bytes = spans[0].bytes - done;
    for (const RawOther::Span& span : spans)
      bytes =
          std::min(bytes, areas.certainly_at(span.begin + done, user).end - (span.begin + done));
    visit(done, bytes);
    done += bytes;
  }
}

void note_span(const RawOther::Span& span, Areas& areas, std::string_view user, Where where) {
  Area& area = areas.certainly_at(span.begin, user);
  if (span.bytes > area.end - span.begin)
    core::fail(where, user, " goes past the end of ",
               area.imported.is_tied ? core::in_quotes(area.buffer.name) : "its memory",
               "; tie all that it uses as one");
  if (span.writes && area.buffer.read_only)
    core::fail(where, user, " writes to ", core::in_quotes(area.buffer.name),
               ", which is tied as const");
  areas.use(area, span.begin, span.writes);
  if (span.begin % sizeof(std::uint32_t) == 0)
    area.imported.alignment = std::max(area.imported.alignment, sizeof(std::uint32_t));
}

void note_pieces(const std::vector<RawOther::Span>& spans, Areas& areas, std::string_view user,
                 Where where) {
  for_each_piece(spans, areas, user, [&](std::size_t offset, std::size_t bytes) {
    for (const RawOther::Span& span : spans)
      note_span({span.begin + offset, bytes, span.writes}, areas, user, where);
  });
}

ir::View view_at(Areas& areas, const RawOther::Span& span, const Type* element = nullptr) {
  return view_of(*areas.known_at(span.begin), span.begin, span.begin + span.bytes, span.writes,
                 element);
}

/// Words are what kernels can take in. Both ends must have one type.
const Type* element_for(Areas& areas, std::initializer_list<Address> addresses, std::size_t bytes) {
  const bool are_words =
      bytes % sizeof(std::uint32_t) == 0 && std::ranges::all_of(addresses, [&](Address one) {
        return (one | areas.known_at(one)->begin) % sizeof(std::uint32_t) == 0;
      });
  return are_words ? type_of<std::uint32_t> : type_of<std::uint8_t>;
}

std::vector<ir::Operation> copies_for(const RawCopy& copy, Areas& areas) {
  const std::vector<RawOther::Span> spans = spans_of(copy);
  if (copy.rectangle.height > 1)
    return {{ir::Copy2D{copy.rectangle},
             {view_at(areas, spans[0], type_of<std::uint8_t>),
              view_at(areas, spans[1], type_of<std::uint8_t>)}}};
  std::vector<ir::Operation> copies;
  for_each_piece(spans, areas, {}, [&](std::size_t offset, std::size_t bytes) {
    const Type* const element = element_for(areas, {copy.to + offset, copy.from + offset}, bytes);
    copies.push_back({ir::Copy{},
                      {view_at(areas, {copy.to + offset, bytes, true}, element),
                       view_at(areas, {copy.from + offset, bytes, false}, element)}});
  });
  return copies;
}

std::vector<ir::Operation> fills_for(const RawFill& fill, Areas& areas) {
  const std::uint32_t word = fill.element_size == 1   ? (fill.value & 0xFFU) * 0x01010101U
                             : fill.element_size == 2 ? (fill.value & 0xFFFFU) * 0x00010001U
                                                      : fill.value;
  std::vector<ir::Operation> fills;
  const std::array spans{RawOther::Span{fill.to, fill.count * fill.element_size, true}};
  for_each_piece(spans, areas, {}, [&](std::size_t offset, std::size_t bytes) {
    const Type* element = element_for(areas, {fill.to + offset}, bytes);
    if (element->size < fill.element_size)
      element = fill.element_size == 2 ? type_of<std::uint16_t> : type_of<std::uint32_t>;
    ir::View to = view_at(areas, {fill.to + offset, bytes, true});
    to.element = element;
    fills.push_back(
        {ir::Fill{}, {to, Value{element, std::make_shared<const std::uint32_t>(word)}}});
  });
  return fills;
}

const Type* number_type_like(const Type& type) {
  for (const Type* known :
       {type_of<float>, type_of<double>, type_of<std::int8_t>, type_of<std::uint8_t>,
        type_of<std::int16_t>, type_of<std::uint16_t>, type_of<std::int32_t>,
        type_of<std::uint32_t>, type_of<std::int64_t>, type_of<std::uint64_t>}) {
    if (known->kind == type.kind && known->size == type.size) return known;
  }
  return nullptr;
}

/// Out to the nearest places where arrays seem to start.
std::pair<Address, Address> extent_of(const Pointer& pointer, const Reaches& reaches) {
  const Area& area = *pointer.area;
  if (!pointer.reach) return {area.begin, area.end};
  const auto [begin, end] = reaches.at({&area, pointer.value});
  const auto before = area.pointers.upper_bound(begin);
  const auto after = area.pointers.lower_bound(end);
  return {before != area.pointers.begin() ? *std::prev(before) : area.begin,
          after != area.pointers.end() ? *after : area.end};
}

}  // namespace

void note_uses(const RawNode& node, Areas& areas, Where where) {
  core::match(
      node.is,
      [&](const RawCopy& copy) {
        if (copy.rectangle.height == 1) return note_pieces(spans_of(copy), areas, "a copy", where);
        for (const RawOther::Span& span : spans_of(copy)) note_span(span, areas, "a copy", where);
      },
      [&](const RawFill& fill) {
        note_pieces({{fill.to, fill.count * fill.element_size, true}}, areas, "a memset", where);
      },
      [&](const RawHostCall& call) {
        if (Area* area = area_of(call, areas))
          areas.use(*area, reinterpret_cast<Address>(call.data), true);
      },
      [&](const RawOther& other) {
        for (const RawOther::Span& span : other.spans)
          note_span(span, areas, other.native.name, where);
      },
      [](const RawKernel&) {}, [](const RawAllocation&) {}, [](RawEmpty) {});
}

std::vector<ir::Operation> operations_for(const RawNode& node, Areas& areas) {
  using Operations = std::vector<ir::Operation>;
  return core::match(
      node.is, [&](const RawCopy& copy) { return copies_for(copy, areas); },
      [&](const RawFill& fill) { return fills_for(fill, areas); },
      [&](const RawHostCall& call) {
        const Area* const area = area_of(call, areas);
        const auto offset = area != nullptr
                                ? std::optional(reinterpret_cast<Address>(call.data) - area->begin)
                                : std::nullopt;
        ir::Operation made{.kind = ir::HostCall{std::make_shared<HostFunction>(call, offset)},
                           .stays = "it may touch anything"};
        if (area != nullptr) made.operands = {view_of(*area, area->begin, area->end, true)};
        return Operations{std::move(made)};
      },
      [&](const RawOther& other) {
        ir::Operation made{.kind = other.native, .stays = "Holdfast only passes it on"};
        for (const RawOther::Span& span : other.spans)
          made.operands.emplace_back(view_at(areas, span));
        return Operations{std::move(made)};
      },
      [](const RawKernel&) { return Operations(); },
      [](const RawAllocation&) { return Operations(); }, [](RawEmpty) { return Operations(); });
}

ir::Operation operation_for(const RawKernel& node, const KernelUse& use, const Reaches& reaches,
                            PointerFinder& finder) {
  std::vector<std::string> arguments = finder.needed_arguments(node);
  std::vector<rewrite::PointerField> fields;
  for (const Pointer& pointer : use.pointers) {
    fields.push_back(pointer.field);
    fields.back().has_bias = extent_of(pointer, reaches).first != pointer.value;
    // So that structs which differ only in their pointers are one value.
    std::memset(&arguments[pointer.field.parameter][pointer.field.offset], 0, sizeof(Address));
  }
  const code::KernelPointer kernel = finder.typed(node.kernel, fields);
  ir::Operation operation{.kind = ir::KernelLaunch{kernel, {node.shape}}, .stays = use.stays};
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Type& type = kernel->parameters[i].type;
    const Type* const number = number_type_like(type);
    const auto bytes = std::make_shared<const std::string>(std::move(arguments[i]));
    operation.operands.emplace_back(
        Value{number != nullptr ? number
                                : core::make_type("bytes", type.kind, type.size,
                                                  type.kind == Kind::record ? 1 : type.size, {}),
              Owner(bytes, bytes->data())});
  }
  for (std::size_t i = 0; i < fields.size(); ++i) {
    const Pointer& pointer = use.pointers[i];
    const auto [begin, end] = extent_of(pointer, reaches);
    const Type* const element =
        pointer.area->imported.is_tied
            ? nullptr
            : number_type_like(kernel->parameters[pointer.field.parameter].pointee);
    const bool is_apart = std::ranges::count(kernel->fields, fields[i]) > 0;
    (is_apart ? operation.operands.emplace_back() : operation.operands[pointer.field.parameter]) =
        view_of(*pointer.area, begin, end, pointer.writes, element);
    if (fields[i].has_bias)
      operation.operands.emplace_back(value_of(static_cast<std::int64_t>(pointer.value - begin)));
  }
  return operation;
}

}  // namespace holdfast::detail::import
