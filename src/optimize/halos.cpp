#include "optimize/halos.hpp"

#include <algorithm>

namespace holdfast::detail::optimize {
namespace {

template <class Visit>
void for_each_offset(const Run& run, const Run::Part& part, const Visit& visit) {
  for_each_use(part, [&](std::size_t field, const Role::Use& use) {
    for (const auto& [place, distances] : use.distances) {
      for (const std::int64_t distance : distances)
        visit(field, part.role->accesses[place].operation->writes,
              run.lattice().offset_of(distance));
    }
  });
}

/// Whether it surely writes as many different cells as `changed` has. No two threads have one home.
bool renews(const Role::Use& use, const ptx::Cuboid& changed) {
  ptx::Wide cells = 0;
  const ptx::Box* counted = nullptr;
  for (const Role::Use::Store& store : use.stores) {
    if (store.distance != use.stores[0].distance) return false;
    if (!store.is_certain || (counted != nullptr && counted->low == store.threads.low)) continue;
    counted = &store.threads;
    cells += counted->volume();
  }
  return cells == changed.volume();
}

}  // namespace

Margins margins_of(const Run& run, std::span<const Run::Part> parts) {
  Margins margins{std::vector<ptx::Cuboid>(parts.size())};
  std::vector<ptx::Cuboid> needed(run.fields().size());
  ptx::Cuboid margin;
  for (std::size_t i = parts.size(); i-- > 0;) {
    for_each_offset(run, parts[i], [&](std::size_t field, bool writes, const ptx::Cell& offset) {
      if (writes) margin.cover(needed[field], offset, -1);
    });
    margins.of_parts[i] = margin;
    margins.halo.cover(margin);
    for_each_offset(run, parts[i], [&](std::size_t field, bool writes, const ptx::Cell& offset) {
      if (!writes) needed[field].cover(margin, offset);
      margins.halo.cover(margin, offset);
    });
  }
  return margins;
}

std::vector<bool> barriers_before(const Run& run, std::span<const Run::Part> parts) {
  // Since the last barrier. A thread keeps its cells, so it needs none to overwrite what only it
  // has read. After a store there is always one, which also hides the value from the assembler.
  using Touch = std::tuple<std::size_t, bool, bool>;  // field, writes, elsewhere
  std::set<Touch> open;
  std::vector<bool> barriers;
  for (const Run::Part& part : parts) {
    std::set<Touch> own;
    bool conflicts = false;
    for_each_offset(run, part, [&](std::size_t field, bool writes, const ptx::Cell& offset) {
      own.emplace(field, writes, offset != ptx::Cell{});
      for (const auto& [earlier, wrote, elsewhere] : open)
        conflicts = conflicts || (earlier == field &&
                                  (wrote || (writes && (elsewhere || offset != ptx::Cell{}))));
    });
    if (conflicts) open.clear();
    open.merge(own);
    barriers.push_back(conflicts);
  }
  return barriers;
}

std::vector<ptx::Cuboid> changed_cells(const Run& run) {
  std::vector<std::optional<ptx::Cuboid>> found(run.fields().size());
  std::set<std::pair<std::size_t, const Role::Use*>> seen;
  for (const Run::Part& part : run.parts()) {
    for_each_use(part, [&](std::size_t field, const Role::Use& use) {
      if (!seen.emplace(field, &use).second) return;
      for (const Role::Use::Store& store : use.stores) {
        const ptx::Cuboid cells =
            run.lattice().cells_of(part.role->home + ptx::Affine{store.distance}, store.threads);
        found[field] ? found[field]->cover(cells) : void(found[field] = cells);
      }
    });
  }
  std::vector<ptx::Cuboid> changed;
  const std::size_t last = run.lattice().axes - 1;
  for (std::size_t i = 0; i < found.size(); ++i) {
    // A store that depends on data may seem to leave the field.
    const auto count =
        static_cast<std::int64_t>(run.fields()[i].view.bytes / run.fields()[i].element_bytes);
    ptx::Cuboid& cells = changed.emplace_back(*found[i]);
    for (std::int64_t* end : {&cells.low.at(last), &cells.high.at(last)})
      *end = std::clamp<std::int64_t>(*end, 0, (count - 1) / run.lattice().pitches.at(last));
  }
  return changed;
}

std::vector<std::vector<bool>> live_fields(const Run& run, std::span<const ptx::Cuboid> changed) {
  std::vector live(run.parts().size() + 1, std::vector<bool>(changed.size(), true));
  for (std::size_t i = run.parts().size(); i-- > 0;) {
    live[i] = live[i + 1];
    for_each_use(run.parts()[i], [&](std::size_t field, const Role::Use& use) {
      if (renews(use, changed[field])) live[i][field] = false;
    });
    for_each_use(run.parts()[i], [&](std::size_t field, const Role::Use& use) {
      if (use.reads) live[i][field] = true;
    });
  }
  return live;
}

}  // namespace holdfast::detail::optimize
