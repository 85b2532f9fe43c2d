#pragma once

#include <holdfast/options.hpp>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/error.hpp"

namespace holdfast::detail::compile {

/// Everything that the compiler will read, taken at one moment. Later compiles, for a template
/// kernel or another GPU, see the same code even if the files have changed.
struct Source {
  std::string name{};
  std::string text{};
  /// The user's headers, decoded. Includes of files are rewritten to name these copies.
  std::map<std::string, std::string> headers{};
  std::vector<std::string> flags{};
  std::string architecture{};  // from the options or a flag; may be empty
  /// Whether `headers` is known to hold every user's header, so that a result may be cached.
  bool complete = true;
  bool tells_time = false;  // so that none may be
  bool from_file = false;
  Where where{};
  std::vector<std::string> notes{};  // for `explain`
  Compiler compiler = Compiler::nvrtc;
  std::vector<std::string> files{};  // that `headers` came from
};

/// Both throw `CompileError`.
Source source_from_text(std::string_view text, const CompileOptions& options, Where where);
Source source_from_file(const std::string& path, const CompileOptions& options, Where where);

/// A file's bytes, or why they cannot be had.
struct FileContents {
  std::string bytes{};
  std::string problem{};
};
FileContents read_file(const std::string& path);

}  // namespace holdfast::detail::compile
