#pragma once

#include "exec/storage.hpp"
#include "lower/functions.hpp"

namespace holdfast::detail::exec {

/// Writes that must wait their turn behind earlier launches. Their bytes are kept in pinned memory
/// meanwhile, and many small ones travel in one kernel.
class Writes {
 public:
  explicit Writes(cuda::ContextPointer context) : context_(std::move(context)) {}

  [[nodiscard]] bool empty() const { return pending_.empty(); }
  [[nodiscard]] bool has_any_to_host() const { return any_to_host_; }
  /// Whether so many have gathered that they should not wait for a launch.
  [[nodiscard]] bool is_full() const;

  /// Returns where to put the bytes. `idle` says that no earlier write is in flight.
  std::byte* add(Backing to, bool idle);

  /// Queues all, in order. They stay pending, so after a failure this may be called again.
  void enqueue(cudaStream_t stream, lower::Functions& functions);

  /// Forgets the queued writes, and gives `retired` what must outlive them.
  void clear(std::vector<Owner>& retired);

 private:
  struct Write {
    Backing to;
    const std::byte* from;
  };

  cuda::ContextPointer context_;
  std::vector<Write> pending_;
  std::size_t pending_bytes_ = 0;
  bool any_to_host_ = false;
  std::shared_ptr<const cuda::Block> staging_;
  std::size_t staged_ = 0;
  std::vector<Owner> spent_;
};

}  // namespace holdfast::detail::exec
