#include "rewrite/specialise/loads_first.hpp"

#include <set>

#include "core/text.hpp"
#include "rewrite/specialise/hide.hpp"
#include "rewrite/specialise/low_bits.hpp"

namespace holdfast::detail::rewrite {
namespace {

constexpr std::size_t most_tests = 16;
/// The trips to memory that an instruction needs before it can run, if it cannot go early at all.
constexpr std::size_t in_place = ~std::size_t{0};

/// Accesses whose addresses differ by constants.
struct Family {
  Operand first;  // address
  std::uint32_t first_constant;
  bool is_early;
  // From `first`.
  std::int64_t begin = 0;
  std::int64_t end = 0;
  std::uint32_t offsets = 0;  // every bit that one has
  std::size_t widest = 0;
};

struct MemoryUse {
  std::size_t at;  // in the trace
  std::size_t family;
  std::uint32_t constant;
  std::size_t bytes;
};

class Reorderer {
 public:
  Reorderer(Builder& out, Trace trace, const LaunchFacts& facts, const Zeros& zeros,
            Overlap overlap)
      : out_(out), trace_(std::move(trace)), facts_(facts), zeros_(zeros), overlap_(overlap) {}

  std::optional<Reordered> run(std::vector<kernel::Value> conditions) && {
    for (std::size_t at = 0; at < trace_.size(); ++at) visit(at);
    if (std::ranges::any_of(conditions, [&](kernel::Value one) { return trips_for(one) > 0; }))
      return std::nullopt;
    Reordered result;
    is_gone_.resize(trace_.size());
    drop_covered_stores();
    for (const kernel::Value condition : conditions) pull(condition, result.tests);
    for (const auto& [stores, loads] : tested_)
      conditions.push_back(test(stores, loads, result.tests));
    std::ranges::stable_sort(early_loads_, {}, [&](std::size_t at) { return trips_[at]; });
    for (const std::size_t at : early_loads_) pull(at, result.rest);
    for (std::size_t at = 0; at < trace_.size(); ++at) pull(at, result.rest);
    result.conditions = std::move(conditions);
    return result;
  }

 private:
  enum class Relation : std::uint8_t { apart, same, unknown };

  [[nodiscard]] std::size_t trips_for(const Operand& input) const {
    const auto made = input.is_value() ? places_.find(input.index) : places_.end();
    return made != places_.end() ? trips_[made->second] : 0;
  }

  template <class Visit>
  static void for_each_need(const Traced& traced, const Visit& visit) {
    std::ranges::for_each(traced.instruction.inputs, visit);
    if (traced.guard) visit(*traced.guard);
  }

  [[nodiscard]] std::size_t trips_for_inputs(const Traced& traced) const {
    std::size_t most = 0;
    for_each_need(traced, [&](const Operand& input) { most = std::max(most, trips_for(input)); });
    return most;
  }

  void visit(std::size_t at) {
    const Traced& traced = trace_[at];
    bool is_early = false;
    if (traced.access != nullptr) {
      const MemoryUse use = use_at(at);
      is_early = traced.instruction.opcode.op == Op::ld && can_go_first(use);
      if (traced.access != nullptr) uses_.push_back(use);  // unless it has become a move
    }
    const std::size_t trips = trips_for_inputs(traced);
    trips_.push_back(is_early ? trips + 1 : traced.instruction.opcode.is_pure() ? trips : in_place);
    if (is_early) early_loads_.push_back(at);
    for (const kernel::Value result : traced.instruction.results) places_[result.id] = at;
    low_bits_.note(traced);
  }

  MemoryUse use_at(std::size_t at) {
    const Operand& address = trace_[at].instruction.inputs[0];
    const LowBits low = low_bits_(address);
    const auto [entry, is_new] =
        numbers_.try_emplace({low.terms, trace_[at].instruction.opcode.writes}, families_.size());
    if (is_new) families_.push_back({address, low.constant, trips_for(address) == 0});
    terms_.resize(families_.size(), &entry->first.first);
    Family& family = families_[entry->second];
    const auto offset = static_cast<std::int32_t>(low.constant - family.first_constant);
    const std::size_t bytes = trace_[at].instruction.opcode.bytes();
    family.begin = std::min<std::int64_t>(family.begin, offset);
    family.end = std::max(family.end, offset + static_cast<std::int64_t>(bytes));
    family.offsets |= static_cast<std::uint32_t>(offset);
    family.widest = std::max(family.widest, bytes);
    return {at, entry->second, low.constant, bytes};
  }

