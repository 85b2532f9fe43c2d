#pragma once

#include <map>
#include <mutex>

#include "core/type.hpp"

namespace holdfast::detail::cuda {

/// Device or pinned memory that is not in use. Freeing either waits for the whole GPU and stalls
/// other threads' launches, and allocating pinned memory takes longer than most launches.
class Pool {
 public:
  struct Piece {
    std::byte* data = nullptr;
    std::size_t bytes = 0;
  };

  explicit Pool(Space space) : space_(space) {}

  /// The most that a pool keeps once it is trimmed.
  [[nodiscard]] std::size_t bound() const {
    return space_ == Space::device ? std::size_t{1} << 30U : std::size_t{256} << 20U;
  }

  /// At least `bytes`, from the pool or from CUDA. Null if CUDA is out of memory.
  Piece take(std::size_t bytes);
  /// Makes no CUDA call.
  void give(Piece piece) noexcept;
  [[nodiscard]] std::size_t held() const;
  /// Frees pieces, the largest first, until at most `bytes` are held.
  void trim(std::size_t bytes) noexcept;

 private:
  Space space_;
  mutable std::mutex mutex_;
  std::multimap<std::size_t, std::byte*> pieces_;
  std::size_t held_ = 0;
};

}  // namespace holdfast::detail::cuda
