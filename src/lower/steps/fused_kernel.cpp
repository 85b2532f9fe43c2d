#include "ir/fused_kernel.hpp"

#include "lower/nodes.hpp"
#include "lower/steps/rewrite.hpp"

namespace holdfast::detail::lower {

void write(Writer& out, const ir::Step::Fused& fused_step) {
  const ir::FusedKernel& fused = *fused_step.rewrite;
  cuda::Function function = out.environment().functions.get(
      *fused.kernel, fused.waits ? rewrite::Prologue::none : out.prologue());
  function.waits = function.waits || fused.waits;
  // Once apart they stay so, lest switching a node back and forth instantiate each time.
  std::set<const ir::Rewrite*>& apart = out.environment().taken_apart;
  if (apart.contains(&fused) || is_too_heavy(function, fused) || !holds(out, fused)) {
    apart.insert(&fused);
    return write_apart(out, fused);
  }
  ArgumentPack& arguments =
      out.arguments().put(0U, out.prologue() == rewrite::Prologue::release_wait ? 1U : 0U);
  const ir::Geometry shape = fused.shape_for(put_slots(out, arguments, fused.slots));
  if (out.step().specialised && write_specialised(out, shape)) return;
  out.chained_kernel(out.late_or(function, shape), shape);
}

}  // namespace holdfast::detail::lower
