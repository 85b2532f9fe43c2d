// Each instruction becomes a few rules, which only ever add to what a value may be. They are
// applied until nothing changes.
#include "analysis/pointers.hpp"

#include <utility>

#include "kernel/toolkit_names.hpp"

namespace holdfast::detail::analysis {

using kernel::Effect;
using kernel::Symbol;

class Pointers::Solver {
 public:
  Solver(Pointers& out, std::span<const Passed> passed) : out_(out), passed_(passed) {}

  void run(const std::vector<const Function*>& functions) && {
    out_.nodes_ = {{},
                   {.may_be_number = true},
                   {.may_be_number = true, .may_be_rounded_down = true},
                   {.bases = bit_of({})}};
    for (const Function* function : functions) {
      if (!function->problem.empty()) continue;
      add_nodes(*function);
      for (const Symbol& symbol : function->symbols) {
        if (symbol.body && std::ranges::count(functions, symbol.body.get()) > 0 &&
            symbol.body->problem.empty())
          bodies_[symbol.in_module] = symbol.body.get();
      }
    }
    for (const Function* function : functions) add_rules(*function);
    settle();
    for (const Node node : escaping_) out_.escaped_ |= out_.nodes_[node].sources;
    for (const auto& [a, b] : compared_) {
      const Roots both = (out_.nodes_[a].bases | out_.nodes_[b].bases) & arguments_;
      if (both.count() > 1 && std::ranges::count(out_.equals_, both) == 0)
        out_.equals_.push_back(both);
    }
  }

 private:
  struct Rule {
    enum class Kind : std::uint8_t { copy, sum, difference, tangle, load_wide, load_narrow };
    Kind kind;
    Node result;
    Node first;
    Node second = nothing;
  };
  using enum Rule::Kind;

  Roots bit_of(const Root& root) {
    const auto [entry, is_new] = numbers_.try_emplace(root, out_.roots_.size());
    if (is_new) out_.roots_.push_back(root);
    const Roots bit = Roots().set(std::min(entry->second, Roots().size() - 1));
    if (root.kind == Root::Kind::argument) arguments_ |= bit;
    if (root.kind == Root::Kind::parameter) parameters_ |= bit;
    return bit;
  }

  Pointer address_of(const Root& root) { return {bit_of(root), bit_of(root)}; }

  Pointer loaded_from(std::size_t parameter, std::optional<std::uint64_t> offset, bool is_wide) {
    if (passed_[parameter] != Passed::buffer)
      return {.may_be_number = true,
              .may_be_from_integer = passed_[parameter] == Passed::wide_integer};
    const Pointer whole = address_of({Root::Kind::argument, parameter, offset});
    return is_wide ? whole
                   : Pointer{.sources = whole.sources, .may_be_number = true, .is_tangled = true};
  }

  Node add_node(const Pointer& pointer = {}) {
    out_.nodes_.push_back(pointer);
    return out_.nodes_.size() - 1;
  }

  /// A callee's parameter or result stands for what it holds.
  void add_nodes(const Function& function) {
    out_.first_nodes_[&function] = out_.nodes_.size();
    out_.nodes_.resize(out_.nodes_.size() + function.types.size());
    for (kernel::SymbolId id = 0; id < function.symbols.size(); ++id) {
      const Symbol& symbol = function.symbols[id];
      if (symbol.kind == Symbol::Kind::parameter && &function == out_.top_) {
        add_node(address_of({Root::Kind::parameter, *function.parameter_in(Operand::symbol(id))}));
      } else if (symbol.is_static()) {
        add_node(address_of({.kind = Root::Kind::variable, .variable = symbol.in_module}));
      } else {
        add_node({.may_be_number = symbol.kind > Symbol::Kind::result});
      }
    }
  }

  [[nodiscard]] Node node(const Operand& operand) const {
    return out_.node_of(*function_, operand);
  }

