#include "rewrite/rounding.hpp"

#include <set>
#include <utility>

#include "kernel/ssa.hpp"
#include "rewrite/moving.hpp"

namespace holdfast::detail::rewrite {
namespace {

std::string_view modifiers_of(const Instruction& instruction) {
  const std::string_view spelling = instruction.opcode.spelling();
  return spelling.substr(spelling.find('.'));
}

bool is_open(const Instruction& instruction, std::initializer_list<Op> ops) {
  return instruction.opcode.is_any(ops) && instruction.opcode.is_unrounded() &&
         instruction.inputs.size() == 2 && instruction.results.size() == 1;
}

/// A function's products that state no rounding.
class Products {
 public:
  explicit Products(const Function& function)
      : definitions_(find_definitions(function)), uses_(count_uses(function)) {}

  [[nodiscard]] const Instruction* definition_of(const Operand& input) const {
    return input.is_value() ? definitions_[input.index] : nullptr;
  }
  /// Null for any other value.
  [[nodiscard]] const Instruction* in(const Operand& input) const {
    const Instruction* const own = definition_of(input);
    return own != nullptr && is_open(*own, {Op::mul}) && !own->opcode.has("sat") ? own : nullptr;
  }
  [[nodiscard]] std::uint32_t uses_of(const Operand& value) const { return uses_[value.index]; }

