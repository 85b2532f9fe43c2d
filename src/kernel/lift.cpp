#include "kernel/lift.hpp"

#include <bit>
#include <charconv>
#include <utility>

#include "core/overloaded.hpp"
#include "kernel/names.hpp"

namespace holdfast::detail::kernel {
namespace {

using Form = ptx::Operand::Form;

constexpr std::size_t most_statements = 400'000;
constexpr std::size_t most_nested_calls = 64;

[[noreturn]] void give_up() { throw Unsupported{"it has PTX that Holdfast does not know"}; }

Space space_of(const ptx::Declaration& declaration) {
  return Opcode("ld" + declaration.space).space;
}

Operand constant_in(std::string_view literal) {
  if (const auto number = ptx::integer_in(literal)) return *number;
  if (literal.starts_with('0') && literal.find_first_of("fFdD") == 1) {
    const auto bits = ptx::integer_in("0x" + std::string(literal.substr(2)));
    if (bits)
      return {literal.find_first_of("fF") == 1 ? Operand::Kind::f32 : Operand::Kind::f64, 0, *bits};
  }
  double number = 0;
  const auto [end, error] = std::from_chars(literal.begin(), literal.end(), number);
  if (error != std::errc{} || end != literal.end()) give_up();
  return {Operand::Kind::f64, 0, std::bit_cast<std::uint64_t>(number)};
}

class FunctionLifter {
 public:
  FunctionLifter(Lifter& lifter, const ptx::Function& source)
      : lifter_(lifter),
        source_(source),
        out_({{}, source.name, source.linkage, source.is_kernel, source.attributes}),
        names_(out_, *source.body) {}

  Function run() && {
    for (const ptx::Declaration& one : parameters_of(source_))
      out_.function().parameters.push_back(
          declare_own(Symbol::Kind::parameter, one, one.variables[0]));
    for (const ptx::Declaration& one :
         source_.results ? *source_.results : std::span<const ptx::Declaration>())
      out_.function().results.push_back(declare_own(Symbol::Kind::result, one, one.variables[0]));
    for (; at_ < source_.body->size(); ++at_) {
      core::match((*source_.body)[at_], [&](const auto& statement) { add(statement); },
                  [&](const ptx::ScopeStart&) { names_.enter_scope(); },
                  [&](const ptx::ScopeEnd&) { names_.leave_scope(); },
                  [](const ptx::Opaque&) { give_up(); });
    }
    return std::move(out_).finish();
  }

 private:
  /// A `.param` variable of the body, which takes something to one call or brings it back.
  struct Carrier {
    ptx::Declaration declaration;
    std::vector<std::pair<CallShape::Piece, Operand>> stored{};
    std::size_t stretch = 0;  // in which that was
    // Once the call is made.
    std::shared_ptr<CallShape> call{};
    std::uint32_t result = 0;
    std::size_t block = 0, instruction = 0;
  };

  SymbolId declare_own(Symbol::Kind kind, const ptx::Declaration& declaration,
                       const ptx::Variable& variable) {
    if (declaration.space == ".reg") throw Unsupported{"it passes arguments in registers"};
    ptx::Declaration own{
        declaration.linkage, declaration.space, declaration.qualifiers, {variable}};
    const Operand symbol =
        out_.add_symbol({kind, variable.name, space_of(declaration), nullptr, std::move(own)});
    names_.declare(variable.name, symbol);
    return symbol.index;
  }

  void add(const ptx::Declaration& declaration) {
    if (declaration.space == ".reg") return names_.declare_registers(declaration);
    for (const ptx::Variable& variable : declaration.variables) {
      const SymbolId id = declare_own(Symbol::Kind::variable, declaration, variable);
      if (declaration.space == ".param")
        carriers_.emplace(id, Carrier{*out_.function().symbols[id].declaration});
    }
  }

