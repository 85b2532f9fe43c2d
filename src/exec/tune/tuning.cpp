#include "exec/tune/tuning.hpp"

#include <algorithm>

#include "compile/toolchain/cache.hpp"
#include "lifetime/background.hpp"

namespace holdfast::detail::exec {
namespace {

std::span<const ir::Alternative> alternatives_of(const ir::Plan& plan) {
  return plan.alternatives ? plan.alternatives->all : std::span<const ir::Alternative>();
}

}  // namespace

Tuning::Tuning(std::shared_ptr<const IndexedPlan> indexed,
               std::shared_ptr<lower::Functions> functions, Common& common)
    : indexed_(std::move(indexed)),
      functions_(std::move(functions)),
      common_(common),
      tuner_(alternatives_of(plan()), plan().alternatives && plan().alternatives->is_steady) {
  if (!tuner_.is_settled() && !plan().alternatives->key.empty()) recall();
}

/// GPUs of one architecture differ in these.
std::string Tuning::key() const {
  const cuda::Context& context = *common_.context;
  return core::cat("choice ", plan().alternatives->key, ' ', context.multiprocessors(), ' ',
                   context.attribute(cudaDevAttrL2CacheSize), ' ',
                   context.attribute(cudaDevAttrGlobalMemoryBusWidth));
}

/// The cache has the names of the alternatives that were chosen.
void Tuning::recall() {
  const std::optional<compile::Fields> names = compile::load_cached(key());
  if (!names) return;
  const std::span all = alternatives_of(plan());
  ir::Choice choice;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (std::ranges::count(*names, core::cat(all[i].part, all[i].name)) > 0) choice.push_back(i);
  }
  tuner_.settle_on(choice);
  was_remembered_ = true;
}

Replay& Tuning::replay_of(std::size_t candidate) {
  if (const auto known = replays_.find(candidate); known != replays_.end()) return *known->second;
  auto made = candidate == Tuner::first
                  ? another_replay()
                  : std::make_unique<Replay>(std::make_shared<const IndexedPlan>(ir::chosen(
                                                 plan(), tuner_.candidates()[candidate].choice)),
                                             functions_, common_);
  return *(replays_[candidate] = std::move(made));
}

std::unique_ptr<Replay> Tuning::another_replay() const {
  return std::make_unique<Replay>(indexed_, functions_, common_);
}

void Tuning::drop_losers() {
  for (auto entry = replays_.begin(); entry != replays_.end();) {
    const bool is_out = tuner_.is_out(entry->first);
    if (is_out) Replay::retire(std::move(entry->second));
    entry = is_out ? replays_.erase(entry) : std::next(entry);
  }
}

void Tuning::collect() {
  if (tuner_.is_settled()) return;
  for (; !timings_.empty(); timings_.pop_front()) {
    const Timing& timing = timings_.front();
    float milliseconds = 0;
    const cudaError_t status =
        cuda::quietly<cudaEventElapsedTime>(&milliseconds, timing.start.get(), timing.end.get());
    if (status == cudaErrorNotReady) break;
    if (status != cudaSuccess) return give_up();
    tuner_.note(timing.candidate, 1000.0 * milliseconds);
  }
  drop_losers();
  if (!tuner_.is_settled() || !tuner_.is_steady() || plan().alternatives->key.empty()) return;
  compile::Fields names;
  for (const std::size_t i : tuner_.candidates()[tuner_.best()].choice)
    names.push_back(core::cat(alternatives_of(plan())[i].part, alternatives_of(plan())[i].name));
  lifetime::run_in_background([own = key(), names] { compile::store_cached(own, names); });
}

void Tuning::give_up() {
  if (tuner_.is_settled()) return;
  tuner_.settle_on({});
  timings_.clear();
  drop_losers();
}

Tuning::Turn Tuning::next(const lower::Request& request) {
  collect();
  // Some captures would have to be made again for each candidate.
  if (!tuner_.is_settled() && !common_.lasting.can_nest_captures()) give_up();
  if (const std::optional<std::size_t> candidate = tuner_.next()) {
    try {
      Replay& replay = replay_of(*candidate);
      replay.bring_up_to_date(request);
      return {replay, &timings_.emplace_back(common_.context, *candidate)};
    } catch (const cuda::Failure&) {  // such as no memory for one more graph
      give_up();
    } catch (...) {
      tuner_.take_back(*candidate);
      throw;
    }
  }
  Replay& replay = best();
  replay.bring_up_to_date(request);
  return {replay, nullptr};
}

void Tuning::retire() && {
  for (auto& [candidate, replay] : replays_) Replay::retire(std::move(replay));
  replays_.clear();
}

std::string Tuning::report() const {
  const std::span all = alternatives_of(plan());
  if (all.empty()) return "";
  std::string text = was_remembered_ ? "Tuned: the cache remembers the choice\n"
                     : tuner_.is_settled()
                         ? "Tuned: the quickest launch of each, in microseconds\n"
                         : "Still tuning: the quickest launch of each so far, in microseconds\n";
  for (std::size_t i = 0; i < tuner_.candidates().size(); ++i) {
    const auto& [choice, times] = tuner_.candidates()[i];
    if (was_remembered_ && i != tuner_.best()) continue;
    text += core::cat(
        i == tuner_.best() ? "  runs " : "       ",
        choice.empty() ? "the optimiser's first choice"
                       : core::join(choice, "; ", [&](std::size_t one) { return all[one].name; }),
        was_remembered_ ? ""
        : times.empty()
            ? ": not timed"
            : core::cat(": ", core::fixed(std::ranges::min(times), 1), ", of ", times.size()),
        '\n');
  }
  return text;
}

}  // namespace holdfast::detail::exec
