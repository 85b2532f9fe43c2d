// A copy or memset node runs on another engine than kernels do, and the hand-over costs more than a
// small transfer itself. As a kernel it has no hand-over, can carry its neighbours along, and can
// be part of an overlapped chain.
#include <gsl/assert>

#include <algorithm>
#include <map>
#include <numeric>

#include "optimize/passes.hpp"
#include "order/schedule.hpp"

namespace holdfast::detail::optimize {
namespace {

constexpr std::size_t largest_transfer = 256U << 10U;
constexpr std::size_t largest_merged = 512U << 10U;
constexpr std::size_t largest_in_a_chain = 16U << 10U;
constexpr std::size_t likely_in_a_window = 24U << 10U;

class Gatherer {
 public:
  Gatherer(const ir::Recording& recording, Schedule& steps)
      : recording_(recording), steps_(steps) {}

  void run() {
    bool any = false;
    for (Step& step : steps_) {
      if (!step.is<Step::Single>() || !is_small(recording_.operation(step.members[0]))) continue;
      step.form = Step::Transfers{};
      any = true;
    }
    if (!any) return;
    merge_alike(successors());
    move_into_chains();
    reduce(steps_);
    std::vector<std::vector<Id>> predecessors(steps_.size());
    for (Id i = 0; i < steps_.size(); ++i) {
      if (is_transfer(i)) predecessors[i] = steps_[i].after;
    }
    if (merge_alike(predecessors)) reduce(steps_);
  }

 private:
  [[nodiscard]] bool on_device(const ir::View& view) const {
    return recording_.buffers[view.buffer].space == Space::device;
  }

  [[nodiscard]] bool is_small(const ir::Operation& operation) const {
    if (!operation.means<ir::Assignment>() || !operation.stays.empty()) return false;
    const ir::View& to = operation.view(0);
    if (to.bytes == 0 || (to.bytes > largest_transfer && !ir::has_window(operation.operands)))
      return false;
    // CUDA does not promise that a kernel's stores reach the cache of __constant__ variables.
    if (recording_.buffers[to.buffer].may_be_variable()) return false;
    return is_copy(operation) ? on_device(to) || on_device(operation.view(1))
                              : sizeof(std::uint64_t) % recording_.element(to).size == 0;
  }

  [[nodiscard]] bool is_transfer(Id step) const { return steps_[step].is<Step::Transfers>(); }

  [[nodiscard]] std::size_t bytes(Id step) const {
    std::size_t total = 0;
    for (const Id node : steps_[step].members) {
      const ir::View& to = recording_.operation(node).view(0);
      total += to.window ? std::min(to.bytes, likely_in_a_window) : to.bytes;
    }
    return total;
  }

  /// Of transfers only.
  [[nodiscard]] std::vector<std::vector<Id>> successors() const {
    std::vector<std::vector<Id>> lists(steps_.size());
    for (Id i = 0; i < steps_.size(); ++i) {
      for (const Id earlier : steps_[i].after) {
        if (is_transfer(earlier)) lists[earlier].push_back(i);
      }
    }
    return lists;
  }

  /// Steps with the same predecessors, or the same successors, have no path between them, so they
  /// can run as one.
  bool merge_alike(const std::vector<std::vector<Id>>& neighbours) {
    struct Batch {
      Id leader;
      std::size_t segments = 0;
      std::size_t bytes = 0;
    };
    std::map<std::pair<std::vector<Id>, std::optional<int>>, Batch> batches;
    std::vector<Id> leaders(steps_.size());
    std::iota(leaders.begin(), leaders.end(), Id{0});
    for (Id i = 0; i < steps_.size(); ++i) {
      if (!is_transfer(i)) continue;
      Batch& batch =
          batches.try_emplace({neighbours[i], priority_of(recording_, steps_[i])}, Batch{i})
              .first->second;
      if (batch.segments + steps_[i].members.size() > Step::Transfers::most ||
          batch.bytes + bytes(i) > largest_merged) {
        batch = {i};
      }
      batch.segments += steps_[i].members.size();
      batch.bytes += bytes(i);
      leaders[i] = batch.leader;
    }
    const std::size_t before = steps_.size();
    order::merge_steps(steps_, leaders);
    return steps_.size() != before;
  }

  [[nodiscard]] bool is_tiny(Id step) const {
    if (!is_transfer(step) || bytes(step) > largest_in_a_chain) return false;
    bool crosses_the_bus = false;
    for (const Id node : steps_[step].members) {
      ir::for_each<ir::View>(recording_.operation(node).operands, [&](const ir::View& view) {
        crosses_the_bus = crosses_the_bus || !on_device(view);
      });
    }
    return !crosses_the_bus;
  }

  /// A fork and a join cost more than a tiny transfer, so one on a side branch goes in line, just
  /// before the step that needs it.
  void move_into_chains() {
    const std::vector<Id> waiting = order::count_successors(steps_);
    std::vector<std::pair<Id, Id>> edges;
    for (const Step& step : steps_) {
      if (step.after.size() != 2) continue;
      for (const auto& [side, main] :
           {std::pair{step.after[0], step.after[1]}, {step.after[1], step.after[0]}}) {
        if (is_tiny(side) && waiting[side] == 1 && !is_transfer(main))
          edges.emplace_back(main, side);
      }
    }
    for (const auto& [main, side] : edges) steps_[side].after.push_back(main);
    const bool acyclic = order::sort_steps(steps_).empty();
    Ensures(acyclic);
  }

  const ir::Recording& recording_;
  Schedule& steps_;
};

}  // namespace

Plan gather_transfers(Plan plan) {
  std::size_t nodes = 0;
  std::size_t kernels = 0;
  for (Schedule& steps : plan.schedules) {
    Gatherer(*plan.recording, steps).run();
    for (const Step& step : steps) {
      if (!step.is<Step::Transfers>()) continue;
      nodes += step.members.size();
      ++kernels;
    }
  }
  if (kernels > 0) {
    plan.notes.push_back(core::cat("gather transfers: ", nodes,
                                   nodes == 1 ? " small copy or fill" : " small copies and fills",
                                   " became ", core::counted(kernels, "kernel")));
  }
  return plan;
}

}  // namespace holdfast::detail::optimize
