#include "check/rehearsal/races.hpp"

#include <algorithm>
#include <tuple>

#include "analysis/interpreter/detours.hpp"

namespace holdfast::detail::check {
namespace {

using analysis::is_strong;

constexpr std::uint64_t warp_size = 32;

/// Of each sort, two deeds are kept: a later thread is at most one of their two.
int sort_of(const Deed& deed) {
  return (!deed.writes()               ? 0
          : deed.changes == Answer::no ? 2
                                       : 4) +
         (is_strong(deed.instruction->opcode) ? 1 : 0);
}

/// Whether some order of the two gives another result.
Answer matters(const Deed& a, const Deed& b) {
  if ((a.writes() || a.rereads) && (b.writes() || b.rereads))
    return differ(a.left, b.left, a.mask & b.mask);
  return a.writes() ? a.changes : b.changes;
}

bool sets_flag(const Deed& store, const Deed& load) {
  return store.writes() && !load.writes() && store.is_of_flag && load.is_of_flag;
}

/// The compare-and-swap will find out if the load was stale.
bool is_guess_for(const Deed& load, const Deed& other) {
  return !load.writes() && other.instruction->opcode.has("cas");
}

}  // namespace

Answer differ(const WordBytes& a, const WordBytes& b, unsigned mask) {
  Answer answer = Answer::no;
  for (std::size_t i = 0; i < a.size(); ++i) {
    if ((mask >> i & 1U) == 0) continue;
    const bool is_known = a[i] != unknown_byte && b[i] != unknown_byte;
    const bool is_first = a[i] == unwritten_byte || b[i] == unwritten_byte;
    answer = std::max(answer, is_first || (is_known && a[i] != b[i]) ? Answer::yes
                              : is_known                             ? Answer::no
                                                                     : Answer::unknown);
  }
  return answer;
}

void Races::begin_block(std::uint64_t block) {
  first_thread_ = block * block_size_;
  last_barrier_ = 0;
  clocks_.clear();
}

Races::Clocks& Races::clocks_of(std::uint64_t thread) {
  clocks_.resize(block_size_);
  return clocks_[thread - first_thread_];
}

void Races::meet_in_block() {
  last_barrier_ = ++now_;
  if (clocks_.empty()) return;
  const std::uint32_t acquired = std::ranges::max_element(clocks_, {}, &Clocks::acquired)->acquired;
  for (Clocks& own : clocks_) own.acquired = acquired;
}

void Races::meet_in_warp(std::uint64_t first_thread, std::uint32_t lanes) {
  Clocks joined;
  ++now_;
  for (std::uint64_t lane = 0; lane < warp_size; ++lane) {
    if ((lanes >> lane & 1U) == 0) continue;
    const Clocks& own = clocks_of(first_thread + lane);
    joined.acquired = std::max(joined.acquired, own.acquired);
    for (std::size_t i = 0; i < warp_size && lanes != ~0U; ++i)
      joined.lanes[i] = std::max(joined.lanes[i], own.lanes[i]);
    joined.lanes[lane] = now_;
  }
  for (std::uint64_t lane = 0; lane < warp_size; ++lane) {
    if ((lanes >> lane & 1U) == 0) continue;
    Clocks& own = clocks_of(first_thread + lane);
    std::tie(own.acquired, own.lanes) = std::tie(joined.acquired, joined.lanes);
  }
}

/// Which flag a thread sets or reads is not followed, so this sees more order than there may be.
void Races::synchronise(const kernel::Opcode& opcode, std::uint64_t thread, bool is_result_used) {
  using kernel::Op;
  if (is_result_used && opcode.is_any({Op::ld, Op::atom}) && is_strong(opcode))
    clocks_of(thread).acquired = ++now_;
  if (opcode.op != Op::fence && !opcode.has_any({"release", "acq_rel"})) return;
  const auto release = [&](std::uint64_t other, std::uint32_t time) {
    std::uint32_t& near = clocks_of(other).released_in_block;
    near = std::max(near, time);
    if (!opcode.has("cta")) released_[other] = std::max(released_[other], time);
  };
  // A store that releases is itself made just after this.
  release(thread, ++now_);
  const std::uint64_t first_lane = thread - (thread - first_thread_) % warp_size;
  for (std::uint64_t lane = 0; lane < warp_size; ++lane) {
    if (const std::uint32_t time = clocks_of(thread).lanes[lane]) release(first_lane + lane, time);
  }
  if (!opcode.has("cta")) released_by_blocks_[thread / block_size_] = last_barrier_;
}

bool Races::is_ordered(const Deed& earlier, const Deed& later) const {
  const std::uint64_t own = later.thread - first_thread_, other = earlier.thread - first_thread_;
  const bool is_near = other < block_size_;
  if (own == other || (is_near && earlier.time < last_barrier_)) return true;
  if (clocks_.empty()) return false;
  const Clocks& clocks = clocks_[own];
  if (is_near && own / warp_size == other / warp_size &&
      clocks.lanes[other % warp_size] > earlier.time)
    return true;
  if (clocks.acquired < earlier.time) return false;
  // It may be the very access that this thread has seen, as before a counter is reset.
  if (earlier.writes() && is_strong(earlier.instruction->opcode) &&
      !is_strong(later.instruction->opcode))
    return true;
  if (is_near) return clocks_[other].released_in_block > earlier.time;
  const auto has_released = [&](const auto& times, std::uint64_t key) {
    const auto found = times.find(key);
    return found != times.end() && found->second > earlier.time;
  };
  return has_released(released_, earlier.thread) ||
         has_released(released_by_blocks_, earlier.thread / block_size_);
}

bool Races::are_both_atomic(const Deed& a, const Deed& b) const {
  const bool are_near = a.thread / block_size_ == b.thread / block_size_;
  return std::ranges::all_of(std::array{a.instruction, b.instruction}, [&](const auto* one) {
    return is_strong(one->opcode) && (are_near || !one->opcode.has("cta"));
  });
}

void Races::keep(const Deed& deed, std::vector<Deed>& history) const {
  Deed* worst = nullptr;
  int alike = 0;
  // One of another block can race with the most, and one before the last barrier with the fewest.
  const auto worth = [&](const Deed& one) {
    return std::tuple(one.thread != deed.thread, one.thread - first_thread_ >= block_size_,
                      one.time);
  };
  for (Deed& one : history) {
    if (sort_of(one) != sort_of(deed)) continue;
    ++alike;
    if (worst == nullptr || worth(one) < worth(*worst)) worst = &one;
  }
  const bool replaces =
      worst != nullptr && (alike > 1 || (worst->thread == deed.thread && worst->mask == deed.mask));
  (replaces ? *worst : history.emplace_back(deed)) = deed;
}

std::optional<Races::Race> Races::add(Deed deed, std::vector<Deed>& history) {
  deed.time = ++now_;
  deed.rereads = !deed.writes() && std::ranges::any_of(history, [&](const Deed& one) {
    return one.thread == deed.thread && one.writes() && (one.mask & deed.mask) == deed.mask &&
           one.left == deed.left && one.time > last_barrier_;
  });
  std::optional<Race> worst;
  for (const Deed& earlier : history) {
    if ((earlier.mask & deed.mask) == 0 || !(earlier.writes() || deed.writes()) ||
        is_ordered(earlier, deed))
      continue;
    const Answer answer = matters(earlier, deed);
    const bool is_excused = is_guess_for(earlier, deed) || is_guess_for(deed, earlier) ||
                            sets_flag(earlier, deed) || sets_flag(deed, earlier);
    if (is_excused || are_both_atomic(earlier, deed)) {
      const auto is_volatile = [](const Deed& one) {
        return one.writes() && one.instruction->opcode.has("volatile");
      };
      has_excused = has_excused || (answer != Answer::no &&
                                    (is_excused || is_volatile(earlier) || is_volatile(deed)));
      continue;
    }
    if (answer > (worst ? worst->matters : Answer::no)) worst = {earlier, answer};
  }
  keep(deed, history);
  return worst;
}

}  // namespace holdfast::detail::check