 private:
  std::vector<const Instruction*> definitions_;
  std::vector<std::uint32_t> uses_;
};

/// Whether its machine code ends with a multiply, which the assembler may contract like any other.
bool hides_a_product(const Opcode& opcode) {
  return opcode.has("full") ||
         (opcode.has("approx") && (!opcode.has("ftz") || opcode.op == Op::div));
}

/// What becomes of one product.
struct Fate {
  std::uint32_t sums = 0;          // uses in sums that can contract it, and no other product
  std::uint32_t computations = 0;  // uses in arithmetic that can do nothing but read it
  bool is_needed_whole = false;    // by one of those, or by a store or a call
  bool is_near = true;             // whether its sums are in its own block
};

std::vector<Fate> fates_in(const Function& function, const Products& products) {
  std::vector<Fate> fates(function.types.size());
  for (const Block& block : function.blocks) {
    for (const Instruction& use : block.instructions) {
      const Opcode& opcode = use.opcode;
      const bool passes_on = opcode.is_any({Op::mov, Op::neg, Op::abs, Op::selp, Op::cvt}) ||
                             is_open(use, {Op::add, Op::sub});
      const auto count = std::ranges::count_if(
          use.inputs, [&](const Operand& input) { return products.in(input) != nullptr; });
      for (const Operand& input : use.inputs) {
        if (!input.is_value()) continue;
        Fate& fate = fates[input.index];
        fate.is_needed_whole = fate.is_needed_whole || !passes_on;
        if (!passes_on && opcode.effect == kernel::Effect::none && opcode.type.is_float())
          ++fate.computations;
        const Instruction* const product = products.in(input);
        if (product == nullptr || count > 1 || !is_open(use, {Op::add, Op::sub}) ||
            modifiers_of(use) != modifiers_of(*product))
          continue;
        ++fate.sums;
        fate.is_near = fate.is_near && std::greater_equal{}(product, block.instructions.data()) &&
                       std::less{}(product, &use);
      }
    }
  }
  return fates;
}

// A contraction trades an add for a fused operation, and nothing trades back. So equal counts show
// that as many were made as were guessed. They are the same ones if no other could be made, or if
// no other could make as many multiplies vanish.
bool counts_tell_in(const Function& function, Contraction guess) {
  const Products products(function);
  const std::vector<Fate> fates = fates_in(function, products);
  bool tell = guess < Contraction::second;
  for_each_instruction(function, [&](const Instruction& one) {
    const Opcode& opcode = one.opcode;
    // An add of halves is often assembled as a fused operation.
    if (opcode.is_unrounded() && (!opcode.type.is_float() || one.results.size() != 1)) tell = false;
    const bool is_product =
        (opcode.op == Op::mul && opcode.is_unrounded()) || hides_a_product(opcode);
    if (!is_product || one.results.empty() || guess == Contraction::none) return;
    const Fate& fate = fates[one.results[0].id];
    const std::uint32_t uses = products.uses_of(one.results[0]);
    tell = tell && (guess == Contraction::lone
                        ? fate.is_needed_whole || (uses == 1 && fate.sums == 1 && fate.is_near)
                        : fate.sums + fate.computations == uses && fate.is_near);
  });
  return tell;
}

bool can_contract(const Instruction& sum, const Instruction& product) {
  return is_open(sum, {Op::add, Op::sub}) && modifiers_of(sum) == modifiers_of(product);
}

/// For the result of each sum that is contracted, which of its inputs is the product.
std::map<kernel::Value, std::size_t> contractions_in(const Function& function, Contraction guess) {
  const Products products(function);
  std::map<kernel::Value, std::size_t> sides;
  std::map<kernel::Value, std::vector<const Instruction*>> sums;  // of each product
  std::vector<kernel::Value> order;
  for_each_instruction(function, [&](const Instruction& one) {
    if (one.results.size() == 1 && products.in(one.results[0]) != nullptr)
      order.push_back(one.results[0]);
    for (std::size_t side = 0; side < one.inputs.size(); ++side) {
      const Instruction* const product = products.in(one.inputs[side]);
      if (product == nullptr || !can_contract(one, *product)) continue;
      if (side == 0 || one.inputs[0] != one.inputs[1]) sums[product->results[0]].push_back(&one);
      if (guess == Contraction::second) sides[one.results[0]] = side;
      if (guess == Contraction::first ||
          (guess == Contraction::lone && products.uses_of(one.inputs[side]) == 1))
        sides.try_emplace(one.results[0], side);
    }
  });
  if (guess < Contraction::vanishing) return sides;
  const std::vector<Fate> fates = fates_in(function, products);
  if (guess == Contraction::vanishing_backwards) std::ranges::reverse(order);
  for (const kernel::Value product : order) {
    const auto is_free = [&](const Instruction* sum) { return !sides.contains(sum->results[0]); };
    if (std::cmp_less(std::ranges::count_if(sums[product], is_free), products.uses_of(product)) ||
        (sums[product].size() > 1 && !fates[product.id].is_near))
      continue;
    for (const Instruction* const sum : sums[product])
      sides[sum->results[0]] = sum->inputs[0] == Operand(product) ? 0 : 1;
  }
  return sides;
}

Opcode rounded(const Opcode& opcode) {
  return opcode.renamed(opcode.op == Op::mul   ? "mul.rn"
                        : opcode.op == Op::add ? "add.rn"
                                               : "sub.rn");
}

/// A copy of `source`, and of each function that it calls, after `change`.
template <class Change>
FunctionPointer changed(const Function& source, const Change& change,
                        std::map<const Function*, FunctionPointer>& done) {
  FunctionPointer& known = done[&source];
  if (known) return known;
  Function function = source;
  for (kernel::Symbol& symbol : function.symbols) {
    if (symbol.body && symbol.body->problem.empty())
      symbol.body = changed(*symbol.body, change, done);
  }
  change(source, function);
  return known = std::make_shared<const Function>(finished(std::move(function)));
}

FunctionPointer partly_stated(const Function& kernel, bool states_sums) {
  const auto state = [&](const Function& source, Function& function) {
    const std::vector<const Instruction*> definitions = find_definitions(source);
    const auto key = [&](const Opcode& opcode, std::vector<Operand> inputs) {
      for (Operand& input : inputs) {
        const Instruction* const own = input.is_value() ? definitions[input.index] : nullptr;
        if (own != nullptr && own->opcode.op == Op::mov && own->layout == "ri")
          input = own->inputs[0];
      }
      return std::pair(opcode.spelling(), std::move(inputs));
    };
    std::set<std::pair<std::string, std::vector<Operand>>> stated;
    for_each_instruction(source, [&](const Instruction& one) {
      if (one.opcode.has("rn")) stated.insert(key(one.opcode, one.inputs));
    });
    for_each_instruction(function, [&](Instruction& one) {
      if (one.opcode.is_unrounded() && ((states_sums && one.opcode.op != Op::mul) ||
                                        stated.contains(key(rounded(one.opcode), one.inputs))))
        one.opcode = rounded(one.opcode);
    });
  };
  std::map<const Function*, FunctionPointer> done;
  return changed(kernel, state, done);
}

/// Null unless it is a test of the sign of one.
const Instruction* difference_in(const Instruction& test, const Products& products) {
  if (test.opcode.op != Op::setp || !test.opcode.has_any({"gt", "lt", "leu", "geu"}) ||
      test.inputs.size() < 2 || !test.inputs[1].is_constant() || test.inputs[1].bits != 0)
    return nullptr;
  const Instruction* const made = products.definition_of(test.inputs[0]);
  return made != nullptr && is_open(*made, {Op::sub}) ? made : nullptr;
}

class Pinner {
 public:
  explicit Pinner(Guess guess) : guess_(guess) {}

