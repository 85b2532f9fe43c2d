#include "analysis/witness.hpp"

#include <random>

#include "analysis/interpreter/compute.hpp"
#include "analysis/slice.hpp"

namespace holdfast::detail::analysis {
namespace {

std::uint64_t as_result(const Opcode& opcode, unsigned number) {
  return opcode.first_type.is_float() ? float_bits(1 + number / 128.0, opcode.first_type.bytes)
                                      : number;
}

/// Gets its contents when it is first read.
class MadeUpMemory : public GlobalMemory {
 public:
  explicit MadeUpMemory(unsigned seed) : seed_(seed) {}

  [[nodiscard]] Word read(std::uint64_t address, std::size_t bytes) const {
    std::uint64_t bits = 0;
    for (std::size_t i = 0; i < bytes; ++i) {
      const auto found = bytes_.find(address + i);
      if (found == bytes_.end() || !found->second) return std::nullopt;
      bits |= *found->second << (8 * i);
    }
    return bits;
  }

  Word load(std::uint64_t address, const Opcode& opcode, std::uint64_t /*thread*/) override {
    if (address < buffer_start / 2) return std::nullopt;  // it is in no argument
    // By its address, so that it is the same whichever thread looks first.
    std::minstd_rand random(static_cast<unsigned>(address % 1'000'003) * 2 + seed_);
    random.discard(2);
    const std::uint64_t made_up = as_result(opcode, static_cast<unsigned>(1 + random() % 127));
    for (std::size_t i = 0; i < opcode.type.bytes; ++i)
      bytes_.try_emplace(address + i, made_up >> (8 * i) & 0xFFU);
    return read(address, opcode.type.bytes);
  }

  void store(std::uint64_t address, const Opcode& opcode, std::uint64_t /*thread*/,
             Word word) override {
    for (std::size_t i = 0; i < opcode.type.bytes; ++i)
      bytes_[address + i] = word ? Word(*word >> (8 * i) & 0xFFU) : word;
  }

  /// Far from the arguments, and from null.
  Word address_of(const kernel::Symbol& /*variable*/) override { return buffer_start / 4; }

 private:
  unsigned seed_;
  std::map<std::uint64_t, Word> bytes_;
};

}  // namespace

bool stores_differ(const Launch& launch, std::span<const std::uint64_t> addresses,
                   const Collision& collision, std::int64_t& budget) {
  const Function& kernel = *launch.kernel->function;
  Invocation invocation{&kernel, launch.grid};
  for (std::size_t i = 0; i < launch.arguments.size(); ++i) {
    Bytes& bytes = invocation.arguments.emplace_back(std::string_view(launch.arguments[i].value));
    bytes.grow_to(
        std::clamp<std::size_t>(kernel.symbols[kernel.parameters[i]].bytes(), 8, 1U << 15U));
    if (launch.arguments[i].buffer_bytes) bytes.store(0, 8, addresses[i]);
  }
  Solitude solitude;
  // The addresses are made up too, so their bits say nothing.
  for (std::uint32_t id = 0; id < kernel.types.size(); ++id)
    solitude.hidden.push_back(launch.kernel->pointers.of(kernel::Value{id}).is_tangled);

  const auto differ = [&](unsigned seed, const Digits& earlier, const Digits& later) {
    // A guess could tell two threads apart that are alike, but not one from itself.
    solitude.guess =
        earlier == later ? +[](const Opcode& opcode) { return as_result(opcode, 2); } : nullptr;
    MadeUpMemory memory(seed);
    const auto left_by = [&](const Digits& thread) {
      return interpret_alone(invocation, thread, solitude, memory, budget).empty()
                 ? memory.read(
                       addresses[collision.argument] + static_cast<std::uint64_t>(collision.offset),
                       std::min<std::size_t>(collision.bytes, 8))
                 : std::nullopt;
    };
    const Word before = left_by(earlier);
    const Word after = before ? left_by(later) : std::nullopt;
    return after && after != before;
  };
  const auto& [first, second] = std::tie(collision.first, collision.second);
  return differ(1, first, second) || differ(1, second, first) || differ(2, first, second) ||
         differ(2, second, first) || differ(1, first, first);
}

}  // namespace holdfast::detail::analysis
