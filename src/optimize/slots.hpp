#pragma once

#include "ir/rewrite.hpp"
#include "optimize/calls.hpp"
#include "rewrite/moving.hpp"

namespace holdfast::detail::optimize {

/// Gathers the parameters of a kernel that stands for several calls. Arguments that always have the
/// same value share one.
class Slots {
 public:
  explicit Slots(const Calls& calls) : calls_(calls) {}

  enum class Sharing : bool { never, allowed };

  std::size_t for_argument(ir::Id node, const Call& call, std::size_t argument,
                           Sharing sharing = Sharing::allowed);
  /// For the number of threads that a node's shape has at each launch.
  std::size_t for_threads(ir::Id node);
  std::size_t for_number(ir::Id node, std::uint32_t number);

  std::vector<ir::Slot> sources;
  std::vector<rewrite::Slot> sizes;

 private:
  std::size_t add(ir::Slot slot);

  const Calls& calls_;
};

/// Notes what a rewrite takes a node's shape and pointers to be, unless those are constant.
void add_assumptions(const Calls& calls, ir::Rewrite& rewrite, ir::Id node, const Call& call);

}  // namespace holdfast::detail::optimize
