#include "cuda/pool.hpp"

#include <algorithm>
#include <bit>

#include "cuda/call.hpp"

namespace holdfast::detail::cuda {
namespace {

/// Few enough sizes that pieces are reused, and at most an eighth wasted on a large one.
std::size_t size_class(std::size_t bytes) {
  if (bytes <= 1U << 20U) return std::bit_ceil(std::max<std::size_t>(bytes, 512));
  return core::round_up(bytes, std::min<std::size_t>(std::bit_floor(bytes) / 8, 16U << 20U));
}

}  // namespace

Pool::Piece Pool::take(std::size_t bytes) {
  bytes = size_class(bytes);
  {
    const std::lock_guard lock(mutex_);
    const auto fit = pieces_.lower_bound(bytes);
    if (fit != pieces_.end() && fit->first < 2 * bytes) {
      const Piece piece{fit->second, fit->first};
      held_ -= piece.bytes;
      pieces_.erase(fit);
      return piece;
    }
  }
  void* data = nullptr;
  const bool device = space_ == Space::device;
  const cudaError_t status =
      device ? attempt<cudaMalloc>(&data, bytes)
             : attempt<cudaHostAlloc>(&data, bytes, unsigned{cudaHostAllocPortable});
  if (status == cudaErrorMemoryAllocation) return {};
  check(status, device ? "cudaMalloc" : "cudaHostAlloc");
  return {static_cast<std::byte*>(data), bytes};
}

void Pool::give(Piece piece) noexcept {
  const std::lock_guard lock(mutex_);
  pieces_.emplace(piece.bytes, piece.data);
  held_ += piece.bytes;
}

std::size_t Pool::held() const {
  const std::lock_guard lock(mutex_);
  return held_;
}

void Pool::trim(std::size_t bytes) noexcept {
  // Chosen at once, so that a thread that keeps giving cannot keep this going.
  decltype(pieces_) surplus;
  std::unique_lock lock(mutex_);
  while (held_ > bytes) held_ -= surplus.insert(pieces_.extract(std::prev(pieces_.end())))->first;
  lock.unlock();
  for (const auto& [size, data] : surplus)
    space_ == Space::device ? quietly<cudaFree>(data) : quietly<cudaFreeHost>(data);
}

}  // namespace holdfast::detail::cuda
