// What is true of a kernel whatever its launch, once it is clear which arguments are buffers.
#pragma once

#include <unordered_map>

#include "analysis/grid.hpp"
#include "analysis/pointers.hpp"

namespace holdfast::detail::analysis {

/// In simple instructions, each of which waits for the one before.
inline constexpr std::size_t trip_to_memory = 80;

/// A load, a store or an atomic that is traced to arguments.
struct ArgumentAccess {
  const Instruction* instruction;
  std::vector<std::size_t> arguments;
  /// Whether it may go to several, or to other memory too.
  bool is_ambiguous;

  [[nodiscard]] bool goes_to(std::size_t argument) const {
    return std::ranges::count(arguments, argument) > 0;
  }
};

struct KernelInfo {
  /// The kernel has no problem, and has its calls inlined. `are_buffers` has an entry for each
  /// parameter.
  KernelInfo(kernel::FunctionPointer kernel, const std::vector<bool>& are_buffers);

  kernel::FunctionPointer function;
  /// Stands for all of this in every process. Only a kernel that is ready to be rewritten has one.
  std::string origin;
  Pointers pointers;
  std::vector<std::uint32_t> uses;  // of each value

  std::vector<ArgumentAccess> accesses;  // as they are written
  std::vector<bool> reads;               // for each argument
  std::vector<bool> writes;

  // Each of these is a reason, such as "it has a volatile access", or is empty.
  std::string untraced;    ///< why some access of its own is not among `accesses`
  std::string blind_spot;  ///< why it may access more than its loads, stores and atomics
  std::string obstacle;    ///< why its code may not be moved into another kernel

  std::size_t shared_bytes = 0;
  std::size_t local_bytes = 0;
  std::size_t size = 0;  // in instructions
  std::size_t cost = 0;  // of all instructions, once each
  /// The loads for which a lone thread then waits a `trip_to_memory`.
  std::vector<const Instruction*> stalls;
  bool has_loop = false;
  bool uses_shared_memory = false;
  bool synchronises = false;
  bool may_trap = false;
  /// Whether its threads could be dealt into any blocks.
  bool may_be_reshaped = true;
  /// Whether its blocks may have a way to take turns.
  bool may_take_turns = false;

  /// Null unless it is among `accesses`.
  [[nodiscard]] const ArgumentAccess* access_of(const Instruction& instruction) const;

 private:
  std::unordered_map<const Instruction*, std::size_t> numbers_;  // in `accesses`
};

/// What a launch gives a parameter: a buffer, a value, or neither if the value can change.
struct Argument {
  std::optional<std::size_t> buffer_bytes{};
  std::string value{};
};

struct Launch {
  const KernelInfo* kernel = nullptr;
  Grid grid{};
  std::vector<Argument> arguments{};
};

/// Whether it is `__syncthreads`.
bool is_block_barrier(const Instruction& instruction);

/// With that of a function that it calls.
std::size_t cost_of(const Function& function, const Instruction& instruction);

/// A compiler that knows an address to be aligned may load four elements where the source asks for
/// three. This is how many bytes at the end of an access are no part of the user's.
std::size_t spare_bytes_of(const Instruction& access, const std::vector<std::uint32_t>& uses);

}  // namespace holdfast::detail::analysis
