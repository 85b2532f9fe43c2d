// Makes the kernels that check their accesses as they run.
#include "rewrite/guard/guard.hpp"

#include "check/allowed_ranges.hpp"
#include "check/check.hpp"
#include "check/mistake.hpp"
#include "check/modules.hpp"
#include "compile/rewritten.hpp"
#include "compile/rounding.hpp"
#include "kernel/flow.hpp"
#include "kernel/module_writer.hpp"
#include "order/accesses.hpp"

namespace holdfast::detail::check {
namespace {

constexpr std::size_t most_ranges = 200;

rewrite::Bounds bounds_of(const ir::Recording& recording, Id node, const code::Kernel& kernel,
                          const std::vector<ir::AllowedRange>& allowed) {
  using enum rewrite::Bounds::Right;
  rewrite::Bounds bounds{.may_hide_pointers = order::may_hide_pointers(recording, node)};
  for (const Parameter& parameter : kernel.parameters) {
    const bool is_wide = core::is_integer(parameter.type) && parameter.type.size == sizeof(void*);
    bounds.arguments.push_back(is_wide ? analysis::Passed::wide_integer : analysis::Passed::other);
  }
  bounds.ranges_of.resize(kernel.parameters.size());
  for (std::size_t i = 0; i < allowed.size(); ++i) {
    const auto& [view, argument] = allowed[i];
    bounds.ranges.push_back(view.use == ir::Use::declared ? none
                            : view.use == ir::Use::writes ? write
                                                          : read);
    if (argument == ir::none) continue;
    bounds.arguments[argument] = analysis::Passed::buffer;
    bounds.ranges_of[argument] = ranges_through(recording, node, allowed, i);
  }
  return bounds;
}

/// Guards take registers, and a launch that fitted without them must still fit. 0 is no limit.
std::size_t most_registers_for(const ir::LaunchShape& shape) {
  if (shape.constant.cooperative) return 32;
  std::uint64_t threads = ir::Geometry::volume(shape.constant.block);
  for (std::size_t axis = 0; shape.varying && axis < 3; ++axis) {
    const auto& extent = shape.varying->extents.at(ir::StatedShape::block + axis);
    threads *= extent.operand == ir::none ? extent.value : 1024;
  }
  return threads <= 256 ? 0 : threads <= 512 ? 128 : 64;
}

std::string key_of(const rewrite::Bounds& bounds) {
  const auto number = [](auto value) { return static_cast<int>(value); };
  return core::cat(
      core::join(bounds.ranges, "", number), ' ', core::join(bounds.arguments, "", number), ' ',
      core::join(bounds.ranges_of, ";", [](const auto& ranges) { return core::join(ranges, ","); }),
      bounds.may_hide_pointers ? " hides" : "");
}

class GuardMaker {
 public:
  explicit GuardMaker(code::Architecture gpu) : gpu_(gpu), modules_(gpu) {}

  std::shared_ptr<const ir::GuardedKernel> get(const code::Kernel& kernel,
                                               const rewrite::Bounds& bounds,
                                               std::size_t most_registers) {
    if (std::string problem = problem_with(kernel); !problem.empty())
      return std::make_shared<const ir::GuardedKernel>(unguarded(problem));
    return kernel.code->derived(
        core::cat("guarded ", kernel.key(), ' ', gpu_, ' ', most_registers, ' ', key_of(bounds)),
        [&] {
          return std::make_shared<const ir::GuardedKernel>(make(kernel, bounds, most_registers));
        });
  }

 private:
  static ir::GuardedKernel unguarded(std::string_view why) {
    return {.doubt = core::cat("it runs unchecked: ", why)};
  }

  [[nodiscard]] std::string problem_with(const code::Kernel& kernel) const {
    if (std::string problem = modules_.problem_with(kernel); !problem.empty()) return problem;
    if (kernel.code->binary(gpu_).refusal) return "it cannot run on this GPU";
    if (code::summary_of(kernel, gpu_)->uses_function_pointers)
      return "it uses pointers to functions";
    return gpu_ < 70 ? "guards need sm_70" : "";
  }

