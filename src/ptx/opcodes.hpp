#pragma once

#include "ptx/syntax.hpp"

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

/// Of a load, a store or an atomic; 0 if its type is not known.
std::size_t bytes_accessed(const Instruction& instruction);

/// Whether it may read or write global memory at an address among its operands.
bool may_access_global(const Instruction& instruction);

/// The function that a call names, or the register that holds its address.
const Operand* callee_in(const Instruction& call);

}  // namespace holdfast::detail::ptx
