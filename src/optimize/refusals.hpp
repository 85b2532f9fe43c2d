#pragma once

#include <set>

#include "ir/recording.hpp"

namespace holdfast::detail::optimize {

/// Why a node does not join those before it.
struct Refusal {
  std::string_view why{};
  ir::Id culprit = ir::none;       // the node that "it" is
  std::optional<ir::View> view{};  // the buffer at issue
};

/// A pass's reasons for `explain`, once for each pair of kernels.
class Refusals {
 public:
  Refusals(const ir::Recording& recording, std::string_view pass)
      : recording_(recording), pass_(pass) {}

  void add(ir::Id earlier, ir::Id later, const Refusal& refusal);

  std::vector<std::string> lines;

 private:
  const ir::Recording& recording_;
  std::string_view pass_;
  std::set<std::tuple<const void*, const void*, std::string_view>> seen_;
};

}  // namespace holdfast::detail::optimize
