#include "check/fault.hpp"

#include <algorithm>

#include "analysis/affine.hpp"
#include "check/mistake.hpp"
#include "compile/names.hpp"
#include "rewrite/guard/fault.hpp"

namespace holdfast::detail::check {
namespace {

struct MetRange {
  std::uint64_t start;
  std::uint64_t bytes;

  /// 0 if the access lies inside.
  [[nodiscard]] analysis::Wide distance_to(std::uint64_t address, std::size_t size) const {
    return std::max({analysis::Wide{start} - address,
                     analysis::Wide{address} + size - start - bytes, analysis::Wide{0}});
  }
};

void take_thread(Mistake& mistake, std::span<const std::uint64_t> shape) {
  for (std::size_t axis = 0; axis < 3; ++axis) {
    mistake.thread.at(axis) = static_cast<std::int64_t>(shape[axis]);
    mistake.grid.block.at(axis) = static_cast<unsigned>(shape[6 + axis]);
    mistake.thread.at(3 + axis) = static_cast<std::int64_t>(shape[3 + axis]);
    mistake.grid.blocks.at(axis) = static_cast<unsigned>(shape[9 + axis]);
  }
}

void take_array(Mistake& mistake, const ir::GuardedKernel::Site& site, rewrite::ArrayFault fault) {
  const auto& [name, is_dynamic] = site.arrays.at(fault.array);
  if (name.empty()) mistake.misstep = analysis::Misstep::Kind::outside_local;
  mistake.memory = is_dynamic ? Mistake::Memory::dynamic_shared : Mistake::Memory::shared;
  mistake.variable = name;
  mistake.view_bytes = fault.bytes;
  mistake.offset = fault.offset;
  mistake.bytes = site.bytes - site.spare_bytes;
}

}  // namespace

std::string message_for_fault(const ir::Recording& recording, const ir::Guards& guards,
                              std::span<const std::uint64_t> fault) {
  using rewrite::Fault;
  constexpr analysis::Wide far = 1U << 30U;
  const auto node = static_cast<ir::Id>(fault[Fault::node] - 1);
  const ir::Guard& guard = guards.at(node);
  const ir::GuardedKernel::Site& site = guard.code->sites.at(fault[Fault::site] - 1);
  const std::uint64_t address = fault[Fault::address];
  const auto range_at = [&](std::size_t i) {
    return MetRange{fault[Fault::table + rewrite::Table::start(i)],
                    fault[Fault::table + rewrite::Table::bytes(i)]};
  };
  const std::size_t bytes = site.bytes - (address % site.bytes == 0 ? site.spare_bytes : 0);
  const auto distance = [&](std::size_t i) { return range_at(i).distance_to(address, bytes); };
  const auto is_spoken_for = [&](std::size_t i) {
    return i < guard.allowed.size() && guard.allowed[i].view.use == ir::Use::declared;
  };

  Mistake mistake{.node = node, .bytes = bytes, .writes = site.writes};
  take_thread(mistake, fault.subspan(Fault::shape));
  if (!site.arrays.empty()) {
    take_array(mistake, site, rewrite::ArrayFault(address));
    return message_for(recording, mistake, site.place);
  }
  if (std::ranges::any_of(site.ranges,
                          [&](std::size_t i) { return !is_spoken_for(i) && distance(i) == 0; }))
    mistake.kind = address % site.bytes != 0 ? Mistake::Kind::misaligned : Mistake::Kind::read_only;
  auto nearest = std::ranges::min_element(site.ranges, {}, distance);
  // A traced address is counted from its argument, and not from what is declared for that.
  while (site.is_traced && nearest != site.ranges.begin() && *nearest < guard.allowed.size() &&
         guard.allowed[*nearest].argument == ir::none)
    --nearest;
  if (nearest == site.ranges.end() || (!site.is_traced && distance(*nearest) > far))
    return message_for(recording, mistake, site.place);

  if (*nearest < guard.allowed.size()) {
    mistake.argument = guard.allowed[*nearest].argument;
    mistake.view = guard.allowed[*nearest].view;
  } else {
    mistake.variable =
        compile::source_name(guard.code->variables[*nearest - guard.allowed.size()].symbol);
  }
  mistake.is_traced = site.is_traced || distance(*nearest) == 0;
  mistake.view_bytes = range_at(*nearest).bytes;
  mistake.offset = static_cast<std::int64_t>(address - range_at(*nearest).start);
  return message_for(recording, mistake, site.place);
}

}  // namespace holdfast::detail::check
