// Judges what the threads do on a stage.
#include "check/rehearsal/stage.hpp"

#include <bit>
#include <utility>

namespace holdfast::detail::check {
namespace {

using analysis::Misstep;
using analysis::shared_window;
using Kind = Mistake::Kind;

// Each variable lies in the middle of a room of its own, so that an overrun leads to no other.
constexpr std::uint64_t shared_room = 1U << 22U, static_room = std::uint64_t{1} << 40U;
constexpr std::uint64_t first_static = std::uint64_t{1} << 61U;

Mistake mistake_by(const kernel::Instruction& instruction, const analysis::Grid& grid,
                   std::uint64_t thread) {
  Mistake made;
  made.bytes = instruction.opcode.bytes();
  made.writes = instruction.opcode.writes;
  made.grid = grid;
  made.thread = grid.thread(thread);
  made.instruction = &instruction;
  return made;
}

}  // namespace

Stage::Stage(const Script& script, const Contents& contents, std::optional<unsigned> seed)
    : script_(script),
      contents_(contents),
      seed_(seed),
      races_(script.invocation.grid.block_size()),
      roles_(*script.check.kernel) {}

std::string Stage::run(std::int64_t& budget) { return observe(script_.invocation, *this, budget); }

/// The last block comes third, since it is the likeliest to differ; unless it may wait for others.
std::optional<std::uint64_t> Stage::next_block() {
  if (blocks_run == script_.most_blocks) return std::nullopt;
  const analysis::Grid& grid = script_.invocation.grid;
  std::uint64_t block = blocks_run++;
  if (block >= 2 && !script_.check.kernel->may_take_turns)
    block = block == 2 ? grid.threads() / grid.block_size() - 1 : block - 1;
  races_.begin_block(block);
  shared_.clear();
  age_of_block_ = age_;
  return block;
}

analysis::Word Stage::address_of(const kernel::Symbol& variable) {
  const bool is_shared = variable.space == kernel::Space::shared;
  const bool is_dynamic = is_shared && variable.bytes() == 0;
  auto known = std::ranges::find_if(variables_, [&](const Variable& one) {
    const kernel::Symbol& other = *one.symbol;
    return is_dynamic ? other.space == variable.space && other.bytes() == 0
                      : &other == &variable ||
                            (other.in_module != nullptr && other.in_module == variable.in_module);
  });
  if (known == variables_.end()) {
    if (variables_.size() == 1000 || (!is_shared && variable.bytes() == 0)) return std::nullopt;
    known = variables_.insert(
        known, {&variable, is_dynamic ? script_.invocation.shared_bytes : variable.bytes()});
  }
  const auto number = static_cast<std::uint64_t>(known - variables_.begin()) + 1;
  return is_shared ? number * shared_room + shared_room / 2
                   : first_static + number * static_room + static_room / 2;
}

std::pair<const Stage::Variable*, std::int64_t> Stage::variable_at(std::uint64_t address) const {
  const bool is_shared = address >= shared_window;
  const std::uint64_t room = is_shared ? shared_room : static_room;
  const std::uint64_t inside = address - (is_shared ? shared_window : first_static);
  if (inside / room - 1 >= variables_.size()) return {};
  return {&variables_[inside / room - 1], static_cast<std::int64_t>(inside % room - room / 2)};
}

Mistake Stage::mistake_at(const Instruction& access, std::uint64_t address,
                          std::uint64_t thread) const {
  Mistake made = mistake_by(access, script_.invocation.grid, thread);
  if (const auto [variable, offset] = variable_at(address); variable != nullptr) {
    made.memory = address < shared_window         ? Mistake::Memory::global
                  : variable->symbol->bytes() > 0 ? Mistake::Memory::shared
                                                  : Mistake::Memory::dynamic_shared;
    std::tie(made.variable, made.view_bytes, made.offset) =
        std::tuple(name_of(*variable->symbol), variable->bytes, offset);
    return made;
  }
  const analysis::ArgumentAccess* const traced = script_.check.kernel->access_of(access);
  made.is_traced = traced != nullptr && !traced->is_ambiguous;
  for (Id i = 0; i < script_.arguments.size() && made.argument == ir::none; ++i) {
    if (made.is_traced ? traced->goes_to(i) : script_.arguments[i].has(address)) made.argument = i;
  }
  if (made.argument != ir::none)
    made.offset = static_cast<std::int64_t>(address - script_.arguments[made.argument].begin);
  return made;
}

std::optional<Kind> Stage::fault_of(const Instruction& access, Range used) const {
  const auto bytes = static_cast<std::int64_t>(used.end - used.begin);
  // The compiler reaches a smaller element through its whole word.
  const auto fits = [&](const Spans& spans, std::int64_t offset) {
    return bytes <= 4 ? spans.meets(offset, analysis::Wide{offset} + bytes)
                      : spans.covers(offset, analysis::Wide{offset} + bytes);
  };
  if (const auto [variable, offset] = variable_at(used.begin); variable != nullptr) {
    const auto size = static_cast<std::int64_t>(variable->bytes);
    return offset >= 0 && offset + (bytes <= 4 ? 1 : bytes) <= size ? std::nullopt
                                                                    : std::optional(Kind::outside);
  }
  const analysis::ArgumentAccess* const traced = script_.check.kernel->access_of(access);
  if (traced == nullptr || traced->is_ambiguous) {
    const auto has_it = [&](const Range& range) { return range.has(used.begin); };
    const bool is_named = std::ranges::any_of(script_.arguments, has_it) ||
                          std::ranges::any_of(script_.others, has_it);
    // No memory lies so low. Any other real address may be one that the node does not name.
    return !is_named && used.begin >> 32U == 0 ? std::optional(Kind::outside) : std::nullopt;
  }
  const std::uint64_t start = script_.arguments[traced->arguments[0]].begin;
  const auto offset = static_cast<std::int64_t>(used.begin - start);
  const auto fault_for = [&](std::size_t argument) -> std::optional<Kind> {
    const Rights& rights = script_.check.rights[argument];
    if (!fits(rights.readable, offset)) return Kind::outside;
    return access.opcode.writes && !fits(rights.writable, offset) ? std::optional(Kind::read_only)
                                                                  : std::nullopt;
  };
  const std::optional<Kind> fault = fault_for(traced->arguments[0]);
  if (!fault) return fault;
  // Of two arguments that it has found to be equal, the compiler may use either.
  const analysis::Pointers& pointers = script_.check.kernel->pointers;
  for (const analysis::Root& root :
       pointers.list(pointers.with_equals(pointers.of(access.inputs[0]).bases))) {
    if (root.kind == analysis::Root::Kind::argument &&
        script_.arguments[root.parameter].begin == start && !fault_for(root.parameter))
      return std::nullopt;
  }
  return fault;
}

bool Stage::admits(const Instruction& access, Word address, std::uint64_t thread) {
  races_.synchronise(access.opcode, thread, roles_.of(access).is_result_used);
  // Shared memory that no variable is near may be another block's.
  if (!address || (address >= shared_window && variable_at(*address).first == nullptr)) {
    has_met_unknowns = true;
    forget_targets_of(access);
    return false;
  }
  access_ = &access;
  const Roles::Role role = roles_.of(access);
  used_ = {*address + role.first_used, *address + role.end_of_used};
  if (std::exchange(tester_, thread) != thread) tested_.clear();
  if (role.is_test) tested_.insert(*address);
  is_of_flag_ = role.is_test || (role.stores_uniform && tested_.contains(*address));
  if (used_.begin >= used_.end) return false;
  const std::optional<Kind> fault =
      *address % access.opcode.bytes() != 0 ? Kind::misaligned : fault_of(access, used_);
  if (!fault) return true;
  Mistake mistake = mistake_at(access, *address, thread);
  mistake.kind = *fault;
  // Such an argument may yet be bound where it is aligned.
  const bool may_move =
      mistake.argument != ir::none && script_.check.rights[mistake.argument].alignment == 1;
  if (fault != Kind::misaligned || !may_move) note(std::move(mistake));
  forget_targets_of(access);
  return false;
}

void Stage::passes_over(std::span<const Instruction* const> effects, std::uint64_t thread) {
  for (const Instruction* one : effects) {
    has_met_unknowns = has_met_unknowns || !one->opcode.loads_parameter();
    races_.synchronise(one->opcode, thread);
    forget_targets_of(*one);
  }
}

analysis::Word Stage::notice(const Misstep& misstep) {
  const analysis::Grid& grid = script_.invocation.grid;
  Mistake made = mistake_by(*misstep.instruction, grid, misstep.thread);
  made.kind = misstep.kind == Misstep::Kind::outside_local ? Kind::outside : Kind::barrier;
  made.rival = grid.thread(misstep.other);
  made.rival_instruction = misstep.other_instruction;
  made.misstep = misstep.kind;
  if (misstep.kind == Misstep::Kind::absent_lane) {
    made.offset = static_cast<std::int64_t>(misstep.other - misstep.thread +
                                            misstep.thread % grid.block_size()) %
                  32;
    if (!undefined) undefined = std::move(made);
    return seed_ ? Word(*seed_ == 0 ? 0xC47A0001 : 0x447A0002) : std::nullopt;
  }
  note(std::move(made));
  return std::nullopt;
}

void Stage::note(Mistake mistake) {
  const auto is_alike = [&](const Mistake& other) {
    return std::tie(other.kind, other.argument, other.variable, other.misstep) ==
           std::tie(mistake.kind, mistake.argument, mistake.variable, mistake.misstep);
  };
  if (std::ranges::none_of(mistakes, is_alike)) mistakes.push_back(std::move(mistake));
}

void Stage::note_deed(std::uint64_t word, Cell& cell, const Deed& deed) {
  constexpr std::size_t most_suspects = 16;
  const std::optional<Races::Race> race = races_.add(deed, cell.history);
  if (!race) return;
  if (race->matters == Answer::yes && !racy_words.insert(word).second) return;
  if (seed_ || racy_words.size() > most_suspects * most_suspects ||
      (race->matters == Answer::unknown &&
       (suspects.size() == most_suspects || suspects.contains(word))))
    return;
  const std::uint64_t address = word + static_cast<unsigned>(std::countr_zero(deed.mask));
  Mistake mistake = mistake_at(*deed.instruction, address, deed.thread);
  mistake.kind = Kind::race;
  mistake.bytes = 1;
  mistake.rival = mistake.grid.thread(race->earlier.thread);
  mistake.rival_instruction = race->earlier.instruction;
  race->matters == Answer::yes ? note(std::move(mistake))
                               : void(suspects.emplace(word, std::move(mistake)));
}

}  // namespace holdfast::detail::check
