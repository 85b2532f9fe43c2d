#pragma once

#include <string>
#include <string_view>

namespace holdfast::detail::compile {

struct Decoded {
  std::string text{};
  std::string problem{};  // why there is no text, or empty
};

/// Source as editors save it, made into what NVRTC reads correctly: no byte-order mark, and LF
/// after every line. What has a mark becomes UTF-8; other bytes stay as they are.
Decoded decode(std::string_view bytes);

}  // namespace holdfast::detail::compile
