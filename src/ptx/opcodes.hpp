#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace holdfast::detail::ptx {

/// What an instruction does beside setting its first operand.
enum class Effect : std::uint8_t {
  none,
  load,     ///< reads memory through the ordinary caches
  store,    ///< may write memory, or read it too
  barrier,  ///< waits, or orders memory accesses
  control,  ///< goes somewhere else
  special,  ///< anything: textures, tensor cores' memory, registers and launches
};

/// For an opcode without its modifiers. Nothing for one that we do not know.
std::optional<Effect> effect_of(std::string_view root);

}  // namespace holdfast::detail::ptx
