#include "order/schedule.hpp"

#include <gsl/assert>
#include <gsl/narrow>

#include <algorithm>

namespace holdfast::detail::order {
namespace {

void tidy(std::vector<Id>& after) {
  if (after.size() < 2) return;
  std::ranges::sort(after);
  after.erase(std::unique(after.begin(), after.end()), after.end());
}

/// Keeps the steps listed in `order`, in that order. No edge may name another.
void rearrange(Schedule& steps, const std::vector<Id>& order) {
  std::vector<Id> position(steps.size(), none);
  for (Id i = 0; i < order.size(); ++i) position[order[i]] = i;
  Schedule arranged;
  arranged.reserve(order.size());
  for (const Id old : order) {
    Step& step = arranged.emplace_back(std::move(steps[old]));
    for (Id& earlier : step.after) earlier = position[earlier];
    tidy(step.after);
  }
  steps = std::move(arranged);
}

}  // namespace

std::vector<Id> sort_steps(Schedule& steps) {
  bool sorted = true;
  for (Id i = 0; i < steps.size(); ++i) {
    tidy(steps[i].after);
    sorted = sorted && (steps[i].after.empty() || steps[i].after.back() < i);
  }
  if (sorted) return {};

  enum Mark : std::uint8_t { unseen, open, placed };
  std::vector<Mark> marks(steps.size(), unseen);
  std::vector<Id> order;
  std::vector<Id> trail;
  std::vector<std::size_t> next_edge(steps.size());
  for (Id root = 0; root < steps.size(); ++root) {
    if (marks[root] == unseen) trail.push_back(root);
    while (!trail.empty()) {
      const Id step = trail.back();
      marks[step] = open;
      if (next_edge[step] == steps[step].after.size()) {
        marks[step] = placed;
        order.push_back(step);
        trail.pop_back();
        continue;
      }
      const Id earlier = steps[step].after[next_edge[step]++];
      if (marks[earlier] == open) return {std::ranges::find(trail, earlier), trail.end()};
      if (marks[earlier] == unseen) trail.push_back(earlier);
    }
  }
  rearrange(steps, order);
  return {};
}

void splice_joins(Schedule& steps) {
  if (std::ranges::none_of(steps, &Step::is<Step::Join>)) return;
  // Going backwards, a join knows how many edges it has become by the time its turn comes.
  std::vector<std::size_t> fan_out(steps.size());
  std::vector<bool> spliced(steps.size());
  for (std::size_t i = steps.size(); i-- > 0;) {
    const std::size_t in = steps[i].after.size();
    spliced[i] = steps[i].is<Step::Join>() && in * fan_out[i] <= in + fan_out[i] + 16;
    for (const Id earlier : steps[i].after) fan_out[earlier] += spliced[i] ? fan_out[i] : 1;
  }
  std::vector<Id> kept;
  std::vector<Id> open;
  for (Id i = 0; i < steps.size(); ++i) {
    if (spliced[i]) continue;
    kept.push_back(i);
    open.assign(steps[i].after.begin(), steps[i].after.end());
    steps[i].after.clear();
    while (!open.empty()) {
      const Id earlier = open.back();
      open.pop_back();
      if (spliced[earlier]) {
        open.insert(open.end(), steps[earlier].after.begin(), steps[earlier].after.end());
      } else {
        steps[i].after.push_back(earlier);
      }
    }
  }
  rearrange(steps, kept);
}

void merge_steps(Schedule& steps, const std::vector<Id>& leaders) {
  std::vector<Id> kept;
  for (Id i = 0; i < steps.size(); ++i) {
    if (leaders[i] == i) kept.push_back(i);
  }
  if (kept.size() == steps.size()) return;
  Schedule merged(steps.size());
  for (Id i = 0; i < steps.size(); ++i) {
    Step& into = merged[leaders[i]];
    if (leaders[i] == i) into.form = steps[i].form;
    into.members.insert(into.members.end(), steps[i].members.begin(), steps[i].members.end());
    for (const Id earlier : steps[i].after) {
      if (leaders[earlier] != leaders[i]) into.after.push_back(leaders[earlier]);
    }
  }
  rearrange(merged, kept);
  const bool acyclic = sort_steps(merged).empty();
  Ensures(acyclic);
  steps = std::move(merged);
}

std::vector<Id> count_successors(const Schedule& steps) {
  std::vector<Id> counts(steps.size());
  for (const Step& step : steps) {
    for (const Id earlier : step.after) ++counts[earlier];
  }
  return counts;
}

std::size_t count_edges(const std::vector<Schedule>& schedules) {
  std::size_t edges = 0;
  for (const Schedule& steps : schedules) {
    for (const Step& step : steps) edges += step.after.size();
  }
  return edges;
}

}  // namespace holdfast::detail::order
