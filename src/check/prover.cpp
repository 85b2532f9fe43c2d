#include "check/prover.hpp"

#include <gsl/narrow>

#include <algorithm>
#include <cstring>
#include <set>

#include "analysis/influence.hpp"
#include "check/rehearsal/rehearsal.hpp"
#include "check/scratch.hpp"
#include "compile/elementwise.hpp"
#include "core/trace_range.hpp"
#include "ir/fusion.hpp"

namespace holdfast::detail::check {
namespace {

std::string gap_in(const code::Kernel& stated, const CheckedKernel& checked,
                   const analysis::Unknowns& unknowns) {
  using enum analysis::Unknowns::Cause;
  constexpr std::string_view too_much = "it does too much to follow to the end";
  if (unknowns.cause != none) {
    return core::cat(unknowns.cause == index ? "an index into" : "whether it accesses",
                     " argument ", stated.source_of(unknowns.argument) + 1,
                     " depends on data, or on what Holdfast does not work out",
                     unknowns.is_cut_short ? core::cat("; and ", too_much) : "");
  }
  if (unknowns.is_cut_short) return std::string(too_much);
  const analysis::KernelInfo& kernel = *checked.info;
  if (!kernel.blind_spot.empty()) return kernel.blind_spot;
  return kernel.untraced;
}

class Prover {
 public:
  Prover(const ir::Recording& recording, Modules& modules, const Moment& moment, Aim aim)
      : recording_(recording),
        modules_(modules),
        moment_(moment),
        aim_(aim),
        checks_(recording, modules, moment, aim),
        last_writers_(recording.buffers.size(), ir::none) {}

  Proofs run(std::int64_t steps) && {
    constexpr std::int64_t steps_for_a_node = 64;
    list_scope(0, {});
    proofs_.work = checks_.run_all(steps) + steps_for_a_node * std::ssize(visits_);
    ScratchWatch scratch(recording_, checks_, aim_);
    std::vector<Rehearsal::Cue> cues;
    for (const Visit& visit : aim_ == Aim::findings ? visits_ : std::span<const Visit>())
      cues.push_back(
          {visit.node, &visit.entry, visit.nesting.runs == Runs::surely && !visit.nesting.in_loop});
    Rehearsal rehearsal(recording_, checks_, moment_, cues);
    for (std::size_t i = 0; i < visits_.size(); ++i) {
      const Visit& visit = visits_[i];
      const Rehearsal::Outcome seen =
          cues.empty() ? Rehearsal::Outcome{} : rehearsal.follow(cues[i]);
      if (visit.entry.shared != nullptr) take_result(visit, seen);
      for (const Mistake& mistake : scratch.follow(visit.node, visit.entry.shared)) {
        if (!visit.nesting.may_come_late) add(visit, mistake);
      }
    }
    proofs_.has_bad_size = checks_.has_met_bad_size();
    return std::move(proofs_);
  }

 private:
  enum class Runs : std::uint8_t {
    surely,
    perhaps,
    not_at_first,  ///< with the flags that the graph starts with
  };
  struct Nesting {
    Runs runs = Runs::surely;
    bool in_loop = false;
    /// Whether it may first run in a later round of a loop, after the nodes that follow it.
    bool may_come_late = false;
  };
  struct Visit {
    Id node;
    LaunchChecks::Entry entry;
    Nesting nesting;
  };

  [[nodiscard]] std::optional<std::uint64_t> number_in(const ir::Operand& operand) const {
    const std::optional<Value> value = checks_.value_now(operand);
    std::uint64_t number = 0;
    return value && core::is_integer(*value->type) &&
                   core::convert(*value, *type_of<std::uint64_t>, &number)
               ? std::optional(number)
               : std::nullopt;
  }

  /// In the first launch, if it is filled or has its first contents.
  [[nodiscard]] std::optional<std::uint64_t> flag_in(const ir::View& flag) const {
    const ir::Buffer& buffer = recording_.buffers[flag.buffer];
    const Id writer = last_writers_[flag.buffer];
    if (flag.window || buffer.origin) return std::nullopt;
    if (writer != ir::none) {
      const ir::Operation& fill = recording_.operation(writer);
      const bool is_all = fill.means<ir::Assignment>() && recording_.nodes[writer].scope == 0 &&
                          recording_.is_as_given(fill.view(0));
      return is_all && !std::holds_alternative<ir::View>(fill.operands[1])
                 ? number_in(fill.operands[1])
                 : std::nullopt;
    }
    if (buffer.storage != ir::Storage::owned) return std::nullopt;
    std::uint64_t bits = 0;
    if (buffer.initial)
      std::memcpy(&bits, static_cast<const std::byte*>(buffer.initial.get()) + flag.offset,
                  flag.bytes);
    return bits;
  }

