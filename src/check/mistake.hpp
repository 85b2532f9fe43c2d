// A bad access, and the words for it: the same whether it was proved or met.
#pragma once

#include <holdfast/finding.hpp>

#include "analysis/interpreter/observer.hpp"
#include "ir/recording.hpp"

namespace holdfast::detail::check {

struct Mistake {
  enum class Kind : std::uint8_t {
    outside,
    read_only,
    misaligned,
    unwritten,
    race,
    barrier
  };  // as `Finding::Kind`
  enum class Memory : std::uint8_t { global, shared, dynamic_shared };
  Kind kind = Kind::outside;
  ir::Id node = ir::none;

  // What it is counted from.
  ir::Id argument = ir::none;
  ir::View view{};             // as stated; it has no buffer if it is a variable, or nothing
  std::size_t view_bytes = 0;  // at that moment
  std::string variable{};
  Memory memory = Memory::global;
  bool is_traced = true;

  std::int64_t offset = 0;
  std::size_t bytes = 0;
  bool writes = false;
  bool may_not_run = false;  // it is in a body

  // Of a kernel.
  analysis::Grid grid{};
  analysis::Digits thread{};
  analysis::Digits rival{};  // in a race
  bool rival_reads = false;
  const kernel::Instruction* instruction = nullptr;
  // If it was seen in the interpreter.
  const kernel::Instruction* rival_instruction = nullptr;
  std::optional<analysis::Misstep::Kind> misstep{};
};

/// As its source spells it.
std::string name_of(const kernel::Symbol& variable);

/// The places are where its instructions are in the kernel.
std::string message_for(const ir::Recording& recording, const Mistake& mistake,
                        std::string_view place, std::string_view rival_place = {});

}  // namespace holdfast::detail::check
