#include "rewrite/tile_thread.hpp"

#include "core/text.hpp"
#include "rewrite/reduction/tails.hpp"

namespace holdfast::detail::rewrite {
namespace {

class ThreadWriter {
 public:
  ThreadWriter(const Tiles& tiles, const Tiles::Part& part, const TileCell& cell, TileCode& kernel)
      : tiles_(tiles),
        part_(part),
        info_(*part.threads.kernel),
        source_(*info_.function),
        cell_(cell),
        kernel_(kernel),
        code_(kernel.code),
        copier_(kernel.out, source_),
        has_stored_(tiles.fields.size()) {}

  void write() && {
    const TileCell::Owner owner = cell_.owner(part_.threads);
    for (std::size_t axis = 0; axis < analysis::axes; ++axis) {
      copier_.replace(Operand::shape(axis), owner.digits.at(axis));
      // With the zero, the assembler knows no more of the shape than it did.
      copier_.replace(
          Operand::shape(kernel::first_size_register + axis),
          code_.value("add.u32", {kernel_.hidden_zero(), part_.threads.grid.radices().at(axis)}));
    }
    for (std::size_t i = 0; i < part_.slots.size(); ++i)
      copier_.replace(Operand::symbol(source_.parameters[i]), kernel_.slots[part_.slots[i]]);
    hoister_.emplace(code_, copier_, info_);

    const Builder::Label after = kernel_.out.label();
    if (const Test runs = cell_.is_within(part_.margin, owner.exists))
      kernel_.out.jump_if({*runs, true}, after);
    copier_.copy_inline([&](Copier::Copy copy) {
      if (const analysis::ArgumentAccess* access = info_.access_of(copy.original))
        return add_access(*access, std::move(copy));
      if (part_.handover && copy.original.opcode.space == kernel::Space::local)
        return hand_over(owner, std::move(copy));
      if (!hoister_->has_moved(copy.original)) copier_.add(std::move(copy));
    });
    kernel_.out.place(after);
  }

 private:
  /// Cells of the halo are some other block's core.
  void hand_over(const TileCell::Owner& owner, Copier::Copy copy) {
    const analysis::Grid& grid = part_.threads.grid;
    Operand thread = 0;
    for (std::size_t axis = analysis::axes; axis-- > 0;)
      thread = code_.value("mad.lo.u32", {thread, grid.radices().at(axis), owner.digits.at(axis)});
    const Operand start = kernel_.array(kernel_.handover).plus(*part_.handover);
    copy.instruction = in_handover(kernel_.out, std::move(copy.instruction), start, thread, grid);
    Test runs = cell_.is_within({}, {});
    if (const auto& own = copy.predicate)
      runs =
          kernel_.both(runs, code_.fresh(own->is_negated ? "not.pred" : "mov.pred", {own->value}));
    kernel_.out.add(std::move(copy.instruction),
                    runs ? std::optional(Condition{*runs}) : std::nullopt);
  }

  /// At a border, an access may go to another neighbour than it does inside. Its own address says
  /// which.
  Operand shared_address(const Instruction& access, std::size_t argument, std::size_t field,
                         const Distances& distances) {
    const auto offset_for = [&](std::int64_t distance) {
      return cell_.shared_offset(field, tiles_.lattice.offset_of(distance));
    };
    const std::int64_t usual = offset_for(distances.begin()->second);
    const std::int64_t stride = tiles_.fields[field].stride;
    const std::int64_t first =
        tiles_.fields[field].first - static_cast<std::int64_t>(access.inputs[0].bits);
    const Operand address = access.inputs[0].plus(0 - access.inputs[0].bits);
    Operand base = cell_.shared_base(field);
    for (const auto& [distance, straight] : distances) {
      if (offset_for(straight) == usual) continue;
      const Operand start = code_.value("ld.param.u64", {kernel_.slots[part_.slots[argument]]});
      const Operand from_start = code_.value(
          "cvt.u32.u64",
          {code_.value("sub.s64",
                       {hoister_->invariant_for(address).value_or(copier_(address)), start})});
      const Operand from_cell = code_.value("mad.lo.s32", {cell_.element(), -stride, from_start});
      const Operand goes_there = code_.value(
          "setp.eq.s32", {from_cell, static_cast<std::int32_t>(distance * stride + first)});
      base = code_.value(
          "selp.b32",
          {code_.value("add.s32", {cell_.shared_base(field), offset_for(straight) - usual}), base,
           goes_there});
    }
    return base.plus(usual);
  }

  void add_access(const analysis::ArgumentAccess& traced, Copier::Copy copy) {
    const auto& [layer, distances] =
        part_.threads.accesses[static_cast<std::size_t>(&traced - info_.accesses.data())];
    Instruction& access = copy.instruction;
    if (distances.empty()) {  // nothing that is kept needs what it loads
      for (const kernel::Value result : access.results) {
        if (const std::size_t bytes = bytes_of(kernel_.out.type_of(result));
            bytes >= 2 && bytes <= 8)
          kernel_.out.assign(result, 0, copy.predicate);
      }
      return;
    }
    if (kernel_.constants->stands_in(copy, traced, part_.slots)) return;
    drop_read_only_mark(access);
    const std::size_t argument = traced.arguments[0];
    if (!part_.fields[argument]) return copier_.add(std::move(copy));
    const std::size_t field = *part_.fields[argument] + layer;

    const std::size_t elements = access.opcode.elements();
    const bool writes = access.opcode.writes;
    access.inputs.resize(writes ? 1 + elements : 1);
    access.inputs[0] = shared_address(copy.original, argument, field, distances);
    kernel_.out.add(
        kernel::make_instruction(
            core::cat(writes ? "st" : "ld", ".shared",
                      elements > 1 ? core::cat(".v", elements) : "", access.opcode.type_name()),
            access.results, access.inputs),
        copy.predicate);
    if (writes) has_stored_[field] = true;
    for (const kernel::Value result :
         has_stored_[field] ? access.results : std::vector<kernel::Value>())
      hide_origin(kernel_.out, result, result, kernel_.hidden_zeros());
  }

  const Tiles& tiles_;
  const Tiles::Part& part_;
  const KernelInfo& info_;
  const Function& source_;
  const TileCell& cell_;
  TileCode& kernel_;
  Invariants& code_;
  Copier copier_;
  std::optional<Hoister> hoister_;
  std::vector<bool> has_stored_;  // for each field
};

}  // namespace

void write_thread(const Tiles& tiles, const Tiles::Part& part, const TileCell& cell,
                  TileCode& kernel) {
  ThreadWriter(tiles, part, cell, kernel).write();
}

}  // namespace holdfast::detail::rewrite
