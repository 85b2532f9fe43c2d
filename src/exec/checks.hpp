// What an exec refuses. Each check throws, and none asks CUDA anything.
#pragma once

#include <holdfast/detail/contents.hpp>

#include "exec/built_graph.hpp"

namespace holdfast::detail::exec {

/// How a message names a buffer or memory.
std::string name_of(const ir::Recording& recording, const Region& buffer, Where where);

/// With its window.
ir::View view_of(const ir::Recording& recording, const Region& buffer, Where where);

void refuse_scratch(const ir::Recording& recording, const ir::View& view, Where where);

/// Returns what is written; for memory, nothing.
std::optional<ir::View> check_write(const ir::Recording& recording, const Region& buffer,
                                    const Contents& contents, Where where);

/// Returns what is bound.
ir::View check_bind(const IndexedPlan& indexed, const Region& buffer, const Region& memory,
                    Where where);

/// Where a buffer is.
struct Extent {
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;
  Id buffer = ir::none;
  bool bound = false;
};

/// Order was inferred on the premise that different buffers are different memory. So two may not
/// overlap if one is bound and one is written.
void check_overlaps(const IndexedPlan& indexed, std::vector<Extent> extents, Where where);

}  // namespace holdfast::detail::exec
