#include <holdfast/module.hpp>

#include "api/located.hpp"
#include "cuda/foreign.hpp"
#include "ir/shape.hpp"
#include "lower/functions.hpp"

namespace holdfast {

using namespace detail;

namespace {

const code::Kernel& checked(const code::KernelPointer& kernel, Where where) {
  if (!kernel) core::fail(where, "this kernel is empty: no module made it");
  return *kernel;
}

}  // namespace

Kernel Kernel::adopted(Owner owner, cudaKernel_t kernel, std::span<const Parameter> parameters,
                       Where where) {
  return api::at(where, [&] {
    return Kernel(
        cuda::adopted_kernel(kernel, parameters, lifetime::guarded(std::move(owner)), where));
  });
}

std::string Kernel::name(Where where) const { return checked(inside_, where).name; }

int Kernel::max_blocks(const Dim& block, std::size_t shared_bytes, Where where) const {
  const code::Kernel& kernel = checked(inside_, where);
  ir::StatedShape stated;
  stated.extents[ir::StatedShape::shared_bytes].value = shared_bytes;
  for (std::size_t i = ir::StatedShape::block;
       const Count* count : {&block.x, &block.y, &block.z}) {
    if (count->varying)
      core::fail(where, "max_blocks takes plain numbers, since it has no exec to ask");
    stated.extents.at(i++).value = count->bits;
  }
  // Only the block counts, so the rest is whatever the kernel accepts.
  const ptx::LaunchRules& rules = kernel.rules;
  const auto cluster =
      rules.cluster.value_or(ir::Geometry::Triple{rules.needs_cluster ? 2U : 1U, 1, 1});
  for (std::size_t axis = 0; axis < 3; ++axis)
    stated.extents.at(axis).value = stated.extents.at(ir::StatedShape::cluster + axis).value =
        cluster.at(axis);
  const ir::Geometry shape = constant_geometry(stated, false, kernel, where);
  return api::at(where, [&] {
    const cuda::ContextPointer context = cuda::Context::current();
    const cuda::Scope scope(*context);
    lower::Functions functions(context);
    return functions.most_blocks(functions.get(kernel, rewrite::Prologue::none, shape, where),
                                 shape);
  });
}

}  // namespace holdfast
