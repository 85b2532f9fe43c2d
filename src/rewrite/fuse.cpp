#include "rewrite/fuse.hpp"

#include <bit>
#include <utility>

#include "core/text.hpp"
#include "rewrite/constants.hpp"

namespace holdfast::detail::rewrite {
namespace {

using kernel::Type;
using kernel::Value;
using Part = FusionPlan::Part;
using Stores = FusionPlan::Cell::Stores;

/// How many of the first parts repeat, and how often.
std::pair<std::size_t, std::size_t> repetition(std::span<const Part> parts) {
  std::pair<std::size_t, std::size_t> best{1, 1};
  for (std::size_t period = 1; period <= 32 && 3 * period <= parts.size(); ++period) {
    const auto same = std::ranges::mismatch(parts, parts.subspan(period)).in1 - parts.begin();
    const std::size_t rounds = static_cast<std::size_t>(same) / period + 1;
    if (rounds >= 3 && period * rounds > best.first * best.second) best = {period, rounds};
  }
  return best;
}

bool stores_to(std::span<const Part> parts, std::size_t cell) {
  return std::ranges::any_of(parts, [&](const Part& part) {
    for (std::size_t i = 0; i < part.treatments.size(); ++i) {
      if (part.treatments[i].cell == cell && part.kernel->writes[i]) return true;
    }
    return false;
  });
}

/// The limit that all the parts have, if a thread beyond it can end at once.
std::optional<std::size_t> common_limit(std::span<const Part> parts) {
  const bool is_common = std::ranges::all_of(parts, [&](const Part& part) {
    return part.limit == parts[0].limit && !part.follows_barrier && !part.kernel->synchronises;
  });
  return is_common ? parts[0].limit : std::nullopt;
}

/// After one such round the assembler knows which cells are full, and need not test them again.
bool is_worth_peeling(std::span<const Part> round) {
  constexpr std::size_t most_instructions = 400;
  std::size_t size = 0;
  for (const Part& part : round) size += part.kernel->size;
  return size <= most_instructions && std::ranges::all_of(round, [](const Part& part) {
           return part.kernel->function->blocks.size() == 1 || !part.turns.empty();
         });
}

class Fuser {
 public:
  explicit Fuser(const FusionPlan& plan) : plan_(plan), out_(new_kernel(plan.block)) {}

  Function run() && {
    const Value zero = out_.compute("ld.param.u32", {out_.add_parameter("hf_zero", 4, 4)});
    const Operand releases = out_.add_parameter("hf_releases", 4, 4);
    slots_ = add_slots(out_, plan_.slots);
    zeros_ = zeros_from(out_, zero);
    if (plan_.waits) {
      out_.add(
          {"griddepcontrol.launch_dependents"},
          Condition{out_.compute("setp.ne.u32", {out_.compute("ld.param.u32", {releases}), 0})});
      out_.add({"griddepcontrol.wait"});
    }
    Value block = out_.compute("mov.u32", {Operand::shape(analysis::first_block_axis)});
    const Value in_block = out_.compute("mov.u32", {Operand::shape(0)});
    for (const FusionPlan::Sequence& sequence : plan_.sequences) {
      const Builder::Label next = out_.label();
      if (&sequence != &plan_.sequences.back())
        out_.jump_if({out_.compute("setp.ge.u32", {block, sequence.blocks})}, next);
      add_sequence(sequence, out_.compute("mad.lo.u32", {block, plan_.block, in_block}));
      out_.place(next);
      block = out_.compute("sub.u32", {block, sequence.blocks});
    }
    return std::move(out_).finish();
  }

 private:
  struct Cell : FusionPlan::Cell {
    Value value;
    Value has_value;
    // If its stores are deferred.
    Value address;
    Value is_stored;
  };

  void add_sequence(const FusionPlan::Sequence& sequence, Value thread) {
    cells_.clear();
    for (const FusionPlan::Cell& cell : sequence.cells) {
      cells_.push_back({cell, out_.variable(kernel::type_of_size(cell.bytes)),
                        out_.compute("mov.pred", {0}), out_.variable(Type::b64),
                        out_.compute("mov.pred", {0})});
    }
    common_limit_ = common_limit(sequence.parts);
    if (common_limit_) {
      const Value limit = out_.compute("ld.param.u32", {slots_[*common_limit_]});
      out_.end_if({out_.compute("setp.ge.u32", {thread, limit})}, kernel::Terminator::Kind::ret);
    }
    constants_.emplace(out_, plan_.slots, slots_);
    for (const Part& part : sequence.parts)
      constants_->load(*part.kernel, part.slots,
                       [&](std::size_t i) { return part.treatments[i].changes; });
    for (std::span rest(sequence.parts); !rest.empty();) {
      const auto [period, rounds] = repetition(rest);
      const std::span round = rest.first(period);
      rest = rest.subspan(period * rounds);
      const Builder::Label again = out_.label();
      const Value left = out_.variable(Type::b32);
      const auto add_round = [&] {
        for (const Part& part : round) add_part(part, thread, sequence.blocks * plan_.block);
      };
      const bool peels = rounds > 1 && !cells_.empty() && is_worth_peeling(round);
      if (peels) add_round();
      if (rounds > 1) {
        out_.assign(left, rounds - (peels ? 1 : 0));
        out_.place(again);
        out_.add({".pragma \"nounroll\";"});
      }
      add_round();
      if (rounds > 1) {
        out_.set(left, "sub.u32", {left, 1});
        out_.jump_if({out_.compute("setp.ne.u32", {left, 0})}, again);
      }
      for (std::size_t i = 0; i < cells_.size(); ++i) {
        const Cell& cell = cells_[i];
        if (cell.stores == Stores::deferred && stores_to(round, i) && !stores_to(rest, i))
          out_.add(kernel::make_instruction(core::cat("st.global.b", 8 * cell.bytes), {},
                                            {cell.address, cell.value}),
                   Condition{cell.is_stored});
      }
    }
    out_.end({kernel::Terminator::Kind::ret});
  }

