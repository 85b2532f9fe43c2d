#include "exec/tune/variants.hpp"

#include <algorithm>

#include "lifetime/background.hpp"
#include "lifetime/memory.hpp"

namespace holdfast::detail::exec {

Variants::Variants(std::shared_ptr<const IndexedPlan> indexed, const optimize::Goal& goal,
                   Common& common)
    : own_(std::move(indexed)),
      goal_(goal),
      common_(common),
      own_functions_(std::make_shared<lower::Functions>(common.context)) {
  lifetime::retrying_if_full(*common.context, [&] { own_functions_->load_all(own_->plan); });
  current_ = &variants_.emplace_back(own_, own_functions_, common);
}

template <class Visit>
void Variants::for_each_replay(const Visit& visit) const {
  for (const Variant& variant : variants_) variant.tuning.for_each_replay(visit);
  if (general_) visit(*general_);
}

void Variants::note_param(Id param) {
  for_each_replay([&](Replay& replay) { replay.changes().note_param(param); });
  for (Variant& variant : variants_) is_stale_ = is_stale_ || variant.premises.depend_on(param);
  if (current_ != nullptr && own_->recording().initial_values[param].type->kind != Kind::floating)
    current_->tuning.note_unsteady();
}

void Variants::note_buffer(Id buffer) {
  for_each_replay([&](Replay& replay) { replay.changes().note_buffer(buffer); });
}

void Variants::note_switch(Id node) {
  for_each_replay([&](Replay& replay) { replay.changes().note_switch(node); });
  for (Variant& variant : variants_) variant.premises.note_switch();
  if (current_ != nullptr) current_->tuning.note_unsteady();
  hash_of_switches_.reset();
  is_stale_ = true;
}

void Variants::take_job() {
  const std::shared_ptr<Job> job = std::exchange(job_, nullptr);
  if (!job->functions_) return;
  variants_.emplace_back(job->indexed_, job->functions_, common_);
  is_stale_ = true;
  if (variants_.size() <= 1 + most_kept) return;
  current_ = nullptr;
  const auto oldest = std::next(variants_.begin());
  std::move(oldest->tuning).retire();
  variants_.erase(oldest);
  common_.lasting.drop_unused_spares();
  // What it was made for may come back.
  sightings_ = {};
}

void Variants::select() {
  // The polling thread knows the steps of one plan.
  if (goal_.poll_host_nodes) is_stale_ = false;
  if (job_ && job_->stage_ == Job::Stage::ended) take_job();
  if (!is_stale_) return;
  auto best = variants_.end();
  Fit best_fit = Fit::none;
  for (auto one = variants_.begin(); one != variants_.end() && best_fit != Fit::exact; ++one) {
    if (const Fit fit = one->premises.fit(common_.state); fit > best_fit)
      best = one, best_fit = fit;
  }
  current_ = best != variants_.end() ? &*best : nullptr;
  if (current_ != nullptr && best != variants_.begin())
    variants_.splice(variants_.end(), variants_, best);
  fit_ = best_fit;
  is_stale_ = false;
}

Replay& Variants::present() {
  select();
  if (current_ != nullptr) return current_->tuning.best();
  if (!general_) general_ = variants_.front().tuning.another_replay();
  return *general_;
}

std::size_t Variants::hash_of_moment() const {
  std::size_t hash = *hash_of_switches_;
  for (Id param = 0; param < common_.state.params.size(); ++param) {
    const auto matters = [&](const Variant& one) { return one.premises.depend_on(param); };
    const Value& value = common_.state.params[param];
    if (std::ranges::any_of(variants_, matters))
      hash = 31 * hash + std::hash<std::string_view>{}(
                             {static_cast<const char*>(value.object.get()), value.type->size});
  }
  return hash;
}

/// A moment is worth a plan once it has come back. An exec that keeps changing asks ever more
/// seldom.
void Variants::consider_compiling() {
  if (!hash_of_switches_)
    hash_of_switches_ = std::hash<std::vector<bool>>{}(common_.state.disabled);
  const std::size_t hash = hash_of_moment();
  auto* seen = std::ranges::find(sightings_, hash, &Sighting::hash);
  if (seen == sightings_.end()) *(seen = &sightings_.at(sighted_++ % sightings_.size())) = {hash};
  const std::size_t patience = std::size_t{2} << std::min<std::size_t>(jobs_ / most_kept, 10);
  if (++seen->launches < patience || seen->was_compiled || job_) return;
  seen->was_compiled = true;
  ++jobs_;
  job_ = std::make_shared<Job>();
  const ir::State state{.params = common_.state.params, .disabled = common_.state.disabled};
  lifetime::run_in_background([wanted = std::weak_ptr(job_), from = own_, goal = goal_, state,
                               job = std::shared_ptr<Job>()]() mutable {
    job = wanted.lock();
    if (job) job->compile(from->plan, goal, state);
  });
}

void Variants::Job::compile(const ir::Plan& from, const optimize::Goal& goal,
                            const ir::State& state) try {
  indexed_ = std::make_shared<const IndexedPlan>(optimize::optimize_again(from, goal, state));
  stage_ = Stage::compiled;
} catch (const std::exception&) {  // the exec goes on as it is
  stage_ = Stage::ended;
}

void Variants::Job::load(const cuda::ContextPointer& context) {
  if (Stage compiled = Stage::compiled; !stage_.compare_exchange_strong(compiled, Stage::loading))
    return;
  try {
    const auto functions = std::make_shared<lower::Functions>(context);
    functions->load_all(indexed_->plan);
    functions_ = functions;
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): as above
  }
  stage_ = Stage::ended;
}

Tuning::Turn Variants::next(const lower::Request& request) {
  select();
  if (fit_ != Fit::exact && goal_.tunes) consider_compiling();
  if (current_ != nullptr) return current_->tuning.next(request);
  Replay& general = present();
  general.bring_up_to_date(request);
  return {general, nullptr};
}

void Variants::give_up_tuning() {
  if (current_ != nullptr) current_->tuning.give_up();
}

std::string Variants::report() {
  select();
  if (current_ != nullptr) current_->tuning.collect();
  return core::cat(
      current_ == nullptr ? "A change has voided a proof, so some of those nodes run as written\n"
                          : current_->tuning.report(),
      !job_ ? ""
      : job_->stage_ == Job::Stage::compiling
          ? "Code for the present switches and sizes is being compiled in the background\n"
          : "Code for the present switches and sizes is ready; the next wait, run or read loads "
            "it\n");
}

bool Variants::would_wait() const {
  bool would = false;
  for_each_replay([&](const Replay& replay) {
    would = would || (replay.lowering() != nullptr &&
                      replay.lowering()->disposal() == lower::Disposal::destroyed_with_a_wait);
  });
  return would;
}

}  // namespace holdfast::detail::exec
