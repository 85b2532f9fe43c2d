#include "rewrite/tiles.hpp"

#include "core/text.hpp"
#include "rewrite/tile_thread.hpp"

namespace holdfast::detail::rewrite {
namespace {

using core::cat;

class Tiler {
 public:
  explicit Tiler(const Tiles& tiles)
      : tiles_(tiles),
        kernel_(tiles.block, tiles.fields.size(), tiles.slots),
        out_(kernel_.out),
        code_(kernel_.code) {
    for (std::int64_t i = 0; i < tiles.cells() / tiles.block; ++i)
      cells_.emplace_back(tiles, kernel_, i);
  }

  Function run() && {
    if (std::ranges::any_of(tiles_.parts,
                            [](const Tiles::Part& part) { return part.handover.has_value(); }))
      kernel_.handover = out_.add_parameter("hf_handover", 8, 8);
    if (tiles_.waits) out_.add({"griddepcontrol.wait"});
    Constants& constants = kernel_.constants.emplace(out_, tiles_.slots, kernel_.slots);
    for (const Tiles::Part& part : tiles_.parts)
      constants.load(*part.threads.kernel, part.slots,
                     [&](std::size_t i) { return part.fields[i].has_value(); });
    load_fields();
    kernel_.add_barrier();
    const std::size_t round = tiles_.round != 0 ? tiles_.round : tiles_.parts.size();
    for (std::size_t first = 0; first < tiles_.parts.size(); first += round) {
      const Builder::Label after = out_.label();
      if (tiles_.round != 0)
        out_.jump_if({code_.fresh("setp.gt.u32",
                                  {code_.value("ld.param.u32", {kernel_.skip}), first / round})},
                     after);
      for (const Tiles::Part& part : std::span(tiles_.parts).subspan(first, round)) {
        if (part.follows_barrier) kernel_.add_barrier();
        for (const TileCell& cell : cells_) write_thread(tiles_, part, cell, kernel_);
      }
      out_.place(after);
    }
    kernel_.add_barrier();
    for (std::size_t i = 0; i < tiles_.fields.size(); ++i) store_field(i);
    return std::move(out_).finish();
  }

 private:
  using Values = std::vector<kernel::Value>;

  /// Registers for one element of a field.
  Values carrier(std::size_t field) {
    const std::size_t bytes = tiles_.fields[field].element_bytes;
    Values values(bytes > 8 ? 2 : 1);
    for (kernel::Value& value : values)
      value = out_.compute(cat("mov.b", 8 * std::clamp<std::size_t>(bytes, 2, 8)), {0});
    return values;
  }
  [[nodiscard]] Instruction move(const char* start, std::size_t field, const Operand& address,
                                 const Values& values) const {
    const std::size_t bytes = tiles_.fields[field].element_bytes;
    const Opcode opcode = cat(start, bytes > 8 ? ".v2.b64" : cat(".b", 8 * bytes));
    std::vector inputs{address};
    if (opcode.writes) inputs.insert(inputs.end(), values.begin(), values.end());
    return kernel::make_instruction(opcode, opcode.writes ? Values() : values, std::move(inputs));
  }

  Operand address(const TileCell& cell, const Operand& start, std::size_t field) {
    const Tiles::Field& own = tiles_.fields[field];
    return code_.fresh("mad.wide.s32", {cell.element(), own.stride, start}).plus(own.first);
  }
  static Operand in_tile(const TileCell& cell, std::size_t field) {
    return cell.shared_base(field).plus(cell.shared_offset(field));
  }

  /// All the loads come before the first store, so that they are under way together.
  void load_fields() {
    std::vector<Instruction> stores;
    for (std::size_t i = 0; i < tiles_.fields.size(); ++i) {
      const Tiles::Field& field = tiles_.fields[i];
      const TileCode::Arrays& arrays = kernel_.fields[i];
      for (const TileCell& cell : cells_) {
        const Test changes = cell.may_change(field);
        if (!changes && !field.is_loaded) continue;
        Operand test = code_.fresh("setp.lt.u32", {cell.element(), field.count});
        Operand start = kernel_.array(field.is_loaded ? arrays.from : arrays.own);
        if (!field.is_loaded)
          test = code_.fresh("and.pred", {test, code_.fresh("not.pred", {*changes})});
        if (field.is_loaded && changes)
          start = code_.fresh("selp.b64", {start, kernel_.array(arrays.own), *changes});
        const Values values = carrier(i);
        out_.add(move("ld.global", i, address(cell, start, i), values), Condition{test});
        stores.push_back(move("st.shared", i, in_tile(cell, i), values));
      }
    }
    for (Instruction& store : stores) out_.add(std::move(store));
  }

  void store_field(std::size_t i) {
    const Tiles::Field& field = tiles_.fields[i];
    const Builder::Label after = out_.label();
    if (!field.is_stored)
      out_.jump_if(
          {code_.fresh("setp.eq.u32", {code_.value("ld.param.u32", {kernel_.is_last}), 0})}, after);
    for (const TileCell& cell : cells_) {
      const Values values = carrier(i);
      out_.add(move("ld.shared", i, in_tile(cell, i), values));
      const Operand to = address(cell, kernel_.array(kernel_.fields[i].to), i);
      out_.add(move("st.global", i, to, values), Condition{cell.is_stored(field)});
    }
    out_.place(after);
  }

  const Tiles& tiles_;
  TileCode kernel_;
  Builder& out_;
  Invariants& code_;
  std::vector<TileCell> cells_;  // of one thread
};

}  // namespace

std::int64_t Tiles::shared_offset(std::size_t field) const {
  std::int64_t offset = 0;
  for (const Field& earlier : std::span(fields).first(field))
    offset += (cells() * static_cast<std::int64_t>(earlier.element_bytes) + 15) / 16 * 16;
  return offset;
}

Function tiled(const Tiles& tiles) { return Tiler(tiles).run(); }

}  // namespace holdfast::detail::rewrite