  [[nodiscard]] Relation relation(const MemoryUse& a, const MemoryUse& b) const {
    const analysis::ArgumentAccess &first = *trace_[a.at].access, &second = *trace_[b.at].access;
    const auto shares_memory = [&](std::size_t x) {
      return std::ranges::any_of(second.arguments, [&](std::size_t y) {
        return facts_.parameters[x].memory == facts_.parameters[y].memory;
      });
    };
    if (first.is_ambiguous || second.is_ambiguous) return Relation::unknown;
    if (std::ranges::none_of(first.arguments, shares_memory)) return Relation::apart;
    if (*terms_[a.family] != *terms_[b.family]) return Relation::unknown;
    if (b.constant - a.constant >= a.bytes && a.constant - b.constant >= b.bytes)
      return Relation::apart;
    return a.constant == b.constant && a.bytes == b.bytes && !facts_.has_huge_buffer
               ? Relation::same
               : Relation::unknown;
  }

  [[nodiscard]] bool can_test(const MemoryUse& store, const MemoryUse& load) const {
    return overlap_ == Overlap::tested && *terms_[store.family] != *terms_[load.family] &&
           families_[store.family].is_early && families_[load.family].is_early &&
           families_[store.family].first.is_value() && families_[load.family].first.is_value() &&
           !trace_[store.at].access->is_ambiguous && !trace_[load.at].access->is_ambiguous;
  }

  /// The register that a plain load or store of a word has.
  [[nodiscard]] std::optional<kernel::Value> word_in(const Instruction& access) const {
    const bool loads = access.opcode.op == Op::ld && access.layout == "r[i]";
    if (!loads && (access.opcode.op != Op::st || access.layout != "[i]i")) return std::nullopt;
    const Operand word = loads ? access.results[0] : access.inputs[1];
    const std::size_t bytes = access.opcode.bytes();
    return word.is_value() && (bytes == 4 || bytes == 8) &&
                   bytes_of(out_.type_of({word.index})) == bytes
               ? std::optional(kernel::Value{word.index})
               : std::nullopt;
  }

  /// Whether it is float arithmetic on what was loaded, in which the assembler finds no constant.
  [[nodiscard]] bool is_fresh_float(kernel::Value word) const {
    const auto made = places_.find(word.id);
    if (made == places_.end() || trips_[made->second] == 0) return false;
    const Opcode& opcode = trace_[made->second].instruction.opcode;
    return computes_floats(opcode) && opcode.is_any({Op::add, Op::sub, Op::mul, Op::fma, Op::div});
  }

  bool takes_value_of(const Traced& earlier, Traced& load) const {
    const auto word = word_in(earlier.instruction), result = word_in(load.instruction);
    if (!word || !result || (earlier.guard && earlier.guard != load.guard)) return false;
    const std::size_t bytes = load.instruction.opcode.bytes();
    load = {earlier.instruction.opcode.writes && !is_fresh_float(*word)
                ? kernel::make_instruction(core::cat("xor.b", 8 * bytes), {*result},
                                           {*word, zeros_.at(bytes / 4)})
                : kernel::make_instruction(core::cat("mov.b", 8 * bytes), {*result}, {*word})};
    return true;
  }

  /// Looks back through the accesses before a load. It may turn the load into a move instead.
  bool can_go_first(const MemoryUse& load) {
    auto tested = tested_;
    for (auto earlier = uses_.rbegin(); earlier != uses_.rend(); ++earlier) {
      const Relation found = relation(*earlier, load);
      if (found == Relation::same && takes_value_of(trace_[earlier->at], trace_[load.at])) {
        tested_ = std::move(tested);
        return false;
      }
      if (found == Relation::apart || !trace_[earlier->at].instruction.opcode.writes) continue;
      tested.emplace(earlier->family, load.family);
      if (!can_test(*earlier, load) || tested.size() > most_tests) return false;
    }
    if (trips_for_inputs(trace_[load.at]) == in_place) return false;
    tested_ = std::move(tested);
    return true;
  }

