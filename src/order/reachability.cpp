#include "order/reachability.hpp"

#include <algorithm>
#include <numeric>

namespace holdfast::detail::order {

Reachability::Reachability(const Schedule& steps) : steps_(steps), labels_(steps.size()) {
  for (Id i = 0; i < steps.size(); ++i) {
    for (const Id earlier : steps[i].after) {
      labels_[i].depth = std::max(labels_[i].depth, labels_[earlier].depth + 1);
    }
  }
  for (std::size_t i = steps.size(); i-- > 0;) {
    for (const Id earlier : steps[i].after) {
      labels_[earlier].height = std::max(labels_[earlier].height, labels_[i].height + 1);
    }
  }
  cover_with_paths();

  for (Id i = 0; i < steps.size(); ++i) {
    Meeting& behind = labels_[i].behind = labels_[i].ahead = {labels_[i].path, i};
    for (const Id earlier : steps[i].after) {
      const Meeting other = labels_[earlier].behind;
      if (other.path < behind.path || (other.path == behind.path && other.step > behind.step)) {
        behind = other;
      }
    }
  }
  for (std::size_t i = steps.size(); i-- > 0;) {
    const Meeting other = labels_[i].ahead;
    for (const Id earlier : steps[i].after) {
      Meeting& ahead = labels_[earlier].ahead;
      if (other.path < ahead.path || (other.path == ahead.path && other.step < ahead.step)) {
        ahead = other;
      }
    }
  }
}

void Reachability::cover_with_paths() {
  std::vector<Id> deepest_first(steps_.size());
  std::iota(deepest_first.rbegin(), deepest_first.rend(), Id{0});
  std::ranges::stable_sort(deepest_first, std::greater{}, [&](Id i) { return labels_[i].depth; });
  Id paths = 0;
  for (const Id end : deepest_first) {
    if (labels_[end].path != none) continue;
    for (Id step = end; step != none;) {
      labels_[step].path = paths;
      Id next = none;
      for (const Id earlier : steps_[step].after) {
        if (labels_[earlier].path != none) continue;
        if (next == none || labels_[earlier].depth > labels_[next].depth) next = earlier;
      }
      step = next;
    }
    ++paths;
  }
}

bool Reachability::possibly(Id from, Id to) const {
  return from < to && labels_[from].depth < labels_[to].depth &&
         labels_[from].height > labels_[to].height;
}

bool Reachability::surely(Id from, Id to) const {
  const auto in_order = [](Meeting first, Meeting second) {
    return first.path == second.path && first.step <= second.step;
  };
  const Label& a = labels_[from];
  const Label& b = labels_[to];
  return a.path == b.path || in_order(a.ahead, b.behind) || in_order({a.path, from}, b.behind) ||
         in_order(a.ahead, {b.path, to}) || std::ranges::binary_search(steps_[to].after, from);
}

/// Looks for a path of two edges or more.
bool Reachability::search(Id from, Id to, std::size_t budget) {
  ++visit_;
  open_.assign(1, to);
  while (!open_.empty()) {
    const std::vector<Id>& after = steps_[open_.back()].after;
    open_.pop_back();
    for (auto earlier = after.rbegin(); earlier != after.rend() && *earlier > from; ++earlier) {
      if (budget-- == 0) return false;
      if (labels_[*earlier].visit == visit_ || !possibly(from, *earlier)) continue;
      if (surely(from, *earlier)) return true;
      labels_[*earlier].visit = visit_;
      open_.push_back(*earlier);
    }
  }
  return false;
}

bool Reachability::reaches(Id from, Id to, std::size_t budget) {
  return possibly(from, to) && (surely(from, to) || search(from, to, budget));
}

bool Reachability::is_implied(Id from, Id to, std::size_t budget) {
  return labels_[from].depth + 1 < labels_[to].depth &&
         labels_[from].height > labels_[to].height + 1 && search(from, to, budget);
}

}  // namespace holdfast::detail::order
