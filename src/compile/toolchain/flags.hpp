// A compiler's flags, wherever they are written.
#pragma once

#include <optional>

#include "compile/source.hpp"

namespace holdfast::detail::compile {

/// Those of `options` and, for nvcc, those in its environment and in options files, which it then
/// does not see. Adds the files to `source`. Throws `CompileError` if one cannot be read.
std::vector<std::string> all_flags(const CompileOptions& options, Source& source);

/// The variables that `all_flags` has read.
inline constexpr const char* flags_before = "NVCC_PREPEND_FLAGS";
inline constexpr const char* flags_after = "NVCC_APPEND_FLAGS";

/// Parts text at white space outside double quotes, as nvcc does.
std::vector<std::string> words_in(std::string_view text);

/// The value of flag `i` if it has one of two spellings. If that is the next flag, `i` moves on to
/// it.
std::optional<std::string> flag_value(const std::vector<std::string>& flags, std::size_t& i,
                                      std::string_view brief, std::string_view full);

}  // namespace holdfast::detail::compile
