#include "rewrite/specialise/coarsen.hpp"

#include <deque>

#include "rewrite/specialise/fold.hpp"
#include "rewrite/specialise/hide.hpp"
#include "rewrite/specialise/loads_first.hpp"
#include "rewrite/specialise/widen.hpp"

namespace holdfast::detail::rewrite {
namespace {

struct CoarseThread {
  CoarseThread(Builder& out, const Function& source) : names(out, source) {}
  Copier names;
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

/// Which thread each lane stands for.
class Places {
 public:
  Places(Builder& out, const LaunchFacts& facts, const Recipe& recipe)
      : out_(out),
        facts_(facts),
        recipe_(recipe),
        along_(Operand::shape(analysis::first_block_axis + recipe.axis)) {
    first_block_ = out.compute("mul.lo.u32", {out.compute("mov.u32", {along_}), recipe.lanes});
    if (!recipe.is_wide) return;
    const Operand thread =
        out.compute("mul.lo.u32", {out.compute("mov.u32", {Operand::shape(0)}), recipe.lanes});
    first_block_ =
        out.compute("add.u32", {first_block_, out.compute("div.u32", {thread, facts.block[0]})});
    first_x_ = out.compute("rem.u32", {thread, facts.block[0]});
  }

  /// Tells a lane where it is. Returns whether there is such a thread.
  Guard give(Copier& names, const Operand& lane) {
    const Operand block =
        recipe_.is_wide ? first_block_ : out_.compute("add.u32", {first_block_, lane});
    names.replace(along_, block);
    if (recipe_.is_wide)
      names.replace(Operand::shape(0), out_.compute("add.u32", {first_x_, lane}));
    if (facts_.grid && facts_.grid->at(recipe_.axis) % recipe_.lanes == 0) return {};
    return out_.compute("setp.lt.u32", {block, stated_blocks(out_, facts_, recipe_.axis)});
  }

 private:
  Builder& out_;
  const LaunchFacts& facts_;
  const Recipe& recipe_;
  Operand along_;
  Operand first_block_;
  Operand first_x_;
};

void add_lanes_in_turn(Builder& out, const Function& source, Places& places, unsigned lanes) {
  const kernel::Value lane = out.compute("mov.u32", {0});
  const Builder::Label again = out.label(), next = out.label();
  out.place(again);
  out.add({".pragma \"nounroll\";"});
  Copier names(out, source);
  if (const Guard exists = places.give(names, lane)) out.jump_if({*exists, true}, next);
  names.copy_inline([&](Copier::Copy copy) { names.add(std::move(copy)); });
  out.place(next);
  out.set(lane, "add.u32", {lane, 1});
  out.jump_if({out.compute("setp.lt.u32", {lane, lanes})}, again);
  out.end({kernel::Terminator::Kind::ret});
}

void interleave(Builder& out, std::span<Trace> traces) {
  for (std::size_t at = 0; at < std::ranges::max_element(traces, {}, &Trace::size)->size(); ++at) {
    for (Trace& trace : traces) {
      if (at < trace.size()) write(out, std::move(trace[at]));
    }
  }
}

}  // namespace

Function coarsened(const KernelInfo& kernel, const LaunchFacts& facts, const Recipe& recipe) {
  if (kernel.local_bytes > 0) throw kernel::Unsupported{"its threads have local arrays"};
  if (recipe.is_wide &&
      (recipe.axis != 0 || facts.block[0] % recipe.lanes != 0 || facts.has_huge_buffer))
    throw kernel::Unsupported{"its neighbouring threads cannot be joined"};
  const Function& source = *kernel.function;
  const Region all(kernel, kernel::Dominators(source), reverse_postorder(source));
  Builder out(source);
  const Zeros zeros = load_zeros(out);
  Places places(out, facts, recipe);

  std::deque<CoarseThread> lanes;
  std::vector<Trace> traces;
  for (unsigned i = 0; i < recipe.lanes; ++i) {
    CoarseThread& lane = lanes.emplace_back(out, source);
    Trace trace;
    lane.back_edges = all.add_to(trace, out, lane.names, places.give(lane.names, i));
    traces.push_back(
        with_loads_first(out, std::move(trace), {}, facts, zeros, Overlap::assumed)->rest);
  }
  const Builder::Label narrow = out.label();
  recipe.is_wide ? write_wide(out, traces, {lanes[0].names(Operand::shape(0)).index}, narrow)
                 : interleave(out, traces);
  for (CoarseThread& lane : lanes) {
    if (!lane.back_edges.empty()) add_later_rounds(out, lane);
  }
  out.end({kernel::Terminator::Kind::ret});
  if (recipe.is_wide) {
    out.place(narrow);
    add_lanes_in_turn(out, source, places, recipe.lanes);
  }
  return std::move(out).finish();
}

}  // namespace holdfast::detail::rewrite
