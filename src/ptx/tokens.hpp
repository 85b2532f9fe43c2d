#pragma once

#include <cstdint>
#include <string_view>

namespace holdfast::detail::ptx {

struct Token {
  enum class Kind : std::uint8_t {
    end,
    name,    ///< `ld`, `%r1`, `$L__BB0_1`
    dotted,  ///< `.global`, `.L1::evict_last`
    number,
    string,
    mark,    ///< any other single character
    broken,  ///< a string that its line does not close
  };

  Kind kind = Kind::end;
  std::string_view text{};
};

/// Takes the next token from `text`, passing blanks and comments.
Token take_token(std::string_view& text);

}  // namespace holdfast::detail::ptx
