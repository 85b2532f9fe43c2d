#include <algorithm>

#include "ir/describe.hpp"
#include "lifetime/memory.hpp"
#include "lower/host_copy.hpp"
#include "lower/nodes.hpp"
#include "lower/steps/transfer.hpp"

namespace holdfast::detail::lower {
namespace {

using ir::Place;
using ir::Rectangle;

constexpr std::size_t most_staged = 16U << 20U;

void write_row(Writer& out, void* to, const void* from, std::size_t bytes) {
  out.node(
      cudaGraphNodeTypeMemcpy, 0,
      [&](auto... place) {
        cuda::call<cudaGraphAddMemcpyNode1D>(place..., to, from, bytes, cudaMemcpyDefault);
      },
      [&](auto... old) {
        return cuda::attempt<cudaGraphExecMemcpyNodeSetParams1D>(old..., to, from, bytes,
                                                                 cudaMemcpyDefault);
      });
}

void write_memcpy(Writer& out, Place to, Place from, const Rectangle& shape) {
  if (shape.height == 1) return write_row(out, to.address, from.address, shape.width);
  cudaMemcpy3DParms parameters{};
  parameters.dstPtr = {to.address, shape.to_pitch, shape.width, shape.height};
  parameters.srcPtr = {from.address, shape.from_pitch, shape.width, shape.height};
  parameters.extent = {shape.width, shape.height, 1};
  parameters.kind = cudaMemcpyDefault;
  // CUDA updates only one-dimensional copies, so other memory means lowering again.
  const auto fixed = std::hash<std::string>{}(
      core::cat(reinterpret_cast<std::uintptr_t>(to.address), ' ', to.allocation, ' ',
                reinterpret_cast<std::uintptr_t>(from.address), ' ', from.allocation));
  out.node(
      cudaGraphNodeTypeMemcpy, fixed,
      [&](auto... place) { cuda::call<cudaGraphAddMemcpyNode>(place..., &parameters); },
      [](auto...) { return cudaSuccess; });
}

void write_host_copy(Writer& out, HostCopy copy) {
  const auto kept = std::make_shared<HostCopy>(copy);
  out.keep(kept);
  const cudaHostNodeParams parameters{&HostCopy::run, kept.get()};
  out.node<cudaGraphAddHostNode, cudaGraphExecHostNodeSetParams>(cudaGraphNodeTypeHost,
                                                                 &parameters);
}

/// Between pageable memory and the device, a piece at a time, through one pinned block.
void write_staged(Writer& out, Id node, Place to, Place from, const Rectangle& shape) {
  const std::size_t columns = std::min(shape.width, most_staged);
  const std::size_t rows = std::min(shape.height, most_staged / columns);
  // An exec's launches never overlap, so its updates keep the block. A frozen graph needs its own.
  std::shared_ptr<const cuda::Block> own;
  auto& staging =
      out.request().purpose == Purpose::exec ? out.environment().lasting.staging[node] : own;
  if (!staging)
    staging = lifetime::allocate(out.environment().context, Space::host, rows * columns);
  out.keep(staging);
  for (std::size_t y = 0; y < shape.height; y += rows) {
    for (std::size_t x = 0; x < shape.width; x += columns) {
      const std::size_t width = std::min(columns, shape.width - x);
      const std::size_t height = std::min(rows, shape.height - y);
      const Rectangle inward{width, height, width, shape.from_pitch};
      const Rectangle outward{width, height, shape.to_pitch, width};
      const Place source = from.advanced(y * shape.from_pitch + x);
      const Place target = to.advanced(y * shape.to_pitch + x);
      if (from.is_pageable()) {
        write_host_copy(out, {staging->data(), source.address, inward});
        write_memcpy(out, target, {staging->data()}, outward);
      } else {
        write_memcpy(out, {staging->data()}, source, inward);
        write_host_copy(out, {target.address, staging->data(), outward});
      }
    }
  }
}

void write_by_kernel(Writer& out, Place to, Place from, std::size_t bytes, bool enabled) {
  Transfer transfer;
  transfer.add({to.address, from.address, bytes, 0});
  out.arguments().put(transfer.argument()[0]);
  out.kernel(out.environment().functions.get(transfer.kernel()), transfer.shape(), enabled);
}

void write_rectangle(Writer& out, Id node, Place to, Place from, const Rectangle& shape) {
  if (shape.width == 0 || shape.height == 0) return;  // CUDA refuses an empty copy
  if (!out.is_enabled(node)) return;
  switch (route_for(to, from, shape.height, out.in_body())) {
    case Route::refused:
      core::fail(out.recording().operation(node).where, describe_node(out.recording(), node),
                 " is in the body of a branch or loop, where CUDA allows no pageable memory; use a "
                 "host buffer or HostMemory::allocate");
    case Route::copy_node:
      return write_memcpy(out, to, from, shape);
    case Route::staged:
      return write_staged(out, node, to, from, shape);
    case Route::host_node:
      return write_host_copy(out, {to.address, from.address, shape});
    case Route::kernel:
      return write_by_kernel(out, to, from, shape.width, true);
  }
}

}  // namespace

void write_bytes(Writer& out, Id node, Place to, Place from, std::size_t bytes) {
  write_rectangle(out, node, to, from, row_of(bytes));
}

void write(Writer& out, Id node, const ir::Copy&) {
  const ir::Operation& copy = out.recording().operation(node);
  const ir::View view = out.state().now(copy.view(0));
  const Place to = out.state().place(view);
  const Place from = out.state().place(copy.view(1));
  // A copy node cannot become empty without instantiating again.
  if (ir::has_window(copy.operands) && to.kernels_reach && from.kernels_reach &&
      !out.recording().buffers[view.buffer].may_be_variable())
    return write_by_kernel(out, to, from, view.bytes, out.is_enabled(node));
  write_bytes(out, node, to, from, view.bytes);
}

void write(Writer& out, Id node, const ir::Copy2D& copy) {
  const ir::Operation& operation = out.recording().operation(node);
  write_rectangle(out, node, out.state().place(operation.view(0)),
                  out.state().place(operation.view(1)), copy.rectangle);
}

}  // namespace holdfast::detail::lower
