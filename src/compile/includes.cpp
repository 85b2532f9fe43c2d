#include "compile/includes.hpp"

#include <algorithm>
#include <cctype>
#include <optional>

namespace holdfast::detail::compile {
namespace {

bool is_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text) {}

  Includes run() && {
    bool line_start = true;
    for (skip_blanks(); at_ < text_.size(); skip_blanks()) {
      const char c = text_[at_];
      if (is_word(c)) {
        skip_token();
      } else {
        ++at_;
        const bool digraph = c == '%' && next_is(":");
        if (digraph) ++at_;
        if ((c == '#' || digraph) && line_start) directive();
        if (c == '"' || c == '\'') skip_literal(c);
      }
      line_start = c == '\n';
    }
    return std::move(includes_);
  }

 private:
  [[nodiscard]] bool next_is(std::string_view text) const {
    return text_.substr(at_).starts_with(text);
  }

  void skip_past(std::string_view end) {
    at_ = std::min(text_.find(end, at_), text_.size());
    at_ = std::min(at_ + end.size(), text_.size());
  }

  /// Skips all that the preprocessor sees as space within a line.
  void skip_blanks() {
    while (at_ < text_.size()) {
      if (next_is("/*")) {
        at_ += 2;
        skip_past("*/");
      } else if (next_is("//")) {
        while (at_ < text_.size() && (text_[at_] != '\n' || text_[at_ - 1] == '\\')) ++at_;
      } else if (next_is("\\\n")) {
        at_ += 2;
      } else if (text_[at_] != '\n' && std::isspace(static_cast<unsigned char>(text_[at_])) != 0) {
        ++at_;
      } else {
        return;
      }
    }
  }

  void skip_literal(char quote) {
    while (at_ < text_.size() && text_[at_] != '\n') {
      const char c = text_[at_++];
      if (c == quote) return;
      if (c == '\\' && at_ < text_.size()) ++at_;
    }
  }

  std::string_view word() {
    const std::size_t start = at_;
    const bool number = next_is_digit();
    while (at_ < text_.size() && (is_word(text_[at_]) || (number && text_[at_] == '\''))) ++at_;
    return text_.substr(start, at_ - start);
  }

  [[nodiscard]] bool next_is_digit() const {
    return at_ < text_.size() && std::isdigit(static_cast<unsigned char>(text_[at_])) != 0;
  }

  void skip_token() {
    const std::string_view token = word();
    if (token.starts_with("__has_include")) includes_.complete = false;
    if (token == "__DATE__" || token == "__TIME__" || token == "__TIMESTAMP__")
      includes_.tells_time = true;
    const bool raw =
        token == "R" || token == "LR" || token == "uR" || token == "UR" || token == "u8R";
    if (!raw || !next_is("\"")) return;
    const std::string_view opening = text_.substr(at_ + 1, 17);
    const std::size_t length = opening.find('(');
    if (length != std::string_view::npos) {
      skip_past(std::string(")").append(opening.substr(0, length)) + '"');
    }
  }

  /// The `"name"` or `<name>` that comes next.
  std::optional<Include> header_name() {
    skip_blanks();
    const bool quoted = next_is("\"");
    const std::size_t end = quoted || next_is("<")
                                ? text_.find_first_of(quoted ? "\"\n" : ">\n", at_ + 1)
                                : std::string_view::npos;
    if (end == std::string_view::npos || text_[end] == '\n') return std::nullopt;
    return {{at_, std::string(text_.substr(at_ + 1, end - at_ - 1)), quoted}};
  }

  void directive() {
    skip_blanks();
    const std::string_view name = word();
    if (name == "include") {
      const std::optional<Include> header = header_name();
      includes_.complete = includes_.complete && header;
      if (header) at_ += includes_.found.emplace_back(*header).name.size() + 2;
    } else if (name == "define") {
      skip_blanks();
      word();
      if (const std::optional<Include> header = header_name())
        includes_.in_macros.push_back(*header);
    } else if (name == "include_next" || name == "import" || next_is("\\\n")) {
      includes_.complete = false;
    }
  }

  std::string_view text_;
  std::size_t at_ = 0;
  Includes includes_;
};

}  // namespace

Includes scan_includes(std::string_view text) { return Scanner(text).run(); }

}  // namespace holdfast::detail::compile
