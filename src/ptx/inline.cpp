#include "ptx/inline.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "core/text.hpp"
#include "ptx/opcodes.hpp"
#include "ptx/summary.hpp"

namespace holdfast::detail::ptx {
namespace {

constexpr std::size_t most_statements_inlined = 3000;
constexpr std::size_t most_nested_calls = 16;

/// Each piece of a parameter that is stored or loaded becomes a register.
class CallInliner {
 public:
  explicit CallInliner(const Symbols& symbols) : symbols_(symbols) {}

  Inlined run(const Function& kernel) && {
    result_.kernel = kernel;
    result_.kernel.body->clear();
    copy(kernel, {}, {});
    for (const auto& [name, bytes] : pieces_) {
      result_.kernel.body->insert(
          result_.kernel.body->begin(),
          Declaration{
              .space = ".reg", .qualifiers = {core::cat(".b", 8 * bytes)}, .variables = {{name}}});
      result_.sources.insert(result_.sources.begin(), {&kernel, 0});
    }
    return std::move(result_);
  }

 private:
  using Parameters = std::map<std::string, std::size_t, std::less<>>;  // a number for each

  /// The compiler puts each call in a scope of its own, with its parameters. Null unless the scope
  /// that starts here has a call that is to be inlined.
  const Instruction* call_in_scope(const std::vector<Statement>& body, std::size_t start) const {
    for (std::size_t i = start + 1; i < body.size(); ++i) {
      if (std::holds_alternative<ScopeStart>(body[i]) || std::holds_alternative<ScopeEnd>(body[i]))
        break;
      const auto* call = std::get_if<Instruction>(&body[i]);
      if (call == nullptr || call->root() != "call") continue;
      const Function* const callee = callee_of(*call);
      return callee != nullptr && callee->body && !call->guard && !is_from_toolkit(callee->name) &&
                     inlined_ + callee->body->size() <= most_statements_inlined &&
                     open_.size() < most_nested_calls && std::ranges::count(open_, callee) == 0
                 ? call
                 : nullptr;
    }
    return nullptr;
  }

  [[nodiscard]] const Function* callee_of(const Instruction& call) const {
    const Operand* const name = callee_in(call);
    const Symbol* const symbol = name != nullptr ? symbols_.find(name->text) : nullptr;
    return symbol != nullptr ? symbol->function : nullptr;
  }

  void add(Statement statement, Inlined::Source source) {
    result_.kernel.body->push_back(std::move(statement));
    result_.sources.push_back(source);
  }

  /// Returns false unless it loads or stores one of `parameters`.
  bool add_moves(const Instruction& access, const Parameters& parameters, Inlined::Source source) {
    const bool stores = access.root() == "st";
    if (!access.has(".param") || access.operands.size() != 2 || (!stores && access.root() != "ld"))
      return false;
    const Operand& address = access.operands[stores ? 0 : 1];
    const Operand& values = access.operands[stores ? 1 : 0];
    const auto parameter =
        address.parts.empty() ? parameters.end() : parameters.find(address.parts[0].text);
    if (parameter == parameters.end()) return false;
    const std::vector<Operand>& added = address.parts[0].parts;
    std::uint64_t offset = added.empty() ? 0 : integer_in(added[0].text).value_or(0);
    const std::string type = access.opcode.substr(access.opcode.rfind('.'));
    for (const Operand& value :
         values.form == Operand::Form::vector ? std::span(values.parts) : std::span(&values, 1)) {
      const Operand piece{.text = core::cat("%hf_passed_", parameter->second, '_', offset, '_',
                                            size_of(type), '_')};
      offset += pieces_[piece.text] = size_of(type);
      add(Instruction{access.guard, "mov" + type, {stores ? piece : value, stores ? value : piece}},
          source);
    }
    return true;
  }

  void add_body(const Instruction& call, const Parameters& outer, Inlined::Source source) {
    const Function& callee = *callee_of(call);
    Parameters inner;
    for (const Operand& list : call.operands) {
      const auto& declared = &list < callee_in(call) ? callee.results : callee.parameters;
      for (std::size_t i = 0; declared && i < std::min(list.parts.size(), declared->size()); ++i)
        inner[(*declared)[i].variables[0].name] = outer.at(list.parts[i].text);
    }
    const std::string end = core::cat("$hf_returned_", numbers_++);
    inlined_ += callee.body->size();
    add(ScopeStart{}, source);
    copy(callee, std::move(inner), end);
    add(Label{end}, source);
    add(ScopeEnd{}, source);
  }

  void copy(const Function& function, Parameters parameters, const std::string& end) {
    open_.push_back(&function);
    const Instruction* call = nullptr;
    for (std::size_t i = 0; i < function.body->size(); ++i) {
      const Statement& statement = (*function.body)[i];
      const auto* const instruction = std::get_if<Instruction>(&statement);
      if (call != nullptr && std::holds_alternative<ScopeEnd>(statement)) {
        for (const Operand& list : std::exchange(call, nullptr)->operands) {
          for (const Operand& name : list.parts) parameters.erase(name.text);
        }
      }
      if (call == nullptr && std::holds_alternative<ScopeStart>(statement)) {
        call = call_in_scope(*function.body, i);
        for (const Operand& list :
             call != nullptr ? std::span(call->operands) : std::span<const Operand>()) {
          for (const Operand& name : list.parts) parameters[name.text] = numbers_++;
        }
      }
      if (instruction != nullptr && instruction == call) {
        add_body(*call, parameters, {&function, i});
      } else if (instruction != nullptr && instruction->root() == "ret" && !end.empty()) {
        add(Instruction{instruction->guard, "bra", {{.text = end}}}, {&function, i});
      } else if (instruction == nullptr || !add_moves(*instruction, parameters, {&function, i})) {
        add(statement, {&function, i});
      }
    }
    open_.pop_back();
  }

  const Symbols& symbols_;
  Inlined result_;
  std::map<std::string, std::size_t> pieces_;  // with their sizes
  std::vector<const Function*> open_;
  std::size_t inlined_ = 0;
  std::size_t numbers_ = 0;
};

}  // namespace

Inlined inline_calls(const Function& kernel, const Symbols& symbols) {
  return CallInliner(symbols).run(kernel);
}

}  // namespace holdfast::detail::ptx
