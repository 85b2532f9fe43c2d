// What is inside a graph that a user's function recorded.
#pragma once

#include <cstdint>

#include "cuda/call.hpp"

namespace holdfast::detail::lower {

struct Survey {
  /// Stands for all that an update of the graph accepts and then ignores, such as a cluster's size.
  std::uint64_t signature = 0;
  bool is_empty = true;
  bool has_conditional = false;
  bool allocates = false;
  /// Something in it that CUDA allows in no conditional body, such as "a host node"; or empty.
  std::string_view unfit_for_body{};

  [[nodiscard]] bool can_nest() const { return !has_conditional && !allocates; }
};

Survey survey(cudaGraph_t graph);

}  // namespace holdfast::detail::lower
