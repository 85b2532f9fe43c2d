// What pictures, explanations and profiles say about nodes and edges.
#pragma once

#include <unordered_map>

#include "ir/plan.hpp"
#include "order/footprint.hpp"

namespace holdfast::detail::inspect {

struct Reason {
  std::string brief;  // for a label
  std::string full;
};

/// Says why one step of a plan as written comes after another.
class Reasons {
 public:
  explicit Reasons(const ir::Recording& recording) : recording_(recording) {}
  Reason why(const ir::Step& earlier, const ir::Step& later);

 private:
  const order::Footprint& footprint(ir::Id node);

  const ir::Recording& recording_;
  std::unordered_map<ir::Id, order::Footprint> footprints_;
};

/// The schedules as written, without the edges that others imply.
std::vector<ir::Schedule> essential_schedules(const ir::Plan& plan);

/// The kind of a step after optimisation, and the names of its nodes.
std::string step_kind(const ir::Recording& recording, const ir::Step& step);
std::string step_name(const ir::Recording& recording, const ir::Step& step);

/// A node's shape or size, and its priority. May be empty.
std::string details_of(const ir::Recording& recording, ir::Id node);

}  // namespace holdfast::detail::inspect
