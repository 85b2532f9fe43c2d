// A call as a step of a stencil: each thread has a cell, and stays near it.
#pragma once

#include "optimize/calls.hpp"
#include "optimize/tile/layers.hpp"
#include "rewrite/lattice.hpp"

namespace holdfast::detail::optimize {

/// A call with those of its stores that are near one another. Most calls are one of these; a kernel
/// that sets four borders is four, which run in turn.
struct StencilStep {
  /// What it does with one field.
  struct Use {
    bool reads = false;
    bool writes = false;
    /// From the thread's own element, for each access by its place among the kernel's.
    std::map<std::size_t, rewrite::Distances> distances{};
    struct Store {
      analysis::Box threads;
      std::int64_t distance;
      bool is_certain;
    };
    std::vector<Store> stores{};
  };
  /// With one argument, if that is taken for fields.
  struct Uses {
    std::string_view problem{};
    std::size_t element_bytes = 0;
    std::vector<Use> of_layers{};
  };

  Call* call = nullptr;                    // or only its head
  Call* tail = nullptr;                    // the rest, if it has a reduction
  analysis::Affine home{};                 // each thread's own element
  std::vector<bool> are_kept{};            // for each of the kernel's accesses
  std::map<std::size_t, Layers> layers{};  // of the arguments in which it stores to several
  /// An argument that it loads, and one that an earlier step stores after that. They must not
  /// overlap.
  std::set<std::pair<std::size_t, std::size_t>> crossings{};
  std::map<std::tuple<std::size_t, Layers, rewrite::Lattice>, Uses> uses{};

  [[nodiscard]] bool touches(std::size_t argument) const;
  /// Those that it stores to; or, in an array that it only reads, those of one that is as large.
  [[nodiscard]] Layers likely_layers(std::size_t argument) const;
  /// The lattice counts only if it is a torus.
  const Uses& uses_of(Calls& calls, std::size_t argument, const Layers& of,
                      const rewrite::Lattice& lattice = {});
};

struct StencilSteps {
  /// Why its threads may not be run anywhere and twice, or empty.
  std::string_view problem{};
  std::vector<StencilStep> all{};
};

StencilSteps stencil_steps_of(Calls& calls, Call& call);

}  // namespace holdfast::detail::optimize
