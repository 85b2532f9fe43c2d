#include "ptx/listing.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "core/text.hpp"
#include "ptx/flow.hpp"
#include "ptx/lanes.hpp"
#include "ptx/opcodes.hpp"
#include "ptx/summary.hpp"

namespace holdfast::detail::ptx {
namespace {

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

bool has_any(const Instruction& instruction, std::initializer_list<std::string_view> modifiers) {
  return std::ranges::any_of(modifiers, [&](std::string_view one) { return instruction.has(one); });
}

std::size_t cost_of(const Instruction& instruction) {
  const std::string_view root = instruction.root();
  if (is_among(root, {"mov", "cvta"}) || instruction.has(".param")) return 0;
  if (is_among(root, {"atom", "red"})) return 32;
  const std::size_t cost = instruction.has(".approx")                      ? 8
                           : is_among(root, {"div", "rem", "sqrt", "rcp"}) ? 16
                                                                           : 1;
  return instruction.has(".f64") && !is_among(root, {"ld", "st"}) ? 8 * cost : cost;
}

/// Whether a thread that calls it might not come back.
bool may_end_thread(const Symbol* callee, const Symbols& symbols) {
  if (callee == nullptr || callee->function == nullptr) return true;
  return std::ranges::any_of(symbols.reached_from(*callee->function), [&](const Symbol* reached) {
    if (reached->function == nullptr) return false;
    if (!reached->function->body) return !is_among(reached->name, {"vprintf", "malloc", "free"});
    return std::ranges::any_of(*reached->function->body, [&](const Statement& statement) {
      const auto* instruction = std::get_if<Instruction>(&statement);
      if (instruction == nullptr) return std::holds_alternative<Opaque>(statement);
      const Operand* inner = instruction->root() == "call" ? callee_in(*instruction) : nullptr;
      return is_among(instruction->root(), {"exit", "trap"}) ||
             (inner != nullptr && symbols.find(inner->text) == nullptr);
    });
  });
}

/// Loads go out together unless one needs another's value, or is behind a store, a branch or a
/// round of a loop that does.
void mark_stalls(Listing& listing) {
  std::vector<bool> starts_round(listing.operations.size());
  for (std::size_t i = 0; i < starts_round.size(); ++i) {
    const Operation& operation = listing.operations[i];
    if (operation.kind == Operation::Kind::branches && operation.target <= i)
      starts_round[operation.target] = true;
  }
  std::vector<std::size_t> trips(listing.register_bytes.size());  // to memory, before each is known
  std::size_t made = 0, before_any = 0, before_writable = 0;
  for (std::size_t i = 0; i < starts_round.size(); ++i) {
    Operation& operation = listing.operations[i];
    if (starts_round[i]) before_any = made;
    std::size_t needed = operation.guard ? trips[operation.guard->from] : 0;
    for (const Input& input : operation.inputs)
      needed = std::max(needed, input.from != Input::constant ? trips[input.from] : 0);
    if (operation.kind >= Operation::Kind::branches) before_any = std::max(before_any, needed);
    if (operation.kind == Operation::Kind::accesses && !operation.results.empty()) {
      const bool is_read_only = listing.instruction_of(operation).has(".nc");
      needed = std::max({needed, before_any, is_read_only ? 0 : before_writable}) + 1;
      operation.stall = needed > made ? trip_to_memory : 0;
      made = std::max(made, needed);
    }
    if (operation.kind == Operation::Kind::accesses && operation.writes)
      before_writable = std::max(before_writable, needed);
    for (const Register result : operation.results) trips[result] = needed;
  }
}

class Lister {
  using Kind = Operation::Kind;

 public:
  Lister(const Function& kernel, const Symbols& symbols, Purpose purpose)
      : symbols_(symbols), body_(*kernel.body), checks_(purpose == Purpose::checking) {
    listing_.kernel = &kernel;
    listing_.is_for_checking = checks_;
    if (checks_) lanes_.emplace(kernel);
    listing_.register_bytes.assign(first_parameter, 4);
    for (const Declaration& parameter : parameters_of(kernel))
      scopes_[0].names[parameter.variables[0].name] = fresh(8);
  }

