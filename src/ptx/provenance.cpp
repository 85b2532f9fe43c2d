#include "ptx/provenance.hpp"

#include <algorithm>
#include <utility>

#include "ptx/opcodes.hpp"

namespace holdfast::detail::ptx {
namespace {

class ProvenanceTracer {
  using Name = std::size_t;  // a register, a parameter or a variable

 public:
  explicit ProvenanceTracer(const Symbols& symbols) : symbols_(symbols) {}

  std::map<const Instruction*, Provenance> run(std::span<const Symbol* const> reached,
                                               std::span<const Passed> passed) && {
    const Function& kernel = *reached[0]->function;
    for (std::size_t i = 0; i < passed.size(); ++i) {
      Provenance& own = known_[name_in(kernel, parameters_of(kernel)[i].variables[0].name)];
      if (passed[i] == Passed::buffer) own.arguments = {i};
      own.may_be_loose = passed[i] != Passed::buffer;
      own.may_be_from_integer = passed[i] == Passed::wide_integer;
    }
    for (const Symbol* symbol : reached) {
      if (symbol->function != nullptr && symbol->function->body) add(*symbol->function);
    }
    settle();
    std::map<const Instruction*, Provenance> found;
    for (const auto& [instruction, name] : asked_) found[instruction] = with_equals(known_[name]);
    return found;
  }

 private:
  struct Rule {
    enum class Kind : std::uint8_t { copy, sum, difference };
    Kind kind;
    Name result;
    Name first;
    Name second = first;
  };
  // The first names.
  static constexpr Name loose = 0, mask = 1, on_chip = 2;

  Name fresh() {
    known_.emplace_back();
    return known_.size() - 1;
  }

  Name name_in(const Function& function, std::string_view text) {
    const auto [entry, is_new] = names_.try_emplace({&function, text});
    if (!is_new) return entry->second;
    entry->second = fresh();
    const Symbol* symbol = symbols_.find(text);
    if (symbol != nullptr && symbol->is_static()) known_.back().variables = {symbol};
    return entry->second;
  }

  Name name_of(const Operand& operand) {
    if (operand.form == Operand::Form::address && !operand.parts.empty())
      return name_of(operand.parts[0]);
    return operand.form == Operand::Form::name ? name_in(*function_, operand.name()) : loose;
  }

  void add(const Function& function) {
    function_ = &function;
    for (const Statement& statement : *function.body) {
      if (const auto* instruction = std::get_if<Instruction>(&statement)) add(*instruction);
      // Each call declares the same few parameters anew.
      const auto* declaration = std::get_if<Declaration>(&statement);
      if (declaration != nullptr && declaration->space == ".param")
        names_[{function_, declaration->variables[0].name}] = fresh();
    }
  }

  void add_call(const Instruction& call) {
    const Operand* name = callee_in(call);
    const Symbol* symbol = name != nullptr ? symbols_.find(name->text) : nullptr;
    const Function* callee = symbol != nullptr ? symbol->function : nullptr;
    for (const Operand& list : call.operands) {
      const bool returns = name != nullptr && &list < name;
      for (std::size_t i = 0; i < list.parts.size(); ++i) {
        const auto* declared = callee == nullptr || !callee->body ? nullptr
                               : returns                          ? &callee->results
                                                                  : &callee->parameters;
        const Name inner = declared != nullptr && *declared && i < (*declared)->size()
                               ? name_in(*callee, (**declared)[i].variables[0].name)
                           : returns ? loose
                                     : fresh();
        const Name outer = name_of(list.parts[i]);
        rules_.push_back({Rule::Kind::copy, returns ? outer : inner, returns ? inner : outer});
      }
    }
  }

  /// The operands whose address an instruction on 64 bits hands on.
  static std::vector<std::size_t> handed_on(const Instruction& instruction) {
    const std::string_view root = instruction.root();
    const auto& operands = instruction.operands;
    const auto constant = operands.size() == 3 ? integer_in(operands[2].text) : std::nullopt;
    if (root == "mov" || root == "cvta" || instruction.has(".param") ||
        (root == "and" && constant >= std::uint64_t{1} << 63U) || (root == "or" && constant))
      return {1};
    // Nothing is accessed through a null pointer.
    if (root == "selp" && operands.size() == 4 &&
        (operands[1].text == "0") != (operands[2].text == "0"))
      return {operands[1].text == "0" ? 2U : 1U};
    if (root == "selp" || root == "min" || root == "max") return {1, 2};
    return root == "mad" && !instruction.has(".hi") ? std::vector<std::size_t>{3}
                                                    : std::vector<std::size_t>{};
  }

