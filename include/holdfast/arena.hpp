#pragma once

#include <holdfast/detail/handle.hpp>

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
  friend detail::Access;
  std::shared_ptr<detail::exec::SharedScratch> inside_;
};

namespace detail {

/// Refers to an arena, or to none.
struct ArenaReference {
  constexpr ArenaReference() = default;
  constexpr ArenaReference(const Arena& given) : arena(&given) {}
  const Arena* arena = nullptr;
};

}  // namespace detail
}  // namespace holdfast
