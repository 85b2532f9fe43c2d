#include "rewrite/specialise/coarsen.hpp"

#include <deque>

#include "rewrite/specialise/fold.hpp"
#include "rewrite/specialise/hide.hpp"
#include "rewrite/specialise/loads_first.hpp"

namespace holdfast::detail::rewrite {
namespace {

struct CoarseThread {
  CoarseThread(Builder& out, const Function& source) : names(out, source) {}
  Copier names;
  Trace trace{};
  std::vector<Region::Exit> back_edges{};
};

void add_later_rounds(Builder& out, CoarseThread& lane) {
  const Builder::Label done = out.label();
  for (const auto& [from, edge, is_taken] : lane.back_edges) {
    const Builder::Label next = out.label();
    const Operand condition = is_taken ? *is_taken : out.compute("mov.pred", {-1});
    out.end({kernel::Terminator::Kind::branch,
             condition,
             {lane.names.copy_end(from).edges[edge], {next.id}}});
    out.place(next);
  }
  out.jump(done);
  lane.names.copy_inline([&](Copier::Copy copy) { lane.names.add(std::move(copy)); });
  out.place(done);
}

}  // namespace

Function coarsened(const KernelInfo& kernel, const LaunchFacts& facts, const Recipe& recipe) {
  if (kernel.local_bytes > 0) throw kernel::Unsupported{"its threads have local arrays"};
  const Function& source = *kernel.function;
  const Region all(kernel, kernel::Dominators(source), reverse_postorder(source));
  Builder out(source);
  const Zeros zeros = load_zeros(out);
  const Operand along = Operand::shape(analysis::first_block_axis + recipe.axis);
  const Operand own = out.compute("mov.u32", {along});
  const bool divides = facts.grid && facts.grid->at(recipe.axis) % recipe.lanes == 0;

  std::deque<CoarseThread> lanes;
  for (unsigned i = 0; i < recipe.lanes; ++i) {
    CoarseThread& lane = lanes.emplace_back(out, source);
    const Operand block = out.compute("mad.lo.u32", {own, recipe.lanes, i});
    lane.names.replace(along, block);
    const Guard exists =
        divides ? Guard()
                : out.compute("setp.lt.u32", {block, stated_blocks(out, facts, recipe.axis)});
    Trace trace;
    lane.back_edges = all.add_to(trace, out, lane.names, exists);
    lane.trace = with_loads_first(out, std::move(trace), {}, facts, zeros, Overlap::assumed)->rest;
  }
  for (std::size_t at = 0;
       std::ranges::any_of(lanes, [&](const CoarseThread& lane) { return at < lane.trace.size(); });
       ++at) {
    for (CoarseThread& lane : lanes) {
      if (at < lane.trace.size()) write(out, std::move(lane.trace[at]));
    }
  }
  for (CoarseThread& lane : lanes) {
    if (!lane.back_edges.empty()) add_later_rounds(out, lane);
  }
  out.end({kernel::Terminator::Kind::ret});
  return std::move(out).finish();
}

}  // namespace holdfast::detail::rewrite