  /// Where it is used as a number or an address, and not to load from.
  Node value_in(const Operand& operand) {
    const Symbol* const symbol = function_->symbol_in(operand);
    if (symbol == nullptr || symbol->kind > Symbol::Kind::result || function_ == out_.top_)
      return node(operand);
    escaping_.push_back(node(operand));
    if (symbol->kind == Symbol::Kind::result) rules_.push_back({copy, node(operand), number});
    return number;
  }

  void add_rules(const Function& function) {
    function_ = &function;
    for (const Block& block : function.blocks) {
      for (const Instruction& instruction : block.instructions) add(instruction);
      for (const kernel::Edge& edge : block.end.edges) {
        for (std::size_t i = 0; i < edge.arguments.size(); ++i)
          rules_.push_back(
              {copy, node(function.blocks[edge.to].parameters[i]), node(edge.arguments[i])});
      }
    }
  }

  void add_call(const Instruction& call) {
    const Symbol* const name = function_->callee_of(call);
    const auto known = name != nullptr ? bodies_.find(name->in_module) : bodies_.end();
    const Function* const callee = known != bodies_.end() ? known->second : nullptr;
    const auto inner = [&](bool is_result,
                           const kernel::CallShape::Piece& piece) -> std::optional<Node> {
      if (callee == nullptr) return std::nullopt;
      const auto& list = is_result ? callee->results : callee->parameters;
      if (piece.parameter >= list.size()) return std::nullopt;
      return out_.node_of(*callee, Operand::symbol(list[piece.parameter]));
    };
    for (std::size_t i = 1; i < call.inputs.size(); ++i) {
      if (const auto to = inner(false, call.call->passed[i - 1])) {
        rules_.push_back({copy, *to, value_in(call.inputs[i])});
      } else if (name == nullptr || !kernel::is_failed_assertion(name->name)) {
        escaping_.push_back(value_in(call.inputs[i]));
      }
    }
    for (std::size_t i = 0; i < call.results.size(); ++i)
      add_piece(call.results[i], inner(true, call.call->returned[i]).value_or(number));
  }

  void add_piece(kernel::Value result, Node whole) {
    rules_.push_back(
        {function_->types[result.id] == kernel::Type::b64 ? copy : tangle, node(result), whole});
  }

  void add_load(const Instruction& load) {
    const Operand& address = load.inputs[0];
    const std::optional<std::size_t> parameter =
        load.opcode.loads_parameter() ? function_->parameter_in(address) : std::nullopt;
    const bool is_wide = load.opcode.type.bytes == 8;
    for (std::size_t i = 0; i < load.results.size(); ++i) {
      const Node result = node(load.results[i]);
      if (!parameter) {
        rules_.push_back({is_wide ? load_wide : load_narrow, result, value_in(address)});
      } else if (function_ != out_.top_) {
        add_piece(load.results[i], node(address));
      } else {
        rules_.push_back({copy, result,
                          add_node(loaded_from(
                              *parameter, address.bits + i * load.opcode.type.bytes, is_wide))});
      }
    }
  }

