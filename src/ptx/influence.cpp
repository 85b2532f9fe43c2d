#include "ptx/influence.hpp"

#include <algorithm>
#include <map>

namespace holdfast::detail::ptx {
namespace {

/// Runs one thread, with the integers that are known and a mark on all that the load has touched.
/// At an unknown guard it goes both ways, and joins them where they meet.
class InfluenceTracer {
  using Kind = Operation::Kind;

 public:
  InfluenceTracer(const Listing& listing, const Origins& origins,
                  std::span<const Argument> arguments, const Load& load)
      : listing_(listing), origins_(origins), arguments_(arguments), load_(load) {}

  bool run(const Grid& grid, std::int64_t& budget) && {
    Way& first = ways_[0] = {std::vector<Value>(listing_.register_bytes.size())};
    for (std::size_t digit = 0; digit < load_.thread.size(); ++digit) {
      first.registers[index_register(digit)].bits = load_.thread.at(digit);
      first.registers[size_register(digit)].bits = grid.radices().at(digit);
    }
    std::fill_n(first.registers.begin() + first_parameter, arguments_.size(), Value{0});
    while (!ways_.empty() && !has_reached_ && budget > 0) {
      budget -= 1 + (ways_.size() > 1 ? std::ssize(listing_.register_bytes) / 64 : 0);
      auto way = ways_.extract(ways_.begin());
      if (advance(way.key(), way.mapped())) go_on(way.key(), std::move(way.mapped()));
    }
    return has_reached_;
  }

 private:
  struct Value {
    std::optional<std::uint64_t> bits{};
    bool is_marked = false;
  };
  struct Way {
    std::vector<Value> registers{};
    bool is_steered = false;  // by a marked guard
  };

  static void join(Value& into, const Value& other) {
    into = {into.bits == other.bits ? into.bits : std::nullopt, into.is_marked || other.is_marked};
  }

  void go_on(std::size_t at, Way way) {
    const auto [place, is_new] = ways_.try_emplace(at);
    if (is_new) return void(place->second = std::move(way));
    for (std::size_t i = 0; i < way.registers.size(); ++i)
      join(place->second.registers[i], way.registers[i]);
    place->second.is_steered = place->second.is_steered || way.is_steered;
  }

  static Value value_of(const Input& input, const Way& way) {
    if (input.from == Input::constant) return {input.bits};
    Value value = way.registers[input.from];
    if (value.bits) value.bits = (*value.bits ^ (input.negated ? 1U : 0U)) + input.bits;
    return value;
  }

  [[nodiscard]] Value computed(const Operation& operation, const std::vector<Value>& in) const {
    const Arithmetic& arithmetic = operation.arithmetic;
    if (listing_.instruction_of(operation).root() == "selp" && in.size() == 3 && in[2].bits)
      return in[(*in[2].bits & 1U) != 0 ? 0 : 1];
    Value result{std::nullopt, std::ranges::any_of(in, &Value::is_marked)};
    std::array<std::uint64_t, 4> numbers{};
    bool is_known = arithmetic.verb != Verb::unknown &&
                    origins_.registers[operation.results[0]].kind != Origin::Kind::mixed;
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

  [[nodiscard]] Value result_of(const Operation& operation, const std::vector<Value>& in,
                                std::size_t element) const {
    if (operation.kind == Kind::computes) return computed(operation, in);
    const Origin origin = in.empty() ? Origin{} : origins_.of(operation.inputs[0]);
    if (operation.kind == Kind::loads_parameter && origin.kind == Origin::Kind::parameter &&
        operation.arithmetic.type.bits != 0)
      return {parameter_of({operation, true, origin.argument}, arguments_, in[0].bits, element)};
    const bool counts = element * operation.bytes / operation.results.size() >= load_.ignored_bytes;
    return {std::nullopt,
            (counts && is_the_load(operation, in)) || std::ranges::any_of(in, &Value::is_marked)};
  }

  [[nodiscard]] bool is_the_load(const Operation& operation, const std::vector<Value>& in) const {
    return operation.statement == load_.statement &&
           in[0].bits == buffer_start + static_cast<std::uint64_t>(load_.offset);
  }

  /// Returns whether the way goes on.
  bool advance(std::size_t& at, Way& way) {
    const Operation& operation = listing_.operations[at++];
    const Value guard = operation.guard ? value_of(*operation.guard, way) : Value{1};
    if (guard.bits && (*guard.bits & 1U) == 0) return true;
    if (operation.kind == Kind::branches || operation.kind == Kind::ends) {
      way.is_steered = way.is_steered || guard.is_marked;
      if (operation.kind == Kind::ends) return !guard.bits;
      guard.bits ? void(at = operation.target) : go_on(operation.target, way);
      return true;
    }
    std::vector<Value> in;
    for (const Input& input : operation.inputs) in.push_back(value_of(input, way));
    if (operation.writes) {
      has_reached_ = way.is_steered || guard.is_marked || is_the_load(operation, in) ||
                     std::ranges::any_of(in, &Value::is_marked);
    }
    for (std::size_t i = 0; i < operation.results.size(); ++i) {
      Value result = result_of(operation, in, i);
      result.is_marked = result.is_marked || guard.is_marked;
      if (!guard.bits) join(result, way.registers[operation.results[i]]);
      way.registers[operation.results[i]] = result;
    }
    return true;
  }

  const Listing& listing_;
  const Origins& origins_;
  std::span<const Argument> arguments_;
  const Load& load_;
  std::map<std::size_t, Way> ways_;  // by their next operation; the earliest goes first
  bool has_reached_ = false;
};

}  // namespace

bool can_reach_store(const Listing& listing, const Origins& origins, const Grid& grid,
                     std::span<const Argument> arguments, const Load& load, std::int64_t& budget) {
  return InfluenceTracer(listing, origins, arguments, load).run(grid, budget);
}

}  // namespace holdfast::detail::ptx
