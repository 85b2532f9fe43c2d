#include <gsl/narrow>

#include <algorithm>
#include <cstring>

#include "lifetime/memory.hpp"
#include "lower/nodes.hpp"

namespace holdfast::detail::lower {
namespace {

using Bytes = std::vector<std::byte>;

void write_memset(Writer& out, std::byte* to, std::size_t bytes, const Bytes& value,
                  std::size_t width) {
  cudaMemsetParams parameters{to, 0, 0, gsl::narrow<unsigned>(width), bytes / width, 1};
  std::memcpy(&parameters.value, value.data(), width);
  out.node<cudaGraphAddMemsetNode, cudaGraphExecMemsetNodeSetParams>(cudaGraphNodeTypeMemset,
                                                                     &parameters);
}

void write_repeat(Writer& out, bool enabled, std::byte* to, std::size_t bytes, const Bytes& value) {
  std::array<std::byte, 256> near{};
  std::byte* far = nullptr;
  if (value.size() > near.size()) {
    const auto block = lifetime::allocate(out.environment().context, Space::host, value.size());
    far = block->data();
    out.keep(block);
  }
  std::ranges::copy(value, far != nullptr ? far : near.data());
  out.arguments().put(to, bytes, value.size(), near, far);
  const auto blocks = gsl::narrow<unsigned>(std::min<std::size_t>(bytes / 4096 + 1, 4096));
  out.kernel(out.environment().functions.get(compile::Builtin::repeat),
             {{blocks, 1, 1}, {256, 1, 1}}, enabled);
}

}  // namespace

void write(Writer& out, Id node, const ir::Fill&) {
  const ir::Operation& fill = out.recording().operation(node);
  const ir::View view = out.state().now(fill.view(0));
  const bool varies =
      fill.view(0).window && !out.recording().buffers[view.buffer].may_be_variable();
  if (view.bytes == 0 && !varies) return;
  const Type& element = out.recording().element(view);
  Bytes value(element.size);
  ir::store(out.evaluate(fill.operands[1]), element, value.data(), fill.where, ir::Fill::title);

  const ir::Place to = out.state().place(view);
  if (!to.kernels_reach) {
    const auto filled = std::make_shared<Bytes>(view.bytes);
    for (std::size_t at = 0; at < view.bytes; at += value.size())
      std::ranges::copy(value, &(*filled)[at]);
    out.keep(filled);
    return write_bytes(out, node, to, {filled->data(), Space::host, false}, view.bytes);
  }
  // A value or size that varies must not move between the two kinds of node, or each change would
  // lower again.
  const bool stays_a_memset = element.size <= 4 || std::holds_alternative<Value>(fill.operands[1]);
  if (const std::size_t width = memset_width(value, to.address);
      width > 0 && stays_a_memset && !varies && to.space == Space::device) {
    if (out.is_enabled(node)) write_memset(out, to.address, view.bytes, value, width);
  } else {
    write_repeat(out, out.is_enabled(node), to.address, view.bytes, value);
  }
}

}  // namespace holdfast::detail::lower
