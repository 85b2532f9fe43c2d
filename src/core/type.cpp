#include "core/type.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>
#include <map>
#include <mutex>

#include "core/immortal.hpp"
#include "core/limits.hpp"

namespace holdfast::detail::core {
namespace {

// Holds every 64-bit integer and every double exactly, on x86-64 and AArch64.
using Number = long double;
static_assert(std::numeric_limits<Number>::digits >= 64);

bool is_number(const Type& type) {
  return (is_integer(type) || type.kind == Kind::floating) && type.size <= 8 &&
         (type.kind != Kind::floating || type.size >= 4);
}

/// Calls `use` with a zero of the C++ type that `type` describes.
template <class Use>
auto with_number_type(const Type& type, Use use) {
  if (type.kind == Kind::boolean) return use(false);
  if (type.kind == Kind::floating) return type.size == 4 ? use(0.0F) : use(0.0);
  const bool is_signed = type.kind == Kind::signed_integer;
  if (type.size == 1) return is_signed ? use(std::int8_t{}) : use(std::uint8_t{});
  if (type.size == 2) return is_signed ? use(std::int16_t{}) : use(std::uint16_t{});
  if (type.size == 4) return is_signed ? use(std::int32_t{}) : use(std::uint32_t{});
  return is_signed ? use(std::int64_t{}) : use(std::uint64_t{});
}

template <class To>
To load(const Value& value) {
  return with_number_type(*value.type, [&](auto number) {
    std::memcpy(&number, value.object.get(), sizeof number);
    return static_cast<To>(number);
  });
}

}  // namespace

std::optional<std::string_view> fundamental_name(const Type& type) {
  if (type.kind == Kind::nothing) return "void";
  if (!is_number(type)) return std::nullopt;
  if (type.kind == Kind::boolean) return "bool";
  if (type.kind == Kind::floating) return type.size == 4 ? "float" : "double";
  constexpr std::array signed_names{"signed char", "short", "int", "long long"};
  constexpr std::array unsigned_names{"unsigned char", "unsigned short", "unsigned",
                                      "unsigned long long"};
  return (type.kind == Kind::signed_integer ? signed_names : unsigned_names)
      .at(static_cast<std::size_t>(std::countr_zero(type.size)));
}

const Type* make_type(std::string_view name, Kind kind, std::size_t size, std::size_t alignment,
                      Where where, std::span<const holdfast_field> fields) {
  Type type{.kind = kind, .size = size, .alignment = alignment, .name = interned(printable(name))};
  for (std::size_t i = 0;
       i < std::min(fields.size(), std::size(type.fields) * holdfast_fields_in_word); ++i) {
    type.fields[i / holdfast_fields_in_word] |=
        static_cast<unsigned long long>(fields[i])
        << (i % holdfast_fields_in_word * holdfast_field_bits);
  }
  const bool is_scalar = kind == Kind::boolean   ? size == 1
                         : kind == Kind::pointer ? size == sizeof(void*)
                                                 : is_number(type) && std::has_single_bit(size);
  if (size == 0 || !std::has_single_bit(alignment) || size % alignment != 0 ||
      (kind != Kind::record && (!is_scalar || alignment != size))) {
    fail(where, "the type ", in_quotes(name), " cannot have ", counted(size, "byte"),
         " and an alignment of ", alignment);
  }
  return lasting(type);
}

const Type* lasting(const Type& type) {
  struct Types {
    std::mutex mutex;
    std::map<std::tuple<const char*, Kind, std::size_t, std::size_t, std::uint64_t, std::uint64_t>,
             Type>
        all;
  };
  auto& types = immortal<Types>();
  const std::lock_guard lock(types.mutex);
  return &types.all
              .try_emplace(
                  {type.name, type.kind, type.size, type.alignment, type.fields[0], type.fields[1]},
                  type)
              .first->second;
}

std::string spell(const Type& type) {
  if (type.name != nullptr) return type.name;
  if (type.spelled_in == nullptr) {
    if (const auto name = fundamental_name(type)) return std::string(*name);
    return type.kind == Kind::pointer ? "pointer" : cat("a type of ", counted(type.size, "byte"));
  }
  const std::string_view signature = type.spelled_in();
  const std::size_t start = signature.find("T = ") + 4;
  std::string name(signature.substr(start, signature.size() - 1 - start));
  replace_all(name, "std::__cxx11::", "std::");
  replace_all(name, "basic_string<char>", "string");
  replace_all(name, "{anonymous}::", "");
  replace_all(name, "(anonymous namespace)::", "");
  replace_all(name, "long long unsigned int", "unsigned long long");
  replace_all(name, "long unsigned int", "unsigned long");
  replace_all(name, "short unsigned int", "unsigned short");
  replace_all(name, "long int", "long");
  replace_all(name, "short int", "short");
  return name;
}

bool same_type(const Type& a, const Type& b) {
  if (&a == &b || !same_layout(a, b)) return &a == &b;
  // A saved graph may be from another language, which has other names.
  if ((a.name != nullptr || b.name != nullptr) && is_number(a) && is_number(b)) return true;
  const auto is_nameless = [](const Type& type) {
    return type.name != nullptr && std::string_view(type.name).starts_with("struct[");
  };
  if (is_nameless(a) != is_nameless(b))
    return a.fields[0] != 0 && std::ranges::equal(a.fields, b.fields);
  // Each shared library may have its own description of one type.
  return spell(a) == spell(b);
}

Wide whole_number(const Value& value) { return load<Wide>(value); }

bool convertible(const Type& from, const Type& to) {
  return same_layout(from, to) ||
         (is_number(from) && is_number(to) && (is_integer(from) || !is_integer(to)));
}

bool convert(const Value& value, const Type& to, void* out) {
  if (same_layout(*value.type, to)) {
    std::memcpy(out, value.object.get(), to.size);
    return true;
  }
  return with_number_type(to, [&]<class To>(To result) {
    if (is_integer(*value.type)) {
      const Wide number = whole_number(value);
      result = static_cast<To>(number);
      if (static_cast<Wide>(result) != number) return false;
    } else {
      const auto number = load<Number>(value);
      using Limits = std::numeric_limits<To>;
      if (std::isfinite(number) && (number < Limits::lowest() || number > Limits::max()))
        return false;
      result = static_cast<To>(number);
    }
    std::memcpy(out, &result, sizeof result);
    return true;
  });
}

Value converted(Value value, const Type& to, const std::function<std::string()>& what,
                Where where) {
  if (same_type(*value.type, to)) return value;
  if (!is_number(to) || !convertible(*value.type, to)) {
    fail<WrongType>(where, what(), ": expected ", spell(to), ", got ", spell(*value.type));
  }
  return with_number_type(to, [&](auto result) {
    if (!convert(value, to, &result)) {
      fail(where, what(), ": ", show(value), " does not fit in ", spell(to));
    }
    return Value{&to, std::make_shared<decltype(result)>(result)};
  });
}

void refuse_raw_pointer(const Value& value, Where where) {
  constexpr void* null = nullptr;
  if (value.type->kind != Kind::pointer || same_type(*value.type, *type_of<std::nullptr_t>) ||
      std::memcmp(value.object.get(), static_cast<const void*>(&null), sizeof null) == 0)
    return;
  fail(where, "a raw pointer could dangle; pass a buffer, or wrap the memory with adopt or borrow");
}

std::string show(const Value& value) {
  if (!is_number(*value.type)) return spell(*value.type);
  return with_number_type(*value.type, [&](auto number) {
    std::memcpy(&number, value.object.get(), sizeof number);
    std::array<char, 32> digits{};
    return std::string(digits.begin(), std::to_chars(digits.begin(), digits.end(), +number).ptr);
  });
}

std::size_t checked_bytes(const Type& element, std::size_t count, Where where) {
  if (!element.trivial || element.size == 0) {
    fail(where, "a buffer's elements are copied as bytes, so they cannot be of type ",
         spell(element));
  }
  if (count > limits::buffer_bytes / element.size) {
    const auto as_signed = static_cast<std::ptrdiff_t>(count);
    fail(where, as_signed < 0 ? cat(as_signed) : cat(count), " elements of ", spell(element),
         " is not a possible size; the limit is ", byte_size(limits::buffer_bytes));
  }
  return count * element.size;
}

detail::Contents owned(const detail::Contents& contents) {
  if (contents.owner || (contents.data == nullptr && !contents.needs_nul)) return contents;
  const std::size_t bytes = contents.count * contents.element->size;
  const std::shared_ptr<char[]> copy(new char[bytes + 1]);
  if (bytes > 0) std::memcpy(copy.get(), contents.data, bytes);
  copy.get()[bytes] = '\0';
  return {copy.get(), contents.count + (contents.needs_nul ? 1 : 0), contents.element, copy};
}

}  // namespace holdfast::detail::core
