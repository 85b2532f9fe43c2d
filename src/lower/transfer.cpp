#include "lower/transfer.hpp"

#include <gsl/narrow>

#include <algorithm>
#include <cstring>

#include "lower/nodes.hpp"

namespace holdfast::lower {

bool Transfer::writes_to(const std::byte* to, std::size_t bytes) const {
  return std::ranges::any_of(gsl::span(segments_).first(count_), [&](const Segment& segment) {
    return std::less{}(segment.to, to + bytes) && std::less{}(to, segment.to + segment.bytes);
  });
}

jit::Builtin Transfer::kernel() const {
  return count_ <= 1    ? jit::Builtin::transfer_1
         : count_ <= 16 ? jit::Builtin::transfer_16
                        : jit::Builtin::transfer_120;
}

gsl::span<const Transfer::Segment> Transfer::argument() const {
  return gsl::span(segments_).first(count_ <= 1 ? 1 : count_ <= 16 ? 16 : segments_.size());
}

plan::Geometry Transfer::shape() const {
  std::size_t longest = 1;
  for (const Segment& segment : gsl::span(segments_).first(count_))
    longest = std::max(longest, segment.bytes);
  return {
      {gsl::narrow<unsigned>(jit::blocks_for_transfer(longest)), gsl::narrow<unsigned>(count_), 1},
      {jit::transfer_block, 1, 1}};
}

void write_transfer(Writer& out) {
  const plan::Recording& recording = out.recording();
  const std::vector<Id>& members = out.step().members;
  Transfer transfer;
  bool reachable = true;
  for (const Id node : members) {
    const plan::Operation& operation = recording.operation(node);
    const plan::Place to = out.state().place(operation.view(0));
    Transfer::Segment segment{to.address, nullptr,
                              out.is_enabled(node) ? operation.view(0).bytes : 0, 0};
    reachable = reachable && to.kernels_reach;
    if (operation.as<plan::Copy>() != nullptr) {
      const plan::Place from = out.state().place(operation.view(1));
      segment.from = from.address;
      reachable = reachable && from.kernels_reach;
    } else {
      const Type& element = recording.element(operation.view(0));
      plan::store(recording, operation, 1, out.evaluate(operation.operands[1]), element,
                  &segment.pattern);
      for (std::size_t bits = element.size * 8; bits < 64; bits *= 2)
        segment.pattern |= segment.pattern << bits;
    }
    transfer.add(segment);
  }
  if (!reachable) {
    for (const Id node : members) {
      recording.operation(node).as<plan::Copy>() != nullptr ? write_copy(out, node)
                                                            : write_fill(out, node);
    }
    return;
  }
  const auto argument = transfer.argument();
  std::memcpy(out.arguments().add(argument.size_bytes()), argument.data(), argument.size_bytes());
  out.chained_kernel(out.workshop().functions.get(transfer.kernel(), out.prologue()),
                     transfer.shape());
}

}  // namespace holdfast::lower