  void operator()(const Function& source, Function& function) const {
    const Products products(source);
    const std::map<kernel::Value, std::size_t> sides = contractions_in(source, guess_.contraction);
    for (Block& block : function.blocks) {
      for (Instruction& one : std::exchange(block.instructions, {})) {
        const auto side = one.results.empty() ? sides.end() : sides.find(one.results[0]);
        if (side != sides.end())
          contract(one, side->second, *products.in(one.inputs[side->second]), function, block);
        if (one.opcode.is_unrounded()) one.opcode = rounded(one.opcode);
        const Instruction* const difference =
            guess_.compares_terms ? difference_in(one, products) : nullptr;
        if (difference != nullptr && !sides.contains(difference->results[0]))
          std::ranges::copy(difference->inputs, one.inputs.begin());
        block.instructions.push_back(std::move(one));
      }
    }
  }

 private:
  void contract(Instruction& instruction, std::size_t side, const Instruction& product,
                Function& function, Block& block) const {
    const Opcode opcode = instruction.opcode;
    std::vector inputs{product.inputs[0], product.inputs[1], instruction.inputs[1 - side]};
    if (opcode.op == Op::sub) {
      const std::size_t factor = inputs[1].is_constant()   ? 1
                                 : inputs[0].is_constant() ? 0
                                                           : guess_.negated_factor;
      const kernel::Value negated{static_cast<std::uint32_t>(function.types.size())};
      function.types.push_back(function.types[instruction.results[0].id]);
      block.instructions.push_back(
          kernel::make_instruction("neg" + opcode.type_name(), {negated},
                                   {std::exchange(inputs[side == 0 ? 2 : factor], negated)}));
    }
    instruction =
        kernel::make_instruction(opcode.renamed("fma.rn"), instruction.results, std::move(inputs));
  }

  Guess guess_;
};

}  // namespace

bool may_be_contracted(const Function& kernel) {
  // Not just a product with a sum: two products merge too, if one is by a power of two.
  bool has_any = false;
  for (const Function* function : functions_reached_from(kernel))
    for_each_instruction(
        *function, [&](const Instruction& one) { has_any = has_any || one.opcode.is_unrounded(); });
  return has_any;
}

bool counts_tell(const Function& kernel, Contraction guess) {
  return std::ranges::all_of(functions_reached_from(kernel),
                             [&](const Function* one) { return counts_tell_in(*one, guess); });
}

FunctionPointer with_rounding(const Function& kernel, Guess guess) {
  std::map<const Function*, FunctionPointer> done;
  return changed(kernel, Pinner(guess), done);
}

FunctionPointer with_repeats_stated(const Function& kernel) { return partly_stated(kernel, false); }

FunctionPointer with_sums_stated(const Function& kernel) { return partly_stated(kernel, true); }

}  // namespace holdfast::detail::rewrite
