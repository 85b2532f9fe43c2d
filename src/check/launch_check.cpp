#include "check/launch_check.hpp"

#include "analysis/dependence.hpp"
#include "analysis/solver.hpp"

namespace holdfast::detail::check {
namespace {

using analysis::Digits;
using analysis::Touch;
using analysis::Wide;

constexpr std::size_t most_stores_compared = 128;
constexpr std::size_t most_reads_kept = 1024;
constexpr std::size_t most_collisions = 8;
constexpr std::size_t most_refusals = 32;
constexpr std::int64_t steps_for_a_search = 256;

/// Whether `a` has the lower number in its launch.
bool is_before(const Digits& a, const Digits& b) {
  return std::lexicographical_compare(a.rbegin(), a.rend(), b.rbegin(), b.rend());
}

/// One whose offset, plus `start`, is not a multiple of `alignment`.
std::optional<Digits> misaligned_thread(const Touch& touch, std::uint64_t start,
                                        std::size_t alignment) {
  const auto is_misaligned = [&](const Digits& thread) {
    return (touch.offset.at(thread) + start) % alignment != 0;
  };
  if (is_misaligned(touch.box.low)) return touch.box.low;
  for (std::size_t digit = 0; digit < analysis::axes; ++digit) {
    Digits next = touch.box.low;
    if (++next.at(digit) <= touch.box.high.at(digit) && is_misaligned(next)) return next;
  }
  return std::nullopt;
}

class Checker {
  using Kind = Mistake::Kind;

 public:
  Checker(const LaunchCheck& check, std::int64_t& budget) : check_(check), budget_(budget) {
    result_.stores.resize(check.arguments.size());
    result_.first_stores = result_.stores;
  }

  CheckResult run() && {
    result_.unknowns =
        for_each_touch(check_.checked->slice, check_, budget_, [&](const Touch& touch) {
          check_.aim == Aim::findings ? check_range(touch) : check_order(touch);
          if (check_.aim == Aim::findings) check_alignment(touch);
          keep(touch);
        });
    for (auto& [key, mistake] : lowest_) result_.mistakes.push_back(std::move(mistake));
    if (check_.aim == Aim::findings) find_collisions();
    return std::move(result_);
  }

 private:
  /// Each search has a little time of its own, so that one begun as the budget ends is not in vain.
  std::optional<Digits> search(const auto& find) {
    std::int64_t left = steps_for_a_search;
    const std::optional<Digits> thread = find(left);
    budget_ -= steps_for_a_search - left;
    return thread;
  }

  void note(const Touch& touch, Kind kind, const std::optional<Digits>& thread) {
    if (!thread) return;
    const Mistake found = mistake_in(touch, kind, check_.grid, *thread);
    const bool is_ahead = kind == Kind::outside && found.offset < 0;
    Mistake& kept =
        lowest_.try_emplace({touch.argument, kind, touch.writes, !is_ahead}, found).first->second;
    if (is_before(*thread, kept.thread)) kept = found;
  }

  void check_range(const Touch& touch) {
    const Rights& rights = check_.rights[touch.argument];
    const auto lies_in = [&](const Spans& spans, Wide low, Wide high) {
      return spans.covers(low, high + touch.bytes);
    };
    const auto all = touch.offset.over(touch.box);
    if (lies_in(touch.writes ? rights.writable : rights.readable, all.low, all.high)) return;
    const auto look_for = [&](Kind kind, const analysis::RangeTest& test) {
      note(touch, kind, search([&](std::int64_t& left) {
             return lowest_thread(touch.offset, touch.box, test, left);
           }));
    };
    look_for(Kind::outside, [&](Wide low, Wide high) {
      return low < 0 && !lies_in(rights.readable, low, std::min<Wide>(high, -1));
    });
    look_for(Kind::outside, [&](Wide low, Wide high) {
      return high >= 0 && !lies_in(rights.readable, std::max<Wide>(low, 0), high);
    });
    if (!touch.writes) return;
    look_for(Kind::read_only, [&](Wide low, Wide high) {
      return !lies_in(rights.writable, low, high) &&
             (low == high ? lies_in(rights.readable, low, high)
                          : rights.readable.meets(low, high + 1));
    });
  }

