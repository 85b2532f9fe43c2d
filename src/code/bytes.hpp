// Reading binary formats without trusting them.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

namespace holdfast::detail::code {

/// Nothing unless all `size` bytes are there.
inline std::optional<std::string_view> part_of(std::string_view bytes, std::uint64_t offset,
                                               std::uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) return std::nullopt;
  return bytes.substr(offset, size);
}

/// All zero unless it is wholly there.
template <class T>
T field_at(std::string_view bytes, std::uint64_t offset) {
  T value{};
  if (const auto part = part_of(bytes, offset, sizeof(T)))
    std::memcpy(&value, part->data(), part->size());
  return value;
}

}  // namespace holdfast::detail::code
