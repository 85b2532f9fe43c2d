#include "core/overloaded.hpp"
#include "core/text.hpp"
#include "ptx/syntax.hpp"

namespace holdfast::detail::ptx {
namespace {

using core::cat;
using core::join;

std::string with_space(const std::string& word) { return word.empty() ? word : word + ' '; }

std::string text_of(const Operand& operand) {
  const auto parts = [&](std::string_view separator) {
    return join(operand.parts, separator, [](const Operand& part) { return text_of(part); });
  };
  switch (operand.form) {
    case Operand::Form::name:
    case Operand::Form::number:
      break;
    case Operand::Form::address:
      return cat('[', parts(", "), ']');
    case Operand::Form::vector:
      return cat('{', parts(", "), '}');
    case Operand::Form::list:
      return cat('(', parts(", "), ')');
    case Operand::Form::pair:
      return parts("|");
  }
  return cat(operand.negated ? "!" : "", operand.text, operand.parts.empty() ? "" : "+", parts(""));
}

std::string text_of(const Declaration& declaration) {
  return cat(with_space(declaration.linkage), declaration.space, ' ',
             join(declaration.qualifiers, " "), ' ',
             join(declaration.variables, ", ", [](const Variable& variable) {
               return cat(variable.name, variable.extent,
                          variable.initialiser ? " = " + variable.initialiser->source : "");
             }));
}

std::string line_of(const Instruction& instruction) {
  return cat('\t', instruction.guard ? cat('@', text_of(*instruction.guard), ' ') : "",
             instruction.opcode, instruction.operands.empty() ? "" : " ",
             join(instruction.operands, ", ", [](const Operand& one) { return text_of(one); }),
             ";\n");
}

std::string line_of(const Declaration& declaration) { return text_of(declaration) + ";\n"; }
std::string line_of(const Label& label) { return label.name + ":\n"; }
std::string line_of(ScopeStart /*start*/) { return "{\n"; }
std::string line_of(ScopeEnd /*end*/) { return "}\n"; }
std::string line_of(const Opaque& opaque) { return opaque.source + '\n'; }

std::string line_of(const Directive& directive) {
  return cat(directive.name, directive.arguments.source.empty() ? "" : " ",
             directive.arguments.source, '\n');
}

std::string lines_of(const std::vector<Statement>& statements) {
  return join(statements, "", [](const Statement& statement) { return print(statement); });
}

std::string line_of(const Function& function) {
  const auto list = [](const std::optional<std::vector<Declaration>>& parameters) {
    const auto one = [](const Declaration& parameter) { return text_of(parameter); };
    return parameters ? cat('(', join(*parameters, ", ", one), ')') : "";
  };
  return cat(with_space(function.linkage), function.is_kernel ? ".entry " : ".func ",
             with_space(list(function.results)), function.name, list(function.parameters), '\n',
             lines_of(function.attributes),
             function.body ? cat("{\n", lines_of(*function.body), "}\n") : ";\n");
}

}  // namespace

std::string print(const Statement& statement) {
  return core::match(statement, [](const auto& one) { return line_of(one); });
}

std::string print(const Module& module) {
  return join(module.items, "", [](const Item& item) {
    return core::match(item, [](const auto& one) { return line_of(one); });
  });
}

}  // namespace holdfast::detail::ptx
