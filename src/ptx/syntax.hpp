// PTX as plain data. What the reader does not know it keeps as `Opaque` text, so that nothing is
// lost and no rewrite can take it for something else.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace holdfast::detail::ptx {

struct Operand {
  enum class Form : std::uint8_t {
    name,     ///< `%r1`, `%tid.x`, `table`; its one part, if it has one, is an offset
    number,   ///< `-4`, `0f3F800000`
    address,  ///< `[parts]`
    vector,   ///< `{parts}`
    list,     ///< `(parts)`, in a call
    pair,     ///< `first|second`, two results
  };

  Form form = Form::name;
  bool negated = false;  // `!%p1`
  std::string text{};    // of a name or a number
  std::vector<Operand> parts{};

  /// A name without its component: `%tid` for `%tid.x`.
  [[nodiscard]] std::string_view name() const {
    return std::string_view(text).substr(0, text.find('.'));
  }

  /// Calls `visit` for each name, however deep.
  template <class Visit>
  void for_each_name(const Visit& visit) const {
    if (form == Form::name) visit(name());
    for (const Operand& part : parts) part.for_each_name(visit);
  }
};

struct Instruction {
  std::optional<Operand> guard{};
  std::string opcode{};  // with its modifiers: "ld.global.nc.f32"
  std::vector<Operand> operands{};
};

/// Source that is kept as it was written, with the identifiers in it.
struct Text {
  std::string source{};
  std::vector<std::string> names{};
};

struct Variable {
  std::string name{};
  std::string extent{};  // "<12>" for a family of registers, "[4][]" for an array
  std::optional<Text> initialiser{};
};

/// Variables, registers or one parameter.
struct Declaration {
  std::string linkage{};                  // ".visible", ".extern" or none
  std::string space{};                    // ".global", ".reg"
  std::vector<std::string> qualifiers{};  // ".align 4", ".v2", ".f32"
  std::vector<Variable> variables{};
};

/// One that declares nothing, such as ".version", ".loc" or ".maxntid".
struct Directive {
  std::string name{};
  Text arguments{};  // with the semicolon, if it has one
};

struct Label {
  std::string name{};
};

/// Braces inside a function, which limit the reach of registers and labels.
struct ScopeStart {};
struct ScopeEnd {};

struct Opaque : Text {};

using Statement =
    std::variant<Instruction, Declaration, Directive, Label, ScopeStart, ScopeEnd, Opaque>;

struct Function {
  std::string linkage{};
  bool is_kernel = false;
  std::optional<std::vector<Declaration>> results{};
  std::string name{};
  std::optional<std::vector<Declaration>> parameters{};
  std::vector<Statement> attributes{};  // directives between the parameters and the body
  std::optional<std::vector<Statement>> body{};
};

using Item = std::variant<Function, Declaration, Directive, Opaque>;

struct Module {
  std::vector<Item> items{};
};

/// One statement of a function's body.
struct Place {
  const Function* function = nullptr;
  std::size_t statement = 0;
};

/// None if the function has no list.
std::span<const Declaration> parameters_of(const Function& function);

/// The value of an integer literal, in two's complement.
std::optional<std::uint64_t> integer_in(std::string_view literal);

/// The size of a type such as ".u32" or ".f16x2"; 0 for any other word.
std::size_t size_of(std::string_view type);
/// The size of one of a declaration's variables; 0 if it is not stated.
std::size_t size_of(const Declaration& declaration, const Variable& variable);

/// The register that `%r7` is of a family `%r<n>`. All digits at the end are the number.
struct FamilyMember {
  std::string_view family;
  std::uint64_t number;
};
std::optional<FamilyMember> as_family_member(std::string_view name);
/// How many registers it declares, if it is a family: they are numbered from 0.
std::optional<std::uint64_t> family_size(const Variable& variable);

/// Takes any text, in linear time.
Module read(std::string_view text);

/// Text with the same tokens as what was read.
std::string print(const Module& module);
std::string print(const Statement& statement);

/// What the reader did not know, in order.
std::vector<const Opaque*> opaque_parts(const Module& module);

}  // namespace holdfast::detail::ptx