  /// Returns false unless it is an instruction on 64 bits that hands an address on.
  bool add_offset(const Instruction& instruction, Node result) {
    const Opcode& opcode = instruction.opcode;
    const std::vector<Operand>& in = instruction.inputs;
    const auto rule = [&](Rule::Kind kind, const Operand& first, Node second = nothing) {
      rules_.push_back({kind, result, value_in(first), second});
      return true;
    };
    if (!opcode.type.is_integer() || (opcode.type.bytes != 8 && !opcode.has("wide"))) return false;
    if (opcode.is_any({Op::mov, Op::cvta}) && in.size() == 1) return rule(copy, in[0]);
    if (opcode.is_any({Op::add, Op::sub}) && in.size() == 2)
      return rule(opcode.op == Op::add ? sum : difference, in[0], value_in(in[1]));
    const kernel::Verb verb = opcode.arithmetic.verb;
    if ((verb == kernel::Verb::negate || verb == kernel::Verb::invert) && in.size() == 1)
      return rule(difference, 0, value_in(in[0]));
    if (opcode.op == Op::mad && !opcode.has("hi") && in.size() == 3) {
      const Node product = add_node();
      rules_.push_back({tangle, product, value_in(in[0]), value_in(in[1])});
      return rule(sum, in[2], product);
    }
    if (opcode.op == Op::selp && in.size() == 3) {  // nothing is accessed through a null pointer
      if (in[0] != Operand(0) || in[1] == Operand(0)) rule(copy, in[0]);
      return in[1] == Operand(0) || rule(copy, in[1]);
    }
    if (in.size() != 2) return false;
    const bool aligns = opcode.op == Op::bit_and && in[1].is_constant() && in[1].bits >> 63U != 0;
    if (!aligns && !(opcode.op == Op::bit_or && in[1].is_constant()) &&
        !opcode.is_any({Op::min, Op::max}))
      return false;
    for (const Operand& input :
         in) {  // still in the same memory, but at an offset that is not known
      const Node tangled = add_node();
      rules_.push_back({tangle, tangled, value_in(input), aligns ? mask : nothing});
      if (!input.is_constant() || opcode.is_any({Op::min, Op::max})) rule(sum, input, tangled);
    }
    return true;
  }

  void add(const Instruction& instruction) {
    const Opcode& opcode = instruction.opcode;
    const std::vector<Operand>& in = instruction.inputs;
    if (instruction.call) return add_call(instruction);
    if (opcode.op == Op::ld) return add_load(instruction);
    if (opcode.op == Op::setp && opcode.has_any({"eq", "ne"}) && in.size() >= 2)
      compared_.emplace_back(node(in[0]), node(in[1]));
    const bool computes = opcode.effect <= Effect::placed;
    const bool returns = opcode.op == Op::st && function_ != out_.top_ &&
                         function_->symbol_in(in[0]) != nullptr &&
                         function_->symbol_in(in[0])->kind == Symbol::Kind::result;
    const std::vector<std::size_t> addresses =
        computes ? std::vector<std::size_t>() : instruction.addresses();
    for (std::size_t i = 0; !computes && i < in.size(); ++i) {
      if (opcode.op != Op::unknown && std::ranges::count(addresses, i) > 0) continue;
      returns ? rules_.push_back({copy, node(in[0]), value_in(in[i])})
              : escaping_.push_back(value_in(in[i]));
    }
    const bool is_on_chip =
        opcode.op == Op::mapa || (opcode.op == Op::cvta && opcode.has_any({"shared", "local"}));
    if (instruction.results.size() == 1 && !is_on_chip && opcode.effect == Effect::none &&
        add_offset(instruction, node(instruction.results[0])))
      return;
    // A comparison keeps one bit, and loops often compare addresses.
    Node made = is_on_chip ? on_chip : number;
    if (computes && !is_on_chip && opcode.op != Op::setp &&
        std::ranges::any_of(in, [](const Operand& one) { return !one.is_constant(); })) {
      made = instruction.results.size() == 1 ? node(instruction.results[0]) : add_node();
      for (const Operand& input : in) rules_.push_back({tangle, made, value_in(input)});
    }
    for (const kernel::Value result : instruction.results) {
      if (node(result) != made) rules_.push_back({copy, node(result), made});
    }
  }

  static void absorb(Pointer& into, const Pointer& other) {
    into.bases |= other.bases;
    into.sources |= other.sources;
    into.may_be_number |= other.may_be_number;
    into.is_tangled |= other.is_tangled;
    into.subtracts_address |= other.subtracts_address;
    into.may_be_from_integer |= other.may_be_from_integer;
    into.may_be_rounded_down |= other.may_be_rounded_down;
  }

