// Reading the names that the compiler lowers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace holdfast::detail::compile {

/// The name that source code would use for a kernel's or a variable's symbol.
std::string source_name(const std::string& symbol);

/// The same text for the usual spellings of one name: "::k<unsigned, 4>" and "k<unsigned int, 4u>".
std::string normal_name(std::string name);

/// The numbers in the lowered name of `holdfast_tag<holdfast_numbers<...>>`.
std::vector<std::uint64_t> probed_numbers(std::string_view lowered);

/// The parameter types in a function's symbol, as the demangler writes them: "float const*".
/// Nothing unless it is mangled.
std::optional<std::vector<std::string>> mangled_parameters(const std::string& symbol);

/// The same for the lowered name of `holdfast_tag<void (*)(...)>`.
std::vector<std::string> probed_spellings(const std::string& lowered);

/// "float const*" as "const float*".
std::string const_first(std::string type);

}  // namespace holdfast::detail::compile
