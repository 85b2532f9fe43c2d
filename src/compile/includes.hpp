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
  /// What macros stand for that could name a header: `#define CONFIG "mine.h"`.
  std::vector<Include> in_macros{};
  /// False if only the preprocessor can tell which headers matter: `#include MACRO`, or
  /// `__has_include`.
  bool complete = true;
  /// Whether it names `__DATE__` or its kin, and so never gives the same code twice.
  bool tells_time = false;
};

/// Every `#include` outside comments and literals, whether or not an `#if` hides it.
Includes scan_includes(std::string_view text);

}  // namespace holdfast::detail::compile
