#include "rewrite/specialise/loops_ahead.hpp"

#include <bit>
#include <set>

#include "rewrite/specialise/hide.hpp"
#include "rewrite/specialise/loads_first.hpp"

namespace holdfast::detail::rewrite {
namespace {

constexpr std::size_t most_in_a_loop = 1200;  // instructions, once it is unrolled
constexpr std::size_t most_loops = 4;

/// An innermost loop that is left only at its last block.
struct InnerLoop {
  Region body;
  std::size_t back_edge;  // of the last block's two
  std::size_t rounds;
  Builder::Label entry{};

  [[nodiscard]] BlockId head() const { return body.blocks().front(); }
  [[nodiscard]] BlockId latch() const { return body.blocks().back(); }
  [[nodiscard]] bool has(BlockId block) const {
    return std::ranges::count(body.blocks(), block) > 0;
  }
};

std::optional<InnerLoop> loop_at(const KernelInfo& kernel, const kernel::Dominators& dominators,
                                 const std::vector<BlockId>& order, BlockId latch, std::size_t edge,
                                 unsigned wanted) {
  const std::vector<Block>& all = kernel.function->blocks;
  const BlockId head = all[latch].end.edges[edge].to;
  if (all[latch].end.edges.size() != 2 || !dominators.dominates(head, latch)) return std::nullopt;
  std::set inside{head};
  for (std::vector open{latch}; !open.empty();) {
    const BlockId id = open.back();
    open.pop_back();
    if (inside.insert(id).second)
      std::ranges::copy(dominators.predecessors[id], std::back_inserter(open));
  }
  std::vector<BlockId> blocks;
  std::size_t loads = 0, size = 1;
  for (const BlockId id : order) {
    if (inside.erase(id) == 0) continue;
    blocks.push_back(id);
    const auto goes_on = [&](const kernel::Edge& one) { return inside.contains(one.to); };
    if (id != latch && !std::ranges::all_of(all[id].end.edges, goes_on)) return std::nullopt;
    for (const Instruction& one : all[id].instructions) {
      // A compiler marks so the few rounds that are left over from its own unrolling.
      if (one.opcode.op == Op::pragma) return std::nullopt;
      loads += one.opcode.op == Op::ld && kernel.access_of(one) != nullptr ? 1U : 0U;
      ++size;
    }
  }
  if (loads == 0 || size > most_in_a_loop || blocks.back() != latch ||
      std::ranges::count(blocks, all[latch].end.edges[1 - edge].to) > 0)
    return std::nullopt;
  return InnerLoop{
      {kernel, dominators, std::move(blocks)},
      edge,
      std::bit_floor(std::clamp<std::size_t>(wanted / loads, 1, most_in_a_loop / size))};
}

class LoopUnroller {
 public:
  LoopUnroller(const KernelInfo& kernel, const LaunchFacts& facts, std::vector<InnerLoop> loops)
      : source_(*kernel.function),
        facts_(facts),
        loops_(std::move(loops)),
        out_(source_),
        copier_(out_, source_) {}

  Function run() && {
    zeros_ = load_zeros(out_);
    for (InnerLoop& loop : loops_) loop.entry = out_.label();
    copier_.copy_all([&](Copier::Copy copy) { copier_.add(std::move(copy)); },
                     [&](kernel::Terminator end, BlockId block) {
                       out_.end(into_loops(std::move(end), block));
                     });
    for (const InnerLoop& loop : loops_) {
      // Ever fewer rounds at a time, so that few are left for the loop as it was.
      Builder::Label entry = loop.entry;
      for (std::size_t rounds = loop.rounds; rounds > 0;
           rounds = rounds > 1 ? (rounds + 3) / 4 : 0) {
        const Builder::Label next =
            rounds > 1 ? out_.label()
                       : Builder::Label{copier_.copy_end(loop.latch()).edges[loop.back_edge].to};
        add_rounds(loop, rounds, std::exchange(entry, next), next);
      }
    }
    return std::move(out_).finish();
  }

 private:
  [[nodiscard]] kernel::Terminator into_loops(kernel::Terminator end, BlockId block) const {
    for (std::size_t e = 0; e < end.edges.size(); ++e) {
      for (const InnerLoop& loop : loops_) {
        if (source_.blocks[block].end.edges[e].to == loop.head() && !loop.has(block))
          end.edges[e].to = loop.entry.id;
      }
    }
    return end;
  }

  template <class Visit>
  void for_each_use(BlockId block, const Visit& visit) const {
    for (const Instruction& one : source_.blocks[block].instructions)
      std::ranges::for_each(one.inputs, visit);
    for_each_input(source_.blocks[block].end, visit);
  }