  Listing run() && {
    const std::size_t most_statements = checks_ ? 20000 : 4000;
    const std::optional<Flow> flow =
        body_.size() <= most_statements ? flow_of(body_) : std::nullopt;
    if (!flow)
      return {body_.size() > most_statements ? "it is too long"
                                             : "it has PTX that Holdfast does not know"};
    listing_.has_loop = has_loop(*flow);
    std::vector<std::size_t> firsts;  // the first operation of each block
    std::vector<std::pair<std::size_t, std::size_t>> branches;
    for (const Block& block : *flow) {
      firsts.push_back(listing_.operations.size());
      for (std::size_t i = block.begin; i < block.end; ++i) add(i);
      if (!listing_.problem.empty()) return {listing_.problem};
      if (listing_.operations.size() > firsts.back() &&
          listing_.operations.back().kind == Kind::branches)
        branches.emplace_back(listing_.operations.size() - 1, block.successors[0]);
    }
    for (const auto& [branch, block] : branches) listing_.operations[branch].target = firsts[block];
    listing_.operations.push_back({Kind::ends, body_.size()});
    mark_stalls(listing_);
    return std::move(listing_);
  }

 private:
  struct Family {
    std::uint64_t size;
    std::size_t bytes;  // of each
    std::map<std::uint64_t, Register> members{};
  };
  struct Scope {
    std::map<std::string, Register, std::less<>> names;
    std::map<std::string, Family, std::less<>> families;
  };

  void refuse(std::string why) {
    if (listing_.problem.empty()) listing_.problem = std::move(why);
  }

  void refuse_rewriting(std::string why) {
    if (!checks_) refuse(std::move(why));
  }

  Register fresh(std::size_t bytes) {
    listing_.register_bytes.push_back(bytes);
    return static_cast<Register>(listing_.register_bytes.size() - 1);
  }

  void note_memory(const Declaration& declaration, const Variable& variable) {
    if (declaration.space == ".local") {
      listing_.local_bytes += size_of(declaration, variable);
    } else if (declaration.space == ".shared") {
      listing_.shared_bytes += size_of(declaration, variable);
      listing_.uses_shared_memory = true;
      listing_.may_be_reshaped = false;
    } else if (!is_private_table(variable.name)) {
      refuse_rewriting("it uses a variable or a table of its module");
      if (!is_compilers_constant(variable.name))
        listing_.blind_spot = "its accesses to variables are not followed";
    }
  }

  void declare(const Declaration& declaration) {
    for (const Variable& variable : declaration.variables) {
      if (variable.name.starts_with("%hf")) listing_.has_reserved_names = true;
      if (declaration.space == ".param") {
        refuse_rewriting("it calls a function that is not inlined");
        scopes_.back().names[variable.name] = on_chip_address;
      } else if (declaration.space != ".reg") {
        if (scopes_.size() > 1) refuse_rewriting("it declares memory in inline assembly");
        note_memory(declaration, variable);
        scopes_.back().names[variable.name] = on_chip_address;
      } else if (declaration.qualifiers.size() != 1 ||
                 (!variable.extent.empty() && !family_size(variable))) {
        refuse("it has a register that Holdfast does not know");
      } else if (variable.extent.empty()) {
        scopes_.back().names[variable.name] = fresh(size_of(declaration.qualifiers[0]));
      } else {
        if (std::ranges::any_of(scopes_, [&](const Scope& outer) {
              return outer.families.contains(variable.name);
            }))
          refuse_rewriting("its inline assembly hides some of the kernel's registers");
        scopes_.back().families[variable.name] = {*family_size(variable),
                                                  size_of(declaration.qualifiers[0])};
      }
    }
  }

  Register find(const std::string& name) {
    if (const auto shape = shape_register(name)) return *shape;
    const std::optional<FamilyMember> member = as_family_member(name);
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      if (const auto known = scope->names.find(name); known != scope->names.end())
        return known->second;
      const auto family = member ? scope->families.find(member->family) : scope->families.end();
      if (family == scope->families.end() || member->number >= family->second.size) continue;
      const auto [entry, is_new] = family->second.members.try_emplace(member->number);
      if (is_new) entry->second = fresh(family->second.bytes);
      return entry->second;
    }
    if (const Symbol* symbol = symbols_.find(name); symbol != nullptr &&
                                                    symbol->declaration != nullptr &&
                                                    symbol->declaration->variables.size() == 1) {
      note_memory(*symbol->declaration, symbol->declaration->variables[0]);
      listing_.variables.push_back(symbol->declaration);
      return scopes_[0].names[name] = on_chip_address;
    }
    if (name == "%laneid" || name.starts_with("%lanemask_")) {
      listing_.may_be_reshaped = false;
    } else if (name != "_") {
      refuse_rewriting("it uses " + name);
    }
    return name == "_" ? fresh(0) : other_number;
  }

