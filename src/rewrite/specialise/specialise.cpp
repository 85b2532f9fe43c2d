#include "rewrite/specialise/specialise.hpp"

#include "core/text.hpp"
#include "rewrite/specialise/coarsen.hpp"
#include "rewrite/specialise/fold.hpp"
#include "rewrite/specialise/hide.hpp"
#include "rewrite/specialise/loops_ahead.hpp"

namespace holdfast::detail::rewrite {
namespace {

constexpr auto added_count = static_cast<std::size_t>(Added::count);

Function with_added_parameters(const Function& source) {
  Builder out(source);
  for (std::size_t i = 0; i < added_count; ++i) out.add_parameter(core::cat("hf_added", i), 4, 4);
  Copier copier(out, source);
  copier.copy_all([&](Copier::Copy copy) { copier.add(std::move(copy)); });
  return std::move(out).finish();
}

/// Each thread is told where it would have been in a whole block.
void cut_blocks(Builder& out, Copier& copier, const LaunchFacts& facts, unsigned pieces) {
  const unsigned piece = facts.block[0] * facts.block[1] * facts.block[2] / pieces;
  const Operand block = out.compute("mov.u32", {Operand::shape(analysis::first_block_axis)});
  copier.replace(Operand::shape(analysis::first_block_axis),
                 out.compute("div.u32", {block, pieces}));
  Operand rest = out.compute("mad.lo.u32", {out.compute("rem.u32", {block, pieces}), piece,
                                            out.compute("mov.u32", {Operand::shape(0)})});
  for (std::size_t axis = 0; axis < 3; ++axis) {
    copier.replace(Operand::shape(axis), out.compute("rem.u32", {rest, facts.block.at(axis)}));
    rest = out.compute("div.u32", {rest, facts.block.at(axis)});
  }
}

/// With its launch bounds, its wait and its blocks.
Function ready_to_launch(const Function& source, const LaunchFacts& facts, const Recipe& recipe) {
  Builder out(source);
  out.function().attributes =
      new_kernel(facts.block[0] * facts.block[1] * facts.block[2] / recipe.pieces)
          .function()
          .attributes;
  // Or the assembler saves registers for blocks that are not there, and so delays the loads again.
  if (recipe.pieces > 1)
    out.function().attributes.emplace_back(ptx::Directive{".minnctapersm", {"1"}});
  if (recipe.waits) {
    const Operand releases =
        out.compute("ld.param.u32", {added_parameter(source, Added::releases)});
    out.add({"griddepcontrol.launch_dependents"},
            Condition{out.compute("setp.ne.u32", {releases, 0})});
    out.add({"griddepcontrol.wait"});
  }
  Copier copier(out, source);
  if (recipe.pieces > 1) cut_blocks(out, copier, facts, recipe.pieces);
  copier.copy_all([&](Copier::Copy copy) {
    if (recipe.waits) drop_read_only_mark(copy.instruction);
    copier.add(std::move(copy));
  });
  return std::move(out).finish();
}

}  // namespace

std::vector<bool> LaunchFacts::are_buffers() const {
  std::vector<bool> all;
  for (const Parameter& parameter : parameters) all.push_back(parameter.memory.has_value());
  return all;
}

Operand added_parameter(const Function& function, Added which) {
  return Operand::symbol(function.parameters[function.parameters.size() - added_count +
                                             static_cast<std::size_t>(which)]);
}

Function specialised(const Function& kernel, const LaunchFacts& facts, const Recipe& recipe) {
  Function function = folded(with_constants_hidden(with_added_parameters(kernel)), facts);
  std::vector<bool> are_buffers = facts.are_buffers();
  are_buffers.resize(function.parameters.size());
  const KernelInfo info(std::make_shared<const Function>(std::move(function)), are_buffers);
  if (!info.obstacle.empty()) throw kernel::Unsupported{info.obstacle};
  return ready_to_launch(recipe.lanes > 1 ? coarsened(info, facts, recipe)
                         : recipe.loads_ahead > 0
                             ? with_loads_ahead(info, facts, recipe.loads_ahead)
                             : *info.function,
                         facts, recipe);
}

}  // namespace holdfast::detail::rewrite
