// The schema's numbers for what the library has its own types for.
#pragma once

#include <array>

#include "ir/operation.hpp"
#include "store/graph_generated.h"

namespace holdfast::detail::store {

// Each is in the order of the schema's enum, which never changes.
inline constexpr std::array kinds{
    Kind::nothing,  Kind::boolean, Kind::signed_integer, Kind::unsigned_integer,
    Kind::floating, Kind::pointer, Kind::record};
inline constexpr std::array signs{'+', '-', '*', '/', '%'};
inline constexpr std::array results{type_of<std::int64_t>, type_of<float>, type_of<double>};
inline constexpr std::array uses{ir::Use::reads, ir::Use::writes, ir::Use::declared};
inline constexpr std::array storages{ir::Storage::owned, ir::Storage::scratch, ir::Storage::port,
                                     ir::Storage::global};
/// As `Operation::title` starts.
inline constexpr std::array works{"copy",   "upload",    "download", "copy_2d",   "fill",
                                  "kernel", "transform", "branch",   "switch_on", "while_loop",
                                  "repeat", "join",      "subgraph"};

static_assert(holdfast_int8 == 1 && holdfast_float == 9 && holdfast_e2m1 == 19 &&
                  holdfast_unknown_field == 31,
              "files have these numbers");

}  // namespace holdfast::detail::store
