// A thread keeps its cells in registers. Before each part, the threads that hold a pivot put it in
// shared memory, each time in a new place, so that one barrier is enough.
#include "rewrite/pivot_tiles.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "rewrite/tile_code.hpp"

namespace holdfast::detail::rewrite {
namespace {

using core::cat;
using kernel::Value;
using Target = PivotTiles::Target;

class PivotTiler {
 public:
  explicit PivotTiler(const PivotTiles& tiles)
      : tiles_(tiles),
        kernel_(tiles.block, tiles.fields.size(), tiles.slots),
        out_(kernel_.out),
        code_(kernel_.code),
        rows_at_once_(tiles.block / tiles.tile[1]) {
    for (std::int64_t row = 0; row < tiles.tile[0]; row += rows_at_once_)
      cells_.push_back(cell_from(row));
  }

  PivotKernel run() && {
    if (tiles_.waits) out_.add({"griddepcontrol.wait"});
    for (std::size_t field = 0; field < tiles_.fields.size(); ++field) load(field);
    const Builder::Label end = out_.label();
    for (round_ = 0; round_ < tiles_.rounds.size(); ++round_) {
      out_.jump_if({code_.fresh("setp.le.u32", {number(tiles_.rounds_to_run), round_})}, end, true);
      for (std::size_t i = 0; i < tiles_.parts.size(); ++i)
        run_part(tiles_.parts[i], tiles_.rounds[round_][i]);
    }
    out_.place(end);
    for (std::size_t field = 0; field < tiles_.fields.size(); ++field) store(field);
    return {std::move(out_).finish(), shared_bytes_};
  }

 private:
  /// All the cells along a side that a vector lacks hold the same element of it.
  struct Cell {
    Sides<Operand> in_tile{};
    Sides<Operand> in_matrix{};
    Test exists{};
    std::vector<Value> values{};  // of each field
  };
  using Pivot = std::pair<std::size_t, Target>;  // of a field

  Operand number(std::size_t slot) {
    return slot < tiles_.steady_slots ? code_.value("ld.param.u32", {kernel_.slots[slot]})
                                      : code_.fresh("ld.param.u32", {kernel_.slots[slot]});
  }
  [[nodiscard]] std::size_t bytes(std::size_t field) const {
    return tiles_.fields[field].element_bytes;
  }
  [[nodiscard]] Opcode for_field(const char* start, std::size_t field) const {
    return cat(start, ".b", 8 * bytes(field));
  }

  Cell cell_from(std::int64_t first_row) {
    const Operand thread = code_.value("mov.u32", {Operand::shape(0)});
    const Operand block = code_.value("mov.u32", {Operand::shape(analysis::first_block_axis)});
    const Sides<Operand> tile{kernel_.over(block, tiles_.blocks(1)),
                              kernel_.modulo(block, tiles_.blocks(1))};
    Cell cell{{code_.value("add.s32", {kernel_.over(thread, tiles_.tile[1]), first_row}),
               kernel_.modulo(thread, tiles_.tile[1])}};
    for (const std::size_t side : {0U, 1U}) {
      const Operand own = cell.in_tile.at(side);
      const std::int64_t pivots = tiles_.pivots.at(side);
      Operand& place = cell.in_matrix.at(side) = code_.value(
          "mad.lo.s32", {tile.at(side), tiles_.core(side), code_.value("sub.s32", {own, pivots})});
      if (pivots > (side == 0 ? first_row : 0)) {
        const Operand pivot = code_.value(
            "mad.lo.s32", {own, tiles_.stride.at(side), number(tiles_.first_pivot.at(side))});
        place = code_.value("selp.b32", {pivot, place, code_.value("setp.lt.u32", {own, pivots})});
      }
      cell.exists =
          kernel_.both(cell.exists, code_.value("setp.lt.u32", {place, tiles_.matrix.at(side)}));
    }
    return cell;
  }

  /// Of the cell's element in the array that `parameter` holds, and whether there is one.
  std::pair<Operand, Operand> global_address(const Cell& cell, std::size_t field,
                                             const Operand& parameter) {
    const PivotTiles::Field& own = tiles_.fields[field];
    const auto& [row, column] = cell.in_matrix;
    const Operand element = own.is_matrix()
                                ? code_.fresh("mad.lo.s32", {row, tiles_.matrix[1], column})
                                : cell.in_matrix.at(own.has_side[0] ? 0 : 1);
    return {code_.fresh("mad.wide.s32", {element, bytes(field), kernel_.array(parameter)}),
            *kernel_.both(cell.exists, code_.fresh("setp.lt.u32", {element, own.count}))};
  }

