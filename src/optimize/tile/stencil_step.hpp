// A call as a step of a stencil: each thread has a cell, and stays near it.
#pragma once

#include "optimize/calls.hpp"
#include "rewrite/lattice.hpp"

namespace holdfast::detail::optimize {

/// A call with those of its stores that are near one another. Most calls are one of these; a kernel
/// that sets four borders is four, which run in turn.
struct StencilStep {
  /// What it does with one argument, if that is taken for a field.
  struct Use {
    std::string_view problem{};
    std::size_t element_bytes = 0;
    bool reads = false;
    bool writes = false;
    /// From the thread's own element, for each access by its place among the kernel's.
    std::map<std::size_t, std::set<std::int64_t>> distances{};
    struct Store {
      analysis::Box threads;
      std::int64_t distance;
      bool is_certain;
    };
    std::vector<Store> stores{};
  };

  Call* call = nullptr;
  analysis::Affine home{};       // each thread's own element
  std::vector<bool> are_kept{};  // for each of the kernel's accesses
  /// An argument that it loads, and one that an earlier step stores after that. They must not
  /// overlap.
  std::set<std::pair<std::size_t, std::size_t>> crossings{};
  std::map<std::size_t, Use> uses{};

  [[nodiscard]] bool touches(std::size_t argument) const;
  const Use& use_of(Calls& calls, std::size_t argument);
};

struct StencilSteps {
  /// Why its threads may not be run anywhere and twice, or empty.
  std::string_view problem{};
  std::vector<StencilStep> all{};
};

StencilSteps stencil_steps_of(Calls& calls, Call& call);

}  // namespace holdfast::detail::optimize
