// A value escapes if it is stored, or feeds a register that does. Order is ignored, and so are
// scopes, which can only make more escape.
#include "ptx/escape.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "ptx/opcodes.hpp"
#include "ptx/symbols.hpp"

namespace holdfast::detail::ptx {
namespace {

using Names = std::unordered_set<std::string_view>;

class Escapes {
 public:
  explicit Escapes(const Names& parameters) : parameters_(parameters) {}

  void add(const Instruction& instruction) {
    // A comparison keeps one bit, and loops often compare addresses.
    if (instruction.root() == "setp") return;
    const Effect effect = *effect_of(instruction.root());
    const bool computes = effect == Effect::none || effect == Effect::load;
    const bool loads_parameter = instruction.root() == "ld" && instruction.has(".param");
    for (std::size_t i = computes ? 1 : 0; i < instruction.operands.size(); ++i) {
      const Operand& operand = instruction.operands[i];
      const bool is_address = operand.form == Operand::Form::address;
      operand.for_each_name([&](std::string_view source) {
        if (is_address && loads_parameter) {
          feeds(source, instruction.operands[0]);
        } else if (parameters_.contains(source)) {
          escape(source);  // it can now be read by its address
        } else if (!is_address) {
          computes ? feeds(source, instruction.operands[0]) : escape(source);
        }
      });
    }
  }

  std::vector<bool> of(const std::vector<Declaration>& parameters) && {
    while (!open_.empty()) {
      const std::string_view name = open_.back();
      open_.pop_back();
      for (const std::string_view source : sources_[name]) escape(source);
    }
    std::vector<bool> escapes;
    for (const Declaration& parameter : parameters)
      escapes.push_back(escaped_.contains(parameter.variables[0].name));
    return escapes;
  }

 private:
  void feeds(std::string_view source, const Operand& result) {
    result.for_each_name([&](std::string_view name) { sources_[name].push_back(source); });
  }

  void escape(std::string_view name) {
    if (escaped_.insert(name).second) open_.push_back(name);
  }

  const Names& parameters_;
  std::unordered_map<std::string_view, std::vector<std::string_view>> sources_;
  Names escaped_;
  std::vector<std::string_view> open_;
};

}  // namespace

std::vector<bool> escaping_parameters(const Function& kernel) {
  if (!kernel.parameters) return {};
  if (std::ranges::any_of(*kernel.body, [](const Statement& statement) {
        return std::holds_alternative<Opaque>(statement);
      })) {
    return std::vector(kernel.parameters->size(), true);
  }
  Names parameters;
  for (const Declaration& parameter : *kernel.parameters)
    parameters.insert(parameter.variables[0].name);
  Escapes escapes(parameters);
  for_each_instruction(kernel, [&](const Instruction& instruction) { escapes.add(instruction); });
  return std::move(escapes).of(*kernel.parameters);
}

}  // namespace holdfast::detail::ptx
