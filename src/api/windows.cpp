// Arithmetic on params, and the parts of buffers that follow it.
#include <holdfast/buffer.hpp>
#include <holdfast/detail/closure.hpp>

#include "ir/access.hpp"
#include "ir/describe.hpp"
#include "record/recorder.hpp"

namespace holdfast::detail {
namespace {

Argument argument_from(const Integer& number) {
  if (!number.varies)
    return number.is_signed ? value_of(static_cast<std::int64_t>(number.bits))
                            : value_of(number.bits);
  return number.derivation ? Argument(number.derivation) : ParamHandle{number.param};
}

Derived<std::int64_t> calculation(Argument a, char operation, Argument b, Where where) {
  return Derived<std::int64_t>(std::make_shared<const Derivation>(
      Derivation{type_of<std::int64_t>, nullptr, {std::move(a), std::move(b)}, operation, where}));
}

Derived<std::int64_t> calculation(const Integer& a, char operation, const Integer& b) {
  return calculation(argument_from(a), operation, argument_from(b), a.where);
}

/// How a message names a region, as far as that can still be looked up.
std::string name_of_region(const Region& region, Where where) {
  if (ir::is_external(region)) return "this memory";
  record::Recorder* const* recorder =
      region.handle.origin ? std::get_if<record::Recorder*>(&region.handle.origin->is) : nullptr;
  if (recorder == nullptr || *recorder == nullptr) return "a buffer";
  return describe((*recorder)->recording(), (*recorder)->recording().find_buffer(region, where));
}

Region narrowed(Region region, const Narrowing& step, Argument offset, Argument count) {
  Windowing windowing =
      region.window ? *region.window : Windowing{region.count * region.element->size};
  windowing.steps.push_back(step);
  windowing.numbers.push_back(std::move(offset));
  windowing.numbers.push_back(std::move(count));
  region.window = std::make_shared<const Windowing>(std::move(windowing));
  return region;
}

}  // namespace

Derived<std::int64_t> operator+(const Integer& a, const Integer& b) {
  return calculation(a, '+', b);
}
Derived<std::int64_t> operator-(const Integer& a, const Integer& b) {
  return calculation(a, '-', b);
}
Derived<std::int64_t> operator*(const Integer& a, const Integer& b) {
  return calculation(a, '*', b);
}
Derived<std::int64_t> operator/(const Integer& a, const Integer& b) {
  return calculation(a, '/', b);
}
Derived<std::int64_t> operator%(const Integer& a, const Integer& b) {
  return calculation(a, '%', b);
}

Derived<std::int64_t> length_of(const Region& region) {
  if (!region.window) return calculation(value_of(region.count), '+', value_of(0), {});
  // The last step of a window that came through a tie may count bytes.
  const Narrowing& last = region.window->steps.back();
  const bool counts_bytes = last.element->size != region.element->size;
  return calculation(region.window->numbers.back(), counts_bytes ? '/' : '+',
                     value_of(counts_bytes ? region.element->size : 0), last.where);
}

Region slice(const Region& region, std::size_t offset, std::size_t count, Where where) {
  if (offset > region.count || count > region.count - offset) {
    core::fail(where, "slice(", static_cast<std::ptrdiff_t>(offset), ", ",
               static_cast<std::ptrdiff_t>(count), ") is out of range for the ",
               core::counted(region.count, "element"), " of ", name_of_region(region, where));
  }
  Region part = region.window ? narrowed(region, {region.element, false, where}, value_of(offset),
                                         value_of(count))
                              : region;
  if (!region.window) part.offset += offset * region.element->size;
  part.count = count;
  return part;
}

Region window(const Region& region, const Integer& offset, const Integer& count, Where where) {
  // What is constant is checked now, and narrows what the window might cover.
  const std::size_t start = offset.varies ? 0 : offset.bits;
  Region most =
      slice(region, start, count.varies ? region.count - std::min(start, region.count) : count.bits,
            where);
  if (!offset.varies && !count.varies) return most;
  const bool starts_there = !offset.varies && !region.window;
  Region part = narrowed(starts_there ? most : region, {region.element, false, where},
                         starts_there ? value_of(0) : argument_from(offset), argument_from(count));
  part.count = most.count;
  return part;
}

Region cast(const Region& region, const Type* element, Where where) {
  const std::size_t bytes = region.count * region.element->size;
  Region result = region;
  if (region.window) {
    const auto length =
        calculation(length_of(region).derivation, '*', value_of(region.element->size), where);
    result =
        narrowed(region, {element, true, where}, value_of(0),
                 calculation(length.derivation, '/', value_of(element->size), where).derivation);
  } else {
    const auto* memory =
        region.handle.origin ? std::get_if<ir::Allocation>(&region.handle.origin->is) : nullptr;
    const std::uintptr_t start =
        region.offset + (memory != nullptr ? reinterpret_cast<std::uintptr_t>(memory->data) : 0);
    if (bytes % element->size != 0 || start % element->alignment != 0) {
      core::fail(where, "the ", bytes, " bytes from byte ", region.offset, " of ",
                 name_of_region(region, where), " are not aligned elements of ",
                 core::spell(*element), ", whose size is ", element->size, " and alignment ",
                 element->alignment);
    }
  }
  result.count = bytes / element->size;
  result.element = element;
  result.is_cast = true;
  return result;
}

}  // namespace holdfast::detail
