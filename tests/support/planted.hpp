// Random graphs with one mistake each.
#pragma once

#include "support/test.hpp"

namespace test {

enum class Plant : std::uint8_t { dropped_guard, off_by_one, swapped_arguments };
inline constexpr Plant plants[] = {Plant::dropped_guard, Plant::off_by_one,
                                   Plant::swapped_arguments};

/// The source of random kernels or of a random stencil, without its tests of the index.
std::string without_guards(std::string source);

/// `graph` with a change to one kernel node. That need not make a bad access: the grid may fit
/// exactly, or the swapped buffers be alike.
hf::Graph planted(const hf::Graph& graph, Plant plant, const hf::Module& unguarded, unsigned seed);

}  // namespace test
