// What each opcode does. Its spelling is read here, once; all other code asks an `Opcode`.
#pragma once

#include <algorithm>
#include <bitset>
#include <string>

#include "kernel/arithmetic.hpp"

namespace holdfast::detail::kernel {

/// The opcodes that some pass tells apart, by PTX's names. The rest of the table are `other`.
enum class Op : std::uint8_t {
  // clang-format off
  unknown, other, pragma,
  abs, add, addc, bfind, bit_and, bit_or, brev, clz, copysign, cos, cvt, cvta, div, ex2, fma,
  isspacep, lg2, lop3, mad, madc, mapa, max, min, mov, mul, neg, popc, prmt, rcp, rem, rsqrt, selp,
  setp, shf, shr, sin, sqrt, sub, subc, tanh,
  ld, ldu, st, atom, red, cp,
  bar, fence, mbarrier, nanosleep, griddepcontrol, setmaxnreg,
  match, redux, shfl, vote,
  bra, brx, call, exit, ret, trap,
  // clang-format on
};

/// What an instruction does beside setting its results.
enum class Effect : std::uint8_t {
  none,
  warp,     ///< meets the other threads of its warp
  placed,   ///< depends on where, or beside which threads, it runs
  load,     ///< reads memory through the ordinary caches
  store,    ///< may write memory, or read it too
  barrier,  ///< waits, or orders memory accesses
  control,  ///< goes somewhere else
  special,  ///< anything: textures, tensor cores' memory, registers and launches
};

/// What its first operand is, unless that is an address.
enum class FirstOperand : std::uint8_t { result, input, updated };

/// How it may reach global memory.
enum class Addressing : std::uint8_t { none, by_address, by_handle };

enum class Space : std::uint8_t { generic, global, shared, local, constant, parameter };

/// A type such as `.u32`. `other` is a half, a packed pair or a smaller float.
struct DataType {
  enum class Kind : std::uint8_t {
    none,
    predicate,
    bits,
    unsigned_integer,
    signed_integer,
    floating,
    other
  };
  Kind kind = Kind::none;
  std::uint8_t bytes = 0;

  [[nodiscard]] bool is_integer() const {
    return kind >= Kind::bits && kind <= Kind::signed_integer;
  }
  [[nodiscard]] bool is_float() const { return kind == Kind::floating; }
  bool operator==(const DataType&) const = default;
};

/// A word after a dot. One that is not listed does not compile.
struct Modifier {
  static constexpr std::string_view words[] = {
      // clang-format off
      "global", "shared", "local", "const", "param", "to", "nc", "volatile", "relaxed", "acquire",
      "release", "acq_rel", "mmio", "async", "cv", "ca", "cg", "cta", "cluster", "bulk", "prefetch",
      "store", "ld_reduce", "mbarrier", "L2::cache_hint", "v2", "v4", "v8",
      "cc", "lo", "hi", "wide", "rn", "rz", "rm", "rp", "rni", "rzi", "rmi", "rpi", "approx", "full",
      "ftz", "sat", "l", "r", "wrap", "clamp", "shiftamt",
      "eq", "ne", "lt", "le", "gt", "ge", "ls", "hs", "equ", "neu", "ltu", "leu", "gtu", "geu", "num",
      "nan", "and", "or", "xor", "add", "inc", "dec", "min", "max", "exch", "cas", "popc",
      "sync", "aligned", "warp", "red", "uni", "up", "down", "bfly", "idx", "all", "any", "ballot",
      "wait", "launch_dependents",
      // clang-format on
  };

  consteval Modifier(const char* text)  // NOLINT(google-explicit-constructor)
      : index(static_cast<std::size_t>(std::ranges::find(words, text) - words)),
        word(words[index]) {}

  std::size_t index;
  std::string_view word;
};

class Opcode {
 public:
  /// Takes any text. One that is not in the table has the worst effects.
  Opcode(std::string spelling);  // NOLINT(google-explicit-constructor)
  Opcode(const char* spelling)
      : Opcode(std::string(spelling)) {}  // NOLINT(google-explicit-constructor)

  Op op = Op::unknown;
  Effect effect = Effect::special;
  FirstOperand first_operand = FirstOperand::updated;
  Addressing addressing = Addressing::none;
  Space space = Space::generic;  // the first that it names
  DataType type{};               // the last that it names
  DataType first_type{};         // what a conversion gives
  Arithmetic arithmetic{};
  /// Whether it has a word that is neither a type nor a `Modifier`.
  bool has_other_modifier = false;
  /// Whether it may write the memory that it addresses; for a copy, the global memory.
  bool writes = false;
  std::uint8_t cost = 1;  // roughly, in simple instructions

  [[nodiscard]] const std::string& spelling() const { return spelling_; }
  /// The last word: ".f32".
  [[nodiscard]] std::string type_name() const { return spelling_.substr(spelling_.rfind('.')); }
  [[nodiscard]] bool has(Modifier modifier) const { return modifiers_[modifier.index]; }
  [[nodiscard]] bool has_any(std::initializer_list<Modifier> modifiers) const {
    return std::ranges::any_of(modifiers, [&](Modifier one) { return has(one); });
  }
  [[nodiscard]] bool is_any(std::initializer_list<Op> ops) const {
    return std::ranges::find(ops, op) != ops.end();
  }

  /// A load, a store or an atomic, with one address that is its first input.
  [[nodiscard]] bool is_access() const { return is_any({Op::ld, Op::st, Op::atom, Op::red}); }
  [[nodiscard]] bool loads_parameter() const { return op == Op::ld && space == Space::parameter; }
  [[nodiscard]] bool may_address_global() const;
  /// Whether it reaches global memory in a way that no address and size describe.
  [[nodiscard]] bool is_bulk_transfer() const { return has("bulk") && has("global"); }
  /// Whether its results depend on its inputs alone, and it does nothing else.
  [[nodiscard]] bool is_pure() const;
  /// A floating-point product or sum whose rounding is left to the assembler.
  [[nodiscard]] bool is_unrounded() const;
  [[nodiscard]] std::size_t elements() const {
    return has("v2") ? 2 : has("v4") ? 4 : has("v8") ? 8 : 1;
  }
  /// Of an access; 0 if its type is not known.
  [[nodiscard]] std::size_t bytes() const { return elements() * type.bytes; }

  /// With `replacement`, which is empty or starts with a dot, in the place of a modifier.
  [[nodiscard]] Opcode with(Modifier modifier, std::string_view replacement) const;
  /// With another name, or another name and first modifiers.
  [[nodiscard]] Opcode renamed(std::string_view start) const;

 private:
  void take_word(std::string_view word);

  std::string spelling_;
  std::bitset<std::size(Modifier::words)> modifiers_;
};

}  // namespace holdfast::detail::kernel
