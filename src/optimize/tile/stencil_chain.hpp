#pragma once

#include "optimize/refusals.hpp"
#include "optimize/tile/stencil_step.hpp"

namespace holdfast::detail::optimize {

/// Steps that are proved to touch the arrays which any of them writes only near their threads' own
/// cells. So a block can run them all on a tile, if it has a halo around that. No step needs what a
/// tail writes, and no tail touches a field, so those can run afterwards.
class StencilChain {
 public:
  /// The layers of an array follow one another.
  struct Field {
    ir::View view;
    ir::Access access;
    std::size_t element_bytes;
    Layers layers;
    std::size_t layer;

    [[nodiscard]] std::int64_t cells() const {
      return layers.count > 1 ? layers.cells
                              : static_cast<std::int64_t>(view.bytes / element_bytes);
    }
  };
  struct Part {
    struct Array {
      std::size_t first_field;
      const StencilStep::Uses* uses;
    };
    ir::Id node;
    StencilStep* step;
    /// For each argument that it uses and that has fields.
    std::vector<std::optional<Array>> arrays{};
  };

  static constexpr std::size_t most_fields = 24;

  /// Adds a node's steps at the end, or changes nothing and says why not.
  std::optional<Refusal> add(Calls& calls, ir::Id node, StencilSteps& steps);
  /// The same run on a torus, if its rows wrap around; or else itself. Nothing may be added to it.
  [[nodiscard]] StencilChain wrapped(Calls& calls) const;

  [[nodiscard]] const std::vector<Part>& parts() const { return parts_; }
  [[nodiscard]] const std::vector<Field>& fields() const { return layout_.fields; }
  [[nodiscard]] const rewrite::Lattice& lattice() const { return layout_.lattice; }

 private:
  struct Layout {
    std::vector<Field> fields{};
    std::set<std::int64_t> distances{};
    rewrite::Lattice lattice{};
    analysis::Affine::Range homes{0, 0};  // of all threads that store
    // For each buffer, a range with all that these touch.
    std::vector<ir::Access> of_heads{};
    std::vector<ir::Access> of_tails{};
  };

  static std::optional<Refusal> add_fields(Calls& calls, const Part& part, Layout& layout);
  static std::optional<Refusal> find_fields(Calls& calls, Part& part, Layout& layout);
  static std::optional<Refusal> add_accesses(const Calls& calls, const Part& part, Layout& layout);
  static bool fit_lattice(Layout& layout);

  std::vector<Part> parts_;
  Layout layout_;
};

/// Calls `visit(field, use)` for each field that an argument has.
template <class Visit>
void for_each_use(const StencilChain::Part& part, const Visit& visit) {
  for (const auto& array : part.arrays) {
    for (std::size_t i = 0; array && i < array->uses->of_layers.size(); ++i)
      visit(array->first_field + i, array->uses->of_layers[i]);
  }
}

}  // namespace holdfast::detail::optimize
