// A kernel as numbered operations on numbered registers. Only a kernel in which every statement is
// understood has one that may be rewritten.
#pragma once

#include <array>

#include "ptx/arithmetic.hpp"
#include "ptx/symbols.hpp"

namespace holdfast::detail::ptx {

using Register = std::uint32_t;

/// The first registers of every listing. One for each parameter's address follows.
// NOLINTNEXTLINE(performance-enum-size): these are registers
enum Special : Register {
  tid = 0,
  ntid = 3,
  ctaid = 6,
  nctaid = 9,
  other_number = 12,
  on_chip_address,
  first_parameter
};

/// The registers that hold one of a thread's `Digits`, and how many values that has.
constexpr Register index_register(std::size_t digit) {
  return static_cast<Register>(digit < 3 ? tid + digit : ctaid + digit - 3);
}
constexpr Register size_register(std::size_t digit) { return index_register(digit) + 3; }

struct Input {
  static constexpr Register constant = ~Register{0};
  Register from = constant;
  std::uint64_t bits = 0;  // the constant, or an address's offset
  bool negated = false;
};

/// In simple instructions, each of which waits for the one before.
inline constexpr std::size_t trip_to_memory = 80;

struct Operation {
  enum class Kind : std::uint8_t {
    computes,
    loads_parameter,
    accesses,  ///< memory that may be global
    on_chip,   ///< shared, local or constant memory
    branches,
    ends,
    meets_block,
    meets_warp,
  };
  Kind kind = Kind::computes;
  std::size_t statement = 0;
  Arithmetic arithmetic{};
  std::optional<Input> guard{};
  std::vector<Register> results{};
  std::vector<Input> inputs{};  // an address comes first
  std::size_t target = 0;       // of a branch
  std::size_t bytes = 0;        // of an access
  std::size_t spare_bytes = 0;  // for checking: see `Lanes`
  bool writes = false;
  std::size_t cost = 1;   // roughly, in simple instructions
  std::size_t stall = 0;  // likewise: how long a lone thread then waits for memory
};

struct Listing {
  /// Why there are no operations, such as "it has a volatile access"; or empty.
  std::string problem{};
  const Function* kernel = nullptr;
  std::vector<const Declaration*> variables{};  // of its module, that it names
  std::vector<Operation> operations{};
  std::vector<std::size_t> register_bytes{};
  std::size_t shared_bytes = 0;
  std::size_t local_bytes = 0;
  std::size_t cost = 0;  // of all operations, once each
  bool has_loop = false;
  bool uses_shared_memory = false;
  bool synchronises = false;
  /// Whether its threads could be dealt into any blocks.
  bool may_be_reshaped = true;
  /// Whether a register's name starts as those that rewrites add.
  bool has_reserved_names = false;
  bool is_for_checking = false;
  /// For checking: why it may access more than its operations show, or empty.
  std::string blind_spot{};
  /// For checking: whether its blocks may have a way to take turns.
  bool may_take_turns = false;

  [[nodiscard]] const Instruction& instruction_of(const Operation& operation) const {
    return std::get<Instruction>((*kernel->body)[operation.statement]);
  }
  /// Whether a register is one that the kernel declares.
  [[nodiscard]] bool is_declared(Register one) const {
    return one != Input::constant && one >= first_parameter + parameters_of(*kernel).size();
  }
};

enum class Purpose : bool {
  rewriting,
  /// Calls and most instructions that are not understood are operations too, with unknown results.
  checking,
};

/// `kernel` and `symbols` must outlive the result.
Listing list(const Function& kernel, const Symbols& symbols, Purpose purpose = Purpose::rewriting);

/// Whether its results depend on its inputs alone, and it does nothing else.
bool is_pure(const Listing& listing, const Operation& operation);

/// The register that "%tid.y" stands for, among the first twelve.
std::optional<Register> shape_register(std::string_view name);

}  // namespace holdfast::detail::ptx
