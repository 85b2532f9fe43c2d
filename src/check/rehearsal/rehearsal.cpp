#include "check/rehearsal/rehearsal.hpp"

#include "check/allowed_ranges.hpp"
#include "ir/operation.hpp"
#include "order/accesses.hpp"

namespace holdfast::detail::check {
namespace {

/// For the first node of each kernel, and for all the others.
constexpr std::int64_t steps_for_first_nodes = 4'000'000, steps_for_other_nodes = 1'000'000;
constexpr std::int64_t least_share = 1U << 12U;
constexpr std::uint64_t blocks_in_a_sample = 3;
constexpr std::uint64_t room_of_a_buffer = std::uint64_t{1} << 42U;

/// Whether reasoning alone has left some of its accesses to global memory open.
bool depends_on_data(const LaunchChecks::Case& known) {
  return known.second.unknowns.cause != analysis::Unknowns::Cause::none ||
         !known.first.kernel->untraced.empty();
}

}  // namespace

Rehearsal::Rehearsal(const ir::Recording& recording, const LaunchChecks& checks,
                     const Moment& moment, std::span<const Cue> cues)
    : recording_(recording),
      checks_(checks),
      steps_for_firsts_(steps_for_first_nodes),
      steps_for_others_(steps_for_other_nodes) {
  for (const Cue& cue : cues) {
    if (cue.entry->shared == nullptr) continue;
    unseen_.insert(cue.entry->shared->first.checked);
    readers_left_ += depends_on_data(*cue.entry->shared) ? 1U : 0U;
  }
  if (!unseen_.empty()) add_first_contents(moment);
}

Range Rehearsal::range_of(const ir::View& view) {
  const ir::Access own = access_of(recording_, view);
  if (recording_.buffers[view.buffer].storage == ir::Storage::memory)
    return {own.begin, own.begin + view.bytes};
  const std::uint64_t start = whole_of(recording_, view.buffer).begin;
  const std::uint64_t home =
      homes_
          .try_emplace({own.space, start},
                       first_made_up_address + (2 * homes_.size() + 1) * room_of_a_buffer / 2)
          .first->second;
  return {home + own.begin - start, home + own.begin - start + view.bytes};
}

void Rehearsal::add_first_contents(const Moment& moment) {
  for (Id id = 0; id < recording_.buffers.size(); ++id) {
    const ir::Buffer& buffer = recording_.buffers[id];
    if (buffer.may_be_variable()) continue;
    if (moment.contents) {
      contents_.put(range_of(recording_.whole(id)).begin, moment.contents(id));
    } else if (buffer.initial) {
      // Zeros only hold a place.
      const std::string_view bytes(static_cast<const char*>(buffer.initial.get()), buffer.bytes);
      if (bytes.find_first_not_of('\0') != std::string_view::npos)
        contents_.put(range_of(recording_.whole(id)), buffer.initial, buffer.bytes);
    }
  }
}

void Rehearsal::forget_writes_of(Id node) {
  std::vector<ir::Access> accesses;
  order::add_accesses(recording_, node, accesses);
  for (const ir::Access& access : accesses) {
    if (!access.writes) continue;
    if (access.space == ir::Access::anything) contents_ = {};
    if (access.buffer == ir::none) continue;
    const ir::View whole = recording_.whole(access.buffer);
    const std::uint64_t shift = range_of(whole).begin - access_of(recording_, whole).begin;
    contents_.forget({access.begin + shift,
                      std::min(access.end, whole_of(recording_, access.buffer).end) + shift});
  }
}

void Rehearsal::follow_assignment(const Cue& cue) {
  const ir::Operation& operation = recording_.operation(cue.node);
  const std::optional<ir::View> to = checks_.view_now(operation.view(0));
  const auto* const copied = std::get_if<ir::View>(&operation.operands[1]);
  if (const auto from = copied != nullptr ? checks_.view_now(*copied) : std::nullopt; to && from)
    return contents_.copy(range_of(*to), range_of(*from).begin);
  const Type& element = recording_.element(operation.view(0));
  const auto value = copied == nullptr ? checks_.value_now(operation.operands[1]) : std::nullopt;
  const auto bytes = std::make_shared<std::string>(element.size, '\0');
  if (!to || !value || !core::convert(*value, element, bytes->data()))
    return forget_writes_of(cue.node);
  contents_.put(range_of(*to), {bytes, bytes->data()}, element.size);
}

Script Rehearsal::script_for(const Cue& cue) {
  const auto& [check, result] = *cue.entry->shared;
  const kernel::Function& kernel = *check.kernel->function;
  Script script{check,
                {&kernel, check.grid, {}, cue.entry->shared_bytes},
                std::vector<Range>(check.arguments.size())};
  for (const auto& [stated, argument] : allowed_ranges(recording_, cue.node)) {
    const std::optional<ir::View> view = checks_.view_now(stated);
    if (!view) continue;
    (argument < script.arguments.size() ? script.arguments[argument]
                                        : script.others.emplace_back()) = range_of(*view);
    if (recording_.element(*view).kind == Kind::record)
      script.of_structs.push_back(range_of(*view));
  }
  for (std::size_t i = 0; i < check.arguments.size(); ++i) {
    const analysis::Argument& argument = cue.entry->arguments[i];
    analysis::Bytes& bytes =
        script.invocation.arguments.emplace_back(std::string_view(argument.value));
    bytes.grow_to(kernel.symbols[kernel.parameters[i]].bytes());
    if (argument.buffer_bytes) bytes.store(0, sizeof(void*), script.arguments[i].begin);
  }
  // Where reasoning has covered the grid, what is left to find shows in any block.
  const bool needs_all =
      readers_left_ > 0 || check.kernel->may_take_turns || result.unknowns.is_cut_short;
  script.most_blocks = std::min(check.grid.threads() / check.grid.block_size(),
                                needs_all ? ~std::uint64_t{0} : blocks_in_a_sample);
  return script;
}

std::int64_t Rehearsal::share_for(const LaunchCheck& check) {
  return unseen_.contains(check.checked)
             ? std::max(steps_for_firsts_ / std::ssize(unseen_), least_share)
             : steps_for_others_ / 4;
}

/// Made-up data shows whether values that are unknown or undefined can matter.
void Rehearsal::settle_doubts(const Script& script, const Stage& stage, std::int64_t share,
                              Outcome& outcome) {
  const bool is_explained = !outcome.mistakes.empty();
  const bool has_undefined = stage.undefined && !is_explained;
  if (stage.suspects.empty() && !has_undefined) return;
  const auto run = [&](Stage& again) {
    std::int64_t budget = share;
    const bool has_ended = again.run(budget).empty();
    steps_for_others_ -= share - budget;
    return has_ended;
  };
  Script shorter = script;
  shorter.most_blocks = std::clamp<std::uint64_t>(stage.blocks_run, 1, 8 * blocks_in_a_sample);
  Stage first(shorter, contents_, 0);
  const bool has_ended = run(first);
  for (const auto& [word, race] : stage.suspects) {
    const auto is_alike = [&](const Mistake& one) {
      return one.kind == Mistake::Kind::race && one.argument == race.argument &&
             one.variable == race.variable;
    };
    if (first.racy_words.contains(word) && std::ranges::none_of(outcome.mistakes, is_alike))
      outcome.mistakes.push_back(race);
  }
  if (outcome.mistakes.empty() && !stage.suspects.empty() && outcome.doubt.empty())
    outcome.doubt = "two threads use one address in no order, but perhaps for the same value";
  if (!has_undefined || !outcome.mistakes.empty() || !has_ended) return;
  Stage second(shorter, contents_, 1);
  if (run(second) && first.stored_otherwise_than(second))
    outcome.mistakes.push_back(*stage.undefined);
}

Rehearsal::Outcome Rehearsal::perform(const Script& script, const Cue& cue) {
  const std::int64_t share = share_for(script.check);
  if (share < least_share) {
    forget_writes_of(cue.node);
    return {.doubt = "the graph has too many nodes for all of them to be run"};
  }
  Stage stage(script, contents_);
  std::int64_t budget = share;
  const std::string stop = stage.run(budget);
  (unseen_.erase(script.check.checked) > 0 ? steps_for_firsts_ : steps_for_others_) -=
      share - budget;

  const std::uint64_t blocks = script.check.grid.threads() / script.check.grid.block_size();
  const bool has_ended = stop.empty() && stage.blocks_run == blocks;
  Outcome outcome{stage.mistakes, {}, has_ended && !stage.has_met_unknowns};
  if (!stop.empty() && budget >= 0) {
    outcome.doubt = "it was run only in part, because " + stop;
  } else if (stage.has_met_unknowns) {
    outcome.doubt = "some of its accesses depend on data that the graph was not given";
  } else if (stage.has_excused_a_race()) {
    outcome.doubt =
        "its threads race on a flag, before a compare-and-swap or by volatile accesses, which may "
        "be meant";
  } else if (!has_ended) {
    outcome.doubt = core::cat("only a sample was run: ", stage.blocks_run - (stop.empty() ? 0 : 1),
                              " of ", core::counted(blocks, "block"), " in full");
    outcome.is_sample = stage.blocks_run > (stop.empty() ? 0 : 1) && stage.suspects.empty();
  }
  settle_doubts(script, stage, share, outcome);
  has_ended&& cue.runs_once&& readers_left_ > 0 && outcome.mistakes.empty() &&
          stage.suspects.empty() && !stage.has_excused_a_race()
      ? stage.leave_stores_in(contents_)
      : forget_writes_of(cue.node);
  return outcome;
}

Rehearsal::Outcome Rehearsal::play(const Cue& cue) {
  const ir::Operation& operation = recording_.operation(cue.node);
  if (cue.entry->shared == nullptr) {
    if (operation.means<ir::Assignment>() && cue.runs_once) {
      follow_assignment(cue);
    } else {
      forget_writes_of(cue.node);
    }
    return {};
  }
  const Script script = script_for(cue);
  const auto is_known = [&](const Range& range) { return contents_.knows_any(range); };
  const bool reads_data = depends_on_data(*cue.entry->shared);
  readers_left_ -= reads_data ? 1U : 0U;
  const bool needs_own_run =
      readers_left_ > 0 || (reads_data && std::ranges::any_of(script.arguments, is_known));
  if (needs_own_run) return perform(script, cue);
  Likeness likeness{cue.entry->shared, {core::cat(cue.entry->shared_bytes)}};
  for (const analysis::Argument& argument : cue.entry->arguments)
    likeness.second.push_back(argument.value);
  const auto [known, is_new] = without_data_.try_emplace(std::move(likeness));
  if (is_new) return known->second = perform(script, cue);
  forget_writes_of(cue.node);
  return {{}, known->second.doubt, known->second.is_whole, known->second.is_sample};
}

Rehearsal::Outcome Rehearsal::follow(const Cue& cue) {
  Outcome outcome = play(cue);
  // A kernel may write a variable by its name, which has another address here.
  ir::for_each<ir::View>(recording_.operation(cue.node).operands, [&](const ir::View& view) {
    if (recording_.buffers[view.buffer].may_be_variable())
      contents_.forget(range_of(recording_.whole(view.buffer)));
  });
  return outcome;
}

}  // namespace holdfast::detail::check
