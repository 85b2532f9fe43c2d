#include "cuda/pool.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/immortal.hpp"
#include "cuda/call.hpp"

namespace holdfast::detail::cuda {
namespace {

/// Few enough sizes that pieces are reused, and at most an eighth wasted on a large one.
std::size_t size_class(std::size_t bytes) {
  if (bytes <= 1U << 20U) return std::bit_ceil(std::max<std::size_t>(bytes, 512));
  return core::round_up(bytes, std::min<std::size_t>(std::bit_floor(bytes) / 8, 16U << 20U));
}

constexpr std::size_t most_exported = 256U << 20U;
constexpr std::size_t least_weight = most_exported / 1024;

/// The pieces that are out of all pools.
class InUse {
 public:
  Pool::Piece add(Pool::Piece piece) {
    const std::lock_guard lock(mutex_);
    pieces_[piece.data] = {piece.bytes, false};
    return piece;
  }
  void note_export(const std::byte* address) {
    const std::lock_guard lock(mutex_);
    const auto piece = pieces_.lower_bound(address);
    if (piece != pieces_.end() && address < piece->first + piece->second.bytes)
      piece->second.is_exported = true;
  }
  /// Returns whether it was exported.
  bool remove(Pool::Piece piece) {
    const std::lock_guard lock(mutex_);
    const auto entry = pieces_.extract(piece.data);
    return entry && entry.mapped().is_exported;
  }

 private:
  struct Use {
    std::size_t bytes;
    bool is_exported;
  };
  std::mutex mutex_;
  std::map<const std::byte*, Use, std::greater<>> pieces_;
};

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
      return core::immortal<InUse>().add(piece);
    }
  }
  void* data = nullptr;
  const bool device = space_ == Space::device;
  const cudaError_t status =
      device ? attempt<cudaMalloc>(&data, bytes)
             : attempt<cudaHostAlloc>(&data, bytes, unsigned{cudaHostAllocPortable});
  if (status == cudaErrorMemoryAllocation) return {};
  check(status, device ? "cudaMalloc" : "cudaHostAlloc");
  return core::immortal<InUse>().add({static_cast<std::byte*>(data), bytes});
}

void Pool::give(Piece piece) noexcept {
  const std::lock_guard lock(mutex_);
  if (core::immortal<InUse>().remove(piece)) {
    exported_.push_back(piece.data);
    exported_weight_ += std::max(piece.bytes, least_weight);
    return;
  }
  pieces_.emplace(piece.bytes, piece.data);
  held_ += piece.bytes;
}

std::size_t Pool::held() const {
  const std::lock_guard lock(mutex_);
  return held_;
}

bool Pool::is_too_full() const {
  const std::lock_guard lock(mutex_);
  return held_ > bound() || exported_weight_ > most_exported;
}

void Pool::note_export(const void* address) {
  core::immortal<InUse>().note_export(static_cast<const std::byte*>(address));
}

void Pool::trim(std::size_t bytes) noexcept {
  // Chosen at once, so that a thread that keeps giving cannot keep this going.
  decltype(pieces_) surplus;
  std::unique_lock lock(mutex_);
  while (held_ > bytes) held_ -= surplus.insert(pieces_.extract(std::prev(pieces_.end())))->first;
  for (std::byte* data : std::exchange(exported_, {})) surplus.emplace(0, data);
  exported_weight_ = 0;
  lock.unlock();
  for (const auto& [size, data] : surplus)
    space_ == Space::device ? quietly<cudaFree>(data) : quietly<cudaFreeHost>(data);
}

}  // namespace holdfast::detail::cuda
