#include <holdfast/event.hpp>

#include "api/located.hpp"
#include "cuda/shared_event.hpp"
#include "cuda/waiting.hpp"

namespace holdfast {

using namespace detail;

Event::Event() : inside_(lifetime::guarded(std::make_shared<cuda::SharedEvent>())) {}

Event Event::borrow(cudaEvent_t event, Where where) {
  if (event == nullptr) core::fail(where, "a null event cannot be borrowed");
  Event borrowed;
  borrowed.inside_ = std::make_shared<cuda::SharedEvent>(event);
  return borrowed;
}

cudaEvent_t Event::get(Where where) const {
  if (!inside_) core::fail(where, "this event was moved from");
  return api::at(where, [&] { return inside_->get(); });
}

bool Event::done(Where where) const {
  if (inside_ && inside_->peek() == nullptr) return true;
  return api::at(where, [&] {
    const cuda::Sandbox sandbox;
    const cudaError_t status = cuda::attempt<cudaEventQuery>(get(where));
    if (status != cudaErrorNotReady) cuda::check(status, "cudaEventQuery");
    return status == cudaSuccess;
  });
}

void Event::wait(Where where) const {
  if (inside_ && inside_->peek() == nullptr) return;
  api::at(where, [&] {
    const cuda::Sandbox sandbox;
    cuda::wait_for(get(where));
  });
}

}  // namespace holdfast
