#include "rewrite/inline.hpp"

#include "core/text.hpp"
#include "kernel/toolkit_names.hpp"
#include "rewrite/moving.hpp"

namespace holdfast::detail::rewrite {
namespace {

using core::cat;
using kernel::Symbol;

constexpr std::size_t most_instructions_inlined = 4000;

/// Some bytes of a parameter or a result.
struct Piece {
  kernel::SymbolId symbol;
  std::uint64_t offset;
  std::size_t bytes;

  [[nodiscard]] bool overlaps(const Piece& other) const {
    return symbol == other.symbol && offset < other.offset + other.bytes &&
           other.offset < offset + bytes;
  }
  auto operator<=>(const Piece&) const = default;
};

Piece piece_of(const Instruction& access, std::size_t element) {
  const std::size_t bytes = access.opcode.type.bytes;
  return {access.inputs[0].index, access.inputs[0].bits + element * bytes, bytes};
}

bool is_passing(const Function& callee, const Operand& operand) {
  return callee.symbol_in(operand) != nullptr &&
         callee.symbol_in(operand)->kind <= Symbol::Kind::result;
}

/// The pieces of its results that it stores; nothing unless it only ever loads its parameters and
/// stores its results, by their names.
std::optional<std::vector<Piece>> results_of(const Function& callee) {
  std::vector<Piece> stored;
  bool is_plain = true;
  for_each_instruction(callee, [&](const Instruction& instruction) {
    const Opcode& opcode = instruction.opcode;
    const auto named = std::ranges::count_if(
        instruction.inputs, [&](const Operand& input) { return is_passing(callee, input); });
    if (named == 0) return;
    const bool stores = opcode.op == Op::st;
    is_plain = is_plain && named == 1 && (stores || opcode.op == Op::ld) && opcode.type.bytes > 0 &&
               opcode.type.bytes <= 8 && is_passing(callee, instruction.inputs[0]) &&
               callee.symbol_in(instruction.inputs[0])->kind ==
                   (stores ? Symbol::Kind::result : Symbol::Kind::parameter);
    for (std::size_t i = 1; is_plain && stores && i < instruction.inputs.size(); ++i) {
      const Piece piece = piece_of(instruction, i - 1);
      const auto met =
          std::ranges::find_if(stored, [&](const Piece& one) { return one.overlaps(piece); });
      met == stored.end() ? stored.push_back(piece) : void(is_plain = *met == piece);
    }
  });
  return is_plain ? std::optional(stored) : std::nullopt;
}

class Inliner {
  using Pieces = std::map<Piece, kernel::Value>;

 public:
  explicit Inliner(const Function& kernel) : kernel_(kernel), out_(kernel) {}

  std::optional<Function> run() && {
    Copier copier(out_, kernel_);
    copier.copy_all([&](Copier::Copy copy) { add(kernel_, std::move(copy)); });
    return inlined_ > 0 ? std::optional(std::move(out_).finish()) : std::nullopt;
  }

 private:
  kernel::Value variable_for(const Piece& piece) {
    return out_.variable(kernel::type_of_size(std::max<std::size_t>(piece.bytes, 2)));
  }

  void store(kernel::Value to, const Piece& piece, const Operand& from,
             const std::optional<Condition>& predicate = {}) {
    const bool is_wider = from.is_value() && out_.type_of({from.index}) != out_.type_of(to);
    is_wider ? out_.set(to, cat("cvt.u", 8 * bytes_of(out_.type_of(to)), ".u", 8 * piece.bytes),
                        {from}, predicate)
             : out_.assign(to, from, predicate);
  }

  /// The compiler need not load the pieces that it stored.
  void load(kernel::Value to, const Piece& wanted, bool is_signed, const Pieces& pieces,
            const std::optional<Condition>& predicate = {}) {
    const std::size_t bytes = bytes_of(out_.type_of(to));
    if (bytes == 0) return;
    if (const auto same = pieces.find(wanted);
        same != pieces.end() && bytes == wanted.bytes && bytes > 1)
      return out_.assign(to, same->second, predicate);
    kernel::Value whole = out_.compute("mov.b64", {0});
    for (const auto& [piece, value] : pieces) {
      if (!piece.overlaps(wanted)) continue;
      const bool is_later = piece.offset > wanted.offset;
      const kernel::Value moved = out_.compute(
          is_later ? "shl.b64" : "shr.u64",
          {out_.compute(cat("cvt.u64.u", 8 * piece.bytes), {value}),
           8 * (is_later ? piece.offset - wanted.offset : wanted.offset - piece.offset)});
      whole = out_.compute("or.b64", {whole, moved});
    }
    const char* const sign = is_signed ? ".s" : ".u";
    out_.set(to, cat("cvt", sign, 8 * bytes, sign, 8 * wanted.bytes), {whole}, predicate);
  }

