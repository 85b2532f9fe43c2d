// Takes the threads of a block in turn, and lets them meet.
#include "analysis/interpreter/interpreter.hpp"

#include <bit>
#include <numeric>
#include <random>

#include "analysis/interpreter/compute.hpp"
#include "analysis/interpreter/thread.hpp"

namespace holdfast::detail::analysis {
namespace {

constexpr std::size_t warp_size = 32;
// So that a thread that spins lets others on.
constexpr std::size_t instructions_in_a_turn = 1U << 12U;

using Answer = std::pair<Word, Word>;

/// The lanes that meet, and what each of them gives.
struct Meeting {
  const Opcode& opcode;
  Observer* observer;
  std::uint32_t lanes = 0;
  std::array<Word, warp_size> given{};

  [[nodiscard]] Word lanes_with(Word wanted) const {
    std::uint32_t found = 0;
    for (std::size_t lane = 0; lane < warp_size; ++lane) {
      if ((lanes >> lane & 1U) != 0 && !given.at(lane)) return std::nullopt;
      found |= (lanes >> lane & 1U) != 0 && given.at(lane) == wanted ? 1U << lane : 0U;
    }
    return found;
  }

  [[nodiscard]] Answer shuffled(Thread& thread, std::uint64_t lane) const {
    const Word b = thread.input(1), c = thread.input(2);
    if (!b || !c) return {};
    const std::uint64_t step = *b & 31U, segment = *c >> 8U & 31U,
                        limit = (lane & segment) | (*c & 31U & ~segment);
    const std::uint64_t from = opcode.has("up")     ? lane - step
                               : opcode.has("down") ? lane + step
                               : opcode.has("bfly") ? lane ^ step
                                                    : (lane & segment) | (step & ~segment);
    const bool is_valid = opcode.has("up") ? lane >= step && from >= limit : from <= limit;
    if (is_valid && (lanes >> from & 1U) == 0 && observer != nullptr)
      return {observer->notice({Misstep::Kind::absent_lane, thread.waits_at(), thread.number(),
                                thread.number() - lane + from}),
              1};
    return {given.at(is_valid ? from : lane), is_valid};
  }

