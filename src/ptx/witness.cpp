#include "ptx/witness.hpp"

#include <map>
#include <random>

#include "ptx/floats.hpp"

namespace holdfast::detail::ptx {
namespace {

/// Runs threads one after another, on memory that gets its contents when it is first read.
class Rehearsal {
  using Kind = Operation::Kind;
  using Value = std::optional<std::uint64_t>;

 public:
  struct Launch {
    const Listing& listing;
    const Origins& origins;
    const Grid& grid;
    std::span<const Argument> arguments;
    std::span<const std::uint64_t> addresses;
    const Collision& collision;
    std::int64_t& budget;
  };

  /// If it `guesses`, what cannot be worked out, such as shared memory, is one fixed number.
  Rehearsal(const Launch& launch, unsigned seed, bool guesses)
      : launch_(launch), seed_(seed), guesses_(guesses) {}

  /// What the thread leaves at the collision's address, if that is known.
  Value run(const Digits& thread) {
    registers_.assign(launch_.listing.register_bytes.size(), std::nullopt);
    launch_.budget -= std::ssize(registers_) / 16;
    for (std::size_t digit = 0; digit < thread.size(); ++digit) {
      registers_[index_register(digit)] = thread.at(digit);
      registers_[size_register(digit)] = launch_.grid.radices().at(digit);
    }
    std::fill_n(registers_.begin() + first_parameter, launch_.arguments.size(), 0);
    const Collision& collision = launch_.collision;
    const std::uint64_t address =
        launch_.addresses[collision.argument] + static_cast<std::uint64_t>(collision.offset);
    for (std::size_t at = 0; --launch_.budget > 0;) {
      const Operation& operation = launch_.listing.operations[at++];
      const Value guard = operation.guard ? value_of(*operation.guard) : 1;
      if (!guard && !guesses_) break;
      if ((guard.value_or(0) & 1U) == 0) continue;
      if (operation.kind == Kind::ends)
        return read(address, std::min<std::size_t>(collision.bytes, 8));
      if (operation.kind == Kind::branches) at = operation.target;
      if (!perform(operation)) break;
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] Value value_of(const Input& input) const {
    if (input.from == Input::constant) return input.bits;
    const Value& value = registers_[input.from];
    return value ? Value((*value ^ (input.negated ? 1U : 0U)) + input.bits) : std::nullopt;
  }

  /// The same, for an input that may be a floating-point literal.
  [[nodiscard]] Value input_of(const Operation& operation, std::size_t i) const {
    if (operation.inputs[i].from != other_number) return value_of(operation.inputs[i]);
    const auto& operands = launch_.listing.instruction_of(operation).operands;
    const std::size_t results = operation.results.size();
    return operands.size() == results + operation.inputs.size()
               ? float_in(operands[results + i].text)
               : std::nullopt;
  }

  void write(std::uint64_t address, std::size_t bytes, Value value) {
    for (std::size_t i = 0; i < bytes; ++i)
      memory_[address + i] = value && i < 8 ? Value(*value >> (8 * i) & 0xFFU) : std::nullopt;
  }

  Value read(std::uint64_t address, std::size_t bytes) const {
    std::uint64_t bits = 0;
    for (std::size_t i = 0; i < bytes; ++i) {
      const auto found = memory_.find(address + i);
      if (i == 8 || found == memory_.end() || !found->second) return std::nullopt;
      bits |= *found->second << (8 * i);
    }
    return bits;
  }

  [[nodiscard]] std::uint64_t as_result(const Operation& operation, unsigned number) const {
    const Instruction& instruction = launch_.listing.instruction_of(operation);
    return instruction.has(".f32")   ? float_bits(1 + number / 128.0, 4)
           : instruction.has(".f64") ? float_bits(1 + number / 128.0, 8)
                                     : number;
  }

  Value loaded(const Operation& operation, std::size_t element) {
    const Value start = value_of(operation.inputs[0]);
    const std::size_t bytes = operation.bytes / operation.results.size();
    const Origin origin = launch_.origins.of(operation.inputs[0]);
    if (!start || bytes == 0 || bytes > 8) return std::nullopt;
    const IntegerType type{static_cast<unsigned>(8 * bytes), operation.arithmetic.type.is_signed};
    if (origin.kind == Origin::Kind::parameter) {
      if (launch_.arguments[origin.argument].buffer_bytes)
        return launch_.addresses[origin.argument];
      Slice::Step step{operation, true, origin.argument};
      step.arithmetic.type = type;
      return parameter_of(step, launch_.arguments, start, element);
    }
    if (origin.kind != Origin::Kind::buffer || operation.writes) return std::nullopt;
    const std::uint64_t address = *start + element * bytes;
    // By its address, so that it is the same whichever thread looks first.
    std::minstd_rand random(static_cast<unsigned>(address % 1'000'003) * 2 + seed_);
    random.discard(2);
    const std::uint64_t made_up = as_result(operation, static_cast<unsigned>(1 + random() % 127));
    for (std::size_t i = 0; i < bytes; ++i)
      memory_.try_emplace(address + i, made_up >> (8 * i) & 0xFFU);
    const Value value = read(address, bytes);
    return value ? Value(type.of(*value)) : std::nullopt;
  }

  [[nodiscard]] Value computed(const Operation& operation) const {
    std::array<std::uint64_t, 4> inputs{};
    if (operation.kind != Kind::computes || operation.results.size() != 1 ||
        operation.inputs.size() > inputs.size() ||
        launch_.origins.registers[operation.results[0]].kind == Origin::Kind::mixed)
      return std::nullopt;
    for (std::size_t i = 0; i < operation.inputs.size(); ++i) {
      const Value value = input_of(operation, i);
      if (!value) return std::nullopt;
      inputs.at(i) = operation.arithmetic.type.bits == 1 && *value != 0 ? 1 : *value;
    }
    return operation.arithmetic.verb != Verb::unknown
               ? evaluate(operation.arithmetic, inputs)
               : estimate(launch_.listing.instruction_of(operation), inputs);
  }

  /// False if a store's address is not known.
  bool perform(const Operation& operation) {
    if (operation.writes && launch_.origins.argument_of(operation)) {
      const Value address = value_of(operation.inputs[0]);
      if (!address) return false;
      write(*address, operation.bytes, std::nullopt);
      const bool is_plain = launch_.listing.instruction_of(operation).root() == "st";
      for (std::size_t i = 1; is_plain && i < operation.inputs.size(); ++i) {
        const std::size_t bytes = operation.bytes / (operation.inputs.size() - 1);
        write(*address + (i - 1) * bytes, bytes, input_of(operation, i));
      }
    }
    const bool loads = operation.kind == Kind::accesses || operation.kind == Kind::loads_parameter;
    std::vector<Value> results;
    for (std::size_t i = 0; i < operation.results.size(); ++i)
      results.push_back(loads ? loaded(operation, i) : computed(operation));
    for (std::size_t i = 0; i < results.size(); ++i)
      registers_[operation.results[i]] =
          results[i] || !guesses_ ? results[i] : as_result(operation, 2);
    return true;
  }

  const Launch& launch_;
  unsigned seed_;
  bool guesses_;
  std::vector<Value> registers_;
  std::map<std::uint64_t, Value> memory_;  // bytes
};

}  // namespace

bool stores_differ(const Listing& listing, const Origins& origins, const Grid& grid,
                   std::span<const Argument> arguments, std::span<const std::uint64_t> addresses,
                   const Collision& collision, std::int64_t& budget) {
  const Rehearsal::Launch launch{listing, origins, grid, arguments, addresses, collision, budget};
  const auto differ = [&](unsigned seed, const Digits& earlier, const Digits& later) {
    // A guess could tell two threads apart that are alike, but not one from itself.
    Rehearsal rehearsal(launch, seed, earlier == later);
    const auto before = rehearsal.run(earlier);
    const auto after = before ? rehearsal.run(later) : std::nullopt;
    return after && after != before;
  };
  const auto& [first, second] = std::tie(collision.first, collision.second);
  return differ(1, first, second) || differ(1, second, first) || differ(2, first, second) ||
         differ(2, second, first) || differ(1, first, first);
}

}  // namespace holdfast::detail::ptx
