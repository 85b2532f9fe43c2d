#include "ptx/opcodes.hpp"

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

}  // namespace holdfast::detail::ptx