  [[nodiscard]] Runs runs_of_body(const ir::Operation& operation, std::size_t body,
                                  Nesting nesting) const {
    if (operation.means<ir::Repetition>())
      return number_in(operation.operands[1]) ? Runs::surely : Runs::perhaps;
    const std::optional<std::uint64_t> flag =
        nesting.in_loop ? std::nullopt : flag_in(operation.view(0));
    const bool is_switch =
        std::get<ir::Control>(operation.kind).form == ir::Control::Form::switch_on;
    return !flag || body == (is_switch    ? *flag
                             : *flag == 0 ? 1U
                                          : 0U)
               ? Runs::perhaps
               : Runs::not_at_first;
  }

  void list_scope(Id scope, Nesting nesting) {
    for (const Id node : recording_.scopes[scope].sequence) {
      if (moment_.is_enabled && !moment_.is_enabled(node)) continue;
      const ir::Operation& operation = recording_.operation(node);
      const auto launch = operation.means<ir::Launch>();
      const bool is_judged = aim_ == Aim::findings || !operation.is_imported;
      LaunchChecks::Entry entry =
          launch && is_judged ? checks_.add(node, *launch) : LaunchChecks::Entry{};
      if (operation.traits().work == ir::Work::replays) entry.problem = unseen_kernels;
      if (!entry.problem.empty()) proofs_.gaps.emplace_back(node, entry.problem);
      visits_.push_back({node, std::move(entry), nesting});
      ir::for_each<ir::View>(operation.operands, [&](const ir::View& view) {
        if (view.use != ir::Use::reads) last_writers_[view.buffer] = node;
      });

      const bool repeats = operation.means<ir::Repetition>().has_value();
      if (repeats && number_in(operation.operands[1]) == 0U) continue;
      std::vector<Runs> runs;
      for (std::size_t i = 0; i < operation.bodies.size(); ++i)
        runs.push_back(std::max(nesting.runs, runs_of_body(operation, i, nesting)));
      for (std::size_t i = 0; i < runs.size(); ++i) {
        const ir::Body& body = operation.bodies[i];
        list_scope(body.scope, {runs[i], nesting.in_loop || repeats || body.ends_by_flag,
                                nesting.may_come_late || (nesting.in_loop && !repeats)});
      }
    }
  }

  /// A lambda may pass over an element, so its kernel is asked. May run the compiler.
  [[nodiscard]] bool is_used_by_formula(Id node, const Mistake& mistake) {
    const ir::Operation* const operation = &recording_.operation(node);
    const ir::Fusion fusion =
        ir::fuse(recording_, {&operation, 1}, [](const ir::View&) { return false; });
    compile::Elementwise program = fusion.program;
    program.lanes = 1;
    const code::KernelPointer& kernel =
        modules_.keep(compile::compile_elementwise(program, modules_.gpu(), operation->where));
    const auto number = [](auto value) {
      return analysis::Argument{{},
                                std::string(reinterpret_cast<const char*>(&value), sizeof value)};
    };
    const ir::View unwritten = operation->view(mistake.argument);
    std::vector arguments{number(fusion.count), number(true), number(~0ULL), number(~0ULL),
                          number(0U)};
    analysis::Load load{{}, nullptr, mistake.offset};
    std::size_t element = 0;
    for (std::size_t i = 0; i < fusion.arrays.size(); ++i) {
      if (!program.arrays[i].is_in_memory()) continue;
      if (access_of(recording_, fusion.arrays[i]).same_range(access_of(recording_, unwritten))) {
        load.argument = arguments.size();
        element = static_cast<std::size_t>(mistake.offset) / program.arrays[i].element->size;
      }
      arguments.push_back({fusion.arrays[i].bytes});
    }
    for (std::size_t i = 0; i < fusion.scalars.size(); ++i) {
      const std::optional<Value> value =
          checks_.value_now(operation->operands[fusion.scalars[i].operand]);
      arguments.push_back(
          {{},
           value ? std::string(static_cast<const char*>(value->object.get()), value->type->size)
                 : ""});
    }
    const CheckedKernel& checked = modules_.checked_kernel(*kernel, arguments);
    const analysis::Grid grid{{gsl::narrow<unsigned>(element / ir::Fusion::block + 1), 1, 1},
                              {ir::Fusion::block, 1, 1}};
    load.thread = {gsl::narrow<analysis::Digits::value_type>(element % ir::Fusion::block), 0, 0,
                   grid.blocks[0] - 1};
    return checked.problem.empty() && spending([&](std::int64_t& budget) {
             return can_reach_store({&*checked.info, grid, arguments}, load, budget);
           });
  }

