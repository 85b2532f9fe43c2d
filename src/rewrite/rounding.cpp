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

  /// Null for any other value.
  [[nodiscard]] const Instruction* in(const Operand& input) const {
    const Instruction* const own = input.is_value() ? definitions_[input.index] : nullptr;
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
  bool tell = guess != Contraction::second;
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

class Pinner {
 public:
  explicit Pinner(Guess guess) : guess_(guess.contraction), negated_factor_(guess.negated_factor) {}

  void operator()(const Function& source, Function& function) const {
    const Products products(source);
    for (Block& block : function.blocks) {
      for (Instruction& instruction : std::exchange(block.instructions, {})) {
        if (instruction.opcode.is_unrounded()) state(instruction, products, function, block);
        block.instructions.push_back(std::move(instruction));
      }
    }
  }

 private:
  void state(Instruction& instruction, const Products& products, Function& function,
             Block& block) const {
    const auto product = [&](std::size_t side) -> const Instruction* {
      const Instruction* const own = is_open(instruction, {Op::add, Op::sub})
                                         ? products.in(instruction.inputs[side])
                                         : nullptr;
      return own != nullptr && guess_ != Contraction::none &&
                     modifiers_of(*own) == modifiers_of(instruction) &&
                     (guess_ != Contraction::lone ||
                      products.uses_of(instruction.inputs[side]) == 1)
                 ? own
                 : nullptr;
    };
    const Opcode opcode = instruction.opcode;
    const std::size_t side =
        product(1) != nullptr && (product(0) == nullptr || guess_ == Contraction::second) ? 1 : 0;
    if (product(side) == nullptr) return void(instruction.opcode = rounded(opcode));
    std::vector inputs{product(side)->inputs[0], product(side)->inputs[1],
                       instruction.inputs[1 - side]};
    if (opcode.op == Op::sub) {
      const kernel::Value negated{static_cast<std::uint32_t>(function.types.size())};
      function.types.push_back(function.types[instruction.results[0].id]);
      block.instructions.push_back(kernel::make_instruction(
          "neg" + opcode.type_name(), {negated},
          {std::exchange(inputs[side == 0 ? 2 : negated_factor_], negated)}));
    }
    instruction =
        kernel::make_instruction(opcode.renamed("fma.rn"), instruction.results, std::move(inputs));
  }

  Contraction guess_;
  std::size_t negated_factor_;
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
