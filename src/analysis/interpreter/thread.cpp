#include "analysis/interpreter/thread.hpp"

#include <utility>

#include "analysis/interpreter/compute.hpp"
#include "core/type.hpp"
#include "kernel/toolkit_names.hpp"

namespace holdfast::detail::analysis {
namespace {

using kernel::Space;
using kernel::Symbol;

// Generic addresses. Parameters lie among local memory.
constexpr std::uint64_t local_window = std::uint64_t{5} << 60U;
constexpr std::uint64_t first_dynamic_byte = 1U << 20U;
constexpr std::size_t most_bytes_on_chip = 1U << 19U;

std::uint64_t window_of(Space space) {
  return space == Space::shared                               ? shared_window
         : space == Space::local || space == Space::parameter ? local_window
                                                              : 0;
}

Machine::Frames lay_out_frames(const Function& function) {
  constexpr BlockId several = ~BlockId{0};
  std::vector<BlockId> homes(function.types.size(), several);
  for (BlockId id = 0; id < function.blocks.size(); ++id) {
    for (const Instruction& instruction : function.blocks[id].instructions) {
      for (const kernel::Value result : instruction.results) homes[result.id] = id;
    }
  }
  for (BlockId id = 0; id < function.blocks.size(); ++id) {
    const auto use = [&](const Operand& input) {
      if (input.is_value() && homes[input.index] != id) homes[input.index] = several;
    };
    for (const Instruction& instruction : function.blocks[id].instructions)
      std::ranges::for_each(instruction.inputs, use);
    for_each_input(function.blocks[id].end, use);
  }
  std::vector next(function.blocks.size(),
                   static_cast<std::uint32_t>(std::ranges::count(homes, several)));
  Machine::Frames frames;
  for (std::uint32_t lasting = 0; const BlockId home : homes)
    frames.places.push_back(home == several ? lasting++ : next[home]++);
  frames.size = std::ranges::max(next);
  return frames;
}

std::size_t after(std::size_t used, const Symbol& symbol) {
  if (symbol.bytes() > most_bytes_on_chip || used > most_bytes_on_chip)
    throw Stopped{"it needs too much memory on the chip"};
  return core::round_up(used + symbol.bytes(), 32);
}

}  // namespace

Thread::Thread(Machine& machine, const Digits& digits) : machine_(machine), digits_(digits) {
  const Invocation& invocation = machine.invocation;
  for (std::size_t axis = axes; axis-- > 0;)
    number_ = number_ * static_cast<std::uint64_t>(invocation.grid.radices().at(axis)) +
              static_cast<std::uint64_t>(digits.at(axis));
  enter(*invocation.kernel);
}

void Thread::enter(const Function& function) {
  constexpr std::size_t deepest = 128;
  if (!function.problem.empty() || frames_.size() == deepest)
    throw Stopped{"it calls what cannot be run"};
  const auto [known, is_new] = machine_.frames.try_emplace(&function);
  if (is_new) known->second = lay_out_frames(function);
  machine_.budget -= static_cast<std::int64_t>(known->second.size / 16);
  Frame& frame = frames_.emplace_back(Frame{&function,
                                            known->second.places.data(),
                                            std::vector<Word>(known->second.size),
                                            {},
                                            own_bytes_});
  for (const Symbol& symbol : function.symbols) {
    frame.addresses.push_back(own_bytes_);
    if (window_of(symbol.space) == local_window) own_bytes_ = after(own_bytes_, symbol);
  }
  machine_.budget -= static_cast<std::int64_t>(own_bytes_ - frame.first_byte) / 128;
  if (frames_.size() > 1) own_.grow_to(own_bytes_);
}

void Thread::call(const Instruction& call) {
  const Symbol* const callee = frames_.back().function->callee_of(call);
  if (callee != nullptr && kernel::is_failed_assertion(callee->name))
    throw Stopped{"an assertion failed"};
  const Function* body = callee != nullptr ? callee->body.get() : nullptr;
  for (const Frame& frame : frames_)
    body = callee != nullptr && frame.function->name == callee->name ? frame.function : body;
  if (body == nullptr && (machine_.solitude != nullptr || machine_.observer != nullptr) &&
      callee != nullptr && kernel::is_system_call(callee->name)) {
    for (const kernel::Value result : call.results) write(result, {}, call.opcode);
    return;
  }
  if (body == nullptr || body->parameters.size() != call.call->parameters.size() ||
      body->results.size() != call.call->results.size())
    throw Stopped{"it calls what cannot be run"};
  std::vector<Word> passed;
  for (std::size_t i = 0; i < call.call->passed.size(); ++i)
    passed.push_back(read(call.inputs[1 + i], call.opcode));
  enter(*body);
  for (std::size_t i = 0; i < passed.size(); ++i) {
    const auto& [parameter, offset, type] = call.call->passed[i];
    own_.store(frames_.back().addresses[body->parameters[parameter]] + offset, ptx::size_of(type),
               passed[i]);
  }
}

void Thread::leave() {
  const Frame left = std::move(frames_.back());
  frames_.pop_back();
  own_bytes_ = left.first_byte;
  if (frames_.empty()) return;
  const Instruction& call =
      frames_.back().function->blocks[frames_.back().block].instructions[frames_.back().next - 1];
  for (std::size_t i = 0; i < call.results.size(); ++i) {
    const auto& [result, offset, type] = call.call->returned[i];
    const kernel::IntegerType loaded{static_cast<unsigned>(8 * ptx::size_of(type)), type[1] == 's'};
    const Word word =
        own_.load(left.addresses[left.function->results[result]] + offset, loaded.bits / 8);
    write(call.results[i], word ? Word(loaded.of(*word)) : word, call.opcode);
  }
}

void Thread::pass_over() {
  Frame& frame = frames_.back();
  const Detour& detour = machine_.detours_of(*frame.function).from(frame.block);
  if (!detour.can_be_skipped) throw Stopped{"whether its threads meet or wait depends on data"};
  machine_.budget -= std::ssize(detour.values) / 8 + std::ssize(detour.effects);
  machine_.observer->passes_over(detour.effects, number_);
  for (const kernel::Value value : detour.values) frame.values[frame.places[value.id]].reset();
  if (detour.may_store_locally) own_ = Bytes(own_.size());
  carry_.reset();
  if (!detour.join) return leave();
  frame.block = *detour.join;
  frame.next = 0;
}

bool Thread::has_gone_round(const Thread& waiting) const {
  const Frame& frame = waiting.frames_[0];
  return has_ended() && has_passed_barrier_ && last_busy_block_ != frame.block &&
         machine_.detours_of(*frame.function).leads_to(frame.block, last_busy_block_) &&
         std::ranges::all_of(frame.function->blocks[last_busy_block_].end.edges,
                             [&](const kernel::Edge& edge) { return edge.to > frame.block; });
}

void Thread::end_block(const kernel::Terminator& end) {
  using enum kernel::Terminator::Kind;
  static const Opcode move = "mov.b64";
  if (frames_.size() == 1 && (frames_[0].next > 0 || end.kind == branch))
    last_busy_block_ = frames_[0].block;
  if (end.kind == trap) throw Stopped{"it traps"};
  if (end.kind == exit) return frames_.clear();
  if (end.kind == ret) return leave();
  const Word condition = read(end.condition, move);
  if (!condition && machine_.observer != nullptr) return pass_over();
  if (!condition || (end.kind == table && *condition >= end.edges.size()))
    throw Stopped{"it branches on what is unknown"};
  const kernel::Edge& edge = end.edges[end.kind == branch ? 1 - (*condition & 1U) : *condition];
  Frame& frame = frames_.back();
  std::vector<Word> arguments;
  for (const Operand& argument : edge.arguments) arguments.push_back(read(argument, move));
  for (std::size_t i = 0; i < arguments.size(); ++i)
    frame.values[frame.places[frame.function->blocks[edge.to].parameters[i].id]] = arguments[i];
  frame.block = edge.to;
  frame.next = 0;
}

Word Thread::address_of(kernel::SymbolId id) {
  const Symbol& symbol = frames_.back().function->symbols[id];
  if (symbol.is_static() || (symbol.space == Space::shared && machine_.observer != nullptr))
    return machine_.memory.address_of(symbol);
  if (window_of(symbol.space) == local_window) return frames_.back().addresses[id];
  if (symbol.space == Space::shared) {
    if (symbol.bytes() == 0) return first_dynamic_byte;
    const void* const key =
        symbol.in_module != nullptr ? static_cast<const void*>(symbol.in_module) : &symbol;
    const auto [entry, is_new] = machine_.offsets.try_emplace(key, machine_.shared.size());
    if (is_new) machine_.shared.grow_to(after(entry->second, symbol));
    return entry->second;
  }
  const std::uint64_t lane = number_ % machine_.invocation.grid.block_size() % 32,
                      below = (std::uint64_t{1} << lane) - 1;
  const std::pair<std::string_view, std::uint64_t> known[] = {
      {"%laneid", lane},        {"%lanemask_eq", below + 1},
      {"%lanemask_lt", below},  {"%lanemask_le", 2 * below + 1},
      {"%lanemask_ge", ~below}, {"%lanemask_gt", ~(2 * below + 1)}};
  const auto* const found =
      std::ranges::find(known, symbol.name, &std::pair<std::string_view, std::uint64_t>::first);
  return found != std::end(known) ? Word(found->second) : std::nullopt;
}

Word Thread::read(const Operand& operand, const Opcode& opcode) {
  using enum Operand::Kind;
  const auto plus_offset = [&](const Word& word) {
    return word ? Word(*word + operand.bits) : Word();
  };
  if (operand.kind == value)
    return plus_offset(frames_.back().values[frames_.back().places[operand.index]]);
  if (operand.kind == symbol) return plus_offset(address_of(operand.index));
  if (operand.is_constant()) {
    const std::size_t bytes = operand.kind == f32 ? 4 : 8;
    return operand.kind != integer && opcode.type.is_float() && opcode.type.bytes != bytes
               ? float_bits(float_in(operand.bits, bytes), opcode.type.bytes)
               : operand.bits;
  }
  if (operand.kind != shape) return {};
  return plus_offset((operand.index < axes ? digits_ : machine_.invocation.grid.radices())
                         .at(operand.index % axes));
}

void Thread::write(kernel::Value result, const Word& word, const Opcode& opcode) {
  Frame& frame = frames_.back();
  Word& place = frame.values[frame.places[result.id]];
  place = word;
  if (const Solitude* const solitude = machine_.solitude) {
    if (frames_.size() == 1 && !solitude->hidden.empty() && solitude->hidden[result.id])
      place.reset();
    if (!place && solitude->guess != nullptr) place = solitude->guess(opcode);
  }
  const auto bits = static_cast<unsigned>(8 * bytes_of(frame.function->types[result.id]));
  if (bits > 64) place.reset();
  if (place) place = kernel::IntegerType{std::max(bits, 1U)}.of(*place);
}

void Thread::move_parts(const Instruction& instruction) {
  const Opcode& opcode = instruction.opcode;
  const std::size_t parts = std::max(instruction.results.size(), instruction.inputs.size());
  const kernel::IntegerType part{static_cast<unsigned>(std::size_t{8} * opcode.type.bytes / parts)};
  Word whole = opcode.type.bytes <= 8 ? Word(0) : std::nullopt;
  for (std::size_t i = 0; whole && i < instruction.inputs.size(); ++i) {
    const Word word = read(instruction.inputs[i], opcode);
    whole =
        !word || instruction.inputs.size() == 1 ? word : *whole | part.of(*word) << (i * part.bits);
  }
  for (std::size_t i = 0; i < instruction.results.size(); ++i)
    write(instruction.results[i], whole ? Word(*whole >> (i * part.bits)) : whole, opcode);
}

void Thread::compute(const Instruction& instruction) {
  const Opcode& opcode = instruction.opcode;
  std::array<Word, 4> words{0, 0, 0, 0};
  Inputs in{};
  bool are_known = instruction.inputs.size() <= in.size();
  for (std::size_t i = 0; i < std::min(instruction.inputs.size(), in.size()); ++i) {
    words[i] = read(instruction.inputs[i], opcode);
    if (words[i] && opcode.type.kind == kernel::DataType::Kind::predicate)
      words[i] = *words[i] != 0 ? 1 : 0;
    in[i] = words[i].value_or(0);
    are_known = are_known && words[i];
  }
  std::array<Word, 2> made{};
  if (opcode.op == Op::selp) {
    if (words[2]) made[0] = words[(in[2] & 1U) != 0 ? 0 : 1];
  } else if (!are_known) {
    const std::uint64_t settles = opcode.op == Op::bit_or ? 1 : 0;
    if (opcode.arithmetic.type.bits == 1 && opcode.is_any({Op::bit_and, Op::bit_or}) &&
        (words[0] == settles || words[1] == settles))
      made[0] = settles;
    if (opcode.has("cc")) carry_.reset();
  } else if (opcode.op == Op::setp) {
    const std::optional<bool> holds = compare(opcode, in[0], in[1]);
    for (std::size_t i = 0; holds && i < 2; ++i) {
      const bool own = *holds == (i == 0), other = in[2] != 0;
      made[i] = opcode.has("and")   ? own && other
                : opcode.has("or")  ? own || other
                : opcode.has("xor") ? own != other
                                    : own;
    }
  } else if (opcode.op == Op::cvta) {
    made[0] = opcode.has("to") ? in[0] - window_of(opcode.space) : in[0] + window_of(opcode.space);
  } else if (opcode.op == Op::isspacep) {
    made[0] = (in[0] >= local_window    ? local_window
               : in[0] >= shared_window ? shared_window
                                        : 0) == window_of(opcode.space);
  } else if (machine_.observer == nullptr || !opcode.has_any({"approx", "full"}) ||
             machine_.observer->takes_guesses()) {
    made[0] = analysis::compute(opcode, in, carry_);
  }
  for (std::size_t i = 0; i < instruction.results.size(); ++i)
    write(instruction.results[i], i < 2 ? made[i] : Word(), opcode);
}

bool Thread::is_own(std::uint64_t offset, std::size_t bytes) const {
  return std::ranges::any_of(frames_, [&](const Frame& frame) {
    const auto after = std::ranges::upper_bound(frame.addresses, offset) - frame.addresses.begin();
    if (after == 0) return false;
    const auto id = static_cast<std::size_t>(after - 1);
    const Symbol& symbol = frame.function->symbols[id];
    return window_of(symbol.space) == local_window &&
           offset - frame.addresses[id] + bytes <= symbol.bytes();
  });
}

bool Thread::may_access(const Instruction& instruction, Word address) {
  const Opcode& opcode = instruction.opcode;
  if (opcode.space == Space::parameter) return address.has_value();
  const bool is_local =
      opcode.space == Space::local || address >= local_window - first_dynamic_byte;
  if (!address && opcode.writes && (is_local || opcode.space == Space::generic))
    own_ = Bytes(own_.size());
  if (!is_local) return machine_.observer->admits(instruction, address, number_);
  if (!address || is_own(*address - local_window, opcode.bytes())) return address.has_value();
  machine_.observer->notice({Misstep::Kind::outside_local, &instruction, number_});
  return false;
}

void Thread::access(const Instruction& instruction) {
  const Opcode& opcode = instruction.opcode;
  const std::size_t bytes = opcode.type.bytes;
  const bool is_alone = machine_.solitude != nullptr;
  Word start = read(instruction.inputs[0], opcode);
  if (start && opcode.space == Space::shared) *start &= 0xFFFFFFFF;
  if (start) *start += window_of(opcode.space);
  if (bytes == 0 || bytes > 8) throw Stopped{"it has the instruction " + opcode.spelling()};
  if (machine_.observer != nullptr && !may_access(instruction, start)) {
    for (const kernel::Value result : instruction.results) write(result, {}, opcode);
    return;
  }
  if (!start && (!is_alone || (opcode.writes && opcode.may_address_global())))
    throw Stopped{"it accesses an unknown address"};
  if (!start && opcode.writes && opcode.space != Space::shared) own_ = Bytes(own_.size());
  if (start && !is_alone && *start % opcode.bytes() != 0)
    throw Stopped{"it accesses a misaligned address"};

  // A kernel's parameters are not copied for each thread.
  const Bytes* source = nullptr;
  Bytes* target = nullptr;
  std::uint64_t offset = start.value_or(0) & ~local_window;
  if (start >= local_window) {
    const Function& kernel = *frames_[0].function;
    for (std::size_t i = kernel.parameters.size(); i-- > 0 && source == nullptr;) {
      const std::uint64_t inside = offset - frames_[0].addresses[kernel.parameters[i]];
      if (inside < machine_.invocation.arguments[i].size())
        std::tie(source, offset) = std::pair(&machine_.invocation.arguments[i], inside);
    }
    if (source == nullptr) own_.grow_to(own_bytes_);
    if (source == nullptr) source = target = &own_;
  } else if (start >= shared_window && !is_alone && machine_.observer == nullptr) {
    source = target = offset < first_dynamic_byte ? &machine_.shared : &machine_.dynamic_shared;
    offset %= first_dynamic_byte;
  }
  const bool is_global =
      start && *start < (machine_.observer != nullptr ? local_window : shared_window);
  const kernel::IntegerType type{static_cast<unsigned>(8 * bytes),
                                 opcode.type.kind == kernel::DataType::Kind::signed_integer};
  const auto input = [&](std::size_t i) {
    return i < instruction.inputs.size() ? read(instruction.inputs[i], opcode) : 0;
  };
  for (std::size_t i = 0; i < opcode.elements(); ++i) {
    Word old;
    if (opcode.op != Op::st && (!is_alone || !opcode.writes))
      old = is_global           ? machine_.memory.load(*start + i * bytes, opcode, number_)
            : source != nullptr ? source->load(offset + i * bytes, bytes)
                                : Word();
    Word made = opcode.writes ? input(1 + i) : Word();
    if (opcode.writes && opcode.op != Op::st)
      made = old && made && input(2) ? combine(opcode, *old, *made, *input(2)) : Word();
    if (opcode.writes && is_global)
      machine_.memory.store(*start + i * bytes, opcode, number_, made);
    if (opcode.writes && target != nullptr) target->store(offset + i * bytes, bytes, made);
    if (i < instruction.results.size())
      write(instruction.results[i], old ? Word(type.of(*old)) : old, opcode);
  }
}

void Thread::execute(const Instruction& instruction) {
  using kernel::Effect;
  const Opcode& opcode = instruction.opcode;
  if (opcode.op == Op::mov && instruction.results.size() + instruction.inputs.size() > 2)
    return move_parts(instruction);
  if (opcode.effect == Effect::none) return compute(instruction);
  if (opcode.is_access()) return access(instruction);
  if (instruction.call) return call(instruction);
  const bool meets = opcode.effect == Effect::warp || opcode.op == Op::bar;
  if (meets && machine_.solitude == nullptr) return void(waits_at_ = &instruction);
  if (opcode.op == Op::fence && machine_.observer != nullptr) {
    machine_.budget -= 16;
    machine_.observer->fence(opcode, number_);
  }
  const bool is_harmless = meets || opcode.effect <= Effect::load ||
                           opcode.is_any({Op::fence, Op::nanosleep, Op::griddepcontrol});
  if (!is_harmless && (machine_.solitude == nullptr || opcode.writes))
    throw Stopped{"it has the instruction " + opcode.spelling()};
  for (const kernel::Value result : instruction.results) write(result, {}, opcode);
}

void Thread::run(std::size_t most) {
  for (; most > 0 && !has_ended() && waits_at_ == nullptr; --most) {
    if (--machine_.budget < 0) throw Stopped{"it runs too long"};
    Frame& frame = frames_.back();
    const Block& block = frame.function->blocks[frame.block];
    frame.next < block.instructions.size() ? execute(block.instructions[frame.next++])
                                           : end_block(block.end);
  }
}

void Thread::resume(Word first, Word second) {
  const Instruction& instruction = *std::exchange(waits_at_, nullptr);
  has_passed_barrier_ = has_passed_barrier_ || instruction.opcode.effect == kernel::Effect::barrier;
  for (std::size_t i = 0; i < instruction.results.size(); ++i)
    write(instruction.results[i], i == 0 ? first : second, instruction.opcode);
}

}  // namespace holdfast::detail::analysis
