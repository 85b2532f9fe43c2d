#pragma once

#include <span>
#include <string_view>

namespace holdfast::detail::compile {

struct EmbeddedFile {
  std::string_view name;  // as it is included
  std::string_view text;
};

/// The files under kernels/, and the public header that they share. cmake/embed.cmake generates the
/// definition.
std::span<const EmbeddedFile> embedded_files();

/// Changes whenever the code that analyses and rewrites PTX does, so that no cached answer outlives
/// it.
std::string_view analysis_digest();

}  // namespace holdfast::detail::compile
