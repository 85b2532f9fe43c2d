#include "rewrite/specialise/hide.hpp"

#include <utility>

namespace holdfast::detail::rewrite {
namespace {

bool approximates(const Opcode& opcode) { return opcode.has_any({"approx", "full"}); }

/// What is known of each value whatever the launch.
struct Constancy {
  explicit Constancy(const Function& function)
      : varies(function.types.size()), is_chosen(function.types.size()) {
    for (bool has_grown = true; std::exchange(has_grown, false);) {
      const auto flow = [&](const Operand& from, kernel::Value to, bool chooses) {
        const bool own = from.is_value()
                             ? varies[from.index]
                             : !from.is_constant() && from.kind != Operand::Kind::undefined;
        const bool chosen = chooses || (from.is_value() && is_chosen[from.index]);
        has_grown = has_grown || (own && !varies[to.id]) || (chosen && !is_chosen[to.id]);
        varies[to.id] = varies[to.id] || own;
        is_chosen[to.id] = is_chosen[to.id] || chosen;
      };
      for (const Block& block : function.blocks) {
        for (const Instruction& one : block.instructions) {
          for (const kernel::Value result : one.results) {
            const std::size_t data = one.opcode.op == Op::selp ? 2 : one.inputs.size();
            for (const Operand& input : std::span(one.inputs).first(data))
              flow(input, result, one.opcode.op == Op::selp);
            if (one.opcode.effect != kernel::Effect::none) flow(Operand::shape(0), result, false);
          }
        }
        for (const kernel::Edge& edge : block.end.edges) {
          for (std::size_t i = 0; i < edge.arguments.size(); ++i)
            flow(edge.arguments[i], function.blocks[edge.to].parameters[i], true);
        }
      }
    }
  }

  [[nodiscard]] bool is_literal(const Operand& input) const {
    return input.is_constant() ||
           (input.is_value() && !varies[input.index] && !is_chosen[input.index]);
  }

  std::vector<bool> varies;     // with something that is no literal
  std::vector<bool> is_chosen;  // by the way that a thread went
};

class Hider {
 public:
  explicit Hider(const Function& source)
      : source_(source),
        constancy_(source),
        definitions_(find_definitions(source)),
        feeds_floats_(source.types.size()),
        out_(source),
        copier_(out_, source) {}

  Function run() && {
    refuse_folded_approximations();
    find_parameters_that_feed_floats();
    zeros_ = load_zeros(out_);
    for (BlockId id = 0; id < source_.blocks.size(); ++id) {
      if (id > 0) copier_.place(id);
      for (const Instruction& one : source_.blocks[id].instructions) add(one);
      add_end(id);
    }
    return std::move(out_).finish();
  }

 private:
  void refuse_folded_approximations() {
    for (const Function* function : functions_reached_from(source_))
      for_each_instruction(*function, [&](const Instruction& one) {
        has_approximation_ = has_approximation_ || approximates(one.opcode);
      });
    const auto is_fixed = [&](const Operand& input) {
      return !input.is_value() || !constancy_.varies[input.index];
    };
    for_each_instruction(source_, [&](const Instruction& one) {
      const bool is_doubtful =
          approximates(one.opcode)
              ? std::ranges::all_of(one.inputs, is_fixed) && !constancy_.is_literal(one.results[0])
              : has_approximation_ && one.opcode.space == kernel::Space::local;
      if (is_doubtful) throw kernel::Unsupported{"it may approximate a function of a constant"};
    });
  }

  [[nodiscard]] Operand without_moves(Operand input) const {
    while (const Instruction* const made = input.is_value() ? definitions_[input.index] : nullptr) {
      if (made->opcode.op != Op::mov || made->layout != "ri" || !made->inputs[0].is_value()) break;
      input = made->inputs[0];
    }
    return input;
  }

  static bool takes_floats(const Instruction& one) {
    return one.call || (computes_floats(one.opcode) && !one.opcode.type.is_integer());
  }

