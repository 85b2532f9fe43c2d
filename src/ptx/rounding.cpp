#include "ptx/rounding.hpp"

#include <algorithm>
#include <utility>

namespace holdfast::detail::ptx {
namespace {

bool is_unrounded(const Instruction& instruction, std::initializer_list<std::string_view> roots) {
  const std::string_view type =
      std::string_view(instruction.opcode).substr(instruction.opcode.rfind('.') + 1);
  return std::ranges::count(roots, instruction.root()) > 0 &&
         (type.starts_with('f') || type.starts_with("bf")) &&
         std::ranges::none_of(std::array{".rn", ".rz", ".rm", ".rp"},
                              [&](const char* mode) { return instruction.has(mode); });
}

struct Product {
  const Instruction* multiply =
      nullptr;  // null for any other register, and for one that is set twice
  std::vector<const Operation*> uses{};
};

/// Whether no label or scope lies between the two, and the factors are still what they were.
bool can_take_factors(const Listing& listing, const Operation& product, const Operation& sum) {
  const std::vector<Statement>& body = *listing.kernel->body;
  const auto is_factor = [&](Register one) {
    return std::ranges::count(product.inputs, one, &Input::from) > 0;
  };
  if (&sum <= &product ||
      !std::ranges::all_of(
          std::span(body).subspan(product.statement, sum.statement - product.statement),
          [](const Statement& one) {
            return std::holds_alternative<Instruction>(one) ||
                   std::holds_alternative<Directive>(one);
          })) {
    return false;
  }
  return std::none_of(&product, &sum, [&](const Operation& one) {
    return std::ranges::any_of(one.results, is_factor);
  });
}

/// For each register.
std::vector<Product> products_in(const Listing& listing) {
  std::vector<Product> products(listing.register_bytes.size());
  std::vector<bool> is_set(products.size());
  for (const Operation& operation : listing.operations) {
    for (const Input& input : operation.inputs) {
      if (input.from != Input::constant) products[input.from].uses.push_back(&operation);
    }
    for (const Register result : operation.results) {
      const Instruction& instruction = listing.instruction_of(operation);
      const bool is_product = is_unrounded(instruction, {"mul"}) &&
                              instruction.operands.size() == 3 && !instruction.guard &&
                              !instruction.has(".sat");
      products[result].multiply = is_product && !is_set[result] ? &instruction : nullptr;
      is_set[result] = true;
    }
  }
  return products;
}

}  // namespace

bool counts_tell_contractions(const Listing& listing) {
  const std::vector<Product> products = products_in(listing);
  const auto is_product = [&](const Input& input) {
    return input.from != Input::constant && products[input.from].multiply != nullptr;
  };
  const auto needs_it_whole = [&](const Operation* use) {
    constexpr std::array<std::string_view, 7> transparent{"add", "sub",  "mov", "neg",
                                                          "abs", "selp", "cvt"};
    return std::ranges::count(transparent, listing.instruction_of(*use).root()) == 0;
  };
  return std::ranges::all_of(listing.operations, [&](const Operation& operation) {
    if (operation.results.empty()) return true;
    const Instruction& instruction = listing.instruction_of(operation);
    if (is_unrounded(instruction, {"div"}) ||
        (instruction.has(".approx") && !instruction.has(".ftz")))
      return false;
    if (!is_unrounded(instruction, {"mul", "add", "sub"})) return true;
    if (!instruction.has(".f32") && !instruction.has(".f64")) return false;
    if (instruction.root() != "mul") return true;
    const auto& [multiply, uses] = products[operation.results[0]];
    return multiply != nullptr &&
           (std::ranges::any_of(uses, needs_it_whole) ||
            (uses.size() == 1 && can_take_factors(listing, operation, *uses[0]) &&
             is_unrounded(listing.instruction_of(*uses[0]), {"add", "sub"}) &&
             std::ranges::count_if(uses[0]->inputs, is_product) == 1 &&
             listing.instruction_of(*uses[0]).opcode.substr(3) == multiply->opcode.substr(3)));
  });
}

bool may_be_contracted(const Listing& listing) {
  // Not just a product with a sum: two products merge too, if one is by a power of two.
  bool is_open = false;
  for_each_instruction(*listing.kernel, [&](const Instruction& instruction) {
    is_open = is_open || is_unrounded(instruction, {"mul", "add", "sub"});
  });
  return is_open;
}

Function with_rounding(const Listing& listing, Contraction guess) {
  const std::vector<Statement>& plain = *listing.kernel->body;
  const std::vector<Product> products = products_in(listing);
  Function pinned = *listing.kernel;
  pinned.body->clear();
  auto operation = listing.operations.begin();
  for (const Statement& statement : plain) {
    const auto* instruction = std::get_if<Instruction>(&statement);
    const Operation* const current = instruction != nullptr ? &*operation++ : nullptr;
    if (instruction == nullptr || !is_unrounded(*instruction, {"mul", "add", "sub"})) {
      pinned.body->push_back(statement);
      continue;
    }
    const std::string modifiers = instruction->opcode.substr(3);
    const auto product = [&](std::size_t side) -> const Instruction* {
      if (current->inputs.size() != 2 || current->inputs[side].from == Input::constant)
        return nullptr;
      const auto& [multiply, uses] = products[current->inputs[side].from];
      return multiply != nullptr && multiply->opcode.substr(3) == modifiers &&
                     (guess != Contraction::lone || uses.size() == 1)
                 ? multiply
                 : nullptr;
    };
    const std::size_t side =
        product(1) != nullptr && (product(0) == nullptr || guess == Contraction::second) ? 1 : 0;
    Instruction stated = *instruction;
    if (guess == Contraction::none || instruction->root() == "mul" || product(side) == nullptr ||
        instruction->operands.size() != 3) {
      stated.opcode.insert(3, ".rn");
      pinned.body->emplace_back(std::move(stated));
      continue;
    }
    stated.opcode = "fma.rn" + modifiers;
    stated.operands = {instruction->operands[0], product(side)->operands[1],
                       product(side)->operands[2], instruction->operands[2 - side]};
    pinned.body->emplace_back(ScopeStart{});
    if (instruction->root() == "sub") {
      const std::string type = modifiers.substr(modifiers.rfind('.'));
      const Operand negated{.text = "%negated"};
      Operand& operand = stated.operands[side == 0 ? 3 : 1];
      pinned.body->emplace_back(
          Declaration{.space = ".reg",
                      .qualifiers = {".b" + std::to_string(8 * size_of(type))},
                      .variables = {{negated.text}}});
      pinned.body->emplace_back(Instruction{
          .opcode = "neg" + type, .operands = {negated, std::exchange(operand, negated)}});
    }
    pinned.body->emplace_back(std::move(stated));
    pinned.body->emplace_back(ScopeEnd{});
  }
  return pinned;
}

}  // namespace holdfast::detail::ptx