  void add_result(const Instruction& instruction, Name result) {
    using enum Rule::Kind;
    const std::string_view root = instruction.root();
    const auto& operands = instruction.operands;
    const bool is_wide = instruction.has(".u64") || instruction.has(".s64") ||
                         instruction.has(".b64") || instruction.has(".wide");
    if (root == "mapa" ||
        (root == "cvta" && !instruction.has(".global") && !instruction.has(".const")))
      return rules_.push_back({copy, result, on_chip});
    if (is_wide && (root == "add" || root == "sub") && operands.size() == 3) {
      return rules_.push_back(
          {root == "add" ? sum : difference, result, name_of(operands[1]), name_of(operands[2])});
    }
    if (!instruction.has(".param") && effect_of(root) != Effect::none)
      return rules_.push_back({copy, result, loose});
    const auto handed = is_wide ? handed_on(instruction) : std::vector<std::size_t>{};
    if (handed.empty()) return rules_.push_back({copy, result, loose});
    for (const std::size_t i : handed) {
      if (i < operands.size())
        rules_.push_back({sum, result, name_of(operands[i]), root == "and" ? mask : loose});
    }
  }

  void add(const Instruction& instruction) {
    const std::string_view root = instruction.root();
    const auto& operands = instruction.operands;
    if (root == "call") return add_call(instruction);
    if (root == "setp" && operands.size() >= 3 &&
        (instruction.has(".eq") || instruction.has(".ne")))
      compared_.emplace_back(name_of(operands[1]), name_of(operands[2]));
    for (const Operand& operand : operands) {  // of a copy's two, the source is the later
      if (operand.form == Operand::Form::address) asked_[&instruction] = name_of(operand);
    }
    if (operands.empty() || effect_of(root) == Effect::control ||
        (operands[0].form == Operand::Form::address && !instruction.has(".param")))
      return;
    operands[0].for_each_name(
        [&](std::string_view text) { add_result(instruction, name_in(*function_, text)); });
  }

  /// Returns whether the result has changed.
  bool apply(const Rule& rule) {
    const Provenance& a = known_[rule.first];
    const Provenance& b = known_[rule.second];
    Provenance now = known_[rule.result];
    // The distance between two addresses keeps both: added to one, it leads to the other.
    now.may_be_loose |= (a.may_be_loose && b.may_be_loose) ||
                        (rule.kind == Rule::Kind::difference &&
                         (a.may_be_loose || !b.arguments.empty() || !b.variables.empty()));
    for (const Provenance* input : {&a, &b}) {
      now.may_be_rounded_down |= input->may_be_rounded_down;
      now.arguments.insert(input->arguments.begin(), input->arguments.end());
      now.variables.insert(input->variables.begin(), input->variables.end());
      now.may_be_on_chip |= input->may_be_on_chip;
      now.may_be_from_integer |= input->may_be_from_integer;
    }
    return std::exchange(known_[rule.result], now) != now;
  }

  /// Where it has found two pointers equal, the compiler may use either for the other.
  [[nodiscard]] Provenance with_equals(Provenance from) const {
    for (std::size_t known = 0;
         std::exchange(known, from.arguments.size()) < from.arguments.size();) {
      for (const auto& [first, second] : compared_) {
        std::set<std::size_t> both = known_[first].arguments;
        both.insert(known_[second].arguments.begin(), known_[second].arguments.end());
        if (std::ranges::find_first_of(both, from.arguments) != both.end())
          from.arguments.merge(both);
      }
    }
    return from;
  }

  void settle() {
    std::vector<std::vector<const Rule*>> users(known_.size());
    std::vector<const Rule*> open;
    for (auto rule = rules_.rbegin(); rule != rules_.rend(); ++rule) {
      users[rule->first].push_back(&*rule);
      users[rule->second].push_back(&*rule);
      open.push_back(&*rule);
    }
    while (!open.empty()) {
      const Rule& rule = *open.back();
      open.pop_back();
      if (rule.result > on_chip && apply(rule))
        open.insert(open.end(), users[rule.result].begin(), users[rule.result].end());
    }
  }

  const Symbols& symbols_;
  const Function* function_ = nullptr;
  std::vector<Provenance> known_{{.may_be_loose = true},
                                 {.may_be_loose = true, .may_be_rounded_down = true},
                                 {.may_be_on_chip = true}};
  std::map<std::pair<const Function*, std::string_view>, Name> names_;
  std::vector<Rule> rules_;
  std::vector<std::pair<Name, Name>> compared_;
  std::map<const Instruction*, Name> asked_;
};

}  // namespace

std::map<const Instruction*, Provenance> trace_provenance(std::span<const Symbol* const> reached,
                                                          const Symbols& symbols,
                                                          std::span<const Passed> passed) {
  return ProvenanceTracer(symbols).run(reached, passed);
}

}  // namespace holdfast::detail::ptx
