// The part of a kernel that decides where its threads go and which addresses they use, laid out in
// a line so that it is quick to run.
#pragma once

#include "analysis/kernel_info.hpp"

namespace holdfast::detail::analysis {

using Register = std::uint32_t;

/// The shape registers come first.
inline constexpr Register unknown_register = kernel::shape_registers;
/// An address in other memory than the argument that is watched.
inline constexpr Register elsewhere_register = unknown_register + 1;
inline constexpr Register zero_register = unknown_register + 2;

/// A register plus a number.
struct Input {
  Register from = zero_register;
  std::uint64_t bits = 0;
};

struct Slice {
  struct Step {
    enum class Kind : std::uint8_t {
      computes,
      loads_parameter,
      accesses,  ///< an argument; its address is its first input
      other,     ///< its results are unknown
      meets_block,
      meets_warp,
      branches,  ///< and copies its inputs to its results, all at once
      ends,
      traps,
    };
    Kind kind = Kind::other;
    const Instruction* instruction = nullptr;
    kernel::Arithmetic arithmetic{};
    std::vector<Input> inputs{};
    std::vector<Register> results{};
    // Of a branch or an end.
    std::optional<Input> guard{};
    bool is_negated = false;
    std::size_t target = 0;
    /// Of a block with two ways out: that block. The guard chooses its first edge, unless negated.
    std::optional<BlockId> fork{};
    /// For the target of a branch: the registers that still matter there.
    std::optional<std::vector<Register>> live{};

    std::size_t argument = 0;  // that it accesses or loads
    std::size_t bytes = 0;
    std::size_t spare_bytes = 0;
    bool writes = false;
    bool is_ambiguous = false;
    /// With the instructions that were left out before it.
    std::size_t cost = 0;
    std::size_t stall = 0;

    [[nodiscard]] bool leaves() const { return kind >= Kind::branches; }
  };

  std::vector<Step> steps{};
  std::size_t registers = 0;
  bool watches_one = false;
  std::vector<bool> uses_value{};  // of each argument
};

/// Every buffer is taken to start here, far from where a comparison would wrap.
inline constexpr std::uint64_t buffer_start = std::uint64_t{1} << 48U;

struct SliceRequest {
  std::optional<std::size_t> watched{};  // or all buffers
  /// A check knows which buffers are empty, and so null, and passes over the spare bytes of loads.
  bool is_for_checking = false;
  /// Keeps every instruction, with all its inputs.
  bool is_whole = false;
};

/// It holds for any arguments that are known, or buffers, where these are. Nothing if it would be
/// too large.
std::optional<Slice> slice_of(const KernelInfo& kernel, std::span<const Argument> arguments,
                              const SliceRequest& request);

}  // namespace holdfast::detail::analysis
