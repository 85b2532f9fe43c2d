#include "optimize/tile/layers.hpp"

#include <algorithm>
#include <numeric>

namespace holdfast::detail::optimize {
namespace {

/// A thread that stores fewer neighbouring elements is more likely unrolled.
constexpr std::int64_t least_interleaved = 5;

bool fills(const Layers& layers, std::span<const Indices> stores) {
  std::set<std::size_t> stored;
  for (const Indices& store : stores) {
    const std::optional<Layers::Place> place = layers.place_of(store);
    if (!place) return false;
    stored.insert(place->layer);
  }
  return std::ssize(stored) == layers.count;
}

}  // namespace

std::optional<Layers::Place> Layers::place_of(const Indices& indices) const {
  const auto& [index, box] = indices;
  if (count == 1) return Place{0, index};
  const auto [low, high] = index.over(box);
  if (low < 0 || high >= analysis::Wide{count} * cells) return std::nullopt;
  const auto layer = static_cast<std::size_t>(are_interleaved ? low % count : low / cells);
  analysis::Affine cell = index - analysis::Affine{first(layer)};
  if (!are_interleaved)
    return high / cells == low / cells ? std::optional(Place{layer, cell}) : std::nullopt;
  if (std::ranges::any_of(cell.factors, [&](std::int64_t factor) { return factor % count != 0; }))
    return std::nullopt;
  cell.constant /= count;
  for (std::int64_t& factor : cell.factors) factor /= count;
  return Place{layer, cell};
}

Layers layers_shown_by(std::span<const Indices> stores, std::int64_t elements) {
  std::int64_t stride = 0, gap = 0;
  for (const Indices& store : stores) {
    for (const std::int64_t factor : store.index.factors) stride = std::gcd(stride, factor);
    gap = std::gcd(gap, static_cast<std::int64_t>(store.index.constant - stores[0].index.constant));
  }
  std::vector<Layers> guesses;
  if (stride >= least_interleaved) guesses.push_back({stride, elements / stride, true});
  for (std::int64_t count = std::ssize(stores); count > 1; --count) {
    if (gap * count <= elements) guesses.push_back({count, gap});
    if (elements % count == 0) guesses.push_back({count, elements / count});
  }
  // A kernel for the borders has few threads.
  const auto found = std::ranges::find_if(guesses, [&](const Layers& one) {
    return one.cells > 0 && one.cells / 16 <= stores[0].box.volume() && fills(one, stores);
  });
  return found != guesses.end() ? *found : Layers{};
}

}  // namespace holdfast::detail::optimize
