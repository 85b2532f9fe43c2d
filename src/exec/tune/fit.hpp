// Whether a plan is still the one to run, after nodes were switched or sizes set.
#pragma once

#include "ir/rewrite.hpp"

namespace holdfast::detail::exec {

enum class Fit : std::uint8_t {
  none,   ///< a rewrite's proof is void, or a node that it lacks is on
  loose,  ///< it is right, but a launch is far from the size that it was made for
  exact,
};

/// What one plan takes for granted.
class Premises {
 public:
  /// `plan` must outlive this.
  explicit Premises(const ir::Plan& plan);

  [[nodiscard]] bool depend_on(ir::Id param) const { return are_sizes_[param]; }
  void note_switch() { has_its_nodes_.reset(); }
  /// Allocates nothing.
  Fit fit(const ir::State& state);

 private:
  struct Size {
    ir::Id node;
    std::uint64_t threads;
  };

  const ir::Plan& plan_;
  std::vector<const ir::Rewrite*> rewrites_;
  std::vector<const ir::Rewrite*> sized_;  // those with shapes or params
  std::vector<Size> sizes_;                // of the launches whose shapes follow params
  std::vector<bool> are_sizes_;            // of each param
  std::optional<bool> has_its_nodes_;
};

}  // namespace holdfast::detail::exec