  void drop_covered_stores() {
    for (auto store = uses_.begin(); store != uses_.end(); ++store) {
      const Traced& own = trace_[store->at];
      for (auto later = store + 1; own.instruction.opcode.op == Op::st && later != uses_.end();
           ++later) {
        const Traced& other = trace_[later->at];
        const Relation found = relation(*store, *later);
        if (found == Relation::apart || trips_[later->at] != in_place) continue;
        if (other.instruction.opcode.op != Op::st) break;
        if (found != Relation::same || (other.guard && other.guard != own.guard)) continue;
        is_gone_[store->at] = true;
        break;
      }
    }
  }

  /// Moves an instruction to `to`, after those that it needs.
  void pull(std::size_t wanted, Trace& to) {
    std::set<std::size_t> needed;
    for (std::vector open{wanted}; !open.empty();) {
      const std::size_t at = open.back();
      open.pop_back();
      if (is_gone_[at] || !needed.insert(at).second) continue;
      for_each_need(trace_[at], [&](const Operand& input) {
        if (input.is_value() && places_.contains(input.index)) open.push_back(places_[input.index]);
      });
    }
    for (const std::size_t at : needed) {
      to.push_back(trace_[at]);
      is_gone_[at] = true;
    }
  }
  void pull(kernel::Value value, Trace& to) {
    if (places_.contains(value.id)) pull(places_[value.id], to);
  }

  /// Two families share no byte if their ranges are apart, or if they are combs whose teeth are.
  kernel::Value test(std::size_t stores, std::size_t loads, Trace& to) {
    const auto add = [&](Opcode opcode, std::vector<Operand> inputs) {
      return compute(out_, to, std::move(opcode), std::move(inputs));
    };
    const auto low_word = [&](const Family& family) {
      const kernel::Value base{family.first.index};
      pull(base, to);
      return add("add.u32",
                 {add("cvt.u32.u64", {base}), static_cast<std::int32_t>(family.first.bits)});
    };
    const Family &a = families_[stores], &b = families_[loads];
    const kernel::Value gap = add("sub.u32", {low_word(b), low_word(a)});
    const auto is_outside = [&](std::int64_t before, std::int64_t span, std::uint32_t mask) {
      const kernel::Value shifted = add("add.u32", {gap, static_cast<std::int32_t>(before)});
      return span > mask ? add("mov.pred", {0})
                         : add("setp.ge.u32", {add("and.b32", {shifted, mask}), span});
    };
    const auto widest = static_cast<std::int64_t>(b.widest);
    const std::uint32_t offsets = a.offsets | b.offsets;
    return add("or.pred",
               {is_outside(b.end - a.begin - 1, b.end - b.begin + a.end - a.begin - 1, ~0U),
                is_outside(widest - 1, widest + static_cast<std::int64_t>(a.widest) - 1,
                           (offsets & (0 - offsets)) - 1)});
  }

  Builder& out_;
  Trace trace_;
  const LaunchFacts& facts_;
  const Zeros& zeros_;
  Overlap overlap_;

  std::map<std::uint32_t, std::size_t> places_;  // where each value is set
  std::vector<std::size_t> trips_;               // for each instruction so far
  LowBitsOf low_bits_;
  std::map<std::pair<LowBits::Terms, bool>, std::size_t> numbers_;  // by whether they write too
  std::vector<Family> families_;
  std::vector<const LowBits::Terms*> terms_;  // of each family
  std::vector<MemoryUse> uses_;
  std::vector<std::size_t> early_loads_;
  std::set<std::pair<std::size_t, std::size_t>> tested_;  // families of stores and of loads
  std::vector<bool> is_gone_;
};

}  // namespace

std::optional<Reordered> with_loads_first(Builder& out, Trace trace,
                                          std::vector<kernel::Value> conditions,
                                          const LaunchFacts& facts, const Zeros& zeros,
                                          Overlap overlap) {
  return Reorderer(out, std::move(trace), facts, zeros, overlap).run(std::move(conditions));
}

}  // namespace holdfast::detail::rewrite
