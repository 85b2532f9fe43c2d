// The fixed parts of a guarded function: its registers, and how it reports a bad access.
#pragma once

#include <string>

namespace holdfast::detail::ptx {

inline constexpr const char* table_name = "hf_table";
/// What stand for `ret` and `exit`.
inline constexpr const char* return_label = "$hf_return";
inline constexpr const char* exit_label = "$hf_exit";
/// A loop that has left its buffer, and so would have crashed, might now run for ever.
inline constexpr unsigned most_bad_accesses = 1U << 16U;

std::string load_from_table(std::string_view result, std::size_t word);

/// Declares the registers. %hf_site is 0 until an access is bad, and %hf_address is then its
/// address.
std::string start_of_guarded_function();

std::string end_of_guarded_function(std::size_t words_in_table, bool may_return, bool is_kernel);

}  // namespace holdfast::detail::ptx