  void add(const ptx::Label& label) {
    const Names::Target& own = *names_.find_label(label.name);
    if (own.list != nullptr) return;
    out_.place(own.label);
    ++stretch_;
  }

  void add(const ptx::Directive& directive) {
    constexpr std::string_view mask = "\"used_bytes_mask ";
    const std::string_view text = directive.arguments.source;
    if (directive.name != ".pragma") return;
    if (!text.starts_with(mask)) return out_.add({".pragma " + directive.arguments.source});
    used_bytes_ = static_cast<std::uint32_t>(
        ptx::integer_in(text.substr(mask.size(), text.find('"', 1) - mask.size())).value_or(0));
  }

  Operand meaning_of(const std::string& name) {
    if (const auto own = names_.find(name)) return *own;
    const auto [entry, is_new] = outer_.try_emplace(name);
    if (!is_new) return entry->second;
    if (name == "WARP_SZ") return entry->second = 32;
    for (std::uint32_t i = 0; name.size() > 2 && name.end()[-2] == '.' && i < shape_registers;
         ++i) {
      if (name == shape_register_name(i)) return entry->second = Operand::shape(i);
    }
    const ptx::Symbol* const found = lifter_.symbols().find(name);
    // Names that start so are the emitter's, and a register has no parts.
    if (name.starts_with('%') == (found != nullptr) || names_.find(name.substr(0, name.find('.'))))
      give_up();
    Symbol symbol{.name = name, .in_module = found};
    if (found != nullptr && found->function != nullptr) {
      symbol.kind = Symbol::Kind::function;
      if (!found->function->is_kernel) symbol.body = lifter_.lift(*found->function);
    } else if (found != nullptr) {
      std::tie(symbol.kind, symbol.space) =
          std::pair(Symbol::Kind::variable, space_of(*found->declaration));
      if (symbol.space == Space::generic || symbol.space == Space::parameter) give_up();
    }
    return entry->second = out_.add_symbol(std::move(symbol));
  }

  Operand input_in(const ptx::Operand& operand, bool may_be_carrier = false) {
    if (operand.form == Form::number) return constant_in(operand.text);
    if (operand.form != Form::name) give_up();
    const auto offset = operand.parts.empty() ? 0 : ptx::integer_in(operand.parts[0].text);
    const Operand named = meaning_of(operand.text);
    if (!offset || (!may_be_carrier && carrier_in(named) != nullptr)) give_up();
    return operand.negated ? out_.compute("not.pred", {named}) : named.plus(*offset);
  }

  Value result_in(const ptx::Operand& operand) {
    if (operand.text == "_") return out_.variable(Type::sink);
    const auto own = operand.form == Form::name && operand.parts.empty() ? names_.find(operand.text)
                                                                         : std::nullopt;
    if (!own || !own->is_value()) throw Unsupported{"it sets what is no register"};
    return {own->index};
  }

  void add_operand(Instruction& to, const ptx::Operand& operand, FirstOperand role) {
    if (operand.form == Form::list) give_up();
    if (operand.form != Form::name && operand.form != Form::number) {
      const char* const brackets = operand.form == Form::address  ? "[]"
                                   : operand.form == Form::vector ? "{}"
                                                                  : "<>";
      to.layout += brackets[0];
      for (const ptx::Operand& part : operand.parts)
        add_operand(to, part, operand.form == Form::address ? FirstOperand::input : role);
      to.layout += brackets[1];
      return;
    }
    if (operand.text == "_") role = FirstOperand::result;
    if (role != FirstOperand::result)
      to.inputs.push_back(
          input_in(operand, to.opcode.space == Space::parameter && to.inputs.empty()));
    if (role == FirstOperand::updated && !to.inputs.back().is_value()) role = FirstOperand::input;
    if (role != FirstOperand::input) to.results.push_back(result_in(operand));
    to.layout += role == FirstOperand::result ? 'r' : role == FirstOperand::input ? 'i' : 'u';
  }

