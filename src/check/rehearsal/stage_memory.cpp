// The values in a stage's memory.
#include <random>

#include "analysis/interpreter/compute.hpp"
#include "check/rehearsal/stage.hpp"

namespace holdfast::detail::check {
namespace {

constexpr std::uint64_t word_bytes = 4;
constexpr Range all_shared{analysis::shared_window, ~std::uint64_t{0}};

/// Calls `visit(word, first, end)` for the bytes of each word in a range.
void for_each_word(std::uint64_t address, std::size_t bytes, const auto& visit) {
  for (std::uint64_t word = address - address % word_bytes; word < address + bytes;
       word += word_bytes)
    visit(word, std::max(word, address) - word,
          std::min(word + word_bytes, address + bytes) - word);
}

std::uint8_t mask_of(std::uint64_t first, std::uint64_t end) {
  return static_cast<std::uint8_t>((1U << end) - (1U << first));
}

}  // namespace

void Stage::forget_targets_of(const Instruction& access) {
  const kernel::Space space = access.opcode.space;
  if (!access.opcode.writes || space == kernel::Space::local || space == kernel::Space::parameter)
    return;
  const analysis::ArgumentAccess* const traced = script_.check.kernel->access_of(access);
  ++age_;
  if (traced != nullptr && !traced->is_ambiguous) {
    for (const std::size_t argument : traced->arguments)
      forgotten_[script_.arguments[argument]] = age_;
    for (const Range& range : script_.others) forgotten_[range] = age_;
    return;
  }
  if (space != kernel::Space::global) forgotten_[all_shared] = age_;
  if (space != kernel::Space::shared) forgotten_[{0, all_shared.begin}] = age_;
}

std::uint32_t Stage::forgotten_at(std::uint64_t address) const {
  std::uint32_t latest = 0;
  for (const auto& [range, age] : forgotten_) {
    if (range.begin < address + word_bytes && address < range.end) latest = std::max(latest, age);
  }
  return latest;
}

Stage::Cell& Stage::cell_at(std::uint64_t word) {
  const bool is_shared = all_shared.has(word);
  const auto [entry, is_new] = (is_shared ? shared_ : global_).try_emplace(word);
  Cell& cell = entry->second;
  for (std::size_t i = 0; is_new && i < word_bytes; ++i) {
    const std::optional<std::uint8_t> given = is_shared ? std::nullopt : contents_.at(word + i);
    cell.bytes.at(i) = given ? std::int16_t{*given} : is_shared ? unwritten_byte : unknown_byte;
  }
  if (is_new && is_shared) cell.age = age_of_block_;
  if (cell.age < age_ && cell.age < forgotten_at(word)) cell.bytes.fill(unknown_byte);
  cell.age = age_;
  return cell;
}

/// By its address, so that it is the same whichever thread looks first.
void Stage::make_up(std::uint64_t address, const kernel::Opcode& opcode) {
  if (!seed_) return;
  std::minstd_rand random(static_cast<unsigned>(address % 1'000'003) + 1);
  random.discard(2);
  const std::uint64_t number = 1 + random() % 127;
  const auto bits_of = [&](std::uint64_t small) {
    return opcode.type.is_float()
               ? analysis::float_bits(1 + static_cast<double>(small) / 128, opcode.type.bytes)
               : small;
  };
  for (std::size_t i = 0; i < opcode.type.bytes; ++i) {
    std::int16_t& byte =
        cell_at((address + i) / word_bytes * word_bytes).bytes.at((address + i) % word_bytes);
    if (byte == unknown_byte) byte = static_cast<std::int16_t>(bits_of(number) >> (8 * i) & 0xFFU);
  }
}

analysis::Word Stage::load(std::uint64_t address, const kernel::Opcode& opcode,
                           std::uint64_t thread) {
  if (address + opcode.type.bytes <= used_.begin || address >= used_.end) return 0;
  make_up(address, opcode);
  Word bits = 0;
  bool is_unwritten = true;
  for_each_word(
      address, opcode.type.bytes, [&](std::uint64_t word, std::uint64_t first, std::uint64_t end) {
        Cell& cell = cell_at(word);
        if (!opcode.writes)
          note_deed(word, cell,
                    {access_, thread, 0, mask_of(first, end), Answer::no, cell.bytes, is_of_flag_});
        for (std::uint64_t i = first; i < end; ++i) {
          const std::int16_t byte = cell.bytes.at(i);
          is_unwritten = is_unwritten && byte == unwritten_byte;
          bits = bits && byte >= 0 ? Word(*bits | std::uint64_t{static_cast<std::uint8_t>(byte)}
                                                      << (8 * (word + i - address)))
                                   : Word();
        }
      });
  // Part of a vector may be padding, and a volatile load may count on lanes that run in step.
  for_each_word(used_.begin, is_unwritten ? used_.end - used_.begin : 0,
                [&](std::uint64_t word, std::uint64_t first, std::uint64_t) {
                  is_unwritten = is_unwritten && cell_at(word).bytes.at(first) == unwritten_byte;
                });
  if (!is_unwritten || opcode.has("volatile")) return bits;
  if (!undefined)
    (undefined = mistake_at(*access_, used_.begin, thread))->kind = Mistake::Kind::unwritten;
  if (!seed_) return std::nullopt;
  return opcode.type.is_float()
             ? analysis::float_bits(*seed_ == 0 ? -999.5 : 999.5, opcode.type.bytes)
             : 1 + 99 * *seed_;
}

void Stage::store(std::uint64_t address, const kernel::Opcode& opcode, std::uint64_t thread,
                  Word word) {
  make_up(address, opcode);
  for_each_word(
      address, opcode.type.bytes, [&](std::uint64_t start, std::uint64_t first, std::uint64_t end) {
        Cell& cell = cell_at(start);
        const WordBytes before = cell.bytes;
        for (std::uint64_t i = first; i < end; ++i)
          cell.bytes.at(i) =
              word ? static_cast<std::int16_t>(*word >> (8 * (start + i - address)) & 0xFFU)
                   : unknown_byte;
        cell.is_stored = true;
        const std::uint8_t mask = mask_of(first, end);
        // Shared memory is there to pass values on, so it is chance if a computed one is as before.
        const bool is_news = all_shared.has(start) && !roles_.of(*access_).stores_uniform;
        note_deed(
            start, cell,
            {access_, thread, 0, mask, is_news ? Answer::yes : differ(before, cell.bytes, mask),
             cell.bytes, is_of_flag_});
      });
}

void Stage::leave_stores_in(Contents& contents) const {
  for (const auto& [range, age] : forgotten_) contents.forget(range);
  for (const auto& [word, cell] : global_) {
    if (!cell.is_stored || variable_at(word).first != nullptr) continue;
    if (forgotten_at(word) > 0 || std::ranges::min(cell.bytes) < 0) {
      contents.forget({word, word + word_bytes});
    } else {
      contents.put(word, {cell.bytes.begin(), cell.bytes.end()});
    }
  }
}

bool Stage::stored_otherwise_than(const Stage& other) const {
  return std::ranges::any_of(global_, [&](const auto& entry) {
    const auto twin = other.global_.find(entry.first);
    const auto has_it = [&](const Range& range) { return range.has(entry.first); };
    return entry.second.is_stored && std::ranges::none_of(script_.of_structs, has_it) &&
           twin != other.global_.end() &&
           differ(entry.second.bytes, twin->second.bytes, ~0U) == Answer::yes;
  });
}

}  // namespace holdfast::detail::check
