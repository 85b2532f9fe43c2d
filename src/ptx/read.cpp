// A recursive-descent reader. Each rule returns false at a token that it cannot place, and the
// whole statement then becomes opaque.
#include <utility>

#include "ptx/cursor.hpp"

namespace holdfast::detail::ptx {
namespace {

class Reader {
  using Kind = Token::Kind;

 public:
  explicit Reader(std::string_view text) : in_(text) {}

  Module module() {
    Module module;
    while (!in_.at(Kind::end)) {
      const Cursor start = in_;
      Item& next = module.items.emplace_back();
      if (!item(next)) next = skip_from(start, true);
    }
    return module;
  }

 private:
  bool item(Item& out) {
    Cursor ahead = in_;
    linkage(ahead);
    if (ahead.at_any({".entry", ".func"})) return function(out.emplace<Function>());
    if (is_at_space(ahead)) return declarations(out.emplace<Declaration>());
    return directive(out.emplace<Directive>());
  }

  bool statement(Statement& out) {
    if (in_.at(Kind::dotted)) {
      Cursor ahead = in_;
      linkage(ahead);
      return is_at_space(ahead) ? declarations(out.emplace<Declaration>())
                                : directive(out.emplace<Directive>());
    }
    if (Cursor ahead = in_; ahead.accept(Kind::name) && ahead.accept(":")) {
      out = Label{std::string(in_.take())};
      return in_.accept(":");
    }
    return instruction(out.emplace<Instruction>());
  }

  /// Skips to the end of the statement that begins at `start`, and at least as far as was read:
  /// going back would take quadratic time.
  Opaque skip_from(const Cursor& start, bool ends_with_block) {
    const Cursor reached = std::exchange(in_, start);
    for (std::size_t depth = 0; !in_.at(Kind::end);) {
      if (in_.at("}") && depth == 0 && !ends_with_block) break;  // it closes the scope around
      const std::string_view token = in_.take();
      if (token == "{") ++depth;
      if (token == "}" && depth > 0) --depth;
      const bool closes = token == ";" || (token == "}" && ends_with_block && !in_.at(";"));
      if (closes && depth == 0 && !in_.is_before(reached)) break;
    }
    return {in_.since(start)};
  }

  // Functions

  static std::string_view linkage(Cursor& in) {
    return in.at_any({".visible", ".extern", ".weak", ".common"}) ? in.take() : "";
  }

  bool function(Function& out) {
    out.linkage = linkage(in_);
    out.is_kernel = in_.take() == ".entry";
    if (in_.accept("(") && !parameters(out.results.emplace())) return false;
    if (!in_.accept(Kind::name)) return false;
    out.name = in_.taken();
    if (in_.accept("(") && !parameters(out.parameters.emplace())) return false;
    while (in_.at(Kind::dotted)) {
      if (!attribute(out.attributes.emplace_back())) return false;
    }
    return in_.accept(";") || (in_.accept("{") && body(out.body.emplace()));
  }

  bool parameters(std::vector<Declaration>& out) {
    if (in_.accept(")")) return true;
    do {
      Declaration& parameter = out.emplace_back();
      if (!type(parameter) || !variable(parameter.variables.emplace_back())) return false;
    } while (in_.accept(","));
    return in_.accept(")");
  }

  bool attribute(Statement& out) {
    if (in_.at(".pragma")) return directive(out.emplace<Directive>());
    const bool known =
        in_.at_any({".maxntid", ".reqntid", ".minnctapersm", ".maxnctapersm", ".maxnreg",
                    ".noreturn", ".explicitcluster", ".maxclusterrank", ".reqnctapercluster",
                    ".blocksareclusters", ".abi_preserve", ".abi_preserve_control"});
    const Cursor start = in_;
    const std::string name(in_.take());
    const Cursor arguments = in_;
    while (in_.accept(Kind::number) && in_.accept(",")) {
    }
    out = known ? Statement(Directive{name, in_.since(arguments)}) : Opaque{in_.since(start)};
    return true;
  }

  bool body(std::vector<Statement>& out) {
    for (std::size_t depth = 0; !in_.at(Kind::end);) {
      const Cursor start = in_;
      if (in_.accept("{")) {
        ++depth;
        out.emplace_back(ScopeStart{});
      } else if (in_.accept("}")) {
        if (depth-- == 0) return true;
        out.emplace_back(ScopeEnd{});
      } else if (!statement(out.emplace_back())) {
        out.back() = skip_from(start, false);
      }
    }
    return false;
  }

  // Declarations

  static bool is_at_space(const Cursor& in) {
    return in.at_any({".reg", ".const", ".global", ".local", ".param", ".shared"});
  }

  bool declarations(Declaration& out) {
    out.linkage = linkage(in_);
    if (!type(out)) return false;
    do {
      if (!variable(out.variables.emplace_back())) return false;
    } while (in_.accept(","));
    return in_.accept(";");
  }

