#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace holdfast::detail::compile {

struct Include {
  std::size_t offset = 0;  // of the opening quote or bracket
  std::string name{};
  bool quoted = false;
};

struct Includes {
  std::vector<Include> found{};
  /// False if only the preprocessor can tell which headers matter: `#include MACRO`, or
  /// `__has_include`.
  bool complete = true;
};

/// Every `#include` outside comments and literals, whether or not an `#if` hides it.
Includes scan_includes(std::string_view text);

}  // namespace holdfast::detail::compile
