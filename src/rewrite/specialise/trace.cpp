#include "rewrite/specialise/trace.hpp"

#include <set>

#include "core/text.hpp"

namespace holdfast::detail::rewrite {
namespace {

using End = kernel::Terminator::Kind;

/// It does no harm whatever its inputs. A division of floats would, by taking its slow way.
bool needs_no_guard(const Opcode& opcode) {
  constexpr std::uint8_t slow = 16;
  return opcode.is_pure() &&
         (opcode.cost < slow || opcode.arithmetic.verb != kernel::Verb::unknown);
}

struct Arrival {
  Guard is_taken;
  std::vector<Operand> arguments;
};

class Tracer {
 public:
  Tracer(Trace& trace, Builder& out) : trace_(trace), out_(out) {}

  Guard both(Guard guard, const Operand& condition, bool holds) {
    const kernel::Value own = add(holds ? "mov.pred" : "not.pred", {condition});
    return guard ? add("and.pred", {*guard, own}) : own;
  }

  Guard any(const std::vector<Arrival>& arrivals) {
    Guard guard = arrivals[0].is_taken;
    for (const Arrival& other : std::span(arrivals).subspan(1))
      guard = add("or.pred", {*guard, *other.is_taken});
    return guard;
  }

  /// Sets a block's parameter to the argument of whichever edge was taken.
  void choose(kernel::Value result, const std::vector<Arrival>& arrivals, std::size_t i) {
    const std::size_t bytes = bytes_of(out_.type_of(result));
    if (bytes == 1 || bytes > 8) throw kernel::Unsupported{"it has a register of a rare size"};
    std::optional<Operand> chosen;
    for (const auto& [is_taken, arguments] : arrivals) {
      if (arguments[i].kind == Operand::Kind::undefined) continue;
      if (!chosen) {
        chosen = arguments[i];
      } else if (bytes > 0) {
        chosen = add(core::cat("selp.b", 8 * bytes), {arguments[i], *chosen, *is_taken});
      } else {
        chosen = add("or.pred", {add("and.pred", {*is_taken, arguments[i]}),
                                 add("and.pred", {add("not.pred", {*is_taken}), *chosen})});
      }
    }
    trace_.push_back({kernel::make_instruction(
        bytes > 0 ? core::cat("mov.b", 8 * bytes) : "mov.pred", {result}, {chosen.value_or(0)})});
  }

 private:
  kernel::Value add(Opcode opcode, std::vector<Operand> inputs) {
    return compute(out_, trace_, std::move(opcode), std::move(inputs));
  }

  Trace& trace_;
  Builder& out_;
};

}  // namespace

void write(Builder& out, Traced traced) {
  out.add(std::move(traced.instruction),
          traced.guard ? std::optional(Condition{*traced.guard}) : std::nullopt);
}

kernel::Value compute(Builder& out, Trace& trace, Opcode opcode, std::vector<Operand> inputs) {
  const kernel::Value result = out.variable(kernel::result_type(opcode));
  trace.push_back({kernel::make_instruction(std::move(opcode), {result}, std::move(inputs))});
  return result;
}

Region::Region(const KernelInfo& kernel, const kernel::Dominators& dominators,
               std::vector<BlockId> blocks)
    : kernel_(&kernel), blocks_(std::move(blocks)) {
  constexpr std::size_t most_blocks = 512;
  if (blocks_.size() > most_blocks) throw kernel::Unsupported{"it has too many branches"};
  const auto can_be_guarded = [](const Instruction& one) {
    return one.opcode.is_pure() || one.opcode.is_access() || one.opcode.op == Op::pragma;
  };
  for (const BlockId id : blocks_) {
    const Block& block = kernel.function->blocks[id];
    if (block.end.kind == End::table || block.end.kind == End::trap ||
        !std::ranges::all_of(block.instructions, can_be_guarded))
      throw kernel::Unsupported{"it has an instruction that cannot be guarded"};
    places_.emplace(id, places_.size());
  }
  for (const BlockId id : std::span(blocks_).subspan(1)) {
    if (always_leads(dominators.parents[id], id)) twins_[id] = dominators.parents[id];
  }
}

bool Region::always_leads(BlockId from, BlockId to) const {
  std::set seen{to};
  for (std::vector open{from}; !open.empty();) {
    const BlockId id = open.back();
    open.pop_back();
    const std::vector<kernel::Edge>& edges = kernel_->function->blocks[id].end.edges;
    if (edges.empty()) return false;
    for (const kernel::Edge& edge : edges) {
      if (!stays(id, edge.to)) return false;
      if (seen.insert(edge.to).second) open.push_back(edge.to);
    }
  }
  return true;
}

std::vector<Region::Exit> Region::add_to(Trace& trace, Builder& out, Copier& names,
                                         Guard is_entered) const {
  Tracer tracer(trace, out);
  std::vector<Exit> exits;
  std::map<BlockId, std::vector<Arrival>> arrivals;
  std::map<BlockId, Guard> guards{{blocks_[0], is_entered}};
  for (const BlockId id : blocks_) {
    const Block& block = kernel_->function->blocks[id];
    if (id != blocks_[0]) {
      guards[id] = twins_.contains(id) ? guards[twins_.at(id)] : tracer.any(arrivals[id]);
      for (std::size_t i = 0; i < block.parameters.size(); ++i)
        tracer.choose(names(block.parameters[i]), arrivals[id], i);
    }
    const Guard guard = guards[id];
    for (const Instruction& one : block.instructions) {
      if (one.opcode.op == Op::pragma) continue;
      trace.push_back({names.copy_of(one).instruction, needs_no_guard(one.opcode) ? Guard() : guard,
                       kernel_->access_of(one)});
    }
    const kernel::Terminator end = names.copy_end(id);
    for (std::size_t e = 0; e < end.edges.size(); ++e) {
      const Guard is_taken =
          end.kind == End::branch ? tracer.both(guard, end.condition, e == 0) : guard;
      if (stays(id, block.end.edges[e].to)) {
        arrivals[block.end.edges[e].to].push_back({is_taken, end.edges[e].arguments});
      } else {
        exits.push_back({id, e, is_taken});
      }
    }
  }
  return exits;
}

}  // namespace holdfast::detail::rewrite
