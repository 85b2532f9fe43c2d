#include "check/trial.hpp"

#include <set>

#include "check/threads.hpp"

namespace holdfast::detail::check {
namespace {

using ptx::Digits;
using ptx::Touch;
using ptx::Wide;

constexpr std::size_t most_stores_compared = 128;
constexpr std::size_t most_reads_kept = 1024;
constexpr std::size_t most_collisions = 8;
constexpr std::size_t most_refusals = 32;
constexpr std::int64_t steps_for_a_search = 256;

class Judge {
  using Kind = Mistake::Kind;

 public:
  Judge(const Trial& trial, std::int64_t& budget) : trial_(trial), budget_(budget) {
    verdict_.stores.resize(trial.arguments.size());
    verdict_.first_stores = verdict_.stores;
  }

  Verdict run() && {
    verdict_.doubts = for_each_touch(
        trial_.defendant->slice, trial_.grid, trial_.arguments, budget_, [&](const Touch& touch) {
          trial_.aim == Aim::findings ? check_range(touch) : check_order(touch);
          if (trial_.aim == Aim::findings) check_alignment(touch);
          keep(touch);
        });
    for (auto& [key, mistake] : lowest_) verdict_.mistakes.push_back(std::move(mistake));
    if (trial_.aim == Aim::findings) find_collisions();
    return std::move(verdict_);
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
    const Mistake found = mistake_in(touch, kind, trial_.grid, *thread);
    const bool is_ahead = kind == Kind::outside && found.offset < 0;
    Mistake& kept =
        lowest_.try_emplace({touch.argument, kind, touch.writes, !is_ahead}, found).first->second;
    if (is_before(*thread, kept.thread)) kept = found;
  }

  void check_range(const Touch& touch) {
    const Rights& rights = trial_.rights[touch.argument];
    const auto lies_in = [&](const Spans& spans, Wide low, Wide high) {
      return spans.covers(low, high + touch.bytes);
    };
    const auto all = touch.offset.over(touch.box);
    if (lies_in(touch.writes ? rights.writable : rights.readable, all.low, all.high)) return;
    const auto look_for = [&](Kind kind, const OffsetTest& test) {
      note(touch, kind,
           search([&](std::int64_t& left) { return lowest_thread(touch, test, left); }));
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
    const Spans& ordered = trial_.rights[touch.argument].ordered;
    // A load that only ends outside may use none of that, so look for one that starts there too.
    for (const std::size_t bytes : {touch.bytes, std::size_t{1}}) {
      const OffsetTest is_outside = [&](Wide low, Wide high) {
        return !ordered.covers(low, high + bytes);
      };
      const auto thread =
          search([&](std::int64_t& left) { return lowest_thread(touch, is_outside, left); });
      if (!thread) return;
      if (verdict_.mistakes.size() < most_refusals * (touch.writes ? 2 : 1))
        verdict_.mistakes.push_back(mistake_in(touch, Kind::outside, trial_.grid, *thread));
      if (touch.writes || touch.bytes == 1) return;
    }
  }

  void check_alignment(const Touch& touch) {
    const Rights& rights = trial_.rights[touch.argument];
    note(touch, Kind::misaligned,
         misaligned_thread(touch, rights.residue, std::min(touch.alignment, rights.alignment)));
  }

  [[nodiscard]] const ptx::Instruction& instruction_of(const Touch& touch) const {
    return std::get<ptx::Instruction>((*trial_.defendant->listing.kernel->body)[touch.statement]);
  }

  void keep(const Touch& touch) {
    std::vector<Touch>& compared = touch.writes ? stores_ : loads_;
    if (compared.size() < most_stores_compared) compared.push_back(touch);
    if (!trial_.rights[touch.argument].is_scratch) return;
    const ptx::Instruction& instruction = instruction_of(touch);
    const bool reads = instruction.root() != "st" && !instruction.has(".exch");
    if (reads && verdict_.reads.size() < most_reads_kept)
      verdict_.reads.emplace_back(touch).writes = false;
    if (!touch.writes) return;
    const auto [low, high] = touch.offset.over(touch.box);
    verdict_.stores[touch.argument].add(low, high + touch.bytes);
    if (!reads && !touch.follows_read)
      verdict_.first_stores[touch.argument].add(low, high + touch.bytes);
  }

  /// A collision of affine stores nearly always shows at a corner of one of them.
  static std::set<Digits> corners_of(const ptx::Box& box) {
    std::set corners{box.low, box.high};
    for (std::size_t digit = 0; digit < box.low.size(); ++digit) {
      Digits corner = box.low;
      corner.at(digit) = box.high.at(digit);
      corners.insert(corner);
    }
    return corners;
  }

  void find_collisions() {
    const ptx::Listing& listing = trial_.defendant->listing;
    if (listing.may_take_turns || trial_.grid.threads() == trial_.grid.block_size()) return;
    std::erase_if(stores_,
                  [&](const Touch& store) { return instruction_of(store).root() != "st"; });
    for (const std::vector<Touch>* rivals : {&stores_, &loads_}) {
      std::vector<ptx::Affine::Range> ranges;
      ranges.reserve(rivals->size());
      for (const Touch& rival : *rivals) ranges.push_back(rival.offset.over(rival.box));
      for (const Touch& store : stores_) {
        for (const Digits& thread : corners_of(store.box)) {
          if (verdict_.collisions.size() == most_collisions) return;
          if (find_rival(store, thread, *rivals, ranges)) break;
        }
      }
    }
  }

  bool find_rival(const Touch& store, const Digits& thread, std::span<const Touch> rivals,
                  std::span<const ptx::Affine::Range> ranges) {
    const Rights& own = trial_.rights[store.argument];
    const Wide offset = store.offset.at(thread);
    budget_ -= std::ssize(rivals) / 32;
    for (std::size_t i = 0; i < rivals.size() && own.writable.covers(offset, offset + store.bytes);
         ++i) {
      const Rights& other = trial_.rights[rivals[i].argument];
      const Wide there = offset + own.distance - other.distance;
      if (other.neighbour != own.neighbour || there < ranges[i].low || there > ranges[i].high)
        continue;
      const auto rival = search([&](std::int64_t& left) {
        return thread_of_other_block(rivals[i], there, thread, left);
      });
      if (!rival) continue;
      verdict_.collisions.push_back(
          {thread, *rival, store.argument, static_cast<std::int64_t>(offset),
           std::min(store.bytes, rivals[i].bytes), store.statement, !rivals[i].writes});
      return true;
    }
    return false;
  }

  const Trial& trial_;
  std::int64_t& budget_;
  Verdict verdict_;
  std::map<std::tuple<std::size_t, Kind, bool, bool>, Mistake> lowest_;
  std::vector<Touch> stores_;
  std::vector<Touch> loads_;
};

}  // namespace

Verdict judge(const Trial& trial, std::int64_t& budget) { return Judge(trial, budget).run(); }

Mistake mistake_in(const Touch& touch, Mistake::Kind kind, const ptx::Grid& grid,
                   const Digits& thread) {
  return {.kind = kind,
          .argument = static_cast<ir::Id>(touch.argument),
          .offset = static_cast<std::int64_t>(touch.offset.at(thread)),
          .bytes = kind == Mistake::Kind::misaligned ? touch.alignment : touch.bytes,
          .writes = touch.writes,
          .grid = grid,
          .thread = thread,
          .statement = touch.statement};
}

}  // namespace holdfast::detail::check
