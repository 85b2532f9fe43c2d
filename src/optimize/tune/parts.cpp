#include "optimize/tune/parts.hpp"

#include <algorithm>
#include <sstream>

#include "ir/fused_kernel.hpp"
#include "kernel/flow.hpp"
#include "optimize/recipes.hpp"
#include "optimize/slots.hpp"

namespace holdfast::detail::optimize {
namespace {

using ir::Id;
using ir::Step;

constexpr std::size_t most_parts = 4;
constexpr std::size_t most_argument_bytes = 4000;

/// By the code that they run: a callee, or a fused kernel; and by what a rewrite of it is told.
using PartKey = std::tuple<const void*, ir::Geometry::Triple, bool, bool>;

struct Found : Part {
  Callee* callee = nullptr;
  const ir::FusedKernel* fused = nullptr;
};

std::optional<ir::Geometry> first_shape(const ir::Recording& recording, Id node) {
  const ir::Operation& operation = recording.operation(node);
  const ir::Launch launch = *operation.means<ir::Launch>();
  return launch.shape.given(launch.kernel, operation.in(recording), recording.initial_values);
}

ir::Geometry first_shape(const ir::Recording& recording, const ir::FusedKernel& fused) {
  std::uint64_t threads = 0;
  for (const ir::Slot& slot : fused.slots) {
    if (slot.index != ir::Slot::threads) continue;
    const ir::Geometry own = first_shape(recording, slot.node).value_or(fused.shape);
    threads = std::max(threads, ir::Geometry::volume(own.grid) * ir::Geometry::volume(own.block));
  }
  return fused.shape_for(threads);
}

class PartFinder {
 public:
  PartFinder(const ir::Plan& plan, Calls& calls)
      : plan_(plan), recording_(*plan.recording), calls_(calls) {}

  std::vector<Part> run(bool weighs) && {
    add_scope(0, 1);
    if (weighs)
      std::erase_if(found_, [&](const Found& part) {
        return part.work < cost::least_work_tuned || part.work < total_ / 20 ||
               part.work < cost::least_work_of_a_tuned_launch * rounds_[part.launches[0].scope] *
                               static_cast<double>(part.launches.size());
      });
    std::ranges::stable_sort(found_, std::greater{}, &Part::work);
    found_.resize(std::min(found_.size(), most_parts));
    std::vector<Callee*> callees;
    for (const Found& part : found_) {
      if (part.callee != nullptr) callees.push_back(part.callee);
    }
    calls_.pin_all(callees);
    std::vector<Part> parts;
    for (Found& part : found_) {
      if (find_facts(part) && (part.callee != nullptr ? find_lone(part) : find_fused(part)))
        parts.push_back(part);
    }
    return parts;
  }

 private:
  void add_scope(Id scope, double rounds) {
    constexpr double likely_rounds = 16;
    rounds_[scope] = rounds;
    for (Id i = 0; i < plan_.schedules[scope].size(); ++i) {
      const Step& step = plan_.schedules[scope][i];
      total_ += rounds * cost::of_a_launch;
      if (const auto* fused = std::get_if<Step::Fused>(&step.form))
        add_fused(scope, i, *fused->rewrite);
      if (!step.is<Step::Single>()) continue;
      const ir::Operation& operation = recording_.operation(step.members[0]);
      if (operation.means<ir::Launch>()) add_lone(scope, i);
      for (const ir::Body& body : operation.bodies) add_scope(body.scope, rounds * likely_rounds);
    }
  }

  Found& add(const void* code, Part::Launch launch, std::size_t cost_of_thread,
             std::size_t cost_of_all) {
    const Step& step = plan_.schedules[launch.scope][launch.step];
    const auto [number, is_new] = numbers_.try_emplace(
        {code, launch.shape.block, step.prologue != rewrite::Prologue::none, launch.scope == 0},
        found_.size());
    Found& part = is_new ? found_.emplace_back() : found_[number->second];
    const double work = rounds_[launch.scope] * static_cast<double>(cost_of_all);
    part.work += work;
    total_ += work;
    part.cost = std::max(part.cost, cost_of_thread);
    part.launches.push_back(std::move(launch));
    return part;
  }

