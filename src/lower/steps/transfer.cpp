#include "lower/steps/transfer.hpp"

#include <gsl/narrow>

#include <algorithm>
#include <cstring>

#include "lower/nodes.hpp"

namespace holdfast::detail::lower {

bool Transfer::writes_to(const std::byte* to, std::size_t bytes) const {
  return std::ranges::any_of(gsl::span(segments_).first(count_), [&](const Segment& segment) {
    return std::less{}(segment.to, to + bytes) && std::less{}(to, segment.to + segment.bytes);
  });
}

compile::Builtin Transfer::kernel() const {
  return count_ <= 1    ? compile::Builtin::transfer_1
         : count_ <= 16 ? compile::Builtin::transfer_16
                        : compile::Builtin::transfer_120;
}

gsl::span<const Transfer::Segment> Transfer::argument() const {
  return gsl::span(segments_).first(count_ <= 1 ? 1 : count_ <= 16 ? 16 : segments_.size());
}

ir::Geometry Transfer::shape(std::size_t least) const {
  std::size_t longest = least;
  for (const Segment& segment : gsl::span(segments_).first(count_))
    longest = std::max(longest, segment.bytes);
  return {{gsl::narrow<unsigned>(compile::blocks_for_transfer(longest)),
           gsl::narrow<unsigned>(count_), 1},
          {compile::transfer_block, 1, 1}};
}

void write(Writer& out, const ir::Step::Transfers&) {
  const ir::Recording& recording = out.recording();
  const std::vector<Id>& members = out.step().members;
  Transfer transfer;
  bool reachable = true;
  // An update that changes the grid takes CUDA twice as long. So windows keep blocks for this many
  // bytes in all, which are too few to cost anything when idle.
  constexpr std::size_t ready_bytes = 1U << 20U;
  std::size_t most = 1;
  for (const Id node : members) {
    const ir::Operation& operation = recording.operation(node);
    const ir::View view = out.state().now(operation.view(0));
    const ir::Place to = out.state().place(view);
    most = std::max(most, operation.view(0).bytes);
    Transfer::Segment segment{to.address, nullptr, out.is_enabled(node) ? view.bytes : 0, 0};
    reachable = reachable && to.kernels_reach;
    if (const auto* source = std::get_if<ir::View>(&operation.operands[1])) {
      const ir::Place from = out.state().place(*source);
      segment.from = from.address;
      reachable = reachable && from.kernels_reach;
    } else {
      const Type& element = recording.element(operation.view(0));
      ir::store(out.evaluate(operation.operands[1]), element, &segment.pattern, operation.where,
                ir::Fill::title);
      for (std::size_t bits = element.size * 8; bits < 64; bits *= 2)
        segment.pattern |= segment.pattern << bits;
    }
    transfer.add(segment);
  }
  if (!reachable) {
    for (const Id node : members) write_node(out, node);
    return;
  }
  const auto argument = transfer.argument();
  std::memcpy(out.arguments().add(argument.size_bytes()), argument.data(), argument.size_bytes());
  out.chained_kernel(out.environment().functions.get(transfer.kernel(), out.prologue()),
                     transfer.shape(std::min(most, ready_bytes / members.size())));
}

}  // namespace holdfast::detail::lower
