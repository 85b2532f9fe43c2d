#include "ptx/influence.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace holdfast::detail::ptx {
namespace {

/// What the threads of the load's block have in common.
struct ThreadBlock {
  const Listing& listing;
  const Origins& origins;
  const Grid& grid;
  std::span<const Argument> arguments;
  const Load& load;
  /// With one shared variable and no other on the chip, offsets tell its bytes apart.
  bool follows_shared_memory;
  std::set<std::uint64_t> marked_bytes{};
  bool has_reached = false;
};

/// Runs one thread, with the integers that are known and a mark on all that the load is sure to
/// have touched. At an unknown guard it goes both ways, and joins them where they meet.
class InfluenceTracer {
  using Kind = Operation::Kind;

 public:
  InfluenceTracer(ThreadBlock& block, const Digits& thread)
      : block_(block), is_loader_(thread == block.load.thread) {
    Way& first = ways_[0] = {std::vector<Value>(block.listing.register_bytes.size())};
    for (std::size_t digit = 0; digit < thread.size(); ++digit) {
      first.registers[index_register(digit)].bits = thread.at(digit);
      first.registers[size_register(digit)].bits = block.grid.radices().at(digit);
    }
    std::fill_n(first.registers.begin() + first_parameter, block.arguments.size(), Value{0});
    first.registers[on_chip_address].bits = 0;
  }

  /// Returns whether it has stopped at a barrier.
  bool run(std::int64_t& budget) {
    while (!ways_.empty() && !block_.has_reached && budget > 0) {
      budget -= 1 + (ways_.size() > 1 ? std::ssize(block_.listing.register_bytes) / 64 : 0);
      auto way = ways_.extract(ways_.begin());
      if (ways_.empty() && !way.mapped().has_outlived) way.mapped().is_steered = false;
      const bool meets = block_.listing.operations[way.key()].kind == Kind::meets_block;
      if (advance(way.key(), way.mapped())) go_on(way.key(), std::move(way.mapped()));
      if (meets) return true;
    }
    return false;
  }

 private:
  struct Value {
    std::optional<std::uint64_t> bits{};
    bool is_marked = false;
  };
  struct Way {
    std::vector<Value> registers{};
    bool is_steered = false;    // by a marked guard
    bool has_outlived = false;  // a way that such a guard ended
  };

  /// Unless the load has chosen between them, other data has.
  static void join(Value& into, const Value& other, bool is_steered) {
    into = {into.bits == other.bits ? into.bits : std::nullopt,
            is_steered ? into.is_marked || other.is_marked : into.is_marked && other.is_marked};
  }

  void go_on(std::size_t at, Way way) {
    const auto [place, is_new] = ways_.try_emplace(at);
    Way& there = place->second;
    if (is_new) return void(there = std::move(way));
    there.is_steered = there.is_steered && way.is_steered;
    there.has_outlived = there.has_outlived && way.has_outlived;
    for (std::size_t i = 0; i < way.registers.size(); ++i)
      join(there.registers[i], way.registers[i], there.is_steered);
  }

  static Value value_of(const Input& input, const Way& way) {
    if (input.from == Input::constant) return {input.bits};
    Value value = way.registers[input.from];
    if (value.bits) value.bits = (*value.bits ^ (input.negated ? 1U : 0U)) + input.bits;
    return value;
  }

  [[nodiscard]] Value computed(const Operation& operation, std::vector<Value> in) const {
    const Arithmetic& arithmetic = operation.arithmetic;
    if (block_.listing.instruction_of(operation).root() == "selp" && in.size() == 3) {
      if (in[2].bits) return in[(*in[2].bits & 1U) != 0 ? 0 : 1];
      join(in[0], in[1], false);
      return {in[0].bits, in[0].is_marked || in[2].is_marked};
    }
    Value result{std::nullopt, std::ranges::any_of(in, &Value::is_marked)};
    std::array<std::uint64_t, 4> numbers{};
    bool is_known = arithmetic.verb != Verb::unknown &&
                    block_.origins.registers[operation.results[0]].kind != Origin::Kind::mixed;
    for (std::size_t i = 0; arithmetic.verb != Verb::unknown && i < in.size(); ++i) {
      is_known = is_known && in[i].bits;
      numbers.at(i) = in[i].bits.value_or(0);
      if (!in[i].bits || arithmetic.type.bits != 1) continue;
      numbers.at(i) = numbers.at(i) != 0 ? 1 : 0;
      if (arithmetic.verb == (numbers.at(i) != 0 ? Verb::either : Verb::both))
        return {numbers.at(i)};
    }
    if (is_known) result.bits = evaluate(arithmetic, numbers);
    return result;
  }

  [[nodiscard]] bool is_shared(const Operation& operation) const {
    return block_.follows_shared_memory && block_.listing.instruction_of(operation).has(".shared");
  }