  void add_inputs(const Operand& operand, std::vector<Input>& inputs) {
    if (operand.text == "WARP_SZ") {
      inputs.push_back({.bits = 32});
    } else if (operand.form == Operand::Form::number) {
      const auto bits = integer_in(operand.text);
      inputs.push_back(bits ? Input{.bits = *bits} : Input{other_number});
    } else if (operand.form == Operand::Form::name) {
      const auto offset = operand.parts.empty() ? 0 : integer_in(operand.parts[0].text);
      if (!offset) refuse("it has an offset that is no integer");
      inputs.push_back({find(operand.text), offset.value_or(0), operand.negated});
    } else {
      for (const Operand& part : operand.parts) add_inputs(part, inputs);
    }
  }

  Kind kind_of(const Instruction& instruction) {
    const std::string_view root = instruction.root();
    if (root == "bra") return Kind::branches;
    if (root == "ret" || root == "exit" || (checks_ && root == "trap")) return Kind::ends;
    if (is_among(root, {"shfl", "vote", "match", "redux"}) || instruction.opcode == "bar.warp.sync")
      return Kind::meets_warp;
    if (is_among(instruction.opcode, {"bar.sync", "barrier.sync", "barrier.sync.aligned"}) &&
        instruction.operands.size() == 1 && instruction.operands[0].text == "0")
      return Kind::meets_block;
    if (is_among(root, {"ld", "st", "atom", "red"})) {
      const bool is_atomic = root == "atom" || root == "red";
      // It is atomic only among the threads of one real block.
      if (is_atomic && instruction.has(".cta")) listing_.may_be_reshaped = false;
      if (root == "atom" && listing_.has_loop)
        note_turns("it may wait in a loop for another thread");
      if (has_any(instruction,
                  {".volatile", ".acquire", ".release", ".acq_rel", ".mmio", ".async", ".cv"}) ||
          (!is_atomic && instruction.has(".relaxed"))) {
        refuse_rewriting("it has a volatile or synchronising access");
        if (!instruction.has(".shared")) listing_.may_take_turns = true;
      }
      if (instruction.has(".param")) return root == "ld" ? Kind::loads_parameter : Kind::on_chip;
      return has_any(instruction, {".shared", ".local", ".const"}) ? Kind::on_chip : Kind::accesses;
    }
    const std::string why = "it has the instruction " + instruction.opcode;
    if (effect_of(root) == Effect::control) refuse(why);
    if (may_access_global(instruction)) listing_.blind_spot = why;
    if (is_among(root, {"fence", "membar", "mbarrier"}) || instruction.has(".cluster"))
      note_turns(why);
    if (effect_of(root) != Effect::none || instruction.has(".param") ||
        is_among(root, {"activemask", "elect", "getctarank", "mapa", "mma", "movmatrix",
                        "createpolicy"})) {
      refuse_rewriting(why);
    }
    return Kind::computes;
  }

  void note_turns(std::string why) {
    listing_.may_take_turns = true;
    refuse_rewriting(std::move(why));
  }

  /// What it is given is stored as its parameters, and what it returns is loaded likewise.
  void add_call(const Instruction& call, std::size_t statement) {
    const Operand* name = callee_in(call);
    const Symbol* callee = name != nullptr ? symbols_.find(name->text) : nullptr;
    if (callee == nullptr || !is_from_toolkit(callee->name)) {
      listing_.may_take_turns = true;
      listing_.blind_spot = "it calls a function that is not followed";
    }
    for (const Operand& operand : call.operands) {
      for (const Operand& part : operand.parts) {
        if (find(part.text) != on_chip_address) refuse("it calls a function in inline assembly");
      }
    }

    if (may_end_thread(callee, symbols_))
      listing_.operations.push_back({Kind::ends, statement, {}, Input{other_number}});
  }

