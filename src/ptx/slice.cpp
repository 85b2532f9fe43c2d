#include "ptx/slice.hpp"

#include <algorithm>
#include <bitset>
#include <cstring>
#include <utility>

namespace holdfast::detail::ptx {
namespace {

constexpr std::size_t most_registers = 1024;

class Slicer {
  using Kind = Operation::Kind;

 public:
  Slicer(const Listing& listing, const Origins& origins, std::span<const Argument> arguments,
         std::optional<std::size_t> watched)
      : operations_(listing.operations),
        checks_(listing.is_for_checking),
        origins_(origins),
        arguments_(arguments),
        watched_(watched),
        may_be_known_(origins.registers.size()),
        numbers_(origins.registers.size(), other_number) {
    for (Register i = 0; i < first_parameter + arguments.size(); ++i) {
      may_be_known_[i] = i < other_number || i >= first_parameter;
      if (may_be_known_[i]) numbers_[i] = i;
    }
    slice_.registers = first_parameter + arguments.size();
    slice_.watches_one = watched.has_value();
    slice_.uses_value.resize(arguments.size());
  }

  std::optional<Slice> run() && {
    if (!settle([&](const Operation& one) { return spread_knowledge(one); }) ||
        !settle([&](const Operation& one) { return spread_need(one); }) ||
        slice_.registers > most_registers) {
      return std::nullopt;
    }
    std::vector<std::size_t> places;
    std::size_t cost = 0;
    std::size_t stall = 0;
    for (const Operation& operation : operations_) {
      places.push_back(slice_.steps.size());
      cost += operation.cost;
      stall += operation.stall;
      if (is_kept(operation)) add(operation, std::exchange(cost, 0), std::exchange(stall, 0));
    }
    for (Slice::Step& step : slice_.steps) step.target = places[step.target];
    return find_live_registers() ? std::optional(std::move(slice_)) : std::nullopt;
  }

 private:
  /// Goes over the operations, forwards and back, until nothing changes.
  bool settle(const auto& changes) const {
    for (int round = 0; round < 64; ++round) {
      if (std::ranges::count_if(operations_, changes) +
              std::count_if(operations_.rbegin(), operations_.rend(), changes) ==
          0)
        return true;
    }
    return false;
  }

  [[nodiscard]] bool may_be_known(const Input& input) const {
    return input.from == Input::constant || may_be_known_[input.from];
  }

  /// Of a buffer that is not empty, and so has an address. Only a check knows which those are.
  [[nodiscard]] bool is_test_for_null(const Operation& comparison) const {
    const Origin origin = origins_.of(comparison.inputs[0]);
    const Input& other = comparison.inputs[1];
    return checks_ && comparison.arithmetic.verb <= Verb::unequal &&
           comparison.arithmetic.type.bits == 64 && origin.kind == Origin::Kind::buffer &&
           arguments_[origin.argument].buffer_bytes > 0U && other.from == Input::constant &&
           other.bits == 0;
  }

  [[nodiscard]] bool evaluates(const Operation& operation) const {
    if (operation.results.empty() ||
        origins_.registers[operation.results[0]].kind == Origin::Kind::mixed)
      return false;
    const auto& [verb, type, result, high] = operation.arithmetic;
    const std::vector<Input>& in = operation.inputs;
    if (operation.kind == Kind::loads_parameter) {
      const Origin origin = origins_.of(in[0]);
      if (origin.kind != Origin::Kind::parameter || type.bits == 0 || !may_be_known(in[0]))
        return false;
      return arguments_[origin.argument].buffer_bytes || !arguments_[origin.argument].value.empty();
    }
    if (operation.kind != Kind::computes || verb == Verb::unknown) return false;
    // Only offsets are known, so an address compares only with another in the same buffer.
    if (verb >= Verb::equal && verb <= Verb::at_least && !is_test_for_null(operation) &&
        (origins_.of(in[0]) != origins_.of(in[1]) ||
         (origins_.of(in[0]).kind != Origin::Kind::number && type.bits != 64)))
      return false;
    const auto is_known = [&](const Input& input) { return may_be_known(input); };
    return type.bits == 1 && (verb == Verb::both || verb == Verb::either)
               ? std::ranges::any_of(in, is_known)
               : std::ranges::all_of(in, is_known);
  }

  bool spread_knowledge(const Operation& operation) {
    const auto is_new = [&](Register result) { return !may_be_known_[result]; };
    if (std::ranges::none_of(operation.results, is_new) || !evaluates(operation)) return false;
    for (const Register result : operation.results) may_be_known_[result] = true;
    return true;
  }

  [[nodiscard]] bool is_watched(const Operation& operation) const {
    const auto argument = origins_.argument_of(operation);
    return argument && (!watched_ || argument == watched_);
  }

