// A kernel, or a function that one calls, in SSA form. There are no scopes and no predicates: a
// predicated instruction is a block of its own. Where ways meet, a block takes parameters.
#pragma once

#include <concepts>
#include <memory>

#include "kernel/opcodes.hpp"
#include "ptx/symbols.hpp"

namespace holdfast::detail::kernel {

/// Of a register. A `sink` is PTX's `_`.
enum class Type : std::uint8_t { sink, predicate, b8, b16, b32, b64, b128 };

constexpr std::size_t bytes_of(Type type) {
  return type < Type::b8 ? 0 : std::size_t{1} << (static_cast<unsigned>(type) - 2);
}
/// A predicate for 0.
Type type_of_size(std::size_t bytes);

struct Value {
  std::uint32_t id = 0;
  auto operator<=>(const Value&) const = default;
};
using BlockId = std::uint32_t;
using SymbolId = std::uint32_t;

/// `threadIdx`, `blockIdx`, `blockDim` and `gridDim`, in that order, each with x, y and z.
inline constexpr std::uint32_t shape_registers = 12;
inline constexpr std::uint32_t first_size_register = 6;
std::string shape_register_name(std::uint32_t index);

struct Operand {
  enum class Kind : std::uint8_t { integer, f32, f64, value, shape, symbol, undefined };

  Kind kind = Kind::integer;
  std::uint32_t index = 0;  // of the value, shape register or symbol; the `Type` if it is undefined
  std::uint64_t bits = 0;   // a constant; or what is added, in an address

  Operand() = default;
  Operand(Kind of, std::uint32_t which, std::uint64_t added = 0)
      : kind(of), index(which), bits(added) {}
  // NOLINTBEGIN(google-explicit-constructor)
  Operand(Value value) : kind(Kind::value), index(value.id) {}
  Operand(std::integral auto number) : bits(static_cast<std::uint64_t>(number)) {}
  // NOLINTEND(google-explicit-constructor)
  static Operand shape(std::size_t which) {
    return {Kind::shape, static_cast<std::uint32_t>(which)};
  }
  static Operand symbol(SymbolId which) { return {Kind::symbol, which}; }

  [[nodiscard]] bool is_constant() const { return kind <= Kind::f64; }
  [[nodiscard]] bool is_value() const { return kind == Kind::value; }
  [[nodiscard]] Operand plus(std::integral auto offset) const {
    return {kind, index, bits + static_cast<std::uint64_t>(offset)};
  }
  auto operator<=>(const Operand&) const = default;
};

/// How a call's inputs and results lie in the callee's parameters. Its first input is the callee.
struct CallShape {
  struct Piece {
    std::uint32_t parameter;
    std::uint64_t offset;
    std::string type;  // ".b32"
  };
  std::vector<ptx::Declaration> parameters{};
  std::vector<ptx::Declaration> results{};
  std::vector<Piece> passed{};                // one for each input after the first
  std::vector<Piece> returned{};              // one for each result
  std::optional<ptx::Directive> prototype{};  // of a call through a pointer
};

struct Instruction {
  Opcode opcode;
  std::vector<Value> results{};
  std::vector<Operand> inputs{};
  /// How its operands are written: `r` is the next result, `i` the next input, and `u` both in one
  /// register. `[]` is an address, `{}` a vector, `<>` a pair. So a load is "r[i]".
  std::string layout{};
  std::shared_ptr<const CallShape> call{};
  /// Of a load that the compiler has widened: a bit for each byte that the source asked for.
  std::uint32_t used_bytes = 0;
  ptx::Place place{};

  /// Which inputs start an address.
  [[nodiscard]] std::vector<std::size_t> addresses() const;
};

struct Edge {
  BlockId to = 0;
  std::vector<Operand> arguments{};  // one for each of that block's parameters
};

struct Terminator {
  enum class Kind : std::uint8_t { jump, branch, table, ret, exit, trap };
  Kind kind = Kind::ret;
  /// A branch takes its first edge if this holds; for a table, it is the number of the edge.
  Operand condition{};
  std::vector<Edge> edges{};
  bool is_uniform = false;
};

struct Block {
  std::vector<Value> parameters{};
  std::vector<Instruction> instructions{};
  Terminator end{};
  /// Whether it is better written with a predicate than behind a branch.
  bool is_predicated = false;
};

struct Function;
using FunctionPointer = std::shared_ptr<const Function>;

struct Symbol {
  enum class Kind : std::uint8_t { parameter, result, variable, function, special_register };
  Kind kind = Kind::special_register;
  std::string name{};
  Space space = Space::generic;
  /// A symbol is its module's, or else the function's own and declared here.
  const ptx::Symbol* in_module = nullptr;
  std::optional<ptx::Declaration> declaration{};
  /// Of a function; null if it has none, or is being called by itself.
  FunctionPointer body{};

  /// Whether it is a variable that outlasts a launch.
  [[nodiscard]] bool is_static() const {
    return kind == Kind::variable && (space == Space::global || space == Space::constant);
  }
  /// Of a variable or a parameter; 0 if it is not stated.
  [[nodiscard]] std::size_t bytes() const;
};

/// The module that it came from must outlive it.
struct Function {
  /// Why it has no blocks, such as "it has PTX that Holdfast does not know"; or empty.
  std::string problem{};
  std::string name{};
  std::string linkage{};
  bool is_kernel = false;
  std::vector<ptx::Statement> attributes{};
  std::vector<Symbol> symbols{};
  std::vector<SymbolId> parameters{};
  std::vector<SymbolId> results{};
  std::vector<Type> types{};    // of each value
  std::vector<Block> blocks{};  // as they are written; nothing leads to the first

  /// Null unless it is a symbol.
  [[nodiscard]] const Symbol* symbol_in(const Operand& operand) const {
    return operand.kind == Operand::Kind::symbol ? &symbols[operand.index] : nullptr;
  }
  /// Null unless it is a call that names its callee.
  [[nodiscard]] const Symbol* callee_of(const Instruction& call) const {
    return call.call ? symbol_in(call.inputs[0]) : nullptr;
  }
  /// Which parameter it is, if it is one.
  [[nodiscard]] std::optional<std::size_t> parameter_in(const Operand& operand) const;
  /// Whether the way out of a block takes an instruction.
  [[nodiscard]] bool is_end_written(BlockId block) const;
  /// How many instructions it takes to write.
  [[nodiscard]] std::size_t size() const;
};

/// The function, and then those that it names, directly or through others.
std::vector<const Function*> functions_reached_from(const Function& function);

template <class F, class Visit>
void for_each_instruction(F& function, const Visit& visit) {
  for (auto& block : function.blocks) {
    for (auto& instruction : block.instructions) visit(instruction);
  }
}

/// The condition, and the arguments of the edges.
template <class T, class Visit>
void for_each_input(T& end, const Visit& visit) {
  visit(end.condition);
  for (auto& edge : end.edges) {
    for (auto& argument : edge.arguments) visit(argument);
  }
}

/// For each value, how often it is used.
std::vector<std::uint32_t> count_uses(const Function& function);
/// For each value, the instruction that gives it; null for a block's parameter.
std::vector<const Instruction*> find_definitions(const Function& function);

}  // namespace holdfast::detail::kernel
