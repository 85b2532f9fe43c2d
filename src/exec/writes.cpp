#include "exec/writes.hpp"

#include <algorithm>

#include "lifetime/memory.hpp"
#include "lower/host_copy.hpp"
#include "lower/steps/transfer.hpp"

namespace holdfast::detail::exec {
namespace {

using lower::HostCopy;

constexpr std::size_t least_staging = 256U << 10U;

}  // namespace

bool Writes::is_full() const { return pending_.size() >= 1024 || pending_bytes_ >= 64U << 20U; }

std::byte* Writes::add(Backing to, bool idle) {
  if (idle && pending_.empty()) staged_ = 0;
  if (!staging_ || to.bytes > staging_->bytes() - staged_) {
    auto block = lifetime::allocate(context_, Space::host, std::max(to.bytes, least_staging));
    if (staging_) spent_.push_back(staging_);
    staging_ = std::move(block);
    staged_ = 0;
  }
  std::byte* const from = staging_->data() + staged_;
  staged_ += core::round_up(to.bytes, 16);
  pending_bytes_ += to.bytes;
  any_to_host_ = any_to_host_ || to.place.space == Space::host;
  pending_.push_back({std::move(to), from});
  return from;
}

void Writes::enqueue(cudaStream_t stream, lower::Functions& functions) {
  lower::Transfer batch;
  const auto send = [&] {
    if (batch.empty()) return;
    const ir::Geometry shape = batch.shape();
    void* argument = const_cast<lower::Transfer::Segment*>(batch.argument().data());
    cuda::call<cudaLaunchKernel>(static_cast<const void*>(functions.get(batch.kernel()).handle),
                                 dim3(shape.grid[0], shape.grid[1]), dim3(shape.block[0]),
                                 &argument, std::size_t{0}, stream);
    batch.clear();
  };
  for (const auto& [to, from] : pending_) {
    const bool on_host = to.place.space == Space::host;
    // A copy between two host addresses would make the caller wait for the stream, so a kernel does
    // it.
    if (to.place.kernels_reach && !to.is_variable && (on_host || to.bytes <= least_staging)) {
      if (batch.full() || batch.writes_to(to.place.address, to.bytes)) send();
      batch.add({to.place.address, from, to.bytes, 0});
      continue;
    }
    send();
    if (on_host) {
      const auto copy =
          std::make_shared<HostCopy>(HostCopy{to.place.address, from, lower::row_of(to.bytes)});
      spent_.push_back(copy);
      cuda::call<cudaLaunchHostFunc>(stream, &HostCopy::run, static_cast<void*>(copy.get()));
    } else {
      cuda::call<cudaMemcpyAsync>(static_cast<void*>(to.place.address),
                                  static_cast<const void*>(from), to.bytes, cudaMemcpyDefault,
                                  stream);
    }
  }
  send();
}

void Writes::clear(std::vector<Owner>& retired) {
  for (Write& write : pending_) {
    if (write.to.is_shared)
      retired.push_back(std::move(write.to.owner));  // the exec keeps its arenas
  }
  std::ranges::move(spent_, std::back_inserter(retired));
  spent_.clear();
  pending_.clear();
  pending_bytes_ = 0;
  any_to_host_ = false;
}

}  // namespace holdfast::detail::exec