  /// The values that the loop takes from before it, and those that it leaves for after.
  [[nodiscard]] std::array<std::set<std::uint32_t>, 2> traffic_of(const InnerLoop& loop) const {
    std::vector<bool> is_own(source_.types.size());
    for (const BlockId id : loop.body.blocks()) {
      for (const kernel::Value value : source_.blocks[id].parameters) is_own[value.id] = true;
      for (const Instruction& one : source_.blocks[id].instructions) {
        for (const kernel::Value value : one.results) is_own[value.id] = true;
      }
    }
    std::array<std::set<std::uint32_t>, 2> traffic;
    for (BlockId id = 0; id < source_.blocks.size(); ++id) {
      const bool is_inside = loop.has(id);
      for_each_use(id, [&](const Operand& input) {
        if (input.is_value() && is_own[input.index] != is_inside)
          traffic.at(is_inside ? 0 : 1).insert(input.index);
      });
    }
    return traffic;
  }

  void add_rounds(const InnerLoop& loop, std::size_t rounds, Builder::Label entry,
                  Builder::Label fallback) {
    const std::vector<kernel::Value>& carried = source_.blocks[loop.head()].parameters;
    const auto [taken, left] = traffic_of(loop);
    std::vector<kernel::Value> parameters;
    for (const kernel::Value one : carried)
      parameters.push_back(out_.variable(source_.types[one.id]));
    const kernel::Terminator give_up{kernel::Terminator::Kind::jump,
                                     {},
                                     {{fallback.id, {parameters.begin(), parameters.end()}}}};

    Trace trace;
    std::vector<kernel::Value> conditions;
    std::optional<Copier> round;
    std::vector<Operand> arguments = give_up.edges[0].arguments;
    for (std::size_t i = 0; i < rounds; ++i) {
      round.emplace(out_, source_);
      for (const std::uint32_t id : taken)
        round->replace(kernel::Value{id}, copier_(kernel::Value{id}));
      for (std::size_t k = 0; k < carried.size(); ++k) round->replace(carried[k], arguments[k]);
      const Guard goes_on = loop.body.add_to(trace, out_, *round, {}).at(loop.back_edge).is_taken;
      if (i + 1 < rounds) conditions.push_back(*goes_on);
      arguments = round->copy_end(loop.latch()).edges[loop.back_edge].arguments;
    }
    auto code =
        with_loads_first(out_, std::move(trace), conditions, facts_, zeros_, Overlap::tested);

    out_.place(entry, parameters);
    if (!code) return out_.end(give_up);
    out_.add({".pragma \"nounroll\";"});
    for (Traced& one : code->tests) write(out_, std::move(one));
    kernel::Value holds = out_.compute("mov.pred", {-1});
    for (const kernel::Value one : code->conditions) holds = out_.compute("and.pred", {holds, one});
    const Builder::Label ahead = out_.label();
    out_.end({kernel::Terminator::Kind::branch, holds, {{ahead.id}, give_up.edges[0]}});
    out_.place(ahead);
    for (Traced& one : code->rest) write(out_, std::move(one));
    for (const std::uint32_t id : left)
      out_.assign(copier_(kernel::Value{id}), (*round)(Operand(kernel::Value{id})));
    kernel::Terminator end = round->copy_end(loop.latch());
    end.edges[loop.back_edge].to = entry.id;
    end.edges[1 - loop.back_edge].to =
        into_loops(copier_.copy_end(loop.latch()), loop.latch()).edges[1 - loop.back_edge].to;
    out_.end(std::move(end));
  }

  const Function& source_;
  const LaunchFacts& facts_;
  std::vector<InnerLoop> loops_;
  Builder out_;
  Copier copier_;
  Zeros zeros_;
};

}  // namespace

Function with_loads_ahead(const KernelInfo& kernel, const LaunchFacts& facts, unsigned loads) {
  const kernel::Dominators dominators(*kernel.function);
  const std::vector<BlockId> order = reverse_postorder(*kernel.function);
  std::vector<InnerLoop> loops;
  for (const BlockId id : order) {
    for (std::size_t e = 0; e < kernel.function->blocks[id].end.edges.size(); ++e) {
      auto loop = kernel::unless_unsupported(
          [&] { return loop_at(kernel, dominators, order, id, e, loads); });
      const auto is_same = [&](const InnerLoop& other) { return other.head() == loop->head(); };
      if (loop && loops.size() < most_loops && std::ranges::none_of(loops, is_same))
        loops.push_back(std::move(*loop));
    }
  }
  if (loops.empty()) throw kernel::Unsupported{"it has no loop that loads"};
  return LoopUnroller(kernel, facts, std::move(loops)).run();
}

}  // namespace holdfast::detail::rewrite