  void check_order(const Touch& touch) {
    const Spans& ordered = check_.rights[touch.argument].ordered;
    // A load that only ends outside may use none of that, so look for one that starts there too.
    for (const std::size_t bytes : {touch.bytes, std::size_t{1}}) {
      const analysis::RangeTest is_outside = [&](Wide low, Wide high) {
        return !ordered.covers(low, high + bytes);
      };
      const auto thread = search([&](std::int64_t& left) {
        return lowest_thread(touch.offset, touch.box, is_outside, left);
      });
      if (!thread) return;
      if (result_.mistakes.size() < most_refusals * (touch.writes ? 2 : 1))
        result_.mistakes.push_back(mistake_in(touch, Kind::outside, check_.grid, *thread));
      if (touch.writes || touch.bytes == 1) return;
    }
  }

  void check_alignment(const Touch& touch) {
    const Rights& rights = check_.rights[touch.argument];
    note(touch, Kind::misaligned,
         misaligned_thread(touch, rights.residue, std::min(touch.alignment, rights.alignment)));
  }

  void keep(const Touch& touch) {
    std::vector<Touch>& compared = touch.writes ? stores_ : loads_;
    if (compared.size() < most_stores_compared) compared.push_back(touch);
    if (!check_.rights[touch.argument].is_scratch) return;
    const kernel::Opcode& opcode = touch.instruction->opcode;
    const bool reads = opcode.op != kernel::Op::st && !opcode.has("exch");
    if (reads && result_.reads.size() < most_reads_kept)
      result_.reads.emplace_back(touch).writes = false;
    if (!touch.writes) return;
    const auto [low, high] = touch.offset.over(touch.box);
    result_.stores[touch.argument].add(low, high + touch.bytes);
    if (!reads && !touch.follows_read)
      result_.first_stores[touch.argument].add(low, high + touch.bytes);
  }

  /// A collision of affine stores nearly always shows at a corner of one of them.
  void find_collisions() {
    if (check_.kernel->may_take_turns || check_.grid.threads() == check_.grid.block_size()) return;
    std::erase_if(stores_, [&](const Touch& store) {
      return store.instruction->opcode.op != kernel::Op::st;
    });
    for (const std::vector<Touch>* rivals : {&stores_, &loads_}) {
      std::vector<analysis::Affine::Range> ranges;
      ranges.reserve(rivals->size());
      for (const Touch& rival : *rivals) ranges.push_back(rival.offset.over(rival.box));
      for (const Touch& store : stores_) {
        for (const Digits& thread : store.box.corners()) {
          if (result_.collisions.size() == most_collisions) return;
          if (find_rival(store, thread, *rivals, ranges)) break;
        }
      }
    }
  }

  bool find_rival(const Touch& store, const Digits& thread, std::span<const Touch> rivals,
                  std::span<const analysis::Affine::Range> ranges) {
    const Rights& own = check_.rights[store.argument];
    const Wide offset = store.offset.at(thread);
    budget_ -= std::ssize(rivals) / 32;
    for (std::size_t i = 0; i < rivals.size() && own.writable.covers(offset, offset + store.bytes);
         ++i) {
      const Rights& other = check_.rights[rivals[i].argument];
      const Wide there = offset + own.distance - other.distance;
      if (other.neighbour != own.neighbour || there < ranges[i].low || there > ranges[i].high)
        continue;
      const auto rival = search([&](std::int64_t& left) {
        return thread_of_other_block(rivals[i].offset, rivals[i].box, there, thread, left);
      });
      if (!rival) continue;
      result_.collisions.push_back(
          {thread, *rival, store.argument, static_cast<std::int64_t>(offset),
           std::min(store.bytes, rivals[i].bytes), store.instruction, !rivals[i].writes});
      return true;
    }
    return false;
  }

  const LaunchCheck& check_;
  std::int64_t& budget_;
  CheckResult result_;
  std::map<std::tuple<std::size_t, Kind, bool, bool>, Mistake> lowest_;
  std::vector<Touch> stores_;
  std::vector<Touch> loads_;
};

}  // namespace

CheckResult run_check(const LaunchCheck& check, std::int64_t& budget) {
  return Checker(check, budget).run();
}

Mistake mistake_in(const Touch& touch, Mistake::Kind kind, const analysis::Grid& grid,
                   const Digits& thread) {
  return {.kind = kind,
          .argument = static_cast<ir::Id>(touch.argument),
          .offset = static_cast<std::int64_t>(touch.offset.at(thread)),
          .bytes = kind == Mistake::Kind::misaligned ? touch.alignment : touch.bytes,
          .writes = touch.writes,
          .grid = grid,
          .thread = thread,
          .instruction = touch.instruction};
}

}  // namespace holdfast::detail::check
