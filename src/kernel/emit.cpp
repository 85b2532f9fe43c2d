#include "kernel/emit.hpp"

#include <cstdio>
#include <set>
#include <utility>

#include "core/text.hpp"
#include "kernel/coalesce.hpp"
#include "kernel/flow.hpp"

namespace holdfast::detail::kernel {
namespace {

using core::cat;

constexpr std::array families{"", "%p", "%rb", "%rs", "%r", "%rd", "%rq"};  // by `Type`

std::string name_of(Type type) {
  return type == Type::predicate ? ".pred" : cat(".b", 8 * bytes_of(type));
}

ptx::Operand number(std::string text) {
  return {.form = ptx::Operand::Form::number, .text = std::move(text)};
}

std::string float_literal(const Operand& constant) {
  std::array<char, 20> text{};
  std::snprintf(text.data(), text.size(),
                constant.kind == Operand::Kind::f32 ? "0f%08llX" : "0d%016llX",
                static_cast<unsigned long long>(constant.bits));
  return text.data();
}

class Emitter {
  using Form = ptx::Operand::Form;
  using Kind = Terminator::Kind;

 public:
  Emitter(const Function& function, const std::vector<std::string>& names)
      : function_(function),
        names_(names),
        predecessors_(find_predecessors(function)),
        leaders_(coalesce(function)),
        registers_(function.types.size()) {}

  ptx::Function run() && {
    for (BlockId block = 0; block < function_.blocks.size(); ++block) add_block(block);
    std::erase_if(body_, [&](const ptx::Statement& statement) {
      const auto* label = std::get_if<ptx::Label>(&statement);
      return label != nullptr && !used_labels_.contains(label->name);
    });
    std::vector<ptx::Statement> body;
    for (SymbolId id = 0; id < names_.size(); ++id) {
      if (function_.symbols[id].kind == Symbol::Kind::variable && function_.symbols[id].declaration)
        body.emplace_back(declaration_of(id));
    }
    for (std::size_t type = 1; type < counts_.size(); ++type) {
      if (counts_.at(type) > 0)
        body.emplace_back(ptx::Declaration{{},
                                           ".reg",
                                           {name_of(static_cast<Type>(type))},
                                           {{families.at(type), cat('<', counts_.at(type), '>')}}});
    }
    std::ranges::move(body_, std::back_inserter(body));
    ptx::Function written{function_.linkage,    function_.is_kernel, {}, function_.name, {},
                          function_.attributes, std::move(body)};
    written.parameters.emplace();
    for (const SymbolId id : function_.parameters)
      written.parameters->push_back(declaration_of(id));
    if (!function_.results.empty()) written.results.emplace();
    for (const SymbolId id : function_.results) written.results->push_back(declaration_of(id));
    return written;
  }

 private:
  [[nodiscard]] ptx::Declaration declaration_of(SymbolId id) const {
    ptx::Declaration declaration = *function_.symbols[id].declaration;
    declaration.variables[0].name = names_[id];
    return declaration;
  }

  std::string fresh_register(Type type) {
    const auto index = static_cast<std::size_t>(type);
    return type == Type::sink ? "_" : cat(families.at(index), counts_.at(index)++);
  }

  const std::string& register_of(Value value) {
    std::string& name = registers_[leaders_[value.id].id];
    return name.empty() ? name = fresh_register(function_.types[value.id]) : name;
  }

  ptx::Operand written(const Operand& operand) {
    using enum Operand::Kind;
    const std::string added = std::to_string(static_cast<std::int64_t>(operand.bits));
    if (operand.is_constant())
      return number(operand.kind == integer ? added : float_literal(operand));
    ptx::Operand name{.text = operand.kind == value   ? register_of({operand.index})
                              : operand.kind == shape ? shape_register_name(operand.index)
                              : operand.kind == symbol
                                  ? names_[operand.index]
                                  : fresh_register(static_cast<Type>(operand.index))};
    if (operand.bits != 0) name.parts = {number(added)};
    return name;
  }

  ptx::Operand label_of(std::string name) {
    return {.text = *used_labels_.insert(std::move(name)).first};
  }
  static std::string block_name(BlockId block) { return cat("$hf_block", block); }

