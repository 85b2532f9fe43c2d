#pragma once

#include <algorithm>
#include <initializer_list>

#include "ptx/syntax.hpp"
#include "ptx/tokens.hpp"

namespace holdfast::detail::ptx {

/// A place among the tokens of a text. Copy it to come back later.
class Cursor {
 public:
  explicit Cursor(std::string_view text) : rest_(text), next_{Token::Kind::end, text.substr(0, 0)} {
    take();
  }

  [[nodiscard]] bool at(Token::Kind kind) const { return next_.kind == kind; }
  [[nodiscard]] bool at(std::string_view text) const { return next_.text == text; }
  [[nodiscard]] bool at_any(std::initializer_list<std::string_view> texts) const {
    return std::ranges::find(texts, next_.text) != texts.end();
  }
  [[nodiscard]] bool is_before(const Cursor& other) const {
    return next_.text.data() < other.next_.text.data();
  }

  std::string_view take() {
    taken_ = next_.text;
    next_ = take_token(rest_);
    return taken_;
  }

  /// Takes the next token if it is that text, or of that kind.
  bool accept(auto wanted) { return at(wanted) && !take().empty(); }

  /// The token that was taken last.
  [[nodiscard]] std::string_view taken() const { return taken_; }

  /// All that has been taken since `start`.
  [[nodiscard]] Text since(Cursor start) const {
    if (!start.is_before(*this)) return {};
    Text text{std::string(start.next_.text.begin(), taken_.end())};
    for (; start.is_before(*this); start.take()) {
      if (start.at(Token::Kind::name)) text.names.emplace_back(start.next_.text);
    }
    return text;
  }

 private:
  std::string_view rest_;
  Token next_;
  std::string_view taken_;
};

}  // namespace holdfast::detail::ptx
