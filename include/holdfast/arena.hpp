#pragma once

#include <holdfast/detail/handle.hpp>

#include <utility>

namespace holdfast {
namespace detail::exec {
class SharedScratch;
}

/// Device memory for the scratch of several execs, whose launches then run one after another, on
/// whatever streams. Copies share it, and each exec keeps it alive.
class Arena {
 public:
  /// Allocates in the current context. Throws `CudaError`.
  explicit Arena(std::size_t bytes, detail::Where where = detail::Where::current());

  /// In bytes; 0 after a move.
  [[nodiscard]] std::size_t size() const noexcept;

 private:
  friend detail::Internals;
  std::shared_ptr<detail::exec::SharedScratch> inside_;
};

namespace detail {

/// A share of an arena, or of none. Unlike `std::optional<Arena>`, an empty one can be `constexpr`.
class ArenaShare {
 public:
  constexpr ArenaShare() = default;
  ArenaShare(const Arena& arena) : arena_(new Arena(arena)) {}
  constexpr ArenaShare(const ArenaShare& other)
      : arena_(other.arena_ != nullptr ? new Arena(*other.arena_) : nullptr) {}
  constexpr ArenaShare& operator=(ArenaShare other) noexcept {
    std::swap(arena_, other.arena_);
    return *this;
  }
  constexpr ~ArenaShare() {
    if (arena_ != nullptr) delete arena_;  // NOLINT(readability-delete-null-pointer): for constexpr
  }

  [[nodiscard]] constexpr const Arena* get() const { return arena_; }

 private:
  const Arena* arena_ = nullptr;
};

}  // namespace detail
}  // namespace holdfast
