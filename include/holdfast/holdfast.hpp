// Holdfast builds CUDA graphs that own everything they use. This header includes all of it.
#pragma once

#if __cplusplus < 202002L
#error "Holdfast needs C++20. Pass -std=c++20, to nvcc too."
#endif

#include <holdfast/detail/hide_macros.hpp>
// The rest comes between those two.
#include <holdfast/arena.hpp>
#include <holdfast/buffer.hpp>
#include <holdfast/derive.hpp>
#include <holdfast/error.hpp>
#include <holdfast/event.hpp>
#include <holdfast/finding.hpp>
#include <holdfast/graph.hpp>
#include <holdfast/graph_builder.hpp>
#include <holdfast/graph_exec.hpp>
#include <holdfast/import.hpp>
#include <holdfast/launch.hpp>
#include <holdfast/lifetime.hpp>
#include <holdfast/memory.hpp>
#include <holdfast/module.hpp>
#include <holdfast/native_graph.hpp>
#include <holdfast/node.hpp>
#include <holdfast/options.hpp>
#include <holdfast/param.hpp>
#include <holdfast/profile.hpp>
#include <holdfast/shape.hpp>
#include <holdfast/stream.hpp>
#include <holdfast/tie.hpp>
#include <holdfast/version.hpp>
// Last.
#include <holdfast/detail/restore_macros.hpp>
