#include "core/text.hpp"

#include <array>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <set>

#include "core/immortal.hpp"

namespace holdfast::detail::core {

std::string counted(std::size_t count, std::string_view noun) {
  return cat(count, ' ', noun, count == 1 ? "" : "s");
}

std::string address_text(const void* address) {
  std::array<char, 24> text{};
  return {text.data(),
          static_cast<std::size_t>(std::snprintf(text.data(), text.size(), "%p", address))};
}

std::string byte_size(std::size_t bytes) {
  if (bytes < 1024) return cat(bytes, " B");
  constexpr std::array units{" KiB", " MiB", " GiB", " TiB"};
  double size = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; size >= 1024 && unit + 1 < units.size(); ++unit) size /= 1024;
  std::string number = fixed(size, 1);
  if (number.ends_with(".0")) number.resize(number.size() - 2);
  return number + units.at(unit);
}

std::string fixed(double number, int decimals) {
  std::array<char, 400> digits{};
  const auto end =
      std::to_chars(digits.begin(), digits.end(), number, std::chars_format::fixed, decimals);
  return {digits.begin(), end.ptr};
}

std::size_t utf8_length(std::string_view text) {
  if (text.empty()) return 0;
  const auto byte = [&](std::size_t i) { return static_cast<unsigned char>(text[i]); };
  const unsigned lead = byte(0);
  if (lead < 0x80) return 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const std::size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  if (text.size() < length) return 0;
  unsigned code = lead & (0x7FU >> length);
  for (std::size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xC0U) != 0x80) return 0;
    code = code << 6U | (byte(i) & 0x3FU);
  }
  const bool overlong = (length == 3 && code < 0x800) || (length == 4 && code < 0x10000);
  const bool surrogate = code >= 0xD800 && code < 0xE000;
  return overlong || surrogate || code > 0x10FFFF ? 0 : length;
}

std::string printable(std::string_view text) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string shown;
  while (!text.empty()) {
    const auto byte = static_cast<unsigned char>(text.front());
    const std::size_t length = byte < 0x20 || byte == 0x7F ? 0 : utf8_length(text);
    if (length > 0) {
      shown += text.substr(0, length);
    } else {
      shown += byte == '\n' ? "\\n" : cat("\\x", digits[byte / 16], digits[byte % 16]);
    }
    text.remove_prefix(length > 0 ? length : 1);
  }
  return shown;
}

std::string string_literal(std::string_view text) {
  std::string literal = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') literal += '\\';
    literal += c;
  }
  return literal + '"';
}

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
}

std::string squeezed(std::string text) {
  std::erase(text, ' ');
  return text;
}

const char* interned(std::string_view text) {
  struct Texts {
    std::mutex mutex;
    std::set<std::string, std::less<>> all;
  };
  auto& texts = immortal<Texts>();
  const std::lock_guard lock(texts.mutex);
  return texts.all.emplace(text).first->c_str();
}

std::string in_quotes(std::string_view name) { return cat('"', printable(name), '"'); }

std::string_view setting(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace holdfast::detail::core
