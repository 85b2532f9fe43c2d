#include "ptx/addresses.hpp"

#include <algorithm>
#include <unordered_map>

#include "ptx/opcodes.hpp"
#include "ptx/symbols.hpp"

namespace holdfast::detail::ptx {
namespace {

/// For each name, those that it is computed from.
using Sources = std::unordered_map<std::string_view, std::vector<std::string_view>>;

Names with_sources(Names names, const Sources& sources) {
  for (std::vector open(names.begin(), names.end()); !open.empty();) {
    const auto found = sources.find(open.back());
    open.pop_back();
    if (found == sources.end()) continue;
    for (const std::string_view source : found->second) {
      if (names.insert(source).second) open.push_back(source);
    }
  }
  return names;
}

bool keeps_base(const Instruction& instruction, std::size_t operand) {
  const std::string_view root = instruction.root();
  return root == "mov" || root == "cvta" || root == "add" || root == "ld" ||
         (root == "mad" && operand == 3);
}

bool writes_address(const Instruction& instruction, std::size_t operand) {
  const std::string_view root = instruction.root();
  if (root == "cp" || root == "wmma") return operand == 0;
  return effect_of(root) != Effect::load && root != "ldu" && root != "tex";
}

class AddressTracer {
 public:
  explicit AddressTracer(const Function& function) {
    for (const Declaration& parameter : parameters_of(function))
      parameters_.insert(parameter.variables[0].name);
    for_each_instruction(function, [&](const Instruction& instruction) { add(instruction); });
  }

  [[nodiscard]] AddressUses uses() const {
    return {true, with_sources(stored_, sources_), with_sources(stored_to_, sources_),
            with_sources(stored_to_, bases_)};
  }

 private:
  void add(const Instruction& instruction) {
    // A comparison keeps one bit, and loops often compare addresses.
    if (instruction.root() == "setp") return;
    const Effect effect = *effect_of(instruction.root());
    const bool computes = effect == Effect::none || effect == Effect::load;
    const bool loads_parameter = instruction.root() == "ld" && instruction.has(".param");
    for (std::size_t i = computes ? 1 : 0; i < instruction.operands.size(); ++i) {
      const bool is_address = instruction.operands[i].form == Operand::Form::address;
      instruction.operands[i].for_each_name([&](std::string_view source) {
        if (is_address ? loads_parameter : computes && !parameters_.contains(source)) {
          instruction.operands[0].for_each_name([&](std::string_view result) {
            sources_[result].push_back(source);
            if (keeps_base(instruction, i)) bases_[result].push_back(source);
          });
        } else if (!is_address || parameters_.contains(source)) {
          stored_.insert(source);  // or, being a parameter, it can now be read by its address
        } else if (writes_address(instruction, i)) {
          stored_to_.insert(source);
        }
      });
    }
  }

  Names parameters_;
  Sources sources_;
  Sources bases_;
  Names stored_;
  Names stored_to_;
};

}  // namespace

AddressUses address_uses(const Function& function) {
  const auto is_opaque = [](const Statement& one) { return std::holds_alternative<Opaque>(one); };
  return std::ranges::any_of(*function.body, is_opaque) ? AddressUses{false}
                                                        : AddressTracer(function).uses();
}

}  // namespace holdfast::detail::ptx
