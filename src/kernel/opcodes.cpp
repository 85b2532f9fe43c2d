#include "kernel/opcodes.hpp"

#include <unordered_map>

#include "core/text.hpp"
#include "ptx/syntax.hpp"
#include "ptx/tokens.hpp"

namespace holdfast::detail::kernel {
namespace {

struct Row {
  std::string_view names;
  Op op;
  Effect effect = Effect::none;
  std::uint8_t cost = 1;
  FirstOperand first_operand = FirstOperand::result;
  Addressing addressing = Addressing::none;
};

struct Table {
  using enum FirstOperand;
  using enum Addressing;
  static constexpr Row rows[] = {
      // clang-format off
    {"abs", Op::abs}, {"add", Op::add}, {"addc", Op::addc}, {"and", Op::bit_and},
    {"bfind", Op::bfind}, {"brev", Op::brev}, {"clz", Op::clz}, {"copysign", Op::copysign},
    {"cos", Op::cos}, {"cvt", Op::cvt}, {"ex2", Op::ex2}, {"fma", Op::fma},
    {"isspacep", Op::isspacep}, {"lg2", Op::lg2}, {"lop3", Op::lop3}, {"mad", Op::mad},
    {"madc", Op::madc}, {"max", Op::max}, {"min", Op::min}, {"mul", Op::mul}, {"neg", Op::neg},
    {"or", Op::bit_or}, {"popc", Op::popc}, {"prmt", Op::prmt}, {"rsqrt", Op::rsqrt},
    {"selp", Op::selp}, {"setp", Op::setp}, {"shf", Op::shf}, {"shr", Op::shr}, {"sin", Op::sin},
    {"sub", Op::sub}, {"subc", Op::subc}, {"tanh", Op::tanh},
    {"bfe bfi bmsk cnot dp2a dp4a fns mad24 mul24 not sad set shl slct szext testp vabsdiff "
     "vabsdiff2 vabsdiff4 vadd vadd2 vadd4 vavrg2 vavrg4 vmad vmax vmax2 vmax4 vmin vmin2 vmin4 "
     "vset vset2 vset4 vshl vshr vsub vsub2 vsub4 xor", Op::other},
    {"mov",                  Op::mov,            Effect::none,    0},
    {"cvta",                 Op::cvta,           Effect::none,    0},
    {"div",                  Op::div,            Effect::none,    16},
    {"rcp",                  Op::rcp,            Effect::none,    16},
    {"rem",                  Op::rem,            Effect::none,    16},
    {"sqrt",                 Op::sqrt,           Effect::none,    16},

    {"match",                Op::match,          Effect::warp},
    {"redux",                Op::redux,          Effect::warp},
    {"shfl",                 Op::shfl,           Effect::warp},
    {"vote",                 Op::vote,           Effect::warp},
    {"mapa",                 Op::mapa,           Effect::placed},
    {"activemask createpolicy elect getctarank mma movmatrix", Op::other, Effect::placed},

    {"ld",                   Op::ld,             Effect::load,    1,  result,  by_address},
    {"ldmatrix",             Op::other,          Effect::load},
    {"prefetch prefetchu",   Op::other,          Effect::load,    1,  input},
    {"st",                   Op::st,             Effect::store,   1,  input,   by_address},
    {"atom",                 Op::atom,           Effect::store,   32, result,  by_address},
    {"red",                  Op::red,            Effect::store,   32, input,   by_address},
    {"cp",                   Op::cp,             Effect::store,   1,  input,   by_address},
    {"wmma",                 Op::other,          Effect::store,   1,  result,  by_address},
    {"stmatrix",             Op::other,          Effect::store,   1,  input},

    {"bar barrier",          Op::bar,            Effect::barrier, 1,  input},
    {"fence membar",         Op::fence,          Effect::barrier, 1,  input},
    {"mbarrier",             Op::mbarrier,       Effect::barrier},
    {"nanosleep",            Op::nanosleep,      Effect::barrier, 1,  input},

    {"bra",                  Op::bra,            Effect::control, 1,  input},
    {"brx",                  Op::brx,            Effect::control, 1,  input},
    {"call",                 Op::call,           Effect::control},
    {"exit",                 Op::exit,           Effect::control},
    {"ret",                  Op::ret,            Effect::control},
    {"trap",                 Op::trap,           Effect::control},

    {"ldu",                  Op::ldu,            Effect::special, 1,  result,  by_address},
    {"multimem",             Op::other,          Effect::special, 1,  result,  by_address},
    {"discard tensormap",    Op::other,          Effect::special, 1,  input,   by_address},
    {"suld tex tld4",        Op::other,          Effect::special, 1,  result,  by_handle},
    {"sured sust",           Op::other,          Effect::special, 1,  input,   by_handle},
    {"griddepcontrol",       Op::griddepcontrol, Effect::special, 1,  input},
    {"setmaxnreg",           Op::setmaxnreg,     Effect::special, 1,  input},
    {"alloca istypep stacksave suq txq",          Op::other, Effect::special},
    {"applypriority brkpt pmevent stackrestore",  Op::other, Effect::special, 1, input},
    {"clusterlaunchcontrol tcgen05 wgmma",        Op::other, Effect::special, 1, updated},
      // clang-format on
  };
};

struct Vocabulary {
  std::unordered_map<std::string_view, const Row*> rows;
  std::unordered_map<std::string_view, std::size_t> modifiers;
};

const Vocabulary& vocabulary() {
  static const auto& known = *[] {
    auto* all = new Vocabulary;  // immortal
    for (const Row& row : Table::rows) {
      for (std::string_view names = row.names; !names.empty();)
        all->rows.emplace(ptx::take_token(names).text, &row);
    }
    for (const std::string_view word : Modifier::words)
      all->modifiers.emplace(word, all->modifiers.size());
    return all;
  }();
  return known;
}

DataType data_type_in(std::string_view dotted) {
  using enum DataType::Kind;
  if (dotted == ".pred") return {predicate};
  const std::size_t size = ptx::size_of(dotted);
  if (size == 0 || size > 16) return {};
  const auto bytes = static_cast<std::uint8_t>(size);
  if (dotted.find('f') != std::string_view::npos)
    return {dotted == ".f32" || dotted == ".f64" ? floating : other, bytes};
  return {dotted[1] == 'b' ? bits : dotted[1] == 'u' ? unsigned_integer : signed_integer, bytes};
}

}  // namespace

void Opcode::take_word(std::string_view dotted) {
  const auto& known = vocabulary().modifiers;
  auto found = known.find(dotted.substr(1));
  if (found == known.end())
    found = known.find(dotted.substr(1, dotted.find(':') - 1));  // ".shared::cta"
  type = found == known.end() ? data_type_in(dotted) : type;
  if (first_type.kind == DataType::Kind::none) first_type = type;
  if (found == known.end()) {
    has_other_modifier = has_other_modifier || type.kind == DataType::Kind::none;
    return;
  }
  modifiers_[found->second] = true;
  if (space == Space::generic && found->second <= Modifier("param").index)
    space = static_cast<Space>(1 + found->second);
}

Opcode::Opcode(std::string spelling) : spelling_(std::move(spelling)) {
  const std::string_view text = spelling_;
  if (text.starts_with(".pragma")) {
    std::tie(op, effect, cost) = std::tuple(Op::pragma, Effect::none, 0);
    return;
  }
  const std::string_view name = text.substr(0, text.find('.'));
  for (std::size_t at = name.size(), end = 0; at < text.size(); at = end) {
    end = std::min(text.find('.', at + 1), text.size());
    take_word(text.substr(at, end - at));
  }
  const auto found = vocabulary().rows.find(name);
  writes = found == vocabulary().rows.end();
  if (writes) return;

  const Row& row = *found->second;
  std::tie(op, effect, first_operand, addressing) =
      std::tie(row.op, row.effect, row.first_operand, row.addressing);
  if (op == Op::bar && has("red")) first_operand = FirstOperand::result;
  if (op == Op::bar && has("warp")) effect = Effect::warp;
  if (is_bulk_transfer()) addressing = Addressing::by_handle;
  writes = op == Op::cp
               ? space == Space::global && !has("prefetch")
               : op == Op::atom ||
                     (addressing != Addressing::none && first_operand == FirstOperand::input) ||
                     has("store") || (name == "multimem" && !has("ld_reduce"));
  cost = has("param") ? 0 : has("approx") ? 8 : row.cost;
  if (effect == Effect::none && (type == DataType{DataType::Kind::floating, 8} ||
                                 first_type == DataType{DataType::Kind::floating, 8}))
    cost = static_cast<std::uint8_t>(8 * cost);
  if (effect == Effect::none || op == Op::ld) arithmetic = arithmetic_of(text);
}

bool Opcode::may_address_global() const {
  return addressing == Addressing::by_address &&
         (has("global") || (space == Space::generic && !has("mbarrier")));
}

bool Opcode::is_pure() const {
  return loads_parameter() || (effect == Effect::none && !has("cc") &&
                               !is_any({Op::addc, Op::subc, Op::madc, Op::pragma}));
}

bool Opcode::is_unrounded() const {
  // Of the types with no size here, `.f32x2` is such a float and `.s16x2` is not.
  return is_any({Op::mul, Op::add, Op::sub}) && !has_any({"rn", "rz", "rm", "rp"}) &&
         spelling_.find('f', spelling_.rfind('.')) != std::string::npos;
}

Opcode Opcode::with(Modifier modifier, std::string_view replacement) const {
  if (!has(modifier)) return *this;
  const std::size_t at = (spelling_ + '.').find(core::cat('.', modifier.word, '.'));
  return at == std::string::npos
             ? *this
             : Opcode(std::string(spelling_).replace(at, 1 + modifier.word.size(), replacement));
}

Opcode Opcode::renamed(std::string_view start) const {
  return std::string(spelling_).replace(0, spelling_.find('.'), start);
}

}  // namespace holdfast::detail::kernel
