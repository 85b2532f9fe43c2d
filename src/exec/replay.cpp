#include "exec/replay.hpp"

namespace holdfast::detail::exec {

Replay::Replay(std::shared_ptr<const IndexedPlan> indexed,
               std::shared_ptr<lower::Functions> functions, Common& common)
    : indexed_(std::move(indexed)),
      functions_(std::move(functions)),
      common_(common),
      environment_{indexed_->plan, common.state, common.context, *functions_, common.lasting},
      changes_(*indexed_) {}

void Replay::renew(const lower::Request& request) {
  if (auto fresh = renewal_.take(common_.retired.owners())) {
    common_.retired.add(std::exchange(lowering_, std::move(fresh)));
    changes_.note_host_steps();
    ++common_.graphs;
  } else if (lowering_->updated_steps() >= Renewal::least_steps && renewal_.is_due()) {
    renewal_.postpone();
    if (lowering_->is_cheap_to_renew(environment_))
      renewal_.start(common_.context, std::make_shared<lower::Lowering>(environment_, request));
  }
}

void Replay::bring_up_to_date(const lower::Request& request) {
  if (request.next_launch > last_launch_ + 1) changes_.note_host_steps();
  last_launch_ = request.next_launch;
  lowering_&& changes_.empty() ? renew(request) : renewal_.note_change();
  if (lowering_ && changes_.empty()) return;
  if (lowering_ && request.next_launch == 1 && changes_.size() >= Renewal::least_steps &&
      lowering_->is_cheap_to_renew(environment_))
    common_.retired.add(std::move(lowering_));
  changes_.apply([&](lower::StepIndex step) {
    if (lowering_ && !lowering_->update(environment_, request, step, common_.retired.owners()))
      common_.retired.add(std::move(lowering_));
  });
  if (lowering_) return;
  auto fresh = std::make_shared<lower::Lowering>(environment_, request);
  fresh->instantiate(environment_);
  lowering_ = std::move(fresh);
  ++common_.graphs;
}

void Replay::retire(std::unique_ptr<Replay> replay) {
  if (!replay) return;
  Retired& retired = replay->common_.retired;
  retired.add(std::move(replay->lowering_));
  retired.owners().push_back(std::move(replay));
}

}  // namespace holdfast::detail::exec
