#include "ptx/spelling.hpp"

#include "core/text.hpp"

namespace holdfast::detail::ptx {
namespace {

/// Goes over names and numbers in the order in which they were listed.
void respell(Operand& operand, const std::function<std::string()>& next) {
  if (operand.form != Operand::Form::name && operand.form != Operand::Form::number) {
    for (Operand& part : operand.parts) respell(part, next);
  } else if (std::string name = next(); !name.empty() && operand.text != "_") {
    operand.text = std::move(name);
  }
}

}  // namespace

Instruction respelled(const Listing& listing, const Operation& operation, const Naming& results,
                      const Naming& inputs) {
  Instruction instruction = listing.instruction_of(operation);
  if (operation.guard) instruction.guard->text = inputs(operation.guard->from);
  if (operation.kind == Operation::Kind::branches) return instruction;
  std::size_t count = 0;
  const auto next = [&] {
    const std::size_t i = count++;
    if (i < operation.results.size()) return results(operation.results[i]);
    const Register from = operation.inputs.at(i - operation.results.size()).from;
    const bool stays = from == Input::constant || from == other_number || from == on_chip_address;
    return stays ? std::string() : inputs(from);
  };
  for (Operand& operand : instruction.operands) respell(operand, next);
  return instruction;
}

Declaration register_declaration(std::size_t bytes, std::string name) {
  return {.space = ".reg",
          .qualifiers = {bytes == 0 ? ".pred" : core::cat(".b", 8 * bytes)},
          .variables = {{std::move(name)}}};
}

std::vector<bool> branch_targets(const Listing& listing) {
  std::vector<bool> are_targets(listing.operations.size());
  for (const Operation& operation : listing.operations) {
    if (operation.kind == Operation::Kind::branches) are_targets[operation.target] = true;
  }
  return are_targets;
}

void rename(Operand& operand, const NewNames& names) {
  if (const auto name = names.find(operand.text); name != names.end()) operand.text = name->second;
  for (Operand& part : operand.parts) rename(part, names);
}

const NewNames& Variables::of(const Listing& listing) {
  const auto [entry, is_new] = names_.try_emplace(listing.kernel);
  if (!is_new) return entry->second;
  std::vector<const Declaration*> declarations = listing.variables;
  for (const Statement& statement : *listing.kernel->body) {
    const auto* declaration = std::get_if<Declaration>(&statement);
    if (declaration != nullptr && declaration->space != ".reg") declarations.push_back(declaration);
  }
  for (const Declaration* declaration : declarations) {
    Declaration copy = *declaration;
    for (Variable& variable : copy.variables) {
      const std::string old = variable.name;
      entry->second[old] = variable.name += core::cat('_', kernel_, '_', names_.size());
    }
    copy.space == ".local" ? void(locals_ += print(Statement(copy)))
                           : void(module_.items.emplace_back(std::move(copy)));
  }
  return entry->second;
}

void drop_read_only_mark(Instruction& load) {
  constexpr std::string_view mark = ".nc";
  if (const std::size_t at = load.find(mark); at != std::string::npos)
    load.opcode.erase(at, mark.size());
}

}  // namespace holdfast::detail::ptx
