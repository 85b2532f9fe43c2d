// What the passes that tile a run of steps have in common.
#pragma once

#include "ir/tiling.hpp"
#include "optimize/calls.hpp"

namespace holdfast::detail::optimize {

/// Why its threads may not be run anywhere and twice, or empty.
std::string_view obstacle_to_tiling(const Call& call);

/// Whether its threads work together in some way, and it is understood.
bool may_have_reduction(const Call& call);

/// In elements, and without the digits that are always 0.
std::optional<analysis::Affine> index_of(const analysis::BoxAccess& access,
                                         const analysis::Grid& grid);
/// Whether dividing by the factors, the largest first, gives back the digits of each of these
/// threads.
bool can_invert(const analysis::Affine& home, const analysis::Box& box);
/// The largest that runs an instruction, and where that goes there; null if none does.
const analysis::Region* usual_region(const analysis::Regions& regions,
                                     const kernel::Instruction* instruction);
const analysis::BoxAccess* usual_access(const analysis::Regions& regions,
                                        const kernel::Instruction* instruction);

/// Whether an argument is a param that could feed an index.
bool has_telling_params(const Calls& calls, ir::Id node);
/// Notes the params that a call's addresses in `watched` depend on.
void assume_params(const Calls& calls, ir::Rewrite& rewrite, ir::Id node, Call& call,
                   std::size_t watched);

/// Such as ", while n = 5", or nothing.
std::string assumed_params(const ir::Recording& recording, const ir::Rewrite& rewrite);

/// A tile stores cells that have not changed, too. That would undo the work of a captured branch
/// which writes other cells of the same array meanwhile.
bool may_be_written_meanwhile(const Calls& calls, ir::Id scope, const ir::Schedule& steps,
                              std::span<const ir::Id> run, const ir::View& field);
inline constexpr std::string_view written_meanwhile = "another branch may write the same array";

/// Two runs that write one field are in order, so they can share its spare.
class Spares {
 public:
  ir::Tiling::Field add(const Calls& calls, ir::Plan& plan, const ir::View& field);

 private:
  std::map<std::array<std::uint64_t, 3>, std::size_t> known_;
};

/// Whether it keeps much in memory that should be in registers.
bool spills(const code::Kernel& kernel, code::Architecture gpu, std::size_t declared_bytes);

}  // namespace holdfast::detail::optimize
