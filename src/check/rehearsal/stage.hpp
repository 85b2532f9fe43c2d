// The memory of one launch while it is interpreted, and all that is seen to go wrong there.
#pragma once

#include <set>

#include "analysis/interpreter/observer.hpp"
#include "check/launch_check.hpp"
#include "check/rehearsal/contents.hpp"
#include "check/rehearsal/races.hpp"
#include "check/rehearsal/roles.hpp"

namespace holdfast::detail::check {

/// Addresses from here on are made up. Those below are real, or wrong.
inline constexpr std::uint64_t first_made_up_address = std::uint64_t{1} << 48U;

struct Script {
  const LaunchCheck& check;
  analysis::Invocation invocation{};
  /// Of each argument; empty for one that is no buffer.
  std::vector<Range> arguments{};
  std::vector<Range> others{};      // that the node names
  std::vector<Range> of_structs{};  // whose padding is no result
  std::uint64_t most_blocks = 0;
};

class Stage final : public analysis::Observer {
  using Word = analysis::Word;
  using Instruction = kernel::Instruction;

 public:
  /// With a `seed`, what is unknown is made up, and the seed is in what is undefined. Such a run
  /// proves nothing by itself.
  Stage(const Script& script, const Contents& contents, std::optional<unsigned> seed = {});

  /// Returns why it stopped early, or nothing.
  std::string run(std::int64_t& budget);

  std::vector<Mistake> mistakes;  // one of a kind for each argument and variable
  /// Races by their words, whose values leave it open whether they matter; and words where one
  /// does.
  std::map<std::uint64_t, Mistake> suspects;
  std::set<std::uint64_t> racy_words;
  /// The first use of an undefined value, which may yet be thrown away.
  std::optional<Mistake> undefined;
  std::uint64_t blocks_run = 0;   // or begun
  bool has_met_unknowns = false;  // in an address, or in a branch around an access

  [[nodiscard]] bool has_excused_a_race() const { return races_.has_excused; }
  /// Of a run that came to its end.
  void leave_stores_in(Contents& contents) const;
  [[nodiscard]] bool stored_otherwise_than(const Stage& other) const;

 private:
  struct Cell {
    WordBytes bytes{};
    std::uint32_t age = 0;  // against `forgotten_`
    bool is_stored = false;

    std::vector<Deed> history{};
  };
  struct Variable {
    const kernel::Symbol* symbol;
    std::size_t bytes;
  };

  std::optional<std::uint64_t> next_block() override;
  bool admits(const Instruction& access, Word address, std::uint64_t thread) override;
  void passes_over(std::span<const Instruction* const> effects, std::uint64_t thread) override;
  void fence(const kernel::Opcode& opcode, std::uint64_t thread) override {
    races_.synchronise(opcode, thread);
  }
  void meet_in_warp(std::uint64_t first, std::uint32_t lanes) override {
    races_.meet_in_warp(first, lanes);
  }
  void meet_in_block() override { races_.meet_in_block(); }
  Word notice(const analysis::Misstep& misstep) override;
  [[nodiscard]] bool takes_guesses() const override { return seed_.has_value(); }
  Word load(std::uint64_t address, const kernel::Opcode& opcode, std::uint64_t thread) override;
  void store(std::uint64_t address, const kernel::Opcode& opcode, std::uint64_t thread,
             Word word) override;
  Word address_of(const kernel::Symbol& variable) override;

  /// The variable that an address is in or near, with the offset; or null.
  [[nodiscard]] std::pair<const Variable*, std::int64_t> variable_at(std::uint64_t address) const;
  /// Says where the address is. Its kind is yet to be set.
  [[nodiscard]] Mistake mistake_at(const Instruction& access, std::uint64_t address,
                                   std::uint64_t thread) const;
  [[nodiscard]] std::optional<Mistake::Kind> fault_of(const Instruction& access, Range used) const;

  void note(Mistake mistake);
  void note_deed(std::uint64_t word, Cell& cell, const Deed& deed);

  void forget_targets_of(const Instruction& access);
  [[nodiscard]] std::uint32_t forgotten_at(std::uint64_t address) const;
  Cell& cell_at(std::uint64_t word);
  void make_up(std::uint64_t address, const kernel::Opcode& opcode);

  const Script& script_;
  const Contents& contents_;
  std::optional<unsigned> seed_;
  Races races_;
  Roles roles_;
  std::vector<Variable> variables_;
  std::unordered_map<std::uint64_t, Cell> global_, shared_;  // by the address of each word
  std::map<Range, std::uint32_t> forgotten_;                 // the age at which each last was
  std::uint32_t age_ = 0;
  std::uint32_t age_of_block_ = 0;
  // The access at hand.
  const Instruction* access_ = nullptr;
  Range used_;
  bool is_of_flag_ = false;
  std::uint64_t tester_ = 0;
  std::set<std::uint64_t> tested_;  // by that thread, in this turn
};

}  // namespace holdfast::detail::check
