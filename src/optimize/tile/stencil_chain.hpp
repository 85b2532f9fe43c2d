#pragma once

#include "optimize/refusals.hpp"
#include "optimize/tile/stencil_step.hpp"

namespace holdfast::detail::optimize {

/// Steps that are proved to touch the arrays which any of them writes only near their threads' own
/// cells. So a block can run them all on a tile, if it has a halo around that.
class StencilChain {
 public:
  struct Field {
    ir::View view;
    ir::Access access;
    std::size_t element_bytes;
  };
  struct Part {
    ir::Id node;
    StencilStep* step;
    /// For each argument that it uses, the field that this is, if it is one.
    std::vector<std::optional<std::size_t>> fields{};
  };

  static constexpr std::size_t most_fields = 12;

  /// Adds a node's steps at the end, or changes nothing and says why not.
  std::optional<Refusal> add(Calls& calls, ir::Id node, StencilSteps& steps);

  [[nodiscard]] const std::vector<Part>& parts() const { return parts_; }
  [[nodiscard]] const std::vector<Field>& fields() const { return layout_.fields; }
  [[nodiscard]] const rewrite::Lattice& lattice() const { return layout_.lattice; }

 private:
  struct Layout {
    std::vector<Field> fields{};
    std::set<std::int64_t> distances{};
    rewrite::Lattice lattice{};
    analysis::Affine::Range homes{0, 0};  // of all threads that store
  };

  static std::optional<Refusal> add_fields(Calls& calls, const Part& part, Layout& layout);
  static std::optional<Refusal> find_fields(Calls& calls, Part& part, Layout& layout);
  static bool fit_lattice(Layout& layout);

  std::vector<Part> parts_;
  Layout layout_;
};

}  // namespace holdfast::detail::optimize
