// Runs kernels on the CPU: threads, barriers, shared and local memory, calls, atomics and warp
// operations. It is for proofs and tests, and is as simple as can be.
//
// Every value is exact or unknown. Unknown are memory that was never written, instructions that
// `compute` does not have, and all that comes of those. A product or a sum that states no rounding
// is rounded on its own, and an approximate instruction gives the C library's result.
#pragma once

#include "analysis/grid.hpp"
#include "analysis/pointers.hpp"

namespace holdfast::detail::analysis {

using Word = std::optional<std::uint64_t>;

/// Ends a run. `GlobalMemory` may throw it.
struct Stopped {
  std::string why;
};

/// Each is known or not. An access past the end throws `Stopped`.
class Bytes {
 public:
  explicit Bytes(std::size_t unknown = 0) : cells_(unknown, -1) {}
  explicit Bytes(std::string_view known);

  [[nodiscard]] std::size_t size() const { return cells_.size(); }
  void grow_to(std::size_t bytes) { cells_.resize(std::max(bytes, size()), -1); }
  /// Of up to eight.
  [[nodiscard]] Word load(std::uint64_t offset, std::size_t count) const;
  void store(std::uint64_t offset, std::size_t count, Word word);

  bool operator==(const Bytes&) const = default;

 private:
  std::vector<std::int16_t> cells_;
};

class GlobalMemory {
 public:
  virtual ~GlobalMemory() = default;

  /// Of one element of what `opcode` accesses. `thread` is the number in the launch.
  virtual Word load(std::uint64_t address, const Opcode& opcode, std::uint64_t thread) = 0;
  virtual void store(std::uint64_t address, const Opcode& opcode, std::uint64_t thread,
                     Word word) = 0;
  /// Of a variable in global or constant memory. It is below 2^62.
  virtual Word address_of(const kernel::Symbol& variable) = 0;
};

struct Invocation {
  const Function* kernel = nullptr;
  Grid grid{};
  std::vector<Bytes> arguments{};
  std::size_t shared_bytes = 0;  // dynamic
};

/// Runs the blocks one after another, and the threads of each from one meeting to the next, in an
/// order that `seed` decides. Returns why it stopped early, such as a bad access or a barrier that
/// cannot be passed; or nothing. Each instruction is taken from `budget`.
std::string interpret(const Invocation& invocation, GlobalMemory& memory, unsigned seed,
                      std::int64_t& budget);

/// For a thread that runs without the others. What they would give it is unknown.
struct Solitude {
  /// The kernel's values that count as unknown whatever they come to; or empty.
  std::vector<bool> hidden{};
  /// If set, what stands for any unknown result.
  std::uint64_t (*guess)(const Opcode& opcode) = nullptr;
};
std::string interpret_alone(const Invocation& invocation, const Digits& thread,
                            const Solitude& solitude, GlobalMemory& memory, std::int64_t& budget);

}  // namespace holdfast::detail::analysis
