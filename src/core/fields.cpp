#include "core/fields.hpp"

#include <algorithm>
#include <array>
#include <vector>

namespace holdfast::detail::core {
namespace {

using Field = detail::holdfast_field;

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

bool is_small_format(Field field) { return field >= detail::holdfast_half; }

bool is_unsigned(Field field) {
  return field >= detail::holdfast_uint8 && field < detail::holdfast_float;
}

}  // namespace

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