  [[nodiscard]] bool can_inline(const Symbol* name, const kernel::CallShape& call) const {
    if (name == nullptr || !name->body || !name->body->problem.empty() ||
        kernel::is_mathematical(name->name))
      return false;
    const Function& callee = *name->body;
    const auto is_small = [](const kernel::CallShape::Piece& piece) {
      return ptx::size_of(piece.type) <= 8;
    };
    // Its own shared memory would be another for each copy.
    return inlined_ + callee.size() <= most_instructions_inlined &&
           callee.parameters.size() == call.parameters.size() &&
           callee.results.size() == call.results.size() &&
           std::ranges::all_of(call.passed, is_small) &&
           std::ranges::all_of(call.returned, is_small) &&
           std::ranges::none_of(callee.symbols, [](const Symbol& one) {
             return one.kind == Symbol::Kind::variable && one.declaration &&
                    one.space != kernel::Space::local;
           });
  }

  void add(const Function& caller, Copier::Copy copy) {
    const Symbol* const name = caller.callee_of(copy.original);
    const auto returned = name != nullptr && can_inline(name, *copy.original.call)
                              ? results_of(*name->body)
                              : std::nullopt;
    if (!returned) return out_.add(std::move(copy.instruction), copy.predicate);
    const Function& callee = *name->body;
    const Instruction& call = copy.instruction;
    inlined_ += 1 + callee.size();
    Pieces pieces;
    for (const Piece& piece : *returned) pieces[piece] = variable_for(piece);
    for (std::size_t i = 1; i < call.inputs.size(); ++i) {
      const auto& [parameter, offset, type] = call.call->passed[i - 1];
      const Piece piece{callee.parameters[parameter], offset, ptx::size_of(type)};
      store(pieces[piece] = variable_for(piece), piece, call.inputs[i]);
    }
    Copier(out_, callee).copy_inline([&](Copier::Copy inner) {
      const Instruction& access = inner.instruction;
      if (access.inputs.empty() || !is_passing(callee, inner.original.inputs[0]))
        return add(callee, std::move(inner));
      for (std::size_t i = 0; i < access.results.size(); ++i)
        load(access.results[i], piece_of(inner.original, i),
             access.opcode.arithmetic.type.is_signed, pieces, inner.predicate);
      for (std::size_t i = 1; access.opcode.op == Op::st && i < access.inputs.size(); ++i)
        store(pieces.at(piece_of(inner.original, i - 1)), piece_of(inner.original, i - 1),
              access.inputs[i], inner.predicate);
    });
    for (std::size_t i = 0; i < call.results.size(); ++i) {
      const auto& [result, offset, type] = call.call->returned[i];
      load(call.results[i], {callee.results[result], offset, ptx::size_of(type)}, type[1] == 's',
           pieces);
    }
  }

  const Function& kernel_;
  Builder out_;
  std::size_t inlined_ = 0;
};

}  // namespace

FunctionPointer with_calls_inlined(const FunctionPointer& kernel) try {
  if (std::ranges::none_of(kernel->symbols, [](const Symbol& one) { return one.body != nullptr; }))
    return kernel;
  std::optional<Function> inlined = Inliner(*kernel).run();
  return inlined ? std::make_shared<const Function>(std::move(*inlined)) : kernel;
} catch (const kernel::Unsupported&) {
  return kernel;
}

bool may_fold_across_calls(const Function& kernel) {
  bool approximates = false;
  bool passes_constant = false;
  for (const Function* function : functions_reached_from(kernel)) {
    if (kernel::is_mathematical(function->name)) continue;
    const std::vector<const Instruction*> definitions = find_definitions(*function);
    const auto is_constant = [&](Operand input) {
      while (input.is_value() && definitions[input.index] != nullptr &&
             definitions[input.index]->opcode.op == Op::mov &&
             definitions[input.index]->inputs.size() == 1)
        input = definitions[input.index]->inputs[0];
      return input.is_constant();
    };
    for_each_instruction(*function, [&](const Instruction& instruction) {
      const Symbol* const callee = function->callee_of(instruction);
      const bool passes = callee != nullptr
                              ? callee->body && !kernel::is_mathematical(callee->name)
                              : instruction.opcode.op == Op::st && instruction.opcode.has("param");
      approximates = approximates || instruction.opcode.has_any({"approx", "full"});
      passes_constant =
          passes_constant || (passes && std::ranges::any_of(instruction.inputs, is_constant));
    });
  }
  return approximates && passes_constant;
}

}  // namespace holdfast::detail::rewrite