  bool type(Declaration& out) {
    if (!is_at_space(in_)) return false;
    out.space = in_.take();
    while (in_.at(Kind::dotted)) {
      const Cursor start = in_;
      const std::string_view name = in_.take();
      if (name == ".align" && !in_.accept(Kind::number)) return false;
      if (name == ".attribute" && !(in_.accept("(") && in_.accept(".managed") && in_.accept(")"))) {
        return false;
      }
      out.qualifiers.push_back(in_.since(start).source);
    }
    return !out.qualifiers.empty();
  }

  bool variable(Variable& out) {
    if (!in_.accept(Kind::name)) return false;
    out.name = in_.taken();
    Cursor start = in_;
    if (in_.accept("<") && !(in_.accept(Kind::number) && in_.accept(">"))) return false;
    while (in_.accept("[")) {
      in_.accept(Kind::number);
      if (!in_.accept("]")) return false;
    }
    out.extent = in_.since(start).source;
    if (!in_.accept("=")) return true;

    start = in_;
    for (std::size_t depth = 0; depth > 0 || !in_.at_any({",", ";"}); in_.take()) {
      if (in_.at(Kind::end) || in_.at(Kind::broken) || in_.at(";")) return false;
      if (in_.at_any({"{", "("})) ++depth;
      if (in_.at_any({"}", ")"}) && depth-- == 0) return false;
    }
    out.initialiser = in_.since(start);
    return true;
  }

  // Directives

  bool directive(Directive& out) {
    const bool has_fields = in_.at_any({".version", ".target", ".address_size", ".file", ".loc"});
    const bool is_section = in_.at(".section");
    if (!has_fields && !is_section &&
        !in_.at_any({".pragma", ".branchtargets", ".calltargets", ".callprototype"})) {
      return false;
    }
    out.name = in_.take();
    const Cursor start = in_;
    if (has_fields) {
      fields(out.name == ".target");
    } else if (is_section) {
      if (!in_.accept(Kind::dotted) || !in_.accept("{") || !skip_past("}")) return false;
    } else if (!skip_past(";")) {
      return false;
    }
    out.arguments = in_.since(start);
    return true;
  }

  /// These directives have no semicolon, and need not end their line.
  void fields(bool starts_with_name) {
    if (starts_with_name) in_.accept(Kind::name);
    for (;;) {
      while (in_.accept(Kind::number) || in_.accept(Kind::string) || in_.accept("+")) {
      }
      if (!in_.accept(",")) return;
      if (in_.accept("function_name")) in_.accept(Kind::dotted);
      in_.accept(Kind::name);
    }
  }

  bool skip_past(std::string_view last) {
    while (!in_.accept(last)) {
      if (in_.at(Kind::end) || in_.at_any({"{", "}", ";"})) return false;
      in_.take();
    }
    return true;
  }

  // Instructions

  bool instruction(Instruction& out) {
    if (in_.accept("@")) {
      Operand& guard = out.guard.emplace();
      guard.negated = in_.accept("!");
      if (!in_.accept(Kind::name)) return false;
      guard.text = in_.taken();
    }
    if (!in_.accept(Kind::name)) return false;
    out.opcode = with_suffixes();
    return operands(out.operands, ";", 0);
  }

  /// The name just taken, with the modifiers or components that follow it.
  std::string with_suffixes() {
    std::string text(in_.taken());
    while (in_.at(Kind::dotted)) text += in_.take();
    return text;
  }

  bool operands(std::vector<Operand>& out, std::string_view closing, int depth) {
    constexpr int deepest = 2;  // `[texture, {x, y}]`
    if (depth > deepest) return false;
    if (in_.accept(closing)) return true;
    do {
      if (!operand(out.emplace_back(), depth)) return false;
      if (!in_.accept("|")) continue;
      Operand pair{.form = Operand::Form::pair, .parts = {std::move(out.back()), {}}};
      if (!operand(pair.parts[1], depth)) return false;
      out.back() = std::move(pair);
    } while (in_.accept(","));
    return in_.accept(closing);
  }

  bool operand(Operand& out, int depth) {
    const auto group = [&](Operand::Form form, std::string_view closing) {
      out.form = form;
      return operands(out.parts, closing, depth + 1);
    };
    if (in_.accept("[")) return group(Operand::Form::address, "]");
    if (in_.accept("{")) return group(Operand::Form::vector, "}");
    if (in_.accept("(")) return group(Operand::Form::list, ")");
    out.negated = in_.accept("!");
    if (!in_.accept(Kind::name)) return number(out);
    out.text = with_suffixes();
    return !in_.accept("+") || number(out.parts.emplace_back());
  }

  bool number(Operand& out) {
    out.form = Operand::Form::number;
    if (in_.accept("-")) out.text = "-";
    if (!in_.accept(Kind::number)) return false;
    out.text += in_.taken();
    return true;
  }

  Cursor in_;
};

}  // namespace

Module read(std::string_view text) { return Reader(text).module(); }

}  // namespace holdfast::detail::ptx
