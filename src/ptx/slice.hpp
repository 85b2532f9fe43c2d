// The part of a kernel that decides where its threads go, and which addresses they use.
#pragma once

#include "ptx/origins.hpp"

namespace holdfast::detail::ptx {

/// What a launch gives a parameter: a buffer, a value, or neither if the value can change.
struct Argument {
  std::optional<std::size_t> buffer_bytes{};
  std::string value{};
};

struct Slice {
  struct Step : Operation {
    /// Whether its results are worked out. If not, they are unknown.
    bool evaluates = false;
    std::size_t argument = 0;  // that it accesses or loads
    /// For the target of a branch: the registers that still matter there.
    std::optional<std::vector<Register>> live{};
  };
  /// Registers are numbered anew, after the special ones. Those that cannot be known are
  /// `other_number`.
  std::vector<Step> steps{};
  std::size_t registers = 0;
  bool watches_one = false;
  std::vector<bool> uses_value{};  // of each argument
};

/// Every buffer is taken to start here, far from where a comparison would wrap.
inline constexpr std::uint64_t buffer_start = std::uint64_t{1} << 48U;

/// One result of a step that loads a parameter, from byte `start` of it.
std::optional<std::uint64_t> parameter_of(const Slice::Step& step,
                                          std::span<const Argument> arguments,
                                          std::optional<std::uint64_t> start, std::size_t element);

/// With the accesses to `watched` only, or to all buffers. Nothing if it needs too many registers.
std::optional<Slice> slice(const Listing& listing, const Origins& origins,
                           std::span<const Argument> arguments, std::optional<std::size_t> watched);

}  // namespace holdfast::detail::ptx