  void load(std::size_t field) {
    for (Cell& cell : cells_) {
      const Value value = cell.values.emplace_back(out_.compute(for_field("mov", field), {0}));
      const auto [address, exists] = global_address(cell, field, kernel_.fields[field].from);
      out_.set(value, for_field("ld.global", field), {address}, Condition{exists});
    }
  }

  void store(std::size_t field) {
    for (const Cell& cell : cells_) {
      const auto [address, exists] = global_address(cell, field, kernel_.fields[field].to);
      Test is_ours = exists;
      for (const std::size_t side : {0U, 1U}) {
        is_ours = kernel_.both(
            is_ours, code_.fresh("setp.ge.u32", {cell.in_tile.at(side), tiles_.pivots.at(side)}));
        if (!tiles_.fields[field].has_side.at(side))
          is_ours = kernel_.both(is_ours, code_.fresh("setp.eq.u32", {cell.in_matrix.at(side), 0}));
      }
      out_.add(kernel::make_instruction(for_field("st.global", field), {},
                                        {address, cell.values[field]}),
               Condition{*is_ours});
    }
  }

  /// Of the element that this cell shares with the pivot's row or column.
  Operand shared_address(const Cell& cell, const Pivot& pivot, std::int64_t area) {
    const auto& [field, target] = pivot;
    const Operand start = code_.value("mov.u32", {kernel_.tile});
    if (target[0] && target[1]) return start.plus(area);
    const Operand along = cells_[0].in_tile.at(target[0] ? 1 : 0);
    const std::int64_t further = target[0] ? 0 : (&cell - cells_.data()) * rows_at_once_;
    return code_.value("mad.lo.u32", {along, bytes(field), start})
        .plus(area + further * static_cast<std::int64_t>(bytes(field)));
  }

  /// For each cell, what those pivots now hold.
  std::vector<std::map<Pivot, Value>> exchange(const std::set<Pivot>& pivots) {
    std::map<Pivot, std::int64_t> areas;
    for (const Pivot& pivot : pivots) {
      const auto& [field, target] = pivot;
      const std::int64_t area = areas[pivot] = shared_bytes_;
      shared_bytes_ += 8 * tiles_.tile.at(target[0] ? 1 : 0);
      const auto holder = round_ / static_cast<std::size_t>(rows_at_once_);
      for (const Cell& cell : target[0] ? std::span(cells_).subspan(holder, 1) : cells_) {
        Test holds;
        for (const std::size_t side : {0U, 1U}) {
          if (target.at(side))
            holds =
                kernel_.both(holds, code_.fresh("setp.eq.u32", {cell.in_tile.at(side), round_}));
        }
        out_.add(kernel::make_instruction(for_field("st.shared", field), {},
                                          {shared_address(cell, pivot, area), cell.values[field]}),
                 Condition{*holds});
      }
    }
    if (!pivots.empty()) kernel_.add_barrier();
    std::vector<std::map<Pivot, Value>> found(cells_.size());
    for (std::size_t i = 0; i < cells_.size(); ++i) {
      for (const auto& [pivot, area] : areas) {
        found[i][pivot] = i > 0 && pivot.second[0]
                              ? found[0][pivot]
                              : out_.compute(for_field("ld.shared", pivot.first),
                                             {shared_address(cells_[i], pivot, area)});
      }
    }
    return found;
  }

  void run_part(const PivotTiles::Part& part, const PivotTiles::Launch& launch) {
    std::set<Pivot> needed, stored;
    for (std::size_t i = 0; i < part.targets.size(); ++i) {
      const analysis::ArgumentAccess& access = part.kernel->accesses[i];
      const std::optional<std::size_t> field = part.fields[access.arguments[0]];
      if (!field) continue;
      const auto [has_rows, has_columns] = tiles_.fields[*field].has_side;
      if (part.targets[i] != Target{}) needed.emplace(*field, part.targets[i]);
      if (access.instruction->opcode.writes && !(has_rows && has_columns))
        stored.emplace(*field, Target{!has_rows, !has_columns});
    }
    const auto pivots = exchange(needed);
    for (std::size_t i = 0; i < cells_.size(); ++i) run_thread(part, launch, cells_[i], pivots[i]);
    // Only threads at the pivot store to a vector. The others take it over from them.
    const auto vectors = exchange(stored);
    for (std::size_t i = 0; i < cells_.size(); ++i) {
      for (const auto& [pivot, value] : vectors[i])
        out_.assign(cells_[i].values[pivot.first], value);
    }
  }

