#include <gsl/narrow>

#include <algorithm>

#include "ir/fusion.hpp"
#include "lower/nodes.hpp"

namespace holdfast::detail::lower {

void write(Writer& out, const ir::Step::Elementwise& fused) {
  write_transforms(out, *fused.fusion, out.step().members);
}

void write_transforms(Writer& out, const ir::Fusion& fusion, std::span<const Id> members) {
  const compile::Elementwise& program = fusion.program;
  if (fusion.count == 0) return;

  const std::size_t count = out.recording().count(out.state().now(fusion.out));
  bool plain = true;
  std::array<std::uint64_t, 2> masks{};
  for (std::size_t i = 0; i < members.size(); ++i) {
    const bool enabled = out.is_enabled(members[i]);
    masks.at(i / 64) |= std::uint64_t{enabled} << (i % 64);
    plain = plain && enabled;
  }
  for (std::size_t i = 0; i < program.arrays.size() && program.lanes > 1; ++i) {
    if (!program.arrays[i].is_in_memory() || program.arrays[i].broadcast) continue;
    const std::size_t alignment =
        std::min<std::size_t>(program.arrays[i].element->size * program.lanes, 16);
    plain =
        plain &&
        reinterpret_cast<std::uintptr_t>(out.state().address(fusion.arrays[i])) % alignment == 0;
  }

  ArgumentPack& arguments = out.arguments().put(count, plain, masks[0], masks[1], 0U);
  for (std::size_t i = 0; i < program.arrays.size(); ++i) {
    if (program.arrays[i].is_in_memory())
      arguments.put(kernel_address(out, members[0], fusion.arrays[i]));
  }
  for (std::size_t i = 0; i < program.scalars.size(); ++i) {
    const auto& [operation, index] = fusion.scalars[i];
    const Type& type = *program.scalars[i];
    ir::store(out.evaluate(operation->operands[index]), type, arguments.add(type.size),
              operation->where, ir::Fill::title);
  }
  const ir::Geometry shape{
      {gsl::narrow<unsigned>(std::max<std::size_t>(fusion.blocks(count), 1)), 1, 1},
      {ir::Fusion::block, 1, 1}};
  Functions& functions = out.environment().functions;
  if (!out.step().is<ir::Step::Elementwise>())
    return out.kernel(functions.get(*fusion.kernel, rewrite::Prologue::none), shape);
  out.chained_kernel(out.late_or(functions.get(*fusion.kernel, out.prologue()), shape), shape);
}

}  // namespace holdfast::detail::lower
