#pragma once

#include <algorithm>

#include "code/kernel.hpp"

namespace holdfast::detail::compile {

/// The kernels of transfer.cu, control.cu, assign.cu and check.cu, under kernels/.
enum class Builtin : std::uint8_t {
  transfer_1,
  transfer_16,
  transfer_120,
  repeat,
  nothing,
  call_host,
  test,
  choose,
  start_count,
  count_down,
  fill_4,
  fill_8,
  copy_4,
  copy_8,
  collect,
};

inline constexpr unsigned transfer_block = 256;

/// For each segment of a transfer. A thread has one 16-byte load: the trip across the bus is long,
/// so all should be under way at once.
constexpr std::size_t blocks_for_transfer(std::size_t longest) {
  constexpr std::size_t for_each_block = std::size_t{transfer_block} * 16;
  return std::clamp<std::size_t>((longest + for_each_block - 1) / for_each_block, 1, 1024);
}

/// Compiles the kernel's file on first use. The result lives as long as the process.
const code::Kernel& builtin(Builtin which, code::Architecture gpu);
/// A new copy of the file that has this one.
std::shared_ptr<const code::Code> compile_builtins(Builtin one, code::Architecture gpu);

}  // namespace holdfast::detail::compile
