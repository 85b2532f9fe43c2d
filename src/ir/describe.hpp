// How messages and pictures refer to the parts of a graph.
#pragma once

#include "ir/recording.hpp"

namespace holdfast::detail::ir {

/// A name after those of the subgraphs around it: "layer 3/query". Empty if it has no name.
std::string path(const Recording& recording, const Named& entry);

/// `kernel saxpy ("update", pipeline.cpp:41)`.
std::string describe_node(const Recording& recording, Id node);

/// `a device buffer of double ("weights", pipeline.cpp:33)`, `a param of int (...)`, `float 1.5`.
std::string describe(const Recording& recording, const Operand& operand);

/// `1.5`, `rate = 1.5`, `a derived value`.
std::string value_text(const Recording& recording, const Operand& operand);

/// A buffer's name, or where it was made, with the range of a slice: `weights[0:16]`, or
/// `weights.first(n)`.
std::string brief(const Recording& recording, const View& view);

}  // namespace holdfast::detail::ir
