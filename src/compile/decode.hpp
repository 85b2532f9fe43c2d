#pragma once

#include <string>
#include <string_view>

namespace holdfast::detail::compile {

struct Decoded {
  std::string text{};
  std::string problem{};  // why there is no text, or empty
};

/// Source as editors save it, made into what NVRTC reads correctly: UTF-8 with no byte-order mark,
/// and LF after every line. Bytes that are not UTF-8 are read as Windows-1252.
Decoded decode(std::string_view bytes);

}  // namespace holdfast::detail::compile