  void add_lone(Id scope, Id step) {
    constexpr std::size_t likely_if_unbounded = 20 * cost::of_a_launch;
    const Id node = plan_.schedules[scope][step].members[0];
    Call* const call = calls_.of(node);
    const auto shape = first_shape(recording_, node);
    if (call == nullptr || !call->is_understood() || !shape || shape->empty()) return;
    const std::size_t own = call->cost == cost::unbounded ? likely_if_unbounded
                                                          : std::max(call->cost, cost::of_a_thread);
    const std::uint64_t threads = ir::Geometry::volume(shape->grid) * call->grid.block_size();
    Found& part = add(call->callee, {scope, step, *shape, call->fit == Call::Fit::constant}, own,
                      cost::of_all_threads(own, threads));
    part.callee = call->callee;
    part.name = call->callee->kernel->name;
  }

  void add_fused(Id scope, Id step, const ir::FusedKernel& fused) {
    const ir::Geometry shape = first_shape(recording_, fused);
    std::size_t own = 0;
    for (const Step& one : fused.steps) own += calls_.of(one)->cost;
    Found& part =
        add(fused.kernel.get(), {scope, step, shape, fused.shapes.empty()}, own, fused.cost);
    if (std::exchange(part.fused, &fused) != nullptr) return;
    const auto computes = [&](const Step& one) { return !calls_.of(one)->is_assignment; };
    const auto first = std::ranges::find_if(fused.steps, computes);
    const std::string title = recording_.operation(first->members[0]).title();
    part.name = title.substr(title.find(' ') + 1) +
                (fused.steps.size() > 1 ? core::cat(" and ", fused.steps.size() - 1, " more") : "");
  }

  std::shared_ptr<const ir::LoneCall> call_of(const Step& step) {
    const Id node = step.members[0];
    const Call& call = *calls_.of(node);
    ir::LoneCall own;
    own.steps = {{.members = {node}}};
    add_assumptions(calls_, own, node, call);
    own.shapes.clear();
    for (std::size_t i = 0; i < call.arguments.size(); ++i) {
      const ptx::Symbol* const variable = call.variable(i);
      own.slots.push_back({node, i, calls_.operands(node)[i], call.types[i],
                           variable != nullptr ? std::string(variable->name) : ""});
    }
    return std::make_shared<const ir::LoneCall>(std::move(own));
  }

  /// All of a buffer, so that no window or index can lead out of it.
  [[nodiscard]] std::optional<ir::Access> memory_of(const ir::Slot& slot) const {
    if (!slot.variable.empty()) {
      const code::Code& code = *recording_.operation(slot.node).means<ir::Launch>()->kernel.code;
      return ir::access_of(code, {code.number_of(slot.variable)});
    }
    const auto* view = std::get_if<ir::View>(&slot.operand);
    if (view == nullptr) return std::nullopt;
    ir::Access whole = whole_of(recording_, view->buffer);
    whole.space = calls_.access(*view).space;
    return whole;
  }

  static std::vector<std::optional<std::uint8_t>> bytes_of(const ir::Slot& slot) {
    const auto* value = std::get_if<Value>(&slot.operand);
    if (value == nullptr || slot.index == ir::Slot::threads || !slot.variable.empty() ||
        slot.type->kind == Kind::floating)
      return {};
    std::vector<std::uint8_t> bytes(slot.type->size);
    if (!core::convert(*value, *slot.type, bytes.data())) return {};
    return {bytes.begin(), bytes.end()};
  }

