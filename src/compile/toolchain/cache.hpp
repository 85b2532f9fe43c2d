// The disk cache of compiler results. Nothing in it is precious: whatever goes wrong, the cost is
// one compile.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace holdfast::detail::compile {

using Fields = std::vector<std::string>;

/// An entry is a checksum and then each field after its length. The first field is the whole key,
/// so two keys with one file name cannot be confused.
std::string encode_entry(std::string_view key, const Fields& fields);
std::optional<Fields> decode_entry(std::string_view key, std::string_view entry);

/// Adds a part to a key, so that no two lists of parts give the same key.
void extend_key(std::string& key, std::string_view part);

/// Sixteen hexadecimal digits at most.
std::string digest(std::string_view bytes);
/// Sixteen bytes, which may stand for a whole key.
std::string long_digest(std::string_view bytes);
using LongDigest = std::array<std::uint64_t, 2>;
/// The same as numbers.
LongDigest long_hash(std::string_view bytes);

std::optional<Fields> load_cached(std::string_view key);
void store_cached(std::string_view key, const Fields& fields);

}  // namespace holdfast::detail::compile
