#include "ptx/tiles.hpp"

#include <algorithm>

#include "ptx/tile_thread.hpp"

namespace holdfast::detail::ptx {
namespace {

using core::cat;

class Tiler {
 public:
  explicit Tiler(const Tiles& tiles) : tiles_(tiles) {
    for (std::int64_t i = 0; i < tiles.cells() / tiles.block; ++i)
      cells_.emplace_back(tiles, code_, i);
  }

  std::string run() && {
    if (tiles_.waits) code_.line("griddepcontrol.wait;");
    load_fields();
    code_.line("bar.sync 0;");
    const std::size_t round = tiles_.round != 0 ? tiles_.round : tiles_.parts.size();
    for (std::size_t first = 0; first < tiles_.parts.size(); first += round) {
      if (tiles_.round != 0)
        code_.line('@',
                   code_.fresh("setp.gt.u32", 0, code_.value("ld.param.u32", 4, "[hf_skip]"),
                               first / round),
                   " bra $hf_round", first, ';');
      for (const Tiles::Part& part : std::span(tiles_.parts).subspan(first, round)) {
        if (part.follows_barrier) code_.line("bar.sync 0;");
        for (const TileCell& cell : cells_)
          write_thread(tiles_, part, cell, code_, variables_.of(*part.threads.listing));
      }
      code_.line("$hf_round", first, ':');
    }
    code_.line("bar.sync 0;");
    for (std::size_t i = 0; i < tiles_.fields.size(); ++i) store_field(i);

    std::string parameters = ".param .u32 hf_zero, .param .u32 hf_skip, .param .u32 hf_is_last";
    for (std::size_t i = 0; i < tiles_.fields.size(); ++i)
      parameters +=
          cat(", .param .u64 hf_own", i, ", .param .u64 hf_from", i, ", .param .u64 hf_to", i);
    return cat(variables_.of_module(), ".extern .shared .align 16 .b8 hf_tile[];\n.visible .entry ",
               Tiles::kernel_name, '(', parameters, slot_parameters(tiles_.slots), ") .maxntid ",
               tiles_.block, ", 1, 1 .minnctapersm ", 1024 / tiles_.block, " {\n",
               variables_.of_thread(), code_.text(), "ret; }\n");
  }

 private:
  /// The type that moves an element, and registers for one.
  std::pair<std::string, std::string> carrier(std::size_t bytes) {
    const std::size_t size = std::clamp<std::size_t>(bytes, 2, 8);
    const auto fresh = [&] { return code_.fresh(cat("mov.b", 8 * size), size, 0); };
    if (bytes <= 8) return {cat(".b", 8 * bytes), fresh()};
    const std::string low = fresh();
    return {".v2.b64", cat('{', low, ", ", fresh(), '}')};
  }

  std::string array(std::string_view which, std::size_t field) {
    return code_.value("cvta.to.global.u64", 8,
                       code_.value("ld.param.u64", 8, cat("[hf_", which, field, ']')));
  }
  std::string address(const TileCell& cell, const std::string& start, std::size_t field) {
    return cat(
        '[',
        code_.fresh("mad.wide.s32", 8, cell.element(), tiles_.fields[field].element_bytes, start),
        ']');
  }
  static std::string in_tile(const TileCell& cell, std::size_t field) {
    return cat('[', cell.shared_base(field), '+', cell.shared_offset(field), ']');
  }

  /// All the loads come before the first store, so that they are under way together.
  void load_fields() {
    std::string stores;
    for (std::size_t i = 0; i < tiles_.fields.size(); ++i) {
      const Tiles::Field& field = tiles_.fields[i];
      for (const TileCell& cell : cells_) {
        const std::string changes = cell.may_change(field);
        if (changes.empty() && !field.is_loaded) continue;
        std::string test = code_.fresh("setp.lt.u32", 0, cell.element(), field.count);
        std::string start = array(field.is_loaded ? "from" : "own", i);
        if (!field.is_loaded)
          test = code_.fresh("and.pred", 0, test, code_.fresh("not.pred", 0, changes));
        if (field.is_loaded && !changes.empty())
          start = code_.fresh("selp.b64", 8, start, array("own", i), changes);
        const auto [type, value] = carrier(field.element_bytes);
        code_.line('@', test, " ld.global", type, ' ', value, ", ", address(cell, start, i), ';');
        stores += cat("st.shared", type, ' ', in_tile(cell, i), ", ", value, ";\n");
      }
    }
    code_.line(stores);
  }

  void store_field(std::size_t i) {
    const Tiles::Field& field = tiles_.fields[i];
    if (!field.is_stored)
      code_.line('@',
                 code_.fresh("setp.eq.u32", 0, code_.value("ld.param.u32", 4, "[hf_is_last]"), 0),
                 " bra $hf_stored", i, ';');
    for (const TileCell& cell : cells_) {
      const auto [type, value] = carrier(field.element_bytes);
      code_.line("ld.shared", type, ' ', value, ", ", in_tile(cell, i), ';');
      code_.line('@', cell.is_stored(field), " st.global", type, ' ',
                 address(cell, array("to", i), i), ", ", value, ';');
    }
    code_.line("$hf_stored", i, ':');
  }

  const Tiles& tiles_;
  Prelude code_;
  Variables variables_{Tiles::kernel_name};
  std::vector<TileCell> cells_;  // of one thread
};

}  // namespace

std::int64_t Tiles::shared_offset(std::size_t field) const {
  std::int64_t offset = 0;
  for (const Field& earlier : std::span(fields).first(field))
    offset += (cells() * static_cast<std::int64_t>(earlier.element_bytes) + 15) / 16 * 16;
  return offset;
}

std::string print(const Tiles& tiles) { return Tiler(tiles).run(); }

}  // namespace holdfast::detail::ptx
