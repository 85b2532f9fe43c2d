// What pictures, explanations and profiles say about nodes and edges.
#pragma once

#include <unordered_map>

#include "plan/footprint.hpp"
#include "plan/plan.hpp"

namespace holdfast::inspect {

/// A node's shape or size, such as "grid 4 x block 256" or "1.5 KiB". May be empty.
std::string details(const plan::Recording& recording, plan::Id node);

struct Reason {
  std::string brief;  // for a label
  std::string full;
};

/// Says why one step of a plan as written comes after another.
class Reasons {
 public:
  explicit Reasons(const plan::Recording& recording) : recording_(recording) {}
  Reason why(const plan::Step& earlier, const plan::Step& later);

 private:
  const plan::Footprint& footprint(plan::Id node);

  const plan::Recording& recording_;
  std::unordered_map<plan::Id, plan::Footprint> footprints_;
};

/// What a body is to its branch or loop: "then", "case 2", "body".
std::string role_of_body(const plan::Control& control, std::size_t index);

/// The schedules as written, without the edges that others imply.
std::vector<plan::Schedule> essential_schedules(const plan::Plan& plan);

/// The kind of a step after optimisation, and the names of its nodes.
std::string step_kind(const plan::Recording& recording, const plan::Step& step);
std::string step_name(const plan::Recording& recording, const plan::Step& step);

}  // namespace holdfast::inspect
