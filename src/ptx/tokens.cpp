#include "ptx/tokens.hpp"

#include <algorithm>

namespace holdfast::detail::ptx {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_in_name(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$';
}

void skip_blanks(std::string_view& text) {
  const auto skip_past = [&](std::string_view end) {
    const std::size_t at = text.find(end, 2);
    text.remove_prefix(at == std::string_view::npos ? text.size() : at + end.size());
  };
  while (!text.empty()) {
    if (text[0] == ' ' || (text[0] >= '\t' && text[0] <= '\r')) {
      text.remove_prefix(1);
    } else if (text.starts_with("//")) {
      skip_past("\n");
    } else if (text.starts_with("/*")) {
      skip_past("*/");
    } else {
      return;
    }
  }
}

/// The token that starts `text`, which is neither empty nor blank.
Token first_token(std::string_view text) {
  using enum Token::Kind;
  const auto at = [&](std::size_t i) { return i < text.size() ? text[i] : '\n'; };
  std::size_t length = 1;
  const auto token = [&](Token::Kind kind) { return Token{kind, text.substr(0, length)}; };
  const auto take_name = [&] {
    while (is_in_name(at(length))) ++length;
  };

  if (text[0] == '"') {
    while (at(length) != '"' && at(length) != '\n') {
      length += at(length) == '\\' && at(length + 1) != '\n' ? 2U : 1U;
    }
    if (at(length) == '\n') return token(broken);
    ++length;
    return token(string);
  }
  if (is_digit(text[0])) {
    for (take_name(); at(length) == '.'; take_name()) ++length;
    const bool decimal = text.substr(0, length).find_first_of("xXfFdD") == std::string_view::npos;
    if (decimal && (at(length - 1) == 'e' || at(length - 1) == 'E') &&
        (at(length) == '+' || at(length) == '-') && is_digit(at(length + 1))) {
      ++length;
      take_name();
    }
    return token(number);
  }
  if (text[0] == '.' && is_in_name(at(1))) {
    for (take_name(); at(length) == ':' && at(length + 1) == ':'; take_name()) length += 2;
    return token(dotted);
  }
  if (!is_in_name(text[0]) && !(text[0] == '%' && is_in_name(at(1)))) return token(mark);
  take_name();
  return token(name);
}

}  // namespace

Token take_token(std::string_view& text) {
  skip_blanks(text);
  const Token token = text.empty() ? Token{Token::Kind::end, text} : first_token(text);
  text.remove_prefix(token.text.size());
  return token;
}

}  // namespace holdfast::detail::ptx
