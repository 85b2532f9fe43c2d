// How a guarded function reports a bad access.
#pragma once

#include "rewrite/moving.hpp"

namespace holdfast::detail::rewrite {

/// A loop that has left its buffer, and so would have crashed, might now run for ever.
inline constexpr unsigned most_bad_accesses = 1U << 16U;

/// What a thread keeps in registers until it returns.
struct FirstFault {
  kernel::Value site;  // 0 until an access is bad
  kernel::Value address;
  kernel::Value exits;  // whether the thread is then to end, and not to return
};

/// `table` is the parameter, of so many words.
void write_report(Builder& out, const FirstFault& first, const Operand& table, std::size_t words);

inline kernel::Value load_word(Builder& out, const Operand& table, std::size_t word) {
  return out.compute("ld.param.u64", {table.plus(8 * word)});
}

}  // namespace holdfast::detail::rewrite
