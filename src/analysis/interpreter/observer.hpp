// A run that looks for mistakes. It goes on where values are unknown, and tells all that it does.
#pragma once

#include "analysis/interpreter/interpreter.hpp"

namespace holdfast::detail::analysis {

/// Where shared memory is among generic addresses.
inline constexpr std::uint64_t shared_window = std::uint64_t{4} << 60U;

/// A mistake that the interpreter sees by itself. Threads have their numbers in the launch.
struct Misstep {
  enum class Kind : std::uint8_t {
    outside_local,
    other_barrier,    ///< `other` waits at `other_instruction`
    skipped_barrier,  ///< `other` has gone round it
    not_in_mask,
    never_comes,  ///< `other` is in the mask, and waits at `other_instruction`
    absent_lane,  ///< a shuffle reads from `other`, which takes no part
  };
  Kind kind;
  const Instruction* instruction;
  std::uint64_t thread;
  std::uint64_t other = 0;
  const Instruction* other_instruction = nullptr;
};

/// It is shared memory too: `address_of` gives a shared variable's offset in that window.
class Observer : public GlobalMemory {
 public:
  /// Nothing ends the run.
  virtual std::optional<std::uint64_t> next_block() = 0;
  /// Comes before the loads and stores of each access. They are made only if this says so.
  virtual bool admits(const Instruction& access, Word address, std::uint64_t thread) = 0;
  /// The thread has come to an unknown branch, and has gone on where its ways meet again.
  virtual void passes_over(std::span<const Instruction* const> effects, std::uint64_t thread) = 0;
  virtual void fence(const Opcode& opcode, std::uint64_t thread) = 0;
  virtual void meet_in_warp(std::uint64_t first_thread, std::uint32_t lanes) = 0;
  virtual void meet_in_block() = 0;
  /// For an absent lane, returns what the shuffle gives.
  virtual Word notice(const Misstep& misstep) = 0;
  /// Whether approximate instructions have results.
  [[nodiscard]] virtual bool takes_guesses() const = 0;
};

/// Runs the threads of each block in the order of their numbers. Returns as `interpret` does.
std::string observe(const Invocation& invocation, Observer& observer, std::int64_t& budget);

}  // namespace holdfast::detail::analysis