  Carrier* carrier_in(const Operand& operand) {
    const auto found =
        operand.kind == Operand::Kind::symbol ? carriers_.find(operand.index) : carriers_.end();
    return found != carriers_.end() ? &found->second : nullptr;
  }

  /// The registers may change before the call, or after it, so the call gets copies.
  void add_to_call(const Instruction& access, Carrier& carrier) {
    const Opcode& opcode = access.opcode;
    const auto piece = [&](std::size_t i) {
      return CallShape::Piece{carrier.result, access.inputs[0].bits + i * opcode.type.bytes,
                              opcode.type_name()};
    };
    const bool loads = opcode.op == Op::ld;
    if (!opcode.is_any({Op::ld, Op::st}) || opcode.type.bytes == 0 ||
        loads != (carrier.call != nullptr) ||
        ((loads || !carrier.stored.empty()) && carrier.stretch != stretch_))
      give_up();
    carrier.stretch = stretch_;
    for (std::size_t i = 1; !loads && i < access.inputs.size(); ++i) {
      Operand stored = access.inputs[i];
      if (stored.is_value()) {
        const Value copy = out_.variable(out_.type_of({stored.index}));
        out_.assign(copy, std::exchange(stored, copy));
      }
      carrier.stored.emplace_back(piece(i - 1), stored);
    }
    for (std::size_t i = 0; loads && i < access.results.size(); ++i) {
      if (out_.type_of(access.results[i]) == Type::sink) continue;
      const Value copy = out_.variable(out_.type_of(access.results[i]));
      out_.function().blocks[carrier.block].instructions[carrier.instruction].results.push_back(
          copy);
      carrier.call->returned.push_back(piece(i));
      out_.assign(access.results[i], copy);
    }
  }

  void add_call(Instruction call, const ptx::Instruction& source) {
    const auto shape = std::make_shared<CallShape>();
    std::vector<Carrier*> results;
    for (const ptx::Operand& operand : source.operands) {
      if (operand.form != Form::list && call.inputs.empty()) {
        call.inputs.push_back(input_in(operand));
      } else if (operand.form != Form::list) {
        const Names::Target* const prototype = names_.find_label(operand.text);
        if (prototype == nullptr || prototype->list == nullptr ||
            prototype->list->name != ".callprototype")
          give_up();
        shape->prototype = *prototype->list;
      }
      for (const ptx::Operand& name : operand.form == Form::list
                                          ? std::span(operand.parts)
                                          : std::span<const ptx::Operand>()) {
        Carrier* const carrier = carrier_in(input_in(name, true));
        if (carrier == nullptr) throw Unsupported{"it passes arguments in registers"};
        if (call.inputs.empty()) {
          results.push_back(carrier);
          continue;
        }
        if (carrier->call || (!carrier->stored.empty() && carrier->stretch != stretch_)) give_up();
        for (const auto& [piece, stored] : carrier->stored) {
          shape->passed.emplace_back(piece).parameter =
              static_cast<std::uint32_t>(shape->parameters.size());
          call.inputs.push_back(stored);
        }
        shape->parameters.push_back(carrier->declaration);
      }
    }
    if (call.inputs.empty()) give_up();
    call.call = shape;
    out_.add(std::move(call));
    const std::vector<Block>& blocks = out_.function().blocks;
    for (Carrier* const carrier : results) {
      *carrier = {carrier->declaration,
                  {},
                  stretch_,
                  shape,
                  static_cast<std::uint32_t>(shape->results.size()),
                  blocks.size() - 1,
                  blocks.back().instructions.size() - 1};
      shape->results.push_back(carrier->declaration);
    }
  }

  Builder::Label label_in(std::string_view name) {
    const Names::Target* const target = names_.find_label(name);
    if (target == nullptr || target->list != nullptr) give_up();
    return target->label;
  }