  Pointer loaded_through(const Pointer& address, bool is_wide) {
    Pointer made{.may_be_number = address.may_be_number || (address.bases & ~parameters_).any() ||
                                  address.bases[Roots().size() - 1]};
    if ((address.sources & parameters_).none()) return made;
    for (const Root& root : out_.list(address.sources)) {
      if (root.kind == Root::Kind::parameter)
        absorb(made, loaded_from(root.parameter, std::nullopt, is_wide));
    }
    return made;
  }

  Pointer apply(const Rule& rule) {
    const Pointer& a = out_.nodes_[rule.first];
    const Pointer& b = out_.nodes_[rule.second];
    if (rule.kind == load_wide || rule.kind == load_narrow)
      return loaded_through(a, rule.kind == load_wide);
    if (rule.kind == difference && (b == Pointer{} || a == Pointer{})) return {};
    if (rule.kind == difference && a.has_one_root() && b.has_one_root() && a.bases == b.bases)
      return {.may_be_number = true};
    Pointer made = a;
    absorb(made, b);
    if (rule.kind == tangle)
      return {.sources = made.sources,
              .may_be_number = true,
              .is_tangled = made.sources.any(),
              .may_be_rounded_down = rule.second == mask};
    if (rule.kind == sum) {
      made.may_be_number = (a.may_be_number && b.may_be_number) || made.subtracts_address;
      made.is_tangled |= a.sources.any() && b.sources.any();
    }
    if (rule.kind ==
        difference) {  // that of two addresses keeps both: added to one, it leads to the other
      made.may_be_number = a.may_be_number || b.bases.any();
      made.is_tangled |= b.sources.any();
      made.subtracts_address |= b.bases.any() && a.may_be_number;
    }
    return made;
  }

  void settle() {
    std::vector<std::vector<const Rule*>> users(out_.nodes_.size());
    std::vector<const Rule*> open;
    for (auto rule = rules_.rbegin(); rule != rules_.rend(); ++rule) {
      for (const Node input : {rule->first, rule->second}) {
        if (input > on_chip) users[input].push_back(&*rule);
      }
      open.push_back(&*rule);
    }
    while (!open.empty()) {
      const Rule& rule = *open.back();
      open.pop_back();
      Pointer now = apply(rule);
      absorb(now, out_.nodes_[rule.result]);
      if (std::exchange(out_.nodes_[rule.result], now) != now)
        open.insert(open.end(), users[rule.result].begin(), users[rule.result].end());
    }
  }

  Pointers& out_;
  std::span<const Passed> passed_;
  const Function* function_ = nullptr;
  std::map<const ptx::Symbol*, const Function*> bodies_;  // that calls are followed into
  std::map<Root, std::size_t> numbers_;
  Roots arguments_, parameters_;
  std::vector<Rule> rules_;
  std::vector<Node> escaping_;
  std::vector<std::pair<Node, Node>> compared_;
};

Pointers::Pointers(const Function& function, std::span<const Passed> passed, Calls calls)
    : top_(&function) {
  Solver(*this, passed)
      .run(calls == Calls::followed ? functions_reached_from(function) : std::vector{&function});
}

Pointers::Node Pointers::node_of(const Function& function, const Operand& operand) const {
  if (operand.kind == Operand::Kind::undefined) return nothing;
  if (!operand.is_value() && operand.kind != Operand::Kind::symbol) return number;
  return first_nodes_.at(&function) + (operand.is_value() ? 0 : function.types.size()) +
         operand.index;
}

std::vector<Root> Pointers::list(const Roots& roots) const {
  std::vector<Root> found;
  for (std::size_t i = 0; i < roots_.size(); ++i) {
    if (roots[std::min(i, roots.size() - 1)]) found.push_back(roots_[i]);
  }
  return found;
}

Roots Pointers::with_equals(Roots roots) const {
  for (Roots before; std::exchange(before, roots) != roots;) {
    for (const Roots& both : equals_) {
      if ((both & roots).any()) roots |= both;
    }
  }
  return roots;
}

}  // namespace holdfast::detail::analysis
