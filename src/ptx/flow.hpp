// A function's control flow.
#pragma once

#include "ptx/syntax.hpp"

namespace holdfast::detail::ptx {

/// Statements that run one after another: those from `begin` up to `end`.
struct Block {
  std::size_t begin = 0;
  std::size_t end = 0;
  std::vector<std::size_t> successors{};
};

/// In written order; the first is the entry.
using Flow = std::vector<Block>;

/// Nothing if a statement is opaque, since it might branch, or if a branch has no target.
std::optional<Flow> flow_of(const std::vector<Statement>& body);

/// Whether a thread can reach a block twice.
bool has_loop(const Flow& flow);

}  // namespace holdfast::detail::ptx
