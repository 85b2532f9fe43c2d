// Building messages, and making users' text safe inside them.
#pragma once

#include <concepts>
#include <cstddef>
#include <string>
#include <string_view>

namespace holdfast::detail::core {

inline void append(std::string& text, std::string_view part) { text += part; }
inline void append(std::string& text, char part) { text += part; }
void append(std::string& text, std::integral auto part) { text += std::to_string(part); }

/// Strings, characters and integers, one after another.
template <class... Parts>
std::string cat(const Parts&... parts) {
  std::string text;
  (append(text, parts), ...);
  return text;
}

template <class Range, class Describe>
std::string join(const Range& range, std::string_view separator, Describe describe) {
  std::string text;
  bool first = true;
  for (const auto& item : range) {
    if (!first) text += separator;
    first = false;
    append(text, describe(item));
  }
  return text;
}

template <class Range>
std::string join(const Range& range, std::string_view separator) {
  return join(range, separator, [](const auto& item) { return item; });
}

/// "1 node", "2 nodes".
std::string counted(std::size_t count, std::string_view noun);

/// "512 B", "1.5 MiB".
std::string byte_size(std::size_t bytes);

/// "0x7f3a00000200".
std::string address_text(const void* address);

/// A number with so many decimals, whatever the locale.
std::string fixed(double number, int decimals);

/// The length of the valid UTF-8 sequence that starts `text`, or 0.
std::size_t utf8_length(std::string_view text);

/// One line of valid UTF-8: control characters and stray bytes become visible escapes.
std::string printable(std::string_view text);

/// `text` in double quotes, with quotes and backslashes escaped, as C, DOT and JSON all read it.
/// It must be printable already.
std::string string_literal(std::string_view text);

void replace_all(std::string& text, std::string_view from, std::string_view to);

/// `text` without its spaces, to compare names that were spelled by different hands.
std::string squeezed(std::string text);

/// A copy of `text` that lasts as long as the process. Equal texts share one.
const char* interned(std::string_view text);

/// A user's name inside a message.
std::string in_quotes(std::string_view name);

/// An environment variable's value; empty if it is not set.
std::string_view setting(const char* name);

}  // namespace holdfast::detail::core