  /// Their arguments are hidden in their place, which keeps that work out of a loop.
  void find_parameters_that_feed_floats() {
    bool has_grown = false;
    const auto note = [&](const Operand& input) {
      const Operand origin = without_moves(input);
      if (!origin.is_value() || definitions_[origin.index] != nullptr) return;
      has_grown = has_grown || !feeds_floats_[origin.index];
      feeds_floats_[origin.index] = true;
    };
    for_each_instruction(source_, [&](const Instruction& one) {
      if (takes_floats(one)) std::ranges::for_each(one.inputs, note);
    });
    while (std::exchange(has_grown, false)) {
      for (const Block& block : source_.blocks) {
        for (const kernel::Edge& edge : block.end.edges) {
          for (std::size_t i = 0; i < edge.arguments.size(); ++i) {
            if (feeds_floats_[source_.blocks[edge.to].parameters[i].id]) note(edge.arguments[i]);
          }
        }
      }
    }
  }

  /// Whether no pass can make a constant of it, once its own inputs are hidden.
  [[nodiscard]] bool is_opaque(const Operand& input) const {
    const Operand origin = without_moves(input);
    if (!origin.is_value()) return !origin.is_constant();
    const Instruction* const made = definitions_[origin.index];
    if (made == nullptr) return feeds_floats_[origin.index];
    const Opcode& opcode = made->opcode;
    if (opcode.loads_parameter()) return opcode.type.is_float();
    if (opcode.space == kernel::Space::shared) return !has_approximation_;
    if (opcode.effect != kernel::Effect::none) return opcode.space != kernel::Space::local;
    return computes_floats(opcode) && !constancy_.is_literal(origin);
  }

  Operand hidden(const Operand& input) {
    const Operand copy = copier_(input);
    if (!copy.is_value()) return copy;
    const kernel::Type type = out_.type_of({copy.index});
    if (bytes_of(type) < 2 || bytes_of(type) > 8) return copy;
    const kernel::Value result = out_.variable(type);
    hide_origin(out_, result, {copy.index}, zeros_);
    return result;
  }

  void add(const Instruction& one) {
    Copier::Copy copy = copier_.copy_of(one);
    for (std::size_t i = 0; (one.call || computes_floats(one.opcode)) && i < one.inputs.size();
         ++i) {
      if (!is_opaque(one.inputs[i]) && !constancy_.is_literal(one.inputs[i]))
        copy.instruction.inputs[i] = hidden(one.inputs[i]);
    }
    copier_.add(std::move(copy));
  }

  void add_end(BlockId id) {
    kernel::Terminator end = copier_.copy_end(id);
    for (std::size_t e = 0; e < end.edges.size(); ++e) {
      const kernel::Edge& edge = source_.blocks[id].end.edges[e];
      for (std::size_t i = 0; i < edge.arguments.size(); ++i) {
        if (feeds_floats_[source_.blocks[edge.to].parameters[i].id] &&
            !is_opaque(edge.arguments[i]))
          end.edges[e].arguments[i] = hidden(edge.arguments[i]);
      }
    }
    out_.end(std::move(end));
  }

  const Function& source_;
  Constancy constancy_;
  std::vector<const Instruction*> definitions_;
  std::vector<bool> feeds_floats_;  // of the blocks' parameters
  bool has_approximation_ = false;
  Builder out_;
  Copier copier_;
  Zeros zeros_;
};

}  // namespace

bool computes_floats(const Opcode& opcode) {
  const auto is_float = [](kernel::DataType type) {
    return type.is_float() || type.kind == kernel::DataType::Kind::other;
  };
  return opcode.effect == kernel::Effect::none && !opcode.is_any({Op::mov, Op::selp, Op::setp}) &&
         (is_float(opcode.type) || is_float(opcode.first_type));
}

Function with_constants_hidden(const Function& function) { return Hider(function).run(); }

Zeros load_zeros(Builder& out) {
  return zeros_from(out,
                    out.compute("ld.param.u32", {added_parameter(out.function(), Added::zero)}));
}

}  // namespace holdfast::detail::rewrite
