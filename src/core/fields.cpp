#include "core/fields.hpp"

#include <algorithm>
#include <array>
#include <vector>

namespace holdfast::detail::core {
namespace {

using Field = detail::holdfast_field;

bool is_small_format(Field field) { return field >= detail::holdfast_half; }

bool is_unsigned(Field field) {
  return field >= detail::holdfast_uint8 && field < detail::holdfast_float;
}

struct NumberFormat {
  std::size_t digits;  // binary
  std::size_t exponent_bits;
  bool is_signed;
};

std::optional<NumberFormat> number_format_of(const Type& type) {
  const bool is_signed = type.kind == Kind::signed_integer;
  if (type.kind == Kind::boolean) return {{1, 0, false}};
  if (is_integer(type)) return {{8 * type.size - (is_signed ? 1 : 0), 0, is_signed}};
  if (type.kind == Kind::floating)
    return type.size == 4 ? NumberFormat{24, 8, true} : NumberFormat{53, 11, true};
  if (type.size == 2 && type.fields[0] == detail::holdfast_half) return {{11, 5, true}};
  if (type.size == 2 && type.fields[0] == detail::holdfast_bfloat16) return {{8, 8, true}};
  if (type.size == 1 && type.fields[0] == detail::holdfast_e4m3) return {{4, 4, true}};
  if (type.size == 1 && type.fields[0] == detail::holdfast_e5m2) return {{3, 5, true}};
  return std::nullopt;
}

}  // namespace

std::vector<Field> known_fields(const Type& type) {
  std::vector<Field> fields;
  for (unsigned long long word : type.fields) {
    for (unsigned i = 0; i < detail::holdfast_fields_in_word; ++i) {
      const auto field = static_cast<Field>(word & detail::holdfast_unknown_field);
      if (field == detail::holdfast_no_field || field == detail::holdfast_unknown_field)
        return fields;
      fields.push_back(field);
      word >>= detail::holdfast_field_bits;
    }
  }
  return fields;
}

bool has_long_double(const Type& type) {
  return type.kind == Kind::floating
             ? type.size > sizeof(double)
             : std::ranges::count(known_fields(type), detail::holdfast_long_double) > 0;
}

bool is_misread(const Type& host, const Type& device) {
  const std::vector<Field> given = known_fields(host);
  const std::vector<Field> taken = known_fields(device);
  if (has_long_double(host)) return true;
  const auto [a, b] = std::ranges::mismatch(given, taken);
  if (a == given.end() || b == taken.end()) return false;
  // Host code often keeps a half as its bits.
  const bool kept_as_bits =
      (is_unsigned(*a) && is_small_format(*b)) || (is_small_format(*a) && is_unsigned(*b));
  return !kept_as_bits;
}

bool may_hold_pointer(const Type& type) {
  if (type.innermost != nullptr)
    return type.innermost->kind == Kind::pointer || may_hold_pointer(*type.innermost);
  if (type.kind != Kind::record || type.size < sizeof(void*)) return false;
  const std::vector<Field> fields = known_fields(type);
  if (std::ranges::count(fields, detail::holdfast_uint8 + 3) > 0) return true;
  const std::size_t next = fields.size();
  const bool has_more =
      next == 0 || next == std::size(type.fields) * detail::holdfast_fields_in_word ||
      (type.fields[next / detail::holdfast_fields_in_word] >>
       (next % detail::holdfast_fields_in_word * detail::holdfast_field_bits)) != 0;
  return has_more && (type.alignment >= alignof(void*) || type.alignment == 1);
}

std::vector<std::size_t> places_for_pointers(const Type& type) {
  std::vector<std::size_t> places;
  std::size_t end = 0;
  for (const Field field : known_fields(type)) {
    const std::size_t size =
        field < detail::holdfast_float       ? std::size_t{1} << (field - detail::holdfast_int8) % 4
        : field <= detail::holdfast_double   ? std::size_t{4} << (field - detail::holdfast_float)
        : field <= detail::holdfast_bfloat16 ? 2
                                             : 1;
    end = round_up(end, size) + size;
    if (field == detail::holdfast_uint8 + 3) places.push_back(end - size);
  }
  return round_up(end, type.alignment) == type.size ? places : std::vector<std::size_t>();
}

bool keeps_every_value(const Type& from, const Type& to) {
  const auto a = number_format_of(from);
  const auto b = number_format_of(to);
  return !a || !b ||
         (a->digits <= b->digits && a->exponent_bits <= b->exponent_bits &&
          (b->is_signed || !a->is_signed));
}

std::string with_fields(std::string_view name, const Type& type) {
  constexpr std::array names{"",        "int8_t",      "short",    "int",      "int64_t",
                             "uint8_t", "uint16_t",    "unsigned", "uint64_t", "float",
                             "double",  "long double", "half",     "bfloat16", "e4m3",
                             "e5m2",    "e8m0",        "e2m3",     "e3m2",     "e2m1"};
  const std::vector<Field> fields = known_fields(type);
  if (fields.empty() || name.starts_with("__")) return std::string(name);
  return cat(name, " {", join(fields, ", ", [&](Field field) { return names.at(field); }), '}');
}

}  // namespace holdfast::detail::core
