#include "optimize/tile/runs.hpp"

#include <algorithm>

#include "code/cubin.hpp"
#include "ir/describe.hpp"

namespace holdfast::detail::optimize {
namespace {

bool has_atomic(const Call& call) {
  return std::ranges::any_of(call.kernel->accesses, [](const analysis::ArgumentAccess& access) {
    return access.instruction->opcode.is_any({kernel::Op::atom, kernel::Op::red});
  });
}

}  // namespace

std::optional<analysis::Affine> index_of(const analysis::BoxAccess& access,
                                         const analysis::Grid& grid) {
  const auto bytes = static_cast<std::int64_t>(access.bytes);
  if (!access.offset || access.offset->constant % bytes != 0) return std::nullopt;
  analysis::Affine index{access.offset->constant / bytes};
  for (std::size_t i = 0; i < index.factors.size(); ++i) {
    if (grid.radices().at(i) == 1) continue;
    if (access.offset->factors.at(i) % bytes != 0) return std::nullopt;
    index.factors.at(i) = access.offset->factors.at(i) / bytes;
  }
  return index;
}

bool can_invert(const analysis::Affine& home, const analysis::Box& box) {
  const analysis::DigitOrder order = analysis::by_falling_factor(home.factors);
  analysis::Wide lower = 0;
  for (auto digit = order.rbegin(); digit != order.rend(); ++digit) {
    const analysis::Wide factor = home.factors.at(*digit);
    if (factor == 0 ? box.high.at(*digit) != 0 : factor <= lower) return false;
    lower += factor * box.high.at(*digit);
  }
  return true;
}

std::string_view obstacle_to_tiling(const Call& call) {
  if (!call.is_understood()) return call.problem;
  if (!call.kernel->may_be_reshaped) return "it uses shared memory, a barrier or its warp";
  if (call.cost > cost::most_fused) return "its threads do too much to be run again in a halo";
  if (call.callee->constant_loads > 4 && !call.problem.empty()) return call.problem;
  if (has_atomic(call)) return "it has an atomic";
  const auto chooses = [](const analysis::ArgumentAccess& access) {
    return access.is_ambiguous && access.instruction->opcode.writes;
  };
  return std::ranges::any_of(call.kernel->accesses, chooses) ? "it chooses which buffer to store to"
                                                             : "";
}

bool may_have_reduction(const Call& call) {
  return call.is_understood() && (!call.kernel->may_be_reshaped || has_atomic(call));
}

const analysis::Region* usual_region(const analysis::Regions& regions,
                                     const kernel::Instruction* instruction) {
  const analysis::Region* usual = nullptr;
  for (const analysis::Region& region : regions.all) {
    if ((usual == nullptr || region.box.volume() > usual->box.volume()) &&
        std::ranges::count(region.accesses, instruction, &analysis::BoxAccess::instruction) > 0)
      usual = &region;
  }
  return usual;
}

const analysis::BoxAccess* usual_access(const analysis::Regions& regions,
                                        const kernel::Instruction* instruction) {
  const analysis::Region* const region = usual_region(regions, instruction);
  return region != nullptr
             ? &*std::ranges::find(region->accesses, instruction, &analysis::BoxAccess::instruction)
             : nullptr;
}

bool has_telling_params(const Calls& calls, ir::Id node) {
  return std::ranges::any_of(calls.operands(node), [&](const ir::Operand& operand) {
    return std::holds_alternative<ir::ParamUse>(operand) &&
           calls.recording().type_of(operand).kind != Kind::floating;
  });
}

void assume_params(const Calls& calls, ir::Rewrite& rewrite, ir::Id node, Call& call,
                   std::size_t watched) {
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    const auto* use = std::get_if<ir::ParamUse>(&calls.operands(node)[i]);
    if (use == nullptr || call.arguments[i].value.empty() || !Calls::depends_on(call, watched, i))
      continue;
    const auto place = std::ranges::lower_bound(rewrite.params, use->param);
    if (place == rewrite.params.end() || *place != use->param)
      rewrite.params.insert(place, use->param);
  }
}

std::string assumed_params(const ir::Recording& recording, const ir::Rewrite& rewrite) {
  return core::join(rewrite.params, "", [&](ir::Id param) {
    return core::cat(", while ", value_text(recording, ir::ParamUse{param}));
  });
}

bool may_be_written_meanwhile(const Calls& calls, ir::Id scope, const ir::Schedule& steps,
                              std::span<const ir::Id> run, const ir::View& field) {
  const ir::Recording& recording = calls.recording();
  if (std::ranges::none_of(recording.nodes, [&](const ir::Node& node) {
        return node.scope == scope && node.operation->is_imported;
      }))
    return false;
  std::vector<bool> is_before(steps.size());
  for (const ir::Id step : run) is_before[step] = true;
  std::vector<bool> is_after = is_before;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const std::size_t back = steps.size() - 1 - i;
    for (const ir::Id earlier : steps[i].after) is_after[i] = is_after[i] || is_after[earlier];
    for (const ir::Id earlier : steps[back].after)
      is_before[earlier] = is_before[earlier] || is_before[back];
  }
  bool may = false;
  const auto look_at = [&](const ir::View& view) {
    may = may || (view.use != ir::Use::reads && calls.access(view).overlaps(calls.access(field)));
  };
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (is_before[i] || is_after[i]) continue;
    for (const ir::Id node : steps[i].members) {
      may = may || !recording.operation(node).stays.empty();
      ir::for_each<ir::View>(recording.operation(node).operands, look_at);
      std::ranges::for_each(recording.nodes[node].declared, look_at);
    }
  }
  return may;
}

ir::Tiling::Field Spares::add(const Calls& calls, ir::Plan& plan, const ir::View& field) {
  const ir::Access access = calls.access(field);
  const auto [spare, is_new] =
      known_.try_emplace({access.space, access.begin, field.bytes}, plan.spares.size());
  if (is_new) plan.spares.push_back(field.bytes);
  return {field, spare->second};
}

bool spills(const code::Kernel& kernel, code::Architecture gpu, std::size_t declared_bytes) {
  constexpr std::size_t most_bytes = 64;
  const auto elf = code::read_elf(*kernel.code->binary(gpu).cubin);
  return elf && code::largest_frame(*elf) > declared_bytes + most_bytes;
}

}  // namespace holdfast::detail::optimize
