#include "optimize/tile/stencil_chain.hpp"

#include <algorithm>
#include <ranges>

namespace holdfast::detail::optimize {
namespace {

void cover(std::vector<ir::Access>& ranges, const ir::Access& access) {
  const auto known = std::ranges::find_if(ranges, [&](const ir::Access& one) {
    return one.space == access.space && one.buffer == access.buffer && one.writes == access.writes;
  });
  if (known == ranges.end()) return ranges.push_back(access);
  known->begin = std::min(known->begin, access.begin);
  known->end = std::max(known->end, access.end);
}

bool conflicts(const std::vector<ir::Access>& ranges, const ir::Access& access) {
  return std::ranges::any_of(ranges, [&](const ir::Access& one) {
    return (one.writes || access.writes) && one.overlaps(access);
  });
}

/// Whether its threads share no element that one of them writes, and so need no barrier.
bool keeps_to_itself(const StencilChain::Part& part) {
  std::map<std::size_t, std::set<std::int64_t>> distances;  // for each field
  std::map<std::size_t, std::size_t> accesses;
  std::set<std::size_t> written;
  for_each_use(part, [&](std::size_t field, const StencilStep::Use& use) {
    for (const auto& [place, own] : use.distances) {
      for (const std::int64_t distance : own | std::views::keys) distances[field].insert(distance);
    }
    accesses[field] += use.distances.size();
    if (use.writes) written.insert(field);
  });
  return std::ranges::all_of(written, [&](std::size_t field) {
    return distances[field].size() == 1 ||
           (accesses[field] == 1 && !part.step->call->kernel->has_loop);
  });
}

std::int64_t reach_of(const rewrite::Lattice& lattice, const std::set<std::int64_t>& distances) {
  rewrite::Cuboid reach;
  for (const std::int64_t distance : distances) reach.cover({}, lattice.offset_of(distance));
  return reach.volume();
}

}  // namespace

std::optional<Refusal> StencilChain::add_fields(Calls& calls, const Part& part, Layout& layout) {
  StencilStep& step = *part.step;
  for (const auto& [loaded, stored] : step.crossings) {
    if (calls.access(part.node, *step.call, loaded)
            .overlaps(calls.access(part.node, *step.call, stored)))
      return Refusal{"it stores to a far element between a load and its use", part.node,
                     calls.view(part.node, stored)};
  }
  for (std::size_t i = 0; i < step.call->arguments.size(); ++i) {
    if (!step.call->kernel->writes[i] || !step.touches(i)) continue;
    if (!calls.view(part.node, i))
      return Refusal{"it stores to a variable of its module", part.node};
    const ir::View view = *calls.view(part.node, i);
    const Layers layers = step.likely_layers(i);
    const auto& [problem, bytes, uses] = step.uses_of(calls, i, layers);
    if (!problem.empty()) return Refusal{problem, part.node, view};
    for (const StencilStep::Use& use : uses) {
      for (const StencilStep::Use::Store& store : use.stores) {
        const auto [low, high] = step.home.over(store.threads);
        layout.homes = {std::min(layout.homes.low, low), std::max(layout.homes.high, high)};
      }
    }
    if (std::ranges::none_of(uses, &StencilStep::Use::writes)) continue;
    if (view.bytes < bytes) return Refusal{"it may store outside its slice", part.node, view};
    const ir::Access access = calls.access(view);
    const auto known = std::ranges::find_if(
        layout.fields, [&](const Field& field) { return field.access.overlaps(access); });
    if (known != layout.fields.end() && known->layers != layers)
      return Refusal{"it parts the buffer into other fields than the others do", part.node, view};
    if (known != layout.fields.end()) continue;
    if (layout.fields.size() + uses.size() > most_fields)
      return Refusal{"they write too many fields"};
    if (view.bytes >> 31U != 0 || view.bytes / bytes >> 28U != 0 ||
        calls.recording().buffers[view.buffer].space != Space::device)
      return Refusal{"the buffer is too large, or not on the device", part.node, view};
    for (std::size_t layer = 0; layer < uses.size(); ++layer)
      layout.fields.push_back({view, access, bytes, layers, layer});
  }
  return std::nullopt;
}

std::optional<Refusal> StencilChain::find_fields(Calls& calls, Part& part, Layout& layout) {
  StencilStep& step = *part.step;
  part.arrays.assign(step.call->arguments.size(), std::nullopt);
  for (std::size_t i = 0; i < part.arrays.size(); ++i) {
    if (!step.touches(i)) continue;
    const ir::Access access = calls.access(part.node, *step.call, i);
    const auto field = std::ranges::find_if(
        layout.fields, [&](const Field& one) { return one.access.overlaps(access); });
    if (field == layout.fields.end()) continue;
    if (!calls.view(part.node, i))
      return Refusal{"it names a variable that the others write", part.node};
    const ir::View view = *calls.view(part.node, i);
    const StencilStep::Uses& use = step.uses_of(calls, i, field->layers, layout.lattice);
    if (!use.problem.empty()) return Refusal{use.problem, part.node, view};
    if (view.window)
      return Refusal{"it takes a window of a buffer that is written", part.node, view};
    if (field->access.begin != access.begin || field->view.bytes != view.bytes)
      return Refusal{
          "it takes another slice of the buffer than the others; pass the same one, and an offset",
          part.node, view};
    if (use.element_bytes != 0 && use.element_bytes != field->element_bytes)
      return Refusal{"its accesses differ in size from the others'", part.node, view};
    part.arrays[i] = {static_cast<std::size_t>(field - layout.fields.begin()), &use};
  }
  for_each_use(part, [&](std::size_t, const StencilStep::Use& use) {
    for (const auto& [place, distances] : use.distances) {
      for (const std::int64_t distance : distances | std::views::values)
        layout.distances.insert(distance);
    }
  });
  if (step.tail != nullptr && !keeps_to_itself(part))
    return Refusal{"its threads may pass values to one another through a field", part.node};
  return std::nullopt;
}

std::optional<Refusal> StencilChain::add_accesses(const Calls& calls, const Part& part,
                                                  Layout& layout) {
  for (const Call* const half : {part.step->call, part.step->tail}) {
    const bool is_tail = half == part.step->tail;
    for (std::size_t i = 0; half != nullptr && i < half->arguments.size(); ++i) {
      if (!half->touches(i)) continue;
      const ir::Access access = calls.access(part.node, *half, i);
      if (conflicts(is_tail ? layout.of_heads : layout.of_tails, access))
        return Refusal{"a reduction and the steps on tiles would both use it", part.node,
                       calls.view(part.node, i)};
      cover(is_tail ? layout.of_tails : layout.of_heads, access);
    }
  }
  return std::nullopt;
}

bool StencilChain::fit_lattice(Layout& layout) {
  // Indices may wrap around only where that takes each element, and each thread, to itself.
  const std::int64_t count = layout.fields.at(0).cells();
  const bool may_wrap =
      layout.homes.low >= 0 && layout.homes.high < count &&
      std::ranges::count(layout.fields, count, &Field::cells) == std::ssize(layout.fields);
  const auto lattice = rewrite::fit_lattice(layout.distances, may_wrap ? count : 0);
  if (lattice) layout.lattice = *lattice;
  return lattice.has_value();
}

std::optional<Refusal> StencilChain::add(Calls& calls, ir::Id node, StencilSteps& steps) {
  if (!steps.problem.empty()) return Refusal{steps.problem, node};
  if (!parts_.empty() &&
      calls.recording().nodes[node].priority != calls.recording().nodes[parts_[0].node].priority)
    return Refusal{"their priorities differ"};
  Layout layout = layout_;
  std::vector<Part> parts;
  for (StencilStep& step : steps.all) {
    if (const auto refusal = add_fields(calls, parts.emplace_back(Part{node, &step}), layout))
      return refusal;
    if (const auto refusal = add_accesses(calls, parts.back(), layout)) return refusal;
  }
  // What earlier parts read at will may have become a field.
  const bool has_new_fields = layout.fields.size() != layout_.fields.size();
  if (has_new_fields) parts.insert(parts.begin(), parts_.begin(), parts_.end());
  for (Part& part : parts) {
    if (const auto refusal = find_fields(calls, part, layout)) return refusal;
  }
  const bool is_as_before =
      !has_new_fields && layout.distances.size() == layout_.distances.size() &&
      layout.homes.low == layout_.homes.low && layout.homes.high == layout_.homes.high;
  constexpr std::size_t most_neighbours = 256;
  if (!is_as_before && (layout.distances.size() > most_neighbours || !fit_lattice(layout)))
    return Refusal{"it reads far from the element that its thread stores", node};

  if (has_new_fields) parts_.clear();
  std::ranges::move(parts, std::back_inserter(parts_));
  layout_ = std::move(layout);
  return std::nullopt;
}

StencilChain StencilChain::wrapped(Calls& calls) const {
  bool has_border = false;
  for (const Part& part : parts_) {
    for_each_use(part, [&](std::size_t, const StencilStep::Use& use) {
      for (const auto& [place, distances] : use.distances)
        has_border = has_border || distances.size() > 1;
    });
  }
  const rewrite::Lattice& flat = lattice();
  if (!has_border || flat.axes == 1 || flat.period % flat.pitches.at(flat.axes - 1) != 0)
    return *this;
  StencilChain torus = *this;
  torus.layout_.lattice.is_torus = true;
  torus.layout_.distances.clear();
  for (Part& part : torus.parts_) {
    if (find_fields(calls, part, torus.layout_)) return *this;
  }
  const bool is_better =
      torus.layout_.distances.size() < layout_.distances.size() &&
      reach_of(flat, torus.layout_.distances) <= reach_of(flat, layout_.distances);
  return is_better ? torus : *this;
}

}  // namespace holdfast::detail::optimize
