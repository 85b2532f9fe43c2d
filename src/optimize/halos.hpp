// What a stretch of a run needs of its fields, and how far around a tile.
#pragma once

#include "optimize/run.hpp"

namespace holdfast::detail::optimize {

struct Margins {
  std::vector<ptx::Cuboid> of_parts{};
  ptx::Cuboid halo{};
};

/// Goes back from a tile's core. Each part runs on just the cells whose results are still needed,
/// so every thread that runs sees the values that it would have seen in a plain launch.
Margins margins_of(const Run& run, std::span<const Run::Part> parts);

/// Which parts must wait for those before them.
std::vector<bool> barriers_before(const Run& run, std::span<const Run::Part> parts);

/// For each field, the cells that any part may write.
std::vector<ptx::Cuboid> changed_cells(const Run& run);

/// For each part and field, whether the field's values before that part still matter. They do not
/// if all its changed cells are surely written before any is read. All matter at the end.
std::vector<std::vector<bool>> live_fields(const Run& run, std::span<const ptx::Cuboid> changed);

/// Calls `visit(field, use)` for each argument that is a field.
template <class Visit>
void for_each_use(const Run::Part& part, const Visit& visit) {
  for (std::size_t i = 0; i < part.fields.size(); ++i) {
    if (part.fields[i]) visit(*part.fields[i], part.role->uses.at(i));
  }
}

}  // namespace holdfast::detail::optimize