  [[nodiscard]] Answer answer(Thread& thread, std::size_t lane) const {
    if (opcode.op == Op::shfl) return shuffled(thread, lane);
    if (opcode.op == Op::redux) {
      Word all = given.at(static_cast<std::size_t>(std::countr_zero(lanes)));
      for (std::uint32_t rest = lanes & (lanes - 1); rest != 0; rest &= rest - 1) {
        const Word next = given.at(static_cast<std::size_t>(std::countr_zero(rest)));
        all = all && next ? combine(opcode, *all, *next, 0) : Word();
      }
      return {all, {}};
    }
    const Word found = lanes_with(opcode.op == Op::vote && !opcode.has("uni") ? 1 : given.at(lane));
    if (!found) return {};
    if (opcode.op == Op::match)
      return {opcode.has("any") || found == lanes ? *found : 0, found == lanes};
    return {opcode.has("ballot")                                 ? *found
            : (opcode.has("any") ? *found != 0 : found == lanes) ? 1
                                                                 : 0,
            {}};
  }
};

[[noreturn]] void stop(Observer* observer, Misstep::Kind kind, const Thread& thread,
                       const Thread& other, const char* why) {
  if (observer != nullptr)
    observer->notice({kind, thread.waits_at(), thread.number(), other.number(), other.waits_at()});
  throw Stopped{why};
}

std::span<Thread> warp_of(std::span<Thread> threads, std::size_t thread) {
  const std::span rest = threads.subspan(thread / warp_size * warp_size);
  return rest.first(std::min(warp_size, rest.size()));
}

/// Returns a lane that this one names and that has not come, if there is one. Those that have ended
/// need not.
const Thread* meet_in_warp(std::span<Thread> warp, Thread& first, Observer* observer) {
  const Instruction& instruction = *first.waits_at();
  const Word mask =
      instruction.inputs.empty() ? Word() : first.input(instruction.inputs.size() - 1);
  if (!mask || !instruction.opcode.has("sync"))
    throw Stopped{"its lanes meet under an unknown mask"};
  if ((*mask >> (&first - warp.data()) & 1U) == 0)
    stop(observer, Misstep::Kind::not_in_mask, first, first, "a lane is missing from its own mask");
  Meeting meeting{instruction.opcode, observer};
  for (std::size_t lane = 0; lane < warp.size(); ++lane) {
    if ((*mask >> lane & 1U) == 0 || warp[lane].has_ended()) continue;
    const Instruction* const own = warp[lane].waits_at();
    if (own == nullptr || own->opcode.spelling() != instruction.opcode.spelling())
      return &warp[lane];
    const Word own_mask = warp[lane].input(own->inputs.size() - 1);
    if (!own_mask) throw Stopped{"its lanes meet under an unknown mask"};
    if (((*own_mask ^ *mask) & ~0U) != 0) return &warp[lane];
    meeting.lanes |= 1U << lane;
    meeting.given.at(lane) = warp[lane].input(0);
  }
  for (std::size_t lane = 0; lane < warp.size(); ++lane) {
    if ((meeting.lanes >> lane & 1U) == 0) continue;
    const auto [word, predicate] = meeting.answer(warp[lane], lane);
    warp[lane].resume(word, predicate);
  }
  if (observer != nullptr) observer->meet_in_warp(warp[0].number(), meeting.lanes);
  return nullptr;
}

/// All that have not ended are waiting, and none can meet its warp. Returns the first of them, once
/// it is clear that they can go on together; null if there is none.
const Thread* first_at_barrier(std::span<Thread> threads, Observer* observer) {
  using enum Misstep::Kind;
  constexpr const char* are_apart = "its threads wait for one another at different places";
  for (const Thread& thread : threads) {
    const Instruction* const own = thread.waits_at();
    if (own == nullptr || own->opcode.effect != kernel::Effect::barrier) continue;
    const bool reduces = own->opcode.has("red");
    if (own->inputs.size() != (reduces ? 2U : 1U) || (!reduces && !own->opcode.has("sync")))
      throw Stopped{"it has the instruction " + own->opcode.spelling()};
  }
  const Thread* first = nullptr;
  for (std::size_t i = 0; i < threads.size(); ++i) {
    const Instruction* const own = threads[i].waits_at();
    if (own == nullptr) continue;
    if (own->opcode.effect == kernel::Effect::warp)
      stop(observer, never_comes, threads[i],
           *meet_in_warp(warp_of(threads, i), threads[i], observer), are_apart);
    if (first == nullptr) first = &threads[i];
  }
  for (std::size_t i = 0; i < threads.size(); i += warp_size) {
    const std::span warp = warp_of(threads, i);
    const auto own = std::ranges::find_if(warp, &Thread::waits_at);
    if (own == warp.end()) continue;
    // Other warps may come to the same barrier by other instructions.
    const Instruction& barrier = *own->waits_at();
    if (barrier.inputs[0] != first->waits_at()->inputs[0] ||
        barrier.opcode.spelling() != first->waits_at()->opcode.spelling() ||
        (observer == nullptr && &barrier != first->waits_at()))
      throw Stopped{are_apart};
    const bool is_aligned =
        barrier.opcode.spelling().starts_with("bar.") || barrier.opcode.has("aligned");
    for (const Thread& lane : warp) {
      if (lane.waits_at() != nullptr && lane.waits_at() != &barrier)
        stop(is_aligned ? observer : nullptr, other_barrier, *own, lane, are_apart);
      if (observer != nullptr && is_aligned && lane.has_gone_round(*own))
        stop(observer, skipped_barrier, *own, lane, are_apart);
    }
  }
  return first;
}

void meet_in_block(std::span<Thread> threads, Observer* observer) {
  const Thread* const first = first_at_barrier(threads, observer);
  if (first == nullptr) return;
  const Instruction* const barrier = first->waits_at();
  std::uint64_t count = 0;
  Word votes = 0;
  for (Thread& thread : threads) {
    if (thread.waits_at() == nullptr || !barrier->opcode.has("red")) continue;
    ++count;
    votes = votes && thread.input(1) ? Word(*votes + *thread.input(1)) : Word();
  }
  if (observer != nullptr) observer->meet_in_block();
  if (votes && !barrier->opcode.has("popc"))
    votes = barrier->opcode.has("and") ? *votes == count : *votes != 0;
  for (Thread& thread : threads) {
    if (thread.waits_at() != nullptr) thread.resume(votes);
  }
}

/// In order, without `random`.
std::vector<std::uint64_t> shuffled_numbers(std::uint64_t count, std::minstd_rand* random) {
  std::vector<std::uint64_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  if (random != nullptr) std::ranges::shuffle(numbers, *random);
  return numbers;
}

void run_block(Machine& machine, std::uint64_t block, std::minstd_rand* random) {
  const Grid& grid = machine.invocation.grid;
  machine.shared = Bytes(machine.shared.size());
  machine.dynamic_shared = Bytes(machine.invocation.shared_bytes);
  std::vector<Thread> threads;
  threads.reserve(grid.block_size());
  while (threads.size() < grid.block_size())
    threads.emplace_back(machine, grid.thread(block * grid.block_size() + threads.size()));
  while (!std::ranges::all_of(threads, &Thread::has_ended)) {
    machine.budget -= std::ssize(threads) / 4;
    bool can_go_on = false;
    for (const std::uint64_t i : shuffled_numbers(threads.size(), random)) {
      Thread& thread = threads[i];
      thread.run(instructions_in_a_turn);
      can_go_on = can_go_on || (thread.waits_at() == nullptr && !thread.has_ended());
    }
    for (std::size_t i = 0; i < threads.size(); ++i) {
      if (threads[i].waits_at() == nullptr ||
          threads[i].waits_at()->opcode.effect != kernel::Effect::warp)
        continue;
      can_go_on =
          meet_in_warp(warp_of(threads, i), threads[i], machine.observer) == nullptr || can_go_on;
    }
    if (!can_go_on) meet_in_block(threads, machine.observer);
  }
}

}  // namespace

Bytes::Bytes(std::string_view known) {
  for (const char byte : known) cells_.push_back(static_cast<unsigned char>(byte));
}

Word Bytes::load(std::uint64_t offset, std::size_t count) const {
  if (offset > size() || count > size() - offset) throw Stopped{"it loads from outside its memory"};
  std::uint64_t bits = 0;
  for (std::size_t i = count; i-- > 0;) {
    if (cells_[offset + i] < 0 || i >= 8) return std::nullopt;
    bits = bits << 8U | static_cast<std::uint64_t>(cells_[offset + i]);
  }
  return bits;
}

void Bytes::store(std::uint64_t offset, std::size_t count, Word word) {
  if (offset > size() || count > size() - offset) throw Stopped{"it stores outside its memory"};
  for (std::size_t i = 0; i < count; ++i)
    cells_[offset + i] =
        word && i < 8 ? static_cast<std::int16_t>(*word >> (8 * i) & 0xFFU) : std::int16_t{-1};
}

std::string interpret(const Invocation& invocation, GlobalMemory& memory, unsigned seed,
                      std::int64_t& budget) try {
  Machine machine{invocation, memory, budget};
  std::minstd_rand random(seed + 1);
  for (const std::uint64_t block :
       shuffled_numbers(invocation.grid.threads() / invocation.grid.block_size(), &random))
    run_block(machine, block, &random);
  return {};
} catch (const Stopped& stopped) {
  return stopped.why;
}

std::string observe(const Invocation& invocation, Observer& observer, std::int64_t& budget) try {
  constexpr std::int64_t steps_for_a_thread = 8;
  Machine machine{invocation, observer, budget, nullptr, &observer};
  while (const std::optional<std::uint64_t> block = observer.next_block()) {
    budget -= steps_for_a_thread * static_cast<std::int64_t>(invocation.grid.block_size());
    run_block(machine, *block, nullptr);
  }
  return {};
} catch (const Stopped& stopped) {
  return stopped.why;
}

std::string interpret_alone(const Invocation& invocation, const Digits& thread,
                            const Solitude& solitude, GlobalMemory& memory,
                            std::int64_t& budget) try {
  Machine machine{invocation, memory, budget, &solitude};
  Thread(machine, thread).run(~std::size_t{0});
  return {};
} catch (const Stopped& stopped) {
  return stopped.why;
}

}  // namespace holdfast::detail::analysis
