#include "optimize/tile/stencil_chain.hpp"

#include <algorithm>

namespace holdfast::detail::optimize {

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
    const StencilStep::Use& use = step.use_of(calls, i);
    if (!use.problem.empty()) return Refusal{use.problem, part.node, view};
    for (const StencilStep::Use::Store& store : use.stores) {
      const auto [low, high] = step.home.over(store.threads);
      layout.homes = {std::min(layout.homes.low, low), std::max(layout.homes.high, high)};
    }
    if (use.writes && view.bytes < use.element_bytes)
      return Refusal{"it may store outside its slice", part.node, view};
    const ir::Access access = calls.access(view);
    if (!use.writes || std::ranges::any_of(layout.fields, [&](const Field& field) {
          return field.access.overlaps(access);
        }))
      continue;
    if (layout.fields.size() == most_fields) return Refusal{"they write too many buffers"};
    if (view.bytes >> 31U != 0 || view.bytes / use.element_bytes >> 28U != 0 ||
        calls.recording().buffers[view.buffer].space != Space::device)
      return Refusal{"the buffer is too large, or not on the device", part.node, view};
    layout.fields.push_back({view, access, use.element_bytes});
  }
  return std::nullopt;
}

std::optional<Refusal> StencilChain::find_fields(Calls& calls, Part& part, Layout& layout) {
  StencilStep& step = *part.step;
  part.fields.assign(step.call->arguments.size(), std::nullopt);
  for (std::size_t i = 0; i < part.fields.size(); ++i) {
    if (!step.touches(i)) continue;
    const ir::Access access = calls.access(part.node, *step.call, i);
    const auto field = std::ranges::find_if(
        layout.fields, [&](const Field& one) { return one.access.overlaps(access); });
    if (field == layout.fields.end()) continue;
    if (!calls.view(part.node, i))
      return Refusal{"it names a variable that the others write", part.node};
    const ir::View view = *calls.view(part.node, i);
    const StencilStep::Use& use = step.use_of(calls, i);
    if (!use.problem.empty()) return Refusal{use.problem, part.node, view};
    if (view.window)
      return Refusal{"it takes a window of a buffer that is written", part.node, view};
    if (field->access.begin != access.begin || field->view.bytes != view.bytes)
      return Refusal{
          "it takes another slice of the buffer than the others; pass the same one, and an offset",
          part.node, view};
    if (use.element_bytes != 0 && use.element_bytes != field->element_bytes)
      return Refusal{"its accesses differ in size from the others'", part.node, view};
    part.fields[i] = field - layout.fields.begin();
    for (const auto& [place, distances] : use.distances)
      layout.distances.insert(distances.begin(), distances.end());
  }
  return std::nullopt;
}

bool StencilChain::fit_lattice(Layout& layout) {
  // Indices may wrap around only where that takes each element, and each thread, to itself.
  const auto count_of = [](const Field& field) {
    return static_cast<std::int64_t>(field.view.bytes / field.element_bytes);
  };
  const std::int64_t count = count_of(layout.fields.at(0));
  const bool may_wrap =
      layout.homes.low >= 0 && layout.homes.high < count &&
      std::ranges::count(layout.fields, count, count_of) == std::ssize(layout.fields);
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

}  // namespace holdfast::detail::optimize
