#include "exec/retired.hpp"

namespace holdfast::detail::exec {
namespace {

// Of an exec's old lowerings that cannot be destroyed without a wait. Each holds about 230 KB.
constexpr std::size_t most_spent = 48;

}  // namespace

void Retired::add(std::shared_ptr<lower::Lowering> lowering) {
  if (!lowering) return;
  if (lowering->disposal() == lower::Disposal::parked && ++parked_ > most_spent) {
    context_->parked().destroy();
    parked_ = 0;
  }
  (lowering->disposal() == lower::Disposal::destroyed_with_a_wait ? spent_ : owners_)
      .push_back(std::move(lowering));
  if (spent_.size() > most_spent)
    owners_.push_back(std::make_shared<const std::vector<Owner>>(std::exchange(spent_, {})));
}

void Retired::hand_over(const Timeline& timeline, Garbage& garbage) {
  if (owners_.empty()) return;
  timeline.retire(std::make_shared<const std::vector<Owner>>(std::exchange(owners_, {})), garbage);
}

}  // namespace holdfast::detail::exec