  /// Gives the copier the shape of the thread whose cell that is, and returns whether there is one.
  Test find_owner(const PivotTiles::Part& part, const PivotTiles::Launch& launch, const Cell& cell,
                  Copier& copier) {
    std::array<Operand, analysis::axes> sizes;
    for (std::size_t axis = 0; axis < analysis::axes; ++axis) {
      sizes.at(axis) = axis < analysis::first_block_axis
                           ? Operand(part.block.at(axis))
                           : number(launch.blocks.at(axis - analysis::first_block_axis));
      copier.replace(Operand::shape(axis), kernel_.hidden_zero());
      // With the zero, the assembler knows no more of the shape than it did.
      copier.replace(Operand::shape(kernel::first_size_register + axis),
                     code_.value("add.u32", {kernel_.hidden_zero(), sizes.at(axis)}));
    }
    Test exists = cell.exists;
    for (const std::size_t side : {0U, 1U}) {
      const analysis::Digits& factors = part.factors.at(side);
      Operand rest =
          code_.value("sub.s32", {cell.in_matrix.at(side), number(launch.origin.at(side))});
      std::int64_t last = 0;  // factor
      for (const std::size_t digit : analysis::by_falling_factor(factors)) {
        if (factors.at(digit) == 0) break;
        const Operand own = kernel_.over(rest, factors.at(digit));
        copier.replace(Operand::shape(digit), own);
        if (last == 0 || !sizes.at(digit).is_constant() ||
            last > factors.at(digit) * part.block.at(digit))
          exists = kernel_.both(exists, code_.value("setp.lt.u32", {own, sizes.at(digit)}));
        rest = kernel_.modulo(rest, last = factors.at(digit));
      }
      if (last != 1) exists = kernel_.both(exists, code_.value("setp.eq.u32", {rest, 0}));
    }
    return exists;
  }

  void run_thread(const PivotTiles::Part& part, const PivotTiles::Launch& launch, const Cell& cell,
                  const std::map<Pivot, Value>& pivots) {
    const KernelInfo& info = *part.kernel;
    Copier copier(out_, *info.function);
    const Test exists = find_owner(part, launch, cell, copier);
    for (std::size_t i = 0; i < launch.arguments.size(); ++i)
      copier.replace(Operand::symbol(info.function->parameters[i]),
                     kernel_.slots[launch.arguments[i]]);
    const Hoister hoister(code_, copier, info,
                          std::span(kernel_.slots).subspan(tiles_.steady_slots));
    const Builder::Label after = out_.label();
    out_.jump_if({*exists, true}, after);
    copier.copy_inline([&](Copier::Copy copy) {
      const analysis::ArgumentAccess* const access = info.access_of(copy.original);
      if (access != nullptr) drop_read_only_mark(copy.instruction);
      if (access == nullptr || !part.fields[access->arguments[0]]) {
        if (!hoister.has_moved(copy.original)) copier.add(std::move(copy));
        return;
      }
      const Pivot pivot{*part.fields[access->arguments[0]],
                        part.targets[static_cast<std::size_t>(access - info.accesses.data())]};
      use_register(copy, pivot.second == Target{} ? cell.values[pivot.first] : pivots.at(pivot));
    });
    out_.place(after);
  }

  /// In the place of memory. An access's own register may be wider than the element.
  void use_register(const Copier::Copy& access, Value element) {
    const Opcode& opcode = access.instruction.opcode;
    const std::size_t size = opcode.bytes();
    if (opcode.writes) {
      Operand stored = access.instruction.inputs[1];
      if (stored.is_value() && bytes_of(out_.type_of({stored.index})) != size)
        stored = out_.compute("cvt.u32.u64", {stored});
      // As `hide_origin` does.
      return out_.set(
          element, cat("xor.b", 8 * size),
          {out_.compute(cat("mov.b", 8 * size), {stored}), kernel_.hidden_zeros().at(size / 4)},
          access.predicate);
    }
    const Value result = access.instruction.results[0];
    if (bytes_of(out_.type_of(result)) == size)
      return out_.assign(result, element, access.predicate);
    if (bytes_of(out_.type_of(result)) != 8) throw kernel::Unsupported("a load of an odd width");
    out_.set(result, opcode.type_name() == ".s32" ? "cvt.s64.s32" : "cvt.u64.u32", {element},
             access.predicate);
  }

  const PivotTiles& tiles_;
  TileCode kernel_;
  Builder& out_;
  Invariants& code_;
  std::int64_t rows_at_once_;
  std::vector<Cell> cells_;  // of one thread
  std::size_t round_ = 0;
  std::int64_t shared_bytes_ = 0;
};

}  // namespace

PivotKernel tiled(const PivotTiles& tiles) { return PivotTiler(tiles).run(); }

}  // namespace holdfast::detail::rewrite
