#include "optimize/tile/halos.hpp"

#include <algorithm>
#include <ranges>

namespace holdfast::detail::optimize {
namespace {

template <class Visit>
void for_each_offset(const StencilChain& chain, const StencilChain::Part& part,
                     const Visit& visit) {
  for_each_use(part, [&](std::size_t field, const StencilStep::Use& use) {
    for (const auto& [place, distances] : use.distances) {
      for (const std::int64_t distance : distances | std::views::values)
        visit(field, part.step->call->kernel->accesses[place].instruction->opcode.writes,
              chain.lattice().offset_of(distance));
    }
  });
}

/// Whether it surely writes as many different cells as `changed` has. No two threads have one home.
bool renews(const StencilStep::Use& use, const rewrite::Cuboid& changed) {
  analysis::Wide cells = 0;
  const analysis::Box* counted = nullptr;
  for (const StencilStep::Use::Store& store : use.stores) {
    if (store.distance != use.stores[0].distance) return false;
    if (!store.is_certain || (counted != nullptr && counted->low == store.threads.low)) continue;
    counted = &store.threads;
    cells += counted->volume();
  }
  return cells == changed.volume();
}

}  // namespace

Margins margins_of(const StencilChain& chain, std::span<const StencilChain::Part> parts) {
  Margins margins{std::vector<rewrite::Cuboid>(parts.size())};
  std::vector<rewrite::Cuboid> needed(chain.fields().size());
  rewrite::Cuboid margin;
  for (std::size_t i = parts.size(); i-- > 0;) {
    for_each_offset(chain, parts[i],
                    [&](std::size_t field, bool writes, const rewrite::Cell& offset) {
                      if (writes) margin.cover(needed[field], offset, -1);
                    });
    margins.of_parts[i] = margin;
    margins.halo.cover(margin);
    for_each_offset(chain, parts[i],
                    [&](std::size_t field, bool writes, const rewrite::Cell& offset) {
                      if (!writes) needed[field].cover(margin, offset);
                      margins.halo.cover(margin, offset);
                    });
  }
  return margins;
}

std::vector<bool> barriers_before(const StencilChain& chain,
                                  std::span<const StencilChain::Part> parts) {
  // Since the last barrier. A thread keeps its cells, so it needs none to overwrite what only it
  // has read. After a store there is always one, which also hides the value from the assembler.
  using Touch = std::tuple<std::size_t, bool, bool>;  // field, writes, elsewhere
  std::set<Touch> open;
  std::vector<bool> barriers;
  for (const StencilChain::Part& part : parts) {
    std::set<Touch> own;
    bool conflicts = false;
    for_each_offset(chain, part, [&](std::size_t field, bool writes, const rewrite::Cell& offset) {
      own.emplace(field, writes, offset != rewrite::Cell{});
      for (const auto& [earlier, wrote, elsewhere] : open)
        conflicts = conflicts || (earlier == field &&
                                  (wrote || (writes && (elsewhere || offset != rewrite::Cell{}))));
    });
    if (conflicts) open.clear();
    open.merge(own);
    barriers.push_back(conflicts);
  }
  return barriers;
}

std::vector<rewrite::Cuboid> changed_cells(const StencilChain& chain) {
  std::vector<std::optional<rewrite::Cuboid>> found(chain.fields().size());
  std::set<std::pair<std::size_t, const StencilStep::Use*>> seen;
  for (const StencilChain::Part& part : chain.parts()) {
    for_each_use(part, [&](std::size_t field, const StencilStep::Use& use) {
      if (!seen.emplace(field, &use).second) return;
      for (const StencilStep::Use::Store& store : use.stores) {
        const rewrite::Cuboid cells = chain.lattice().cells_of(
            part.step->home + analysis::Affine{store.distance}, store.threads);
        found[field] ? found[field]->cover(cells) : void(found[field] = cells);
      }
    });
  }
  std::vector<rewrite::Cuboid> changed;
  const std::size_t last = chain.lattice().axes - 1;
  for (std::size_t i = 0; i < found.size(); ++i) {
    // A store that depends on data may seem to leave the field.
    const std::int64_t count = chain.fields()[i].cells();
    rewrite::Cuboid& cells = changed.emplace_back(*found[i]);
    for (std::int64_t* end : {&cells.low.at(last), &cells.high.at(last)})
      *end = std::clamp<std::int64_t>(*end, 0, (count - 1) / chain.lattice().pitches.at(last));
  }
  return changed;
}

std::vector<std::vector<bool>> live_fields(const StencilChain& chain,
                                           std::span<const rewrite::Cuboid> changed) {
  std::vector live(chain.parts().size() + 1, std::vector<bool>(changed.size(), true));
  for (std::size_t i = chain.parts().size(); i-- > 0;) {
    live[i] = live[i + 1];
    for_each_use(chain.parts()[i], [&](std::size_t field, const StencilStep::Use& use) {
      if (renews(use, changed[field])) live[i][field] = false;
    });
    for_each_use(chain.parts()[i], [&](std::size_t field, const StencilStep::Use& use) {
      if (use.reads) live[i][field] = true;
    });
  }
  return live;
}

}  // namespace holdfast::detail::optimize
