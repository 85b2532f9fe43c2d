#pragma once

#include <map>
#include <mutex>
#include <vector>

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
  [[nodiscard]] bool is_too_full() const;
  /// Frees the exported pieces, and others, the largest first, until at most `bytes` are held.
  void trim(std::size_t bytes) noexcept;

  /// Notes that another library has this address, if it is in any pool's piece. That may have work
  /// queued on any stream when it lets go, so the piece is not used again. It is freed with others,
  /// since only freeing waits for all streams without breaking a capture.
  static void note_export(const void* address);

 private:
  Space space_;
  mutable std::mutex mutex_;
  std::multimap<std::size_t, std::byte*> pieces_;
  std::size_t held_ = 0;
  std::vector<std::byte*> exported_;
  std::size_t exported_weight_ = 0;
};

}  // namespace holdfast::detail::cuda
