// Generates one kernel for a run of element-wise statements.
#pragma once

#include "code/kernel.hpp"
#include "compile/weight.hpp"

namespace holdfast::detail::compile {

struct Elementwise {
  /// How an array's elements get to and from a thread's registers.
  struct Array {
    const Type* element = nullptr;
    bool loaded = false;  // read before it is written
    bool stored = false;
    bool broadcast = false;  // one element for all

    [[nodiscard]] bool is_in_memory() const { return loaded || stored; }
  };
  struct Input {
    enum class From : std::uint8_t { array, scalar, index };
    From from = From::array;
    std::size_t index = 0;
  };
  /// `arrays[out] = lambda(inputs...)`. With no lambda, the one input itself.
  struct Statement {
    std::string_view lambda{};
    std::size_t out = 0;
    std::vector<Input> inputs{};
  };

  static constexpr std::size_t most_statements = 128;  // the bits of two masks

  std::vector<Array> arrays{};
  std::vector<const Type*> scalars{};
  std::vector<Statement> statements{};
  unsigned lanes = 1;  // elements for each thread
};

/// The kernel's parameters are: the element count; whether all statements are enabled and all
/// arrays aligned for `lanes`; two 64-bit masks of enabled statements; a 32-bit zero; a pointer for
/// each array that is loaded or stored; the scalars.
std::string elementwise_source(const Elementwise& program);

struct Examined {
  Weight weight{};
  /// For each input, the number that the lambda's parameter is; null for `auto` and for classes.
  std::vector<const Type*> taken{};
};
/// Of a program with one statement. Throws the `CompileError` that compiling would.
Examined examine_elementwise(Elementwise program, code::Architecture gpu, Where where);

code::KernelPointer compile_elementwise(const Elementwise& program, code::Architecture gpu,
                                        Where where);

}  // namespace holdfast::detail::compile
