// One thread of the interpreter. It runs until it must wait for others.
#pragma once

#include <unordered_map>

#include "analysis/interpreter/detours.hpp"
#include "analysis/interpreter/observer.hpp"

namespace holdfast::detail::analysis {

/// What the threads of a launch have in common. They run one block at a time.
struct Machine {
  const Invocation& invocation;
  GlobalMemory& memory;
  std::int64_t& budget;
  const Solitude* solitude = nullptr;
  Observer* observer = nullptr;  // if so, it is `memory`

  /// Where a function keeps each value. Those that live in one block share their places.
  struct Frames {
    std::vector<std::uint32_t> places;
    std::size_t size = 0;
  };
  std::unordered_map<const Function*, Frames> frames{};
  std::unordered_map<const void*, std::uint64_t> offsets{};  // of shared variables
  Bytes shared{};
  Bytes dynamic_shared{};
  std::unordered_map<const Function*, Detours> detours{};

  Detours& detours_of(const Function& function) {
    return detours.try_emplace(&function, function).first->second;
  }
};

class Thread {
 public:
  Thread(Machine& machine, const Digits& digits);

  /// Runs up to so many instructions. It stops at one that waits, and does not run that.
  void run(std::size_t most);
  [[nodiscard]] bool has_ended() const { return frames_.empty(); }
  /// The barrier or warp operation that it has come to, or null.
  [[nodiscard]] const Instruction* waits_at() const { return waits_at_; }

  [[nodiscard]] std::uint64_t number() const { return number_; }
  /// Whether it has ended with code that `waiting` has yet to run after its barrier, and not by
  /// just leaving.
  [[nodiscard]] bool has_gone_round(const Thread& waiting) const;

  /// These two are for that instruction.
  [[nodiscard]] Word input(std::size_t index) {
    return read(waits_at_->inputs.at(index), waits_at_->opcode);
  }
  void resume(Word first = {}, Word second = {});

 private:
  struct Frame {
    const Function* function;
    const std::uint32_t* places;
    std::vector<Word> values;
    std::vector<std::uint64_t> addresses;  // of its symbols, in `own_`
    std::size_t first_byte;                // there
    BlockId block = 0;
    std::size_t next = 0;
  };

  void enter(const Function& function);
  void call(const Instruction& call);
  void leave();
  void end_block(const kernel::Terminator& end);
  void pass_over();

  Word read(const Operand& operand, const Opcode& opcode);
  Word address_of(kernel::SymbolId id);
  void write(kernel::Value result, const Word& word, const Opcode& opcode);

  void execute(const Instruction& instruction);
  void compute(const Instruction& instruction);
  void move_parts(const Instruction& instruction);
  [[nodiscard]] bool is_own(std::uint64_t offset, std::size_t bytes) const;
  bool may_access(const Instruction& instruction, Word address);
  void access(const Instruction& instruction);

  Machine& machine_;
  Digits digits_;
  std::uint64_t number_ = 0;
  std::vector<Frame> frames_;
  Bytes own_;                  // its parameters and local memory
  std::size_t own_bytes_ = 0;  // that are in use
  std::optional<bool> carry_;
  const Instruction* waits_at_ = nullptr;
  bool has_passed_barrier_ = false;
  BlockId last_busy_block_ = 0;  // of the kernel
};

}  // namespace holdfast::detail::analysis
