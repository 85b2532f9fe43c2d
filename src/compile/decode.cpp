#include "compile/decode.hpp"

#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>

#include "core/text.hpp"

namespace holdfast::detail::compile {
namespace {

using namespace std::string_view_literals;

/// A longer mark comes before the one that it starts with.
constexpr std::pair<std::string_view, const char*> marked_encodings[] = {
    {"\xFF\xFE\0\0"sv, "UTF-32"},
    {"\0\0\xFE\xFF"sv, "UTF-32"},
    {"\xFF\xFE", "UTF-16"},
    {"\xFE\xFF", "UTF-16"}};

Decoded to_utf8(const char* encoding, std::string_view bytes) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) == -1)
    return {{}, core::cat("this system's iconv cannot read ", encoding)};
  std::string text(bytes.size() * 2, '\0');
  char* in = const_cast<char*>(bytes.data());
  char* out = text.data();
  std::size_t in_left = bytes.size();
  std::size_t out_left = text.size();
  const int error = iconv(converter, &in, &in_left, &out, &out_left) == ~std::size_t{0} ? errno : 0;
  iconv_close(converter);
  text.resize(text.size() - out_left);
  if (error == 0) return {std::move(text)};
  return {{},
          error == EINVAL ? core::cat("it is ", encoding, ", but ends in the middle of a character")
                          : core::cat("it starts as ", encoding, ", but is not valid ", encoding,
                                      " near byte ", bytes.size() - in_left)};
}

Decoded with_line_feeds(std::string_view bytes) {
  // A DOS end-of-file mark, and the terminator of a C array, are not part of the code.
  while (bytes.ends_with('\x1A') || bytes.ends_with('\0')) bytes.remove_suffix(1);

  constexpr std::string_view mark = "\xEF\xBB\xBF";
  std::string text;
  text.reserve(bytes.size() + 1);
  while (!bytes.empty()) {
    if (bytes.starts_with(mark)) bytes.remove_prefix(mark.size());  // joined files have several
    const std::string_view line = bytes.substr(0, bytes.find_first_of("\r\n"));
    if (line.find('\0') != std::string_view::npos) {
      return {{},
              core::cat("line ", std::ranges::count(text, '\n') + 1,
                        " has a NUL byte; save it as UTF-8, or with a byte-order mark")};
    }
    text.append(line) += '\n';
    bytes.remove_prefix(line.size());
    bytes.remove_prefix(bytes.starts_with("\r\r\n") ? 3
                        : bytes.starts_with("\r\n") ? 2
                        : bytes.empty()             ? 0
                                                    : 1);
  }
  return {text.empty() ? "\n" : std::move(text)};
}

}  // namespace

Decoded decode(std::string_view bytes) {
  for (const auto& [mark, encoding] : marked_encodings) {
    if (!bytes.starts_with(mark)) continue;
    const Decoded converted = to_utf8(encoding, bytes);
    return converted.problem.empty() ? with_line_feeds(converted.text) : converted;
  }
  return with_line_feeds(bytes);
}

}  // namespace holdfast::detail::compile
