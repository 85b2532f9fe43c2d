// Graphs in files.
#pragma once

#include <holdfast/graph.hpp>

#include "compile/toolchain/carried.hpp"
#include "ir/recording.hpp"

namespace holdfast::detail::store {

struct Opened {
  ir::Recording recording;
  code::Architecture gpu;  // whose code it has; 0 if it has none
  std::shared_ptr<compile::Carried> carried;
};

/// `build` makes the last checks. Any failure is a `GraphError` that names the file.
Graph open(const std::string& path, Where where, const std::function<Graph(Opened)>& build);

/// `recording` is a built graph's.
void save(const ir::Recording& recording, const std::string& path, Where where);

}  // namespace holdfast::detail::store