  void line(std::string opcode, std::vector<ptx::Operand> operands = {},
            const std::optional<Condition>& predicate = {}) {
    ptx::Instruction instruction{{}, std::move(opcode), std::move(operands)};
    if (predicate)
      instruction.guard =
          ptx::Operand{.negated = predicate->is_negated, .text = written(predicate->value).text};
    body_.emplace_back(std::move(instruction));
  }

  /// Takes from `layout` up to its end, or that of its group.
  std::vector<ptx::Operand> operands_in(std::string_view& layout, std::span<const Value>& results,
                                        std::span<const Operand>& inputs) {
    std::vector<ptx::Operand> operands;
    while (!layout.empty()) {
      const char next = layout[0];
      layout.remove_prefix(1);
      if (next == ']' || next == '}' || next == '>') break;
      if (next == '[' || next == '{' || next == '<') {
        operands.push_back({.form = next == '['   ? Form::address
                                    : next == '{' ? Form::vector
                                                  : Form::pair,
                            .parts = operands_in(layout, results, inputs)});
        continue;
      }
      operands.push_back(written(next == 'i' ? inputs[0] : results[0]));
      if (next == 'u' && needs_copy(results[0], inputs[0]))
        line("mov" + name_of(function_.types[results[0].id]),
             {operands.back(), written(inputs[0])});
      if (next != 'i') results = results.subspan(1);
      if (next != 'r') inputs = inputs.subspan(1);
    }
    return operands;
  }

  void add_call(const Instruction& call) {
    const CallShape& shape = *call.call;
    const auto declare = [&](std::vector<ptx::Declaration> declarations, const char* stem) {
      ptx::Operand list{Form::list};
      for (ptx::Declaration& declaration : declarations) {
        list.parts.push_back(
            {.text = declaration.variables[0].name = cat(stem, list.parts.size())});
        body_.emplace_back(std::move(declaration));
      }
      return list;
    };
    const auto address = [](const ptx::Operand& list, const CallShape::Piece& piece) {
      return ptx::Operand{.form = Form::address,
                          .parts = {{.text = list.parts[piece.parameter].text,
                                     .parts = {number(cat(piece.offset))}}}};
    };
    body_.emplace_back(ptx::ScopeStart{});
    const ptx::Operand passed = declare(shape.parameters, "$hf_passed");
    for (std::size_t i = 0; i < shape.passed.size(); ++i)
      line("st.param" + shape.passed[i].type,
           {address(passed, shape.passed[i]), written(call.inputs[1 + i])});
    const ptx::Operand returned = declare(shape.results, "$hf_returned");
    std::vector operands{written(call.inputs[0]), passed};
    if (!shape.results.empty()) operands.insert(operands.begin(), returned);
    if (shape.prototype) {
      operands.push_back(label_of("$hf_prototype"));
      body_.insert(body_.end(), {ptx::Label{operands.back().text}, *shape.prototype});
    }
    line(call.opcode.spelling(), std::move(operands));
    for (std::size_t i = 0; i < shape.returned.size(); ++i)
      line("ld.param" + shape.returned[i].type,
           {written(call.results[i]), address(returned, shape.returned[i])});
    body_.emplace_back(ptx::ScopeEnd{});
  }

  void add(const Instruction& instruction, const std::optional<Condition>& predicate = {}) {
    constexpr std::string_view pragma = ".pragma";
    const std::string& spelling = instruction.opcode.spelling();
    if (instruction.call) return add_call(instruction);
    if (instruction.opcode.op == Op::pragma)
      return void(body_.emplace_back(
          ptx::Directive{std::string(pragma), {spelling.substr(pragma.size() + 1)}}));
    std::string_view layout = instruction.layout;
    std::span<const Value> results = instruction.results;
    std::span<const Operand> inputs = instruction.inputs;
    std::vector<ptx::Operand> operands = operands_in(layout, results, inputs);
    if (instruction.used_bytes != 0)
      body_.emplace_back(ptx::Directive{
          std::string(pragma), {cat("\"used_bytes_mask ", instruction.used_bytes, "\";")}});
    line(spelling, std::move(operands), predicate);
  }

  [[nodiscard]] bool needs_copy(Value to, const Operand& from) const {
    return from.kind != Operand::Kind::undefined &&
           !(from.is_value() && leaders_[from.index] == leaders_[to.id]);
  }