  void add(const Instruction& instruction, std::size_t statement) {
    if (checks_ && instruction.root() == "call") return add_call(instruction, statement);
    Operation operation{kind_of(instruction), statement, arithmetic_of(instruction.opcode)};
    listing_.cost += operation.cost = cost_of(instruction);
    if (instruction.guard) {
      operation.guard = Input{find(instruction.guard->text), 0, instruction.guard->negated};
      if (!listing_.is_declared(operation.guard->from)) refuse("its guard is no register");
    }
    const std::string_view root = instruction.root();
    const bool has_result =
        !is_among(root, {"st", "red", "bar", "barrier"}) || instruction.has(".red");
    for (std::size_t i = 0; i < instruction.operands.size() && operation.kind != Kind::branches;
         ++i) {
      const Operand& operand = instruction.operands[i];
      if (operand.form != Operand::Form::address && !operand.parts.empty())
        operation.arithmetic.verb = Verb::unknown;
      add_inputs(operand, operation.inputs);
      if (i > 0 || !has_result || (checks_ && operand.form == Operand::Form::address)) continue;
      for (const Input& result : std::exchange(operation.inputs, {})) {
        listing_.is_declared(result.from) ? operation.results.push_back(result.from)
                                          : refuse_rewriting("it sets what is no register");
      }
    }
    if (operation.inputs.size() != inputs_of(operation.arithmetic.verb) ||
        operation.results.size() != 1)
      operation.arithmetic.verb = Verb::unknown;
    if (is_among(root, {"ld", "st", "atom", "red"})) {
      operation.bytes = bytes_accessed(instruction);
      if (lanes_) operation.spare_bytes = lanes_->spare_bytes(instruction);
      operation.writes = root != "ld";
      if (!std::has_single_bit(operation.bytes) || operation.inputs.empty() ||
          instruction.operands.size() < 2)
        refuse("it has the instruction " + instruction.opcode);
      if (root != "ld" && instruction.has(".param"))
        refuse_rewriting("it calls a function that is not inlined");
      if (checks_ && !operation.inputs.empty() && operation.inputs[0].from == on_chip_address)
        operation.kind = Kind::on_chip;
    }
    if (operation.kind == Kind::meets_block || operation.kind == Kind::meets_warp) {
      listing_.synchronises = true;
      listing_.may_be_reshaped = false;
    }
    listing_.operations.push_back(std::move(operation));
  }

  void add(std::size_t index) {
    const Statement& statement = body_[index];
    if (const auto* instruction = std::get_if<Instruction>(&statement)) add(*instruction, index);
    if (const auto* declaration = std::get_if<Declaration>(&statement)) declare(*declaration);
    if (std::holds_alternative<ScopeStart>(statement)) scopes_.emplace_back();
    if (std::holds_alternative<ScopeEnd>(statement)) scopes_.pop_back();
  }

  const Symbols& symbols_;
  const std::vector<Statement>& body_;
  bool checks_;
  std::optional<Lanes> lanes_;
  std::vector<Scope> scopes_{1};
  Listing listing_;
};

}  // namespace

std::optional<Register> shape_register(std::string_view name) {
  constexpr std::array<std::string_view, 4> names{"%tid.", "%ntid.", "%ctaid.", "%nctaid."};
  if (name.empty() || name.back() < 'x' || name.back() > 'z') return std::nullopt;
  const auto* found = std::ranges::find(names, name.substr(0, name.size() - 1));
  if (found == names.end()) return std::nullopt;
  return static_cast<Register>(3 * (found - names.begin()) + name.back() - 'x');
}

bool is_pure(const Listing& listing, const Operation& operation) {
  if (operation.kind != Operation::Kind::computes)
    return operation.kind == Operation::Kind::loads_parameter;
  const Instruction& instruction = listing.instruction_of(operation);
  return !instruction.has(".cc") && !is_among(instruction.root(), {"addc", "subc", "madc"});
}

Listing list(const Function& kernel, const Symbols& symbols, Purpose purpose) {
  return Lister(kernel, symbols, purpose).run();
}

}  // namespace holdfast::detail::ptx