  Terminator end_in(const Opcode& opcode, const ptx::Instruction& source) {
    using Kind = Terminator::Kind;
    if (source.operands.size() != (opcode.op == Op::bra ? 1U : opcode.op == Op::brx ? 2U : 0U))
      give_up();
    if (opcode.op == Op::bra)
      return {Kind::jump, {}, {{label_in(source.operands[0].text).id}}, opcode.has("uni")};
    if (opcode.op != Op::brx)
      return {opcode.op == Op::ret ? Kind::ret : opcode.op == Op::exit ? Kind::exit : Kind::trap};
    const Names::Target* const table = names_.find_label(source.operands[1].text);
    if (table == nullptr || table->list == nullptr || table->list->arguments.names.empty())
      give_up();
    Terminator end{Kind::table, input_in(source.operands[0]), {}, opcode.has("uni")};
    effort_.spend(64 * table->list->arguments.names.size());
    for (const std::string& name : table->list->arguments.names)
      end.edges.push_back({label_in(name).id});
    return end;
  }

  void add_control(Instruction instruction, const ptx::Instruction& source,
                   const std::optional<Condition>& predicate) {
    const Opcode& opcode = instruction.opcode;
    if (opcode.op != Op::call) ++stretch_;
    if (predicate && opcode.op == Op::bra)
      return out_.jump_if(*predicate, {end_in(opcode, source).edges[0].to}, opcode.has("uni"));
    const auto write = [&] {
      opcode.op == Op::call ? add_call(std::move(instruction), source)
                            : out_.end(end_in(opcode, source));
    };
    predicate ? out_.only_if(*predicate, write) : write();
  }

  void add(const ptx::Instruction& source) {
    Instruction instruction{.opcode = source.opcode,
                            .used_bytes = std::exchange(used_bytes_, 0),
                            .place = {&source_, at_}};
    std::optional<Condition> predicate;
    if (source.guard) {
      const Value value = result_in({.text = source.guard->text});
      if (out_.type_of(value) != Type::predicate) give_up();
      predicate = Condition{value, source.guard->negated};
    }
    if (instruction.opcode.effect == Effect::control)
      return add_control(std::move(instruction), source, predicate);
    for (const ptx::Operand& operand : source.operands)
      add_operand(
          instruction, operand,
          instruction.layout.empty() ? instruction.opcode.first_operand : FirstOperand::input);
    if (instruction.opcode.is_access() &&
        (instruction.addresses().empty() || instruction.addresses()[0] != 0))
      give_up();
    Carrier* const carrier =
        instruction.inputs.empty() ? nullptr : carrier_in(instruction.inputs[0]);
    if (carrier != nullptr && predicate) give_up();
    carrier != nullptr ? add_to_call(instruction, *carrier)
                       : out_.add(std::move(instruction), predicate);
  }

  Lifter& lifter_;
  const ptx::Function& source_;
  Builder out_;
  Names names_;
  Effort effort_;
  std::unordered_map<std::string, Operand> outer_;  // names that the function does not declare
  std::unordered_map<SymbolId, Carrier> carriers_;
  std::size_t at_ = 0;       // the statement
  std::size_t stretch_ = 0;  // counts labels and branches
  std::uint32_t used_bytes_ = 0;
};

}  // namespace

FunctionPointer Lifter::lift(const ptx::Function& function) {
  if (!function.body || depth_ == most_nested_calls) return nullptr;
  if (const auto [known, is_new] = lifted_.try_emplace(&function); !is_new) return known->second;
  Function made{.name = function.name, .is_kernel = function.is_kernel};
  ++depth_;
  try {
    if (function.body->size() > most_statements) throw Unsupported{"it is too long"};
    made = FunctionLifter(*this, function).run();
  } catch (const Unsupported& unsupported) {
    made.problem = unsupported.why;
  }
  --depth_;
  return lifted_[&function] = std::make_shared<const Function>(std::move(made));
}

}  // namespace holdfast::detail::kernel
