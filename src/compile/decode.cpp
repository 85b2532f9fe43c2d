#include "compile/decode.hpp"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <optional>

#include "core/text.hpp"

namespace holdfast::detail::compile {
namespace {

using namespace std::string_view_literals;

struct WideEncoding {
  std::size_t unit;
  bool big_endian;
  std::size_t mark;
};

struct Converted {
  std::string text;
  std::size_t bytes_taken = 0;
  int error = 0;
};

Converted to_utf8(const std::string& encoding, std::string_view bytes) {
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<std::intptr_t>(converter) == -1) return {{}, 0, ENOTSUP};
  std::string text(bytes.size() * 3, '\0');
  char* in = const_cast<char*>(bytes.data());
  char* out = text.data();
  std::size_t in_left = bytes.size();
  std::size_t out_left = text.size();
  const int error = iconv(converter, &in, &in_left, &out, &out_left) == ~std::size_t{0} ? errno : 0;
  iconv_close(converter);
  text.resize(text.size() - out_left);
  return {std::move(text), bytes.size() - in_left, error};
}

/// A byte that is not UTF-8. Windows-1252 is Latin-1 with printable characters in place of all but
/// five of its control codes.
const std::string& from_windows_1252(char byte) {
  static const auto& table = *[] {
    auto* all = new std::array<std::string, 256>;  // immortal
    for (std::size_t i = 0; i < all->size(); ++i) {
      const std::string one(1, static_cast<char>(i));
      const Converted converted = to_utf8("WINDOWS-1252", one);
      all->at(i) = converted.error == EILSEQ ? to_utf8("ISO-8859-1", one).text : converted.text;
    }
    return all;
  }();
  return table.at(static_cast<unsigned char>(byte));
}

std::optional<WideEncoding> wide_encoding(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE\0\0"sv)) return {{4, false, 4}};
  if (bytes.starts_with("\0\0\xFE\xFF"sv)) return {{4, true, 4}};
  if (bytes.starts_with("\xFF\xFE")) return {{2, false, 2}};
  if (bytes.starts_with("\xFE\xFF")) return {{2, true, 2}};
  // Code is mostly ASCII, so in unmarked UTF-16 most units have a zero on the same side.
  if (bytes.size() < 4 || bytes.size() % 2 != 0) return std::nullopt;
  std::size_t even = 0;
  std::size_t odd = 0;
  for (std::size_t i = 0; i < bytes.size(); i += 2) {
    even += bytes[i] == 0 && bytes[i + 1] != 0 ? 1U : 0U;
    odd += bytes[i] != 0 && bytes[i + 1] == 0 ? 1U : 0U;
  }
  if (std::max(even, odd) <= bytes.size() / 4) return std::nullopt;
  return {{2, even > odd, 0}};
}

Decoded from_wide(std::string_view bytes, WideEncoding encoding) {
  const std::string name = core::cat("UTF-", encoding.unit * 8);
  if (bytes.size() % encoding.unit != 0) {
    return {{}, core::cat("it is ", name, ", but ends in the middle of a character")};
  }
  Converted converted =
      to_utf8(name + (encoding.big_endian ? "BE" : "LE"), bytes.substr(encoding.mark));
  if (converted.error == 0) return {std::move(converted.text), {}};
  if (converted.error == ENOTSUP) return {{}, "this system's iconv cannot read " + name};
  return {{},
          core::cat("it starts as ", name, ", but is not valid ", name, " near byte ",
                    encoding.mark + converted.bytes_taken)};
}

Decoded normalise(std::string_view bytes) {
  // A DOS end-of-file mark, and the terminator of a C array, are not part of the code.
  while (bytes.ends_with('\x1A') || bytes.ends_with('\0')) bytes.remove_suffix(1);
  std::string text;
  text.reserve(bytes.size() + 1);
  while (!bytes.empty()) {
    std::size_t length = core::utf8_length(bytes);
    if (bytes.front() == '\0') {
      return {{},
              core::cat("line ", std::ranges::count(text, '\n') + 1,
                        " has a NUL byte, so this is not text in a known encoding")};
    }
    if (bytes.starts_with("\xEF\xBB\xBF") && (text.empty() || text.back() == '\n')) {
      // A byte-order mark; joined files have them further down.
    } else if (bytes.front() == '\r') {
      text += '\n';
      length = bytes.starts_with("\r\n") ? 2 : bytes.starts_with("\r\r\n") ? 3 : 1;
    } else if (length == 0) {
      const std::string& character = from_windows_1252(bytes.front());
      if (character.empty())
        return {{}, "it is not UTF-8, and this system's iconv cannot read Windows-1252"};
      text += character;
      length = 1;
    } else {
      text += bytes.substr(0, length);
    }
    bytes.remove_prefix(length);
  }
  if (!text.ends_with('\n')) text += '\n';
  return {std::move(text), {}};
}

}  // namespace

Decoded decode(std::string_view bytes) {
  if (bytes.starts_with("\x1F\x8B")) return {{}, "it is compressed with gzip"};
  const auto encoding = wide_encoding(bytes);
  if (!encoding) return normalise(bytes);
  const Decoded wide = from_wide(bytes, *encoding);
  return wide.problem.empty() ? normalise(wide.text) : wide;
}

}  // namespace holdfast::detail::compile
