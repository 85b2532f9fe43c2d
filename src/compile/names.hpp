// Reading the names that the compiler lowers.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace holdfast::detail::compile {

/// The name that source code would use for a kernel's or a variable's symbol.
std::string source_name(const std::string& symbol);

/// The numbers in the lowered name of `holdfast_tag<holdfast_numbers<...>>`.
std::vector<std::uint64_t> probed_numbers(std::string_view lowered);

/// The parameter types in the lowered name of `holdfast_tag<void (*)(...)>`, or none if it cannot
/// be demangled.
std::vector<std::string> probed_spellings(const std::string& lowered);

}  // namespace holdfast::detail::compile