  /// Keeps of the facts what holds for this launch too.
  void weaken(rewrite::LaunchFacts& facts, std::span<const ir::Slot> slots, bool is_first) const {
    const std::span own = std::span(facts.parameters).last(slots.size());
    std::vector<std::optional<ir::Access>> memories;
    for (std::size_t i = 0; i < slots.size(); ++i) {
      const auto bytes = bytes_of(slots[i]);
      if (is_first) own[i].bytes = bytes;
      for (std::size_t at = 0; at < own[i].bytes.size(); ++at) {
        if (at >= bytes.size() || bytes[at] != own[i].bytes[at]) own[i].bytes[at].reset();
      }
      const auto memory = memories.emplace_back(memory_of(slots[i]));
      if (!memory) continue;
      if (is_first) own[i].memory = i;
      facts.has_huge_buffer = facts.has_huge_buffer || (memory->end - memory->begin) >> 32U != 0;
      for (std::size_t other = 0; other < i; ++other) {
        if (!memories[other] || !memories[other]->overlaps(*memory)) continue;
        const auto old = own[i].memory, kept = own[other].memory;
        for (auto& parameter : own)
          parameter.memory = parameter.memory == old ? kept : parameter.memory;
      }
    }
  }

  /// These return whether it can be rewritten.
  bool find_facts(Found& part) {
    constexpr std::size_t before_slots = 2;  // of a fused kernel
    rewrite::LaunchFacts& facts = part.facts;
    facts.block = part.launches[0].shape.block;
    facts.grid = part.launches[0].shape.grid;
    for (Part::Launch& launch : part.launches) {
      const Step& step = plan_.schedules[launch.scope][launch.step];
      if (part.callee != nullptr) launch.call = call_of(step);
      const std::vector<ir::Slot>& slots =
          launch.call ? launch.call->slots : std::get<Step::Fused>(step.form).rewrite->slots;
      std::size_t bytes = 0;
      for (const ir::Slot& slot : slots) bytes += core::round_up(slot.type->size, 16);
      if (bytes > most_argument_bytes) return false;
      facts.parameters.resize(slots.size() + (launch.call ? 0 : before_slots));
      weaken(facts, slots, &launch == part.launches.data());
      if (!launch.has_constant_shape || launch.shape.grid != facts.grid) facts.grid.reset();
    }
    return true;
  }

  bool find_lone(Found& part) {
    const analysis::KernelInfo* const pinned = calls_.pinned(*part.callee);
    if (pinned == nullptr) return false;
    part.code = [=] { return pinned->function; };
    part.origin = pinned->origin;
    part.size = pinned->size;
    part.has_loop = pinned->has_loop;
    part.may_be_reshaped = pinned->may_be_reshaped;
    return true;
  }

  bool find_fused(Found& part) {
    rewrite::FusionPlan source = calls_.fusion_plans.at(part.fused->kernel.get());
    source.waits = false;
    source.shows_shapes = true;
    const std::vector<bool> are_buffers = part.facts.are_buffers();
    part.code = [=] { return std::make_shared<const kernel::Function>(fused(source)); };
    part.origin = RecipeKey::of("fused part", source, are_buffers);
    const auto describe = [&] {
      const analysis::KernelInfo info(part.code(), are_buffers);
      return info.obstacle.empty()
                 ? core::cat(info.size, ' ', +info.has_loop, ' ', +info.may_be_reshaped)
                 : "";
    };
    std::istringstream answer(
        calls_.remembered(part.origin, [&] { return kernel::unless_unsupported(describe); }));
    return !(answer >> part.size >> part.has_loop >> part.may_be_reshaped).fail();
  }

  const ir::Plan& plan_;
  const ir::Recording& recording_;
  Calls& calls_;
  std::vector<Found> found_;
  std::map<PartKey, std::size_t> numbers_;
  std::map<Id, double> rounds_;  // that each scope is likely to run
  double total_ = 0;
};

}  // namespace

std::vector<Part> find_busy_parts(const ir::Plan& plan, Calls& calls, const Goal& goal) {
  return PartFinder(plan, calls).run(goal.weighs_parts);
}

}  // namespace holdfast::detail::optimize
