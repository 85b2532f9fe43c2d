#include "ptx/opcodes.hpp"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "ptx/tokens.hpp"

namespace holdfast::detail::ptx {
namespace {

constexpr std::pair<Effect, std::string_view> opcodes[] = {
    {Effect::none,
     "abs activemask add addc and bfe bfi bfind bmsk brev clz cnot copysign cos createpolicy cvt "
     "cvta div dp2a dp4a elect ex2 fma fns getctarank isspacep lg2 lop3 mad mad24 madc mapa match "
     "max min mma mov movmatrix mul mul24 neg not or popc prmt rcp redux rem rsqrt sad selp set "
     "setp shf shfl shl shr sin slct sqrt sub subc szext tanh testp vabsdiff vabsdiff2 vabsdiff4 "
     "vadd vadd2 vadd4 vavrg2 vavrg4 vmad vmax vmax2 vmax4 vmin vmin2 vmin4 vote vset vset2 vset4 "
     "vshl vshr vsub vsub2 vsub4 xor"},
    {Effect::load, "ld ldmatrix prefetch prefetchu"},
    {Effect::store, "atom cp red st stmatrix wmma"},
    {Effect::barrier, "bar barrier fence mbarrier membar nanosleep"},
    {Effect::control, "bra brx call exit ret trap"},
    {Effect::special,
     "alloca applypriority brkpt clusterlaunchcontrol discard griddepcontrol istypep ldu multimem "
     "pmevent setmaxnreg stackrestore stacksave suld suq sured sust tcgen05 tensormap tex tld4 txq "
     "wgmma"}};

}  // namespace

std::optional<Effect> effect_of(std::string_view root) {
  static const auto& effects = *[] {
    auto* all = new std::unordered_map<std::string_view, Effect>;  // immortal
    for (auto [effect, names] : opcodes) {
      while (!names.empty()) all->emplace(take_token(names).text, effect);
    }
    return all;
  }();
  const auto found = effects.find(root);
  return found == effects.end() ? std::nullopt : std::optional(found->second);
}

std::size_t bytes_accessed(const Instruction& instruction) {
  const std::string_view opcode = instruction.opcode;
  const std::size_t lanes = instruction.has(".v2")   ? 2
                            : instruction.has(".v4") ? 4
                            : instruction.has(".v8") ? 8
                                                     : 1;
  return lanes * size_of(opcode.substr(std::min(opcode.rfind('.'), opcode.size())));
}

bool may_access_global(const Instruction& instruction) {
  constexpr std::array<std::string_view, 10> roots{
      "ld", "ldu", "st", "atom", "red", "cp", "wmma", "multimem", "tensormap", "discard"};
  return std::ranges::count(roots, instruction.root()) > 0 &&
         std::ranges::count(instruction.operands, Operand::Form::address, &Operand::form) > 0 &&
         (instruction.has(".global") ||
          std::ranges::none_of(std::array{".shared", ".local", ".const", ".param", ".mbarrier"},
                               [&](const char* space) { return instruction.has(space); }));
}

const Operand* callee_in(const Instruction& call) {
  const auto found = std::ranges::find(call.operands, Operand::Form::name, &Operand::form);
  return found == call.operands.end() ? nullptr : &*found;
}

}  // namespace holdfast::detail::ptx