  [[nodiscard]] bool is_refused(const Visit& visit, const Mistake& mistake) {
    if (visit.nesting.runs != Runs::surely || recording_.operation(visit.node).is_imported)
      return false;
    if (recording_.operation(visit.node).means<ir::Formula>())
      return is_used_by_formula(visit.node, mistake);
    if (mistake.writes || visit.entry.shared == nullptr) return true;
    const LaunchCheck& check = visit.entry.shared->first;
    const auto [known, fresh] = matters_.try_emplace(
        {visit.entry.shared, mistake.kind, mistake.instruction, mistake.offset});
    if (!fresh) return known->second;
    const analysis::Wide inside =
        mistake.kind == Mistake::Kind::outside
            ? check.rights[mistake.argument].ordered.gap_from(mistake.offset) - mistake.offset
            : 0;
    return known->second = spending([&](std::int64_t& budget) {
             return analysis::can_reach_store({check.kernel, check.grid, visit.entry.arguments},
                                              {mistake.thread, mistake.instruction, mistake.offset,
                                               static_cast<std::size_t>(inside)},
                                              budget);
           });
  }

  /// The params that make a mistake may also be those that keep its body from running.
  [[nodiscard]] bool is_found(const Visit& visit) {
    bool has_params = false;
    ir::for_each<ir::ParamUse>(recording_.operation(visit.node).operands, [&](ir::ParamUse use) {
      has_params = has_params || recording_.initial_values[use.param].type->kind != Kind::floating;
    });
    if (visit.nesting.runs == Runs::surely || (visit.nesting.runs == Runs::perhaps && !has_params))
      return true;
    add_gap(visit.node, "it would make a mistake, but its body may not run");
    return false;
  }

  void add(const Visit& visit, Mistake mistake) {
    if (aim_ == Aim::refusals ? !is_refused(visit, mistake) : !is_found(visit)) return;
    mistake.node = visit.node;
    mistake.may_not_run = visit.nesting.runs != Runs::surely;
    if (mistake.argument != ir::none) {
      mistake.view = recording_.operation(visit.node).view(mistake.argument);
      mistake.view_bytes = checks_.view_now(mistake.view).value_or(mistake.view).bytes;
    }
    proofs_.mistakes.push_back(std::move(mistake));
  }

  void add_gap(Id node, std::string why) {
    if (proofs_.gaps.empty() || proofs_.gaps.back().first != node)
      proofs_.gaps.emplace_back(node, std::move(why));
  }

  void take_result(const Visit& visit, const Rehearsal::Outcome& seen) {
    const LaunchChecks::Entry& entry = visit.entry;
    const auto& [check, result] = *entry.shared;
    const std::size_t first = proofs_.mistakes.size();
    for (const Mistake& mistake : result.mistakes) add(visit, mistake);
    if (aim_ == Aim::refusals) return;
    const bool is_sure = result.collisions.empty() || take_races(visit);
    for (const Mistake& mistake : seen.mistakes) {
      const bool is_known =
          std::ranges::any_of(std::span(proofs_.mistakes).subspan(first), [&](const Mistake& one) {
            return one.kind == mistake.kind && one.argument == mistake.argument &&
                   one.argument != ir::none;
          });
      // A kernel's own mistake is the same at each of its nodes.
      const bool is_of_node = mistake.argument != ir::none && mistake.kind != Mistake::Kind::race;
      if (!is_known &&
          (is_of_node || told_
                             .emplace(mistake.instruction->place.function,
                                      mistake.instruction->place.statement, mistake.kind)
                             .second))
        add(visit, mistake);
    }
    const code::Kernel& kernel = recording_.operation(visit.node).means<ir::Launch>()->kernel;
    std::string doubt = seen.is_whole ? "" : gap_in(kernel, *check.checked, result.unknowns);
    const analysis::KernelInfo& info = *check.kernel;
    // Of a kernel that uses only its arguments, a sample of blocks is the rule.
    const bool is_plain = !info.uses_shared_memory && info.local_bytes == 0 &&
                          !info.may_take_turns && !info.synchronises;
    if (doubt.empty() && !(seen.is_sample && is_plain)) doubt = seen.doubt;
    if (doubt.empty() && !is_sure && !seen.is_whole)
      doubt = result.collisions[0].second_reads
                  ? "one block stores where another loads, but perhaps changes nothing"
                  : "two blocks store to one address, but perhaps the same value";
    if (!doubt.empty()) add_gap(visit.node, std::move(doubt));
  }

  /// Returns whether some collision is one.
  bool take_races(const Visit& visit) {
    const LaunchChecks::Entry& entry = visit.entry;
    std::vector<std::string> values;
    values.reserve(entry.arguments.size());
    for (const analysis::Argument& argument : entry.arguments) values.push_back(argument.value);
    const auto [known, fresh] = races_.try_emplace({entry.shared, std::move(values)});
    if (fresh) known->second = races_in(entry.shared->first, entry.shared->second, entry.arguments);
    for (const Mistake& race : known->second) add(visit, race);
    return !known->second.empty();
  }

