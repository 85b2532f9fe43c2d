// Each pass takes a plan to one with the same results. docs/internals/optimiser.md describes them.
#pragma once

#include "optimize/optimize.hpp"

namespace holdfast::detail::optimize {

using ir::Id;
using ir::Plan;
using ir::Schedule;
using ir::Step;

class Calls;

/// Whether it assigns a buffer, and not a value.
inline bool is_copy(const ir::Operation& operation) {
  return operation.means<ir::Assignment>() &&
         std::holds_alternative<ir::View>(operation.operands[1]);
}

/// Steps of different priorities never merge.
inline std::optional<int> priority_of(const ir::Recording& recording, const Step& step) {
  return step.members.empty() ? std::nullopt : recording.nodes[step.members[0]].priority;
}

/// Orders a plan again, taking a pointer that a long kernel never stores through for one that
/// reads.
Plan drop_false_edges(Plan plan, Calls& calls);

/// Removes edges that other edges imply. On a huge graph it may miss some.
Plan reduce_edges(Plan plan);

/// Merges neighbouring transforms and fills.
Plan fuse_elementwise(Plan plan, code::Architecture gpu);

/// Merges small kernels, and the fills and copies beside them, where their PTX shows that to be
/// right.
Plan fuse_kernels(Plan plan, Calls& calls);

/// Runs several steps of a stencil in each launch, where their PTX shows that to be right.
Plan tile_stencils(Plan plan, Calls& calls, const Goal& goal);

/// The same for rounds in which a cell needs only itself and a pivot's row and column.
Plan tile_pivots(Plan plan, Calls& calls, const Goal& goal);

/// Says why the kernels that are still launched again and again were not taken for stencils.
Plan explain_untiled(Plan plan, Calls& calls);

/// Makes small copies and fills into kernels, and merges those that are side by side.
Plan gather_transfers(Plan plan);

/// Merges host nodes that follow one another.
Plan join_host_nodes(Plan plan);

/// Compiles a kernel for each fused step and each transform left on its own. With `registers`,
/// scratch that one kernel alone uses, outside any body, gets no storage.
Plan generate_kernels(Plan plan, code::Architecture gpu, bool registers);

/// Lets scratch buffers that are never live together use the same storage.
Plan share_scratch(Plan plan, code::Architecture gpu);

/// Sends host steps through the polling thread.
Plan poll_host_steps(Plan plan);

/// Lets each kernel in a chain be launched while its predecessor still runs.
Plan overlap_kernels(Plan plan, Calls& calls, code::Capacity capacity);

/// Gives an exec other ways to time. `plain` is the plan before any kernel was rewritten.
Plan propose_alternatives(Plan plan, std::vector<Schedule> plain, Calls& calls, const Goal& goal);

/// Places the buffers in their arenas.
Plan lay_out(Plan plan);

/// False too for a GPU that is newer than the assembler.
bool has_kernels_to_rewrite(const ir::Recording& recording, code::Architecture gpu);

/// How often the nodes name each buffer.
std::vector<std::size_t> count_mentions(const ir::Recording& recording);

/// One schedule's part of `reduce_edges`, for passes that leave needless edges behind.
void reduce(Schedule& steps);

}  // namespace holdfast::detail::optimize