  [[nodiscard]] bool needs_copies(const Edge& edge) const {
    return !std::ranges::equal(
        function_.blocks[edge.to].parameters, edge.arguments,
        [&](Value to, const Operand& from) { return !needs_copy(to, from); });
  }

  /// The copies are made all at once, so each goes through a register of its own.
  void add_edge(const Edge& edge, std::optional<BlockId> next, bool is_uniform = true) {
    const std::vector<Value>& parameters = function_.blocks[edge.to].parameters;
    std::vector<std::pair<Value, ptx::Operand>> copies;
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      if (!needs_copy(parameters[i], edge.arguments[i])) continue;
      const Type type = function_.types[parameters[i].id];
      copies.emplace_back(parameters[i], ptx::Operand{.text = fresh_register(type)});
      line("mov" + name_of(type), {copies.back().second, written(edge.arguments[i])});
    }
    for (const auto& [to, from] : copies)
      line("mov" + name_of(function_.types[to.id]), {written(to), from});
    if (edge.to != next) line(is_uniform ? "bra.uni" : "bra", {label_of(block_name(edge.to))});
  }

  /// The label to branch to: that of its block, or of a detour that makes its copies.
  std::string way_to(const Edge& edge) {
    if (!needs_copies(edge)) return label_of(block_name(edge.to)).text;
    detours_.emplace_back(label_of(cat("$hf_edge", edges_++)).text, &edge);
    return detours_.back().first;
  }

  void add_end(const Terminator& end, BlockId next,
               const std::optional<Condition>& predicate = {}) {
    const std::string uniform = end.is_uniform ? ".uni" : "";
    if (end.kind == Kind::jump) {
      add_edge(end.edges[0], next, end.is_uniform);
    } else if (end.kind == Kind::branch) {
      const bool is_negated = end.edges[0].to == next;
      line("bra" + uniform, {{.text = way_to(end.edges[is_negated ? 1 : 0])}},
           Condition{end.condition, is_negated});
      add_edge(end.edges[is_negated ? 0 : 1], detours_.empty() ? std::optional(next) : std::nullopt,
               false);
    } else if (end.kind == Kind::table) {
      const ptx::Operand table = label_of(cat("$hf_table", next));
      const std::string targets =
          core::join(end.edges, ", ", [&](const Edge& edge) { return way_to(edge); });
      body_.insert(body_.end(),
                   {ptx::Label{table.text}, ptx::Directive{".branchtargets", {targets + ';'}}});
      line("brx.idx" + uniform, {written(end.condition), table});
    } else {
      line(end.kind == Kind::ret ? "ret" : end.kind == Kind::exit ? "exit" : "trap", {}, predicate);
    }
    for (const auto& [label, edge] : std::exchange(detours_, {})) {
      body_.emplace_back(ptx::Label{label});
      add_edge(*edge, std::nullopt, false);
    }
  }

  /// Moves `id` on if the next block becomes a predicated instruction.
  void add_block(BlockId& id) {
    const Block& block = function_.blocks[id];
    body_.emplace_back(ptx::Label{block_name(id)});
    for (const Instruction& instruction : block.instructions) add(instruction);
    const auto has_copies = [&](const Block& one) {
      return std::ranges::any_of(one.end.edges,
                                 [&](const Edge& edge) { return needs_copies(edge); });
    };
    const std::optional<Condition> predicate = predicate_after(function_, id, predecessors_);
    if (!predicate || has_copies(block) || has_copies(function_.blocks[id + 1]))
      return add_end(block.end, id + 1);
    const Block& next = function_.blocks[++id];
    next.instructions.empty() ? add_end(next.end, id + 1, predicate)
                              : add(next.instructions[0], predicate);
  }

  const Function& function_;
  const std::vector<std::string>& names_;
  std::vector<std::vector<BlockId>> predecessors_;
  std::vector<Value> leaders_;
  std::vector<std::string> registers_;  // of each leader
  std::array<std::size_t, families.size()> counts_{};
  std::set<std::string> used_labels_;
  std::vector<std::pair<std::string, const Edge*>>
      detours_;  // edges that need a place for their copies
  std::size_t edges_ = 0;
  std::vector<ptx::Statement> body_;
};

}  // namespace

ptx::Function emit(const Function& function, const std::vector<std::string>& names) {
  return Emitter(function, names).run();
}

}  // namespace holdfast::detail::kernel