  /// Runs threads one by one, with a share of the steps that a graph has for that.
  template <class Work>
  bool spending(const Work& work) {
    const std::int64_t share = std::min<std::int64_t>(steps_left_, 1U << 17U);
    std::int64_t budget = share;
    const bool result = share > 0 && work(budget);
    steps_left_ -= share - budget;
    proofs_.work += share - budget;
    return result;
  }

  /// One for each argument at most.
  std::vector<Mistake> races_in(const LaunchCheck& check, const CheckResult& result,
                                std::span<const analysis::Argument> arguments) {
    std::vector<std::uint64_t> addresses;
    addresses.reserve(check.rights.size());
    for (const Rights& rights : check.rights)
      addresses.push_back((rights.neighbour + 1) * analysis::buffer_start +
                          static_cast<std::uint64_t>(rights.distance));
    std::vector<Mistake> races;
    for (const analysis::Collision& one : result.collisions) {
      const auto differ = [&](std::int64_t& budget) {
        return stores_differ({check.kernel, check.grid, {arguments.begin(), arguments.end()}},
                             addresses, one, budget);
      };
      if (std::ranges::count(races, one.argument, &Mistake::argument) > 0 || !spending(differ))
        continue;
      races.push_back({.kind = Mistake::Kind::race,
                       .argument = static_cast<Id>(one.argument),
                       .offset = one.offset,
                       .bytes = one.bytes,
                       .writes = true,
                       .grid = check.grid,
                       .thread = one.first,
                       .rival = one.second,
                       .rival_reads = one.second_reads,
                       .instruction = one.instruction});
    }
    return races;
  }

  const ir::Recording& recording_;
  Modules& modules_;
  const Moment& moment_;
  Aim aim_;
  LaunchChecks checks_;
  std::vector<Id> last_writers_;  // of each buffer, among the nodes listed so far
  std::vector<Visit> visits_;
  std::map<std::pair<const LaunchChecks::Case*, std::vector<std::string>>, std::vector<Mistake>>
      races_;
  std::map<std::tuple<const LaunchChecks::Case*, Mistake::Kind, const kernel::Instruction*,
                      std::int64_t>,
           bool>
      matters_;  // of loads
  std::set<std::tuple<const ptx::Function*, std::size_t, Mistake::Kind>> told_;
  std::int64_t steps_left_ = 1U << 20U;
  Proofs proofs_;
};

}  // namespace

Proofs prove(const ir::Recording& recording, Modules& modules, const Moment& moment, Aim aim,
             std::int64_t steps) {
  return Prover(recording, modules, moment, aim).run(steps);
}

Finding finding_for(const ir::Recording& recording, Modules& modules, const Mistake& mistake) {
  const auto launch = recording.operation(mistake.node).means<ir::Launch>();
  const auto place_of = [&](const kernel::Instruction* instruction) {
    return instruction != nullptr ? modules.place_of(launch->kernel, *instruction) : "";
  };
  const std::string place = place_of(mistake.instruction);
  Finding finding{message_for(recording, mistake, place, place_of(mistake.rival_instruction)),
                  static_cast<Finding::Kind>(mistake.kind),
                  Internals::make<Node>(Handle{recording.identity, mistake.node,
                                               recording.nodes[mistake.node].serial})};
  if (const std::size_t colon = place.rfind(':');
      colon != std::string::npos && !place.ends_with(')')) {
    finding.file = place.substr(0, colon);
    finding.line = std::stoi(place.substr(colon + 1));
  }
  return finding;
}

std::vector<Finding> findings(const ir::Recording& recording, code::Architecture gpu,
                              const Moment& moment) {
  const core::TraceRange range("check");
  Modules modules(gpu);
  std::set<std::string> said;
  std::vector<Finding> found;
  for (const Mistake& mistake : prove(recording, modules, moment, Aim::findings).mistakes) {
    if (Finding finding = finding_for(recording, modules, mistake);
        said.insert(finding.message).second)
      found.push_back(std::move(finding));
  }
  return found;
}

std::vector<Finding> findings(const ir::Plan& written, code::Architecture gpu) {
  return findings(*written.recording, gpu, {Moment::Known::derived});
}

Outlook outlook(const ir::Plan& written, code::Architecture gpu) {
  Modules modules(gpu);
  Proofs proofs = prove(*written.recording, modules, {Moment::Known::params}, Aim::findings);
  std::ranges::sort(proofs.gaps);
  return {proofs.mistakes.size(), std::move(proofs.gaps)};
}

}  // namespace holdfast::detail::check