  /// The shape gets the zero added, so that the assembler knows no more of it than it did.
  void set_shape(Copier& copier, const Part& part, Value thread) {
    const Operand zero = plan_.shows_shapes ? Operand(0) : zeros_[1];
    Value rest = part.stride > 1 ? out_.compute("div.u32", {thread, part.stride}) : thread;
    std::uint64_t left = part.grid.threads();
    for (const std::size_t axis : part.order) {
      const auto side = static_cast<std::uint64_t>(part.grid.radices().at(axis));
      copier.replace(Operand::shape(kernel::first_size_register + axis),
                     out_.compute("add.u32", {zero, side}));
      left /= side;
      Operand own = side == 1 ? zero : rest;
      if (side > 1 && left > 1) {
        const bool is_power = std::has_single_bit(side);
        own = is_power ? out_.compute("and.b32", {rest, side - 1})
                       : out_.compute("rem.u32", {rest, side});
        rest = is_power ? out_.compute("shr.u32", {rest, std::countr_zero(side)})
                        : out_.compute("div.u32", {rest, side});
      }
      copier.replace(Operand::shape(axis), own);
    }
  }

  void add_through_cell(Instruction access, const Cell& cell) {
    if (access.opcode.writes) {
      out_.assign(cell.value, std::exchange(access.inputs[1], cell.value));
      if (cell.stores == Stores::deferred) {
        const Operand& address = access.inputs[0];
        out_.set(cell.address, "add.s64", {address.plus(0 - address.bits), address.bits});
        out_.assign(cell.is_stored, -1);
      }
      if (cell.stores == Stores::kept) out_.add(std::move(access));
    } else {
      const Value result = std::exchange(access.results[0], cell.value);
      if (cell.stores != Stores::dropped)
        out_.add(std::move(access), Condition{cell.has_value, true});
      hide_origin(out_, result, cell.value, zeros_);
    }
    out_.assign(cell.has_value, -1);
  }

  void add_instruction(const Part& part, Copier::Copy copy) {
    const analysis::ArgumentAccess* const access = part.kernel->access_of(copy.original);
    if (access != nullptr && constants_->stands_in(copy, *access, part.slots)) return;
    const bool changes =
        access != nullptr && std::ranges::any_of(access->arguments, [&](std::size_t i) {
          return part.treatments[i].changes;
        });
    const Cell* cell = nullptr;
    if (access != nullptr) {
      if (const auto& number = part.treatments[access->arguments[0]].cell) cell = &cells_[*number];
    }
    if (changes || plan_.waits) drop_read_only_mark(copy.instruction);
    if (!changes && cell == nullptr) return out_.add(std::move(copy.instruction), copy.predicate);
    const auto write = [&] {
      if (cell != nullptr) return add_through_cell(std::move(copy.instruction), *cell);
      out_.add(copy.instruction);
      for (const Value result : copy.instruction.results) hide_origin(out_, result, result, zeros_);
    };
    copy.predicate ? out_.only_if(*copy.predicate, write) : write();
  }

  void add_part(const Part& part, Value first, std::uint64_t available) {
    const std::uint64_t threads = part.grid.threads() * part.stride;
    if (part.follows_barrier) out_.add(kernel::make_instruction("barrier.sync", {}, {0}));
    const Builder::Label start = out_.label(), after = out_.label();
    const Value thread = out_.compute("mov.u32", {first});
    const Operand limit =
        part.limit ? Operand(out_.compute("ld.param.u32", {slots_[*part.limit]})) : threads;
    if (!common_limit_ && (part.limit || threads < available))
      out_.jump_if({out_.compute("setp.ge.u32", {thread, limit})}, after);
    if (part.stride > 1)
      out_.jump_if(
          {out_.compute("setp.ne.u32", {out_.compute("rem.u32", {thread, part.stride}), 0})},
          after);
    out_.place(start);

    const Function& source = *part.kernel->function;
    Copier copier(out_, source);
    set_shape(copier, part, thread);
    for (const auto& [block, edge] : part.turns) copier.settle(block, edge);
    for (std::size_t i = 0; i < part.slots.size(); ++i)
      copier.replace(Operand::symbol(source.parameters[i]), slots_[part.slots[i]]);
    copier.copy_inline([&](Copier::Copy copy) { add_instruction(part, std::move(copy)); });

    if (threads > available) {
      out_.set(thread, "add.u32", {thread, available});
      out_.jump_if({out_.compute("setp.lt.u32", {thread, limit})}, start);
    }
    out_.place(after);
  }

  const FusionPlan& plan_;
  Builder out_;
  std::vector<Operand> slots_;
  Zeros zeros_;
  // Of the sequence at hand.
  std::vector<Cell> cells_;
  std::optional<Constants> constants_;
  std::optional<std::size_t> common_limit_;
};

}  // namespace

Function fused(const FusionPlan& plan) { return Fuser(plan).run(); }

}  // namespace holdfast::detail::rewrite
