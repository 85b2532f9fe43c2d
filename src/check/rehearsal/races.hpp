// Which accesses of a launch nothing orders. Blocks run one after another, and so do the threads of
// each between two meetings; but only barriers, warp operations and fences count as order.
#pragma once

#include <unordered_map>

#include "kernel/function.hpp"

namespace holdfast::detail::check {

/// Each byte of a word is one of these, or its value.
inline constexpr std::int16_t unknown_byte = -1, unwritten_byte = -2;
using WordBytes = std::array<std::int16_t, 4>;

enum class Answer : std::uint8_t { no, unknown, yes };

/// Whether the bytes in `mask` differ.
Answer differ(const WordBytes& a, const WordBytes& b, unsigned mask);

/// An access to some bytes of one word.
struct Deed {
  const kernel::Instruction* instruction;
  std::uint64_t thread;
  std::uint32_t time = 0;
  std::uint8_t mask = 0;
  Answer changes = Answer::no;
  WordBytes left{};
  /// For `if (!*flag) *flag = 1`: a load that is only compared, or a store after one of a value
  /// that is the same for all threads.
  bool is_of_flag = false;
  bool rereads = false;  // what its own thread has written

  [[nodiscard]] bool writes() const { return instruction->opcode.writes; }
};

class Races {
 public:
  explicit Races(std::uint64_t block_size) : block_size_(block_size) {}

  void begin_block(std::uint64_t block);
  void meet_in_block();
  void meet_in_warp(std::uint64_t first_thread, std::uint32_t lanes);
  /// For a fence or an access that is made, or may be.
  void synchronise(const kernel::Opcode& opcode, std::uint64_t thread, bool is_result_used = true);

  struct Race {
    Deed earlier;
    Answer matters;
  };
  /// Adds a deed to the few that are kept of its word. Returns the worst race that it is in.
  std::optional<Race> add(Deed deed, std::vector<Deed>& history);

  /// Whether it has passed over a race that may be meant: on a flag, before a compare-and-swap, or
  /// of volatile accesses.
  bool has_excused = false;

 private:
  struct Clocks {
    std::uint32_t acquired = 0;             // when it last made a strong read
    std::uint32_t released_in_block = 0;    // all that it did before this is behind a fence
    std::array<std::uint32_t, 32> lanes{};  // and all that each did before this is before it
  };

  [[nodiscard]] bool is_ordered(const Deed& earlier, const Deed& later) const;
  [[nodiscard]] bool are_both_atomic(const Deed& a, const Deed& b) const;
  void keep(const Deed& deed, std::vector<Deed>& history) const;
  Clocks& clocks_of(std::uint64_t thread);

  std::uint64_t block_size_;
  std::uint64_t first_thread_ = 0;
  std::uint32_t now_ = 1;
  std::uint32_t last_barrier_ = 0;
  std::vector<Clocks> clocks_;  // of this block's threads, once one needs any
  /// The same as `released_in_block`, for other blocks: by thread, and by block.
  std::unordered_map<std::uint64_t, std::uint32_t> released_, released_by_blocks_;
};

}  // namespace holdfast::detail::check