  [[nodiscard]] Value result_of(const Operation& operation, const std::vector<Value>& in,
                                std::size_t element) const {
    if (operation.kind == Kind::computes) return computed(operation, in);
    const Origin origin = in.empty() ? Origin{} : block_.origins.of(operation.inputs[0]);
    if (operation.kind == Kind::loads_parameter && origin.kind == Origin::Kind::parameter &&
        operation.arithmetic.type.bits != 0)
      return {
          parameter_of({operation, true, origin.argument}, block_.arguments, in[0].bits, element)};
    const std::size_t offset = element * operation.bytes / operation.results.size();
    const bool is_loaded = is_shared(operation)
                               ? in[0].bits && block_.marked_bytes.contains(*in[0].bits + offset)
                               : offset >= block_.load.ignored_bytes && is_the_load(operation, in);
    return {std::nullopt, is_loaded || std::ranges::any_of(in, &Value::is_marked)};
  }

  [[nodiscard]] bool is_the_load(const Operation& operation, const std::vector<Value>& in) const {
    const Load& load = block_.load;
    return is_loader_ && operation.kind == Kind::accesses &&
           (load.statement
                ? operation.statement == load.statement
                : !operation.writes && block_.origins.argument_of(operation) == load.argument) &&
           in[0].bits == buffer_start + static_cast<std::uint64_t>(load.offset);
  }

  void store(const Operation& operation, const std::vector<Value>& in, bool is_marked) {
    if (operation.kind == Kind::accesses &&
        block_.origins.of(operation.inputs[0]).kind != Origin::Kind::on_chip)
      return void(block_.has_reached = is_marked);
    if (!is_shared(operation) || !in[0].bits) return block_.marked_bytes.clear();
    for (std::uint64_t byte = *in[0].bits; byte < *in[0].bits + operation.bytes; ++byte)
      is_marked ? void(block_.marked_bytes.insert(byte)) : void(block_.marked_bytes.erase(byte));
  }

  /// Returns whether the way goes on.
  bool advance(std::size_t& at, Way& way) {
    const Operation& operation = block_.listing.operations[at++];
    const Value guard = operation.guard ? value_of(*operation.guard, way) : Value{1};
    if (guard.bits && (*guard.bits & 1U) == 0) return true;
    if (operation.kind == Kind::branches || operation.kind == Kind::ends) {
      // The load decides only if no other data has had a say.
      way.is_steered =
          guard.is_marked ? ways_.empty() || way.is_steered : way.is_steered && guard.bits;
      if (operation.kind == Kind::ends) {
        way.has_outlived = way.is_steered;
        has_lost_a_way_ = has_lost_a_way_ || !way.is_steered;
        return !guard.bits;
      }
      guard.bits ? void(at = operation.target) : go_on(operation.target, way);
      return true;
    }
    std::vector<Value> in;
    for (const Input& input : operation.inputs) in.push_back(value_of(input, way));
    const bool is_chosen = way.is_steered || guard.is_marked;
    if (operation.writes && !in.empty()) {
      const bool is_sure = guard.bits && ways_.empty();
      store(operation, in,
            !has_lost_a_way_ &&
                (is_chosen || (is_sure && (is_the_load(operation, in) ||
                                           std::ranges::any_of(in, &Value::is_marked)))));
    }
    for (std::size_t i = 0; i < operation.results.size(); ++i) {
      Value result = result_of(operation, in, i);
      result.is_marked = result.is_marked || is_chosen;
      if (!guard.bits) join(result, way.registers[operation.results[i]], guard.is_marked);
      way.registers[operation.results[i]] = result;
    }
    return true;
  }

  ThreadBlock& block_;
  bool is_loader_;
  std::map<std::size_t, Way> ways_;  // by their next operation; the earliest goes first
  bool has_lost_a_way_ = false;      // to other data
};

bool has_one_variable_on_chip(const Listing& listing) {
  std::size_t count = listing.variables.size();
  for (const Statement& statement : *listing.kernel->body) {
    const auto* declaration = std::get_if<Declaration>(&statement);
    if (declaration != nullptr && declaration->space == ".shared")
      count += declaration->variables.size();
  }
  return listing.uses_shared_memory && listing.local_bytes == 0 && count == 1;
}

}  // namespace

bool can_reach_store(const Listing& listing, const Origins& origins, const Grid& grid,
                     std::span<const Argument> arguments, const Load& load, std::int64_t& budget) {
  ThreadBlock block{listing, origins, grid, arguments, load, has_one_variable_on_chip(listing)};
  std::vector<InfluenceTracer> threads;
  Digits thread = load.thread;
  const auto [width, height, depth] = grid.block;
  for (std::uint64_t i = 0; i < (block.follows_shared_memory ? grid.block_size() : 1); ++i) {
    if (block.follows_shared_memory) {
      using Digit = Digits::value_type;
      thread[0] = static_cast<Digit>(i % width);
      thread[1] = static_cast<Digit>(i / width % height);
      thread[2] = static_cast<Digit>(i / width / height);
    }
    threads.emplace_back(block, thread);
    budget -= std::ssize(listing.register_bytes) / 64;
  }
  for (bool goes_on = true; std::exchange(goes_on, false);) {
    for (InfluenceTracer& one : threads) goes_on = one.run(budget) || goes_on;
  }
  return block.has_reached;
}

}  // namespace holdfast::detail::ptx