  [[nodiscard]] bool is_kept(const Operation& operation) const {
    return operation.kind == Kind::branches || operation.kind == Kind::ends ||
           is_watched(operation) ||
           (!watched_ &&
            (operation.kind == Kind::meets_block || operation.kind == Kind::meets_warp)) ||
           std::ranges::any_of(operation.results,
                               [&](Register result) { return numbers_[result] != other_number; });
  }

  bool spread_need(const Operation& operation) {
    if (!is_kept(operation)) return false;
    const std::size_t before = slice_.registers;
    const auto need = [&](const Input& input) {
      if (input.from != Input::constant && may_be_known_[input.from] &&
          numbers_[input.from] == other_number)
        numbers_[input.from] = static_cast<Register>(slice_.registers++);
    };
    if (operation.guard) need(*operation.guard);
    if (evaluates(operation)) std::ranges::for_each(operation.inputs, need);
    if (is_watched(operation)) need(operation.inputs[0]);
    return slice_.registers != before;
  }

  void add(const Operation& operation, std::size_t cost, std::size_t stall) {
    Slice::Step& step = slice_.steps.emplace_back();
    static_cast<Operation&>(step) = operation;
    step.evaluates = evaluates(operation);
    step.cost = cost;
    step.stall = stall;
    if (is_watched(operation) || (step.evaluates && step.kind == Kind::loads_parameter)) {
      step.argument = origins_.of(step.inputs[0]).argument;
      if (step.evaluates) slice_.uses_value[step.argument] = true;
      step.inputs.resize(1);
    } else if (!step.evaluates) {
      step.inputs.clear();
      if (step.kind == Kind::accesses || step.kind == Kind::loads_parameter ||
          (watched_ && step.kind == Kind::meets_warp))
        step.kind = Kind::computes;
    }
    const auto renumber = [&](Input& input) {
      if (input.from != Input::constant) input.from = numbers_[input.from];
    };
    std::ranges::for_each(step.inputs, renumber);
    if (step.guard) renumber(*step.guard);
    for (Register& result : step.results) result = numbers_[result];
  }

  bool find_live_registers() {
    std::vector<Slice::Step>& steps = slice_.steps;
    std::vector<std::bitset<most_registers>> live(steps.size() + 1);
    bool changed = true;
    for (int round = 0; round < 64 && std::exchange(changed, false); ++round) {
      for (std::size_t i = steps.size(); i-- > 0;) {
        const Slice::Step& step = steps[i];
        auto now = step.guard || (step.kind != Kind::branches && step.kind != Kind::ends)
                       ? live[i + 1]
                       : live.back();
        if (step.kind == Kind::branches) now |= live[step.target];
        for (const Register result : step.results) now[result] = now[result] && step.guard;
        for (const Input& input : step.inputs) {
          if (input.from != Input::constant) now[input.from] = true;
        }
        if (step.guard) now[step.guard->from] = true;
        changed = std::exchange(live[i], now) != now || changed;
      }
    }
    for (const Slice::Step& step : steps) {
      if (step.kind != Kind::branches || steps[step.target].live) continue;
      auto& registers = steps[step.target].live.emplace();
      for (auto i = static_cast<Register>(first_parameter + arguments_.size());
           i < slice_.registers; ++i) {
        if (live[step.target][i]) registers.push_back(i);
      }
    }
    return !changed;
  }

  const std::vector<Operation>& operations_;
  bool checks_;
  const Origins& origins_;
  std::span<const Argument> arguments_;
  std::optional<std::size_t> watched_;
  std::vector<bool> may_be_known_;
  std::vector<Register> numbers_;  // in the slice
  Slice slice_;
};

}  // namespace

std::optional<std::uint64_t> parameter_of(const Slice::Step& step,
                                          std::span<const Argument> arguments,
                                          std::optional<std::uint64_t> start, std::size_t element) {
  const Argument& argument = arguments[step.argument];
  if (argument.buffer_bytes) return start == 0U ? std::optional(buffer_start) : std::nullopt;
  const std::size_t bytes = step.arithmetic.type.bits / 8;
  if (!start || *start > argument.value.size() ||
      *start + (element + 1) * bytes > argument.value.size())
    return std::nullopt;
  std::uint64_t bits = 0;
  std::memcpy(&bits, argument.value.data() + *start + element * bytes, bytes);
  return step.arithmetic.type.of(bits);
}

std::optional<Slice> slice(const Listing& listing, const Origins& origins,
                           std::span<const Argument> arguments,
                           std::optional<std::size_t> watched) {
  return Slicer(listing, origins, arguments, watched).run();
}

}  // namespace holdfast::detail::ptx