  /// Where its rounding is stated, the assembler has no choice that guards could sway.
  [[nodiscard]] kernel::FunctionPointer pinned_if_possible(const code::Kernel& kernel) const {
    constexpr std::size_t most_pinned = 4000;
    const kernel::FunctionPointer plain = code::lifted(kernel, gpu_);
    const bool can_be =
        plain->problem.empty() && code::summary_of(kernel, gpu_)->instructions <= most_pinned;
    const kernel::FunctionPointer pinned = can_be ? compile::pin_rounding(kernel, gpu_) : nullptr;
    return pinned ? pinned : plain;
  }

  ir::GuardedKernel make(const code::Kernel& kernel, const rewrite::Bounds& bounds,
                         std::size_t most_registers) try {
    const kernel::FunctionPointer function = pinned_if_possible(kernel);
    const rewrite::Sites sites = find_sites(*function, bounds);
    if (!sites.problem.empty()) return unguarded(sites.problem);
    if (sites.all.empty()) return {.doubt = sites.blind_spot};
    if (sites.ranges.size() > most_ranges)
      return unguarded(core::cat("it names more than ", most_ranges, " buffers"));
    kernel::ModuleWriter writer;
    writer.add(*rewrite::with_guards(*function, sites, most_registers), kernel.symbol);
    const code::Cubin cubin = kernel.code->assemble(std::move(writer).finish(), gpu_);
    if (!cubin || cubin->empty()) return unguarded("it does not assemble with guards");

    const auto code = std::make_shared<const code::Code>(
        gpu_, code::Binary{.cubin = cubin},
        code::Supplier{{}, {}, [](const auto&) { return std::vector<bool>(); }});
    ir::GuardedKernel made{std::make_shared<const code::Kernel>(code::Kernel{
                               .name = kernel.name, .code = code, .symbol = kernel.symbol}),
                           sites.blind_spot};
    for (const ptx::Symbol* variable : sites.variables) {
      const std::string symbol(variable->name);
      made.variables.push_back(
          {symbol, kernel.code->binary(gpu_).summary.variables.at(symbol).bytes});
    }
    for (const rewrite::Site& site : sites.all) {
      made.sites.push_back({site.bytes, site.spare_bytes, site.writes, site.is_traced, site.ranges,
                            modules_.place_of(kernel, *site.instruction)});
      for (const kernel::SymbolId id : site.arrays) {
        const kernel::Symbol& array = site.function->symbols[id];
        made.sites.back().arrays.push_back(
            {array.space == kernel::Space::shared ? name_of(array) : "", array.bytes() == 0});
      }
    }
    return made;
  } catch (const kernel::Unsupported& unsupported) {
    return unguarded(unsupported.why);
  }

  code::Architecture gpu_;
  Modules modules_;
};

}  // namespace

ir::Plan with_guards(ir::Plan plan, code::Architecture gpu) {
  const ir::Recording& recording = *plan.recording;
  GuardMaker maker(gpu);
  ir::Guards guards;
  for (Id node = 0; node < recording.nodes.size(); ++node) {
    const auto launch = recording.operation(node).means<ir::Launch>();
    if (!launch) continue;
    ir::Guard& guard = guards[node];
    guard.allowed = allowed_ranges(recording, node);
    guard.code =
        maker.get(launch->kernel, bounds_of(recording, node, launch->kernel, guard.allowed),
                  most_registers_for(launch->shape));
  }
  plan.guards = std::make_shared<const ir::Guards>(std::move(guards));
  return plan;
}

Gaps gaps_in_guards(const ir::Plan& plan) {
  Gaps gaps;
  for (Id node = 0; node < plan.recording->nodes.size(); ++node) {
    if (plan.recording->operation(node).traits().work == ir::Work::replays)
      gaps.emplace_back(node, unseen_kernels);
    const auto guard = plan.guards->find(node);
    if (guard != plan.guards->end() && !guard->second.code->doubt.empty())
      gaps.emplace_back(node, guard->second.code->doubt);
  }
  return gaps;
}

}  // namespace holdfast::detail::check
