// The reductions of a run's steps are put off, and many of them then share a launch.
#pragma once

#include "ir/tiling.hpp"
#include "optimize/tile/stencil_chain.hpp"
#include "rewrite/reduction/tails.hpp"

namespace holdfast::detail::optimize {

/// Whether the tails of two parts must run in turn.
bool must_take_turns(Calls& calls, const StencilChain::Part& a, const StencilChain::Part& b);

/// The tails whose heads have run. All their kernels have their rounding stated.
class PendingTails {
 public:
  explicit PendingTails(Calls& calls) : calls_(calls) {}

  /// Whether those of these parts had better wait until these have run.
  [[nodiscard]] bool is_too_full_for(std::span<const StencilChain::Part> parts) const;
  /// Where the next one's values go.
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  void add(const StencilChain::Part& part);

  /// Leaves none. Adds their launches, without kernels, and a text for each.
  void flush(bool waits, std::vector<ir::Tiling::Kernel>& launches,
             std::vector<rewrite::Tails>& texts);

 private:
  struct Tail {
    StencilChain::Part part;
    std::size_t handover;
  };
  using Batch = std::vector<Tail>;

  [[nodiscard]] std::size_t bytes_of(const StencilChain::Part& part) const;

  Calls& calls_;
  std::vector<Batch> batches_;
  std::size_t bytes_ = 0;
  std::size_t count_ = 0;
};

}  // namespace holdfast::detail::optimize
