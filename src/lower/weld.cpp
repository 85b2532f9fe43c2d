#include "ir/weld.hpp"

#include <gsl/narrow>

#include <algorithm>

#include "lower/nodes.hpp"
#include "lower/rewrite.hpp"

namespace holdfast::detail::lower {

void write(Writer& out, const ir::Step::Welded& welded) {
  const ir::Weld& weld = *welded.weld;
  cuda::Function function = out.environment().functions.get(
      *weld.kernel, weld.waits ? ptx::Prologue::none : out.prologue());
  function.waits = function.waits || weld.waits;
  // Once apart they stay so, lest switching a node back and forth instantiate each time.
  std::set<const ir::Rewrite*>& apart = out.environment().taken_apart;
  if (apart.contains(&weld) || is_too_heavy(function, weld) || !holds(out, weld)) {
    apart.insert(&weld);
    return write_apart(out, weld);
  }
  ArgumentPack& arguments =
      out.arguments().put(0U, out.prologue() == ptx::Prologue::release_wait ? 1U : 0U);
  const std::uint64_t threads =
      std::max({put_slots(out, arguments, weld.slots), weld.least_threads, std::uint64_t{1}});
  ir::Geometry shape = weld.shape;
  shape.grid[0] = std::min(shape.grid[0],
                           gsl::narrow<unsigned>((threads + shape.block[0] - 1) / shape.block[0]));
  out.chained_kernel(out.late_or(function, shape), shape);
}

}  // namespace holdfast::detail::lower
