// Goes through a graph in the order of a launch, and gathers what is proved of each node.
#include <set>

#include "check/check.hpp"
#include "check/scratch.hpp"
#include "core/trace_range.hpp"

namespace holdfast::detail::check {
namespace {

std::string doubt_about(const Defendant& defendant, const ptx::Doubts& doubts) {
  using enum ptx::Doubts::Cause;
  if (doubts.cause == length) return "it does too much to follow to the end";
  if (doubts.cause != none) {
    return core::cat(doubts.cause == index ? "an index into" : "whether it accesses", " argument ",
                     doubts.argument + 1,
                     " depends on data, or on what Holdfast does not work out");
  }
  return defendant.listing.blind_spot.empty() ? defendant.origins.problem
                                              : defendant.listing.blind_spot;
}

class Prover {
 public:
  Prover(const ir::Recording& recording, code::Architecture gpu, Deriving deriving)
      : modules(gpu), recording_(recording), docket_(recording, modules, deriving) {
    list_scope(0, {});
    docket_.judge_all();
    ScratchWatch scratch(recording, docket_);
    for (const Visit& visit : visits_) {
      if (visit.entry.shared != nullptr) take_verdict(visit.node, visit.entry);
      for (const Mistake& mistake : scratch.follow(visit.node, visit.entry.shared)) {
        if (!visit.may_come_late) add(visit.node, mistake);
      }
    }
  }

  Modules modules;
  std::vector<Mistake> mistakes;
  Gaps gaps;

 private:
  struct Visit {
    Id node;
    Docket::Entry entry;
    bool may_come_late;
  };
  struct Nesting {
    bool in_loop = false;
    /// Whether it may first run in a later round of a loop, after the nodes that follow it.
    bool may_come_late = false;
  };

  void list_scope(Id scope, Nesting nesting) {
    for (const Id node : recording_.scopes[scope].sequence) {
      const ir::Operation& operation = recording_.operation(node);
      const auto launch = operation.means<ir::Launch>();
      Docket::Entry entry = launch ? docket_.add(node, *launch) : Docket::Entry{};
      if (operation.traits().work == ir::Work::replays) entry.problem = unseen_kernels;
      if (!entry.problem.empty()) gaps.emplace_back(node, entry.problem);
      visits_.push_back({node, std::move(entry), nesting.may_come_late});

      const bool repeats = operation.means<ir::Repetition>().has_value();
      const auto count = repeats ? docket_.first_value(operation.operands[1]) : std::nullopt;
      if (std::uint64_t rounds = 0;
          count && core::convert(*count, *type_of<std::uint64_t>, &rounds) && rounds == 0)
        continue;
      for (const ir::Body& body : operation.bodies) {
        list_scope(body.scope, {nesting.in_loop || repeats || body.ends_by_flag,
                                nesting.may_come_late || (nesting.in_loop && !repeats)});
      }
    }
  }

  void add(Id node, Mistake mistake) {
    mistake.node = node;
    mistake.view = recording_.operation(node).view(mistake.argument);
    mistake.view_bytes = docket_.first_view(mistake.view).value_or(mistake.view).bytes;
    mistakes.push_back(std::move(mistake));
  }

  void take_verdict(Id node, const Docket::Entry& entry) {
    const auto& [trial, verdict] = *entry.shared;
    if (std::string doubt = doubt_about(*trial.defendant, verdict.doubts); !doubt.empty())
      gaps.emplace_back(node, std::move(doubt));
    for (const Mistake& mistake : verdict.mistakes) add(node, mistake);
    if (verdict.collisions.empty()) return;
    std::vector<std::string> values;
    values.reserve(entry.arguments.size());
    for (const ptx::Argument& argument : entry.arguments) values.push_back(argument.value);
    const auto [known, fresh] = races_.try_emplace({entry.shared, std::move(values)});
    if (fresh) known->second = races_in(trial, verdict, entry.arguments);
    for (const Mistake& race : known->second) add(node, race);
    if (known->second.empty() && (gaps.empty() || gaps.back().first != node))
      gaps.emplace_back(node, "two blocks store to one address, but perhaps the same value");
  }

  /// One for each argument at most.
  std::vector<Mistake> races_in(const Trial& trial, const Verdict& verdict,
                                std::span<const ptx::Argument> arguments) {
    constexpr std::int64_t steps_for_a_collision = 1U << 17U;
    std::vector<std::uint64_t> addresses;
    addresses.reserve(trial.rights.size());
    for (const Rights& rights : trial.rights)
      addresses.push_back((rights.neighbour + 1) * ptx::buffer_start +
                          static_cast<std::uint64_t>(rights.distance));
    std::vector<Mistake> races;
    for (const ptx::Collision& one : verdict.collisions) {
      if (steps_left_ <= 0 || std::ranges::count(races, one.argument, &Mistake::argument) > 0)
        continue;
      std::int64_t budget = steps_for_a_collision;
      const bool differ = stores_differ(trial.defendant->listing, trial.defendant->origins,
                                        trial.grid, arguments, addresses, one, budget);
      steps_left_ -= steps_for_a_collision - budget;
      if (!differ) continue;
      races.push_back({.kind = Mistake::Kind::race,
                       .argument = static_cast<Id>(one.argument),
                       .offset = one.offset,
                       .bytes = one.bytes,
                       .writes = true,
                       .grid = trial.grid,
                       .thread = one.first,
                       .rival = one.second,
                       .statement = one.statement});
    }
    return races;
  }

  const ir::Recording& recording_;
  Docket docket_;
  std::vector<Visit> visits_;
  std::map<std::pair<const Docket::Case*, std::vector<std::string>>, std::vector<Mistake>> races_;
  std::int64_t steps_left_ = 1U << 20U;
};

}  // namespace

std::vector<Finding> findings(const ir::Plan& written, code::Architecture gpu) {
  const core::TraceRange range("check");
  const ir::Recording& recording = *written.recording;
  Prover prover(recording, gpu, Deriving::yes);
  std::map<const ptx::Function*, std::vector<std::string>> places;
  std::set<std::string> said;
  std::vector<Finding> found;
  for (const Mistake& mistake : prover.mistakes) {
    std::string_view place;
    if (const auto launch = recording.operation(mistake.node).means<ir::Launch>()) {
      const ptx::Function& function = prover.modules.function_of(launch->kernel);
      std::vector<std::string>& own = places[&function];
      if (own.empty()) own = prover.modules.places_in(launch->kernel, function);
      place = own[mistake.statement];
    }
    if (const auto [message, fresh] = said.insert(message_for(recording, mistake, place)); fresh)
      found.push_back({*message});
  }
  return found;
}

Outlook outlook(const ir::Plan& written, code::Architecture gpu) {
  Prover prover(*written.recording, gpu, Deriving::no);
  std::ranges::sort(prover.gaps);
  return {prover.mistakes.size(), std::move(prover.gaps)};
}

}  // namespace holdfast::detail::check
