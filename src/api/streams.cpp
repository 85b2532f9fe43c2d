#include "lifetime/streams.hpp"

#include <holdfast/lifetime.hpp>
#include <holdfast/stream.hpp>

#include "api/located.hpp"
#include "cuda/waiting.hpp"
#include "lifetime/memory.hpp"

namespace holdfast {

using namespace detail;

Stream::Stream(Where where) {
  api::at(where, [&] {
    const cuda::ContextPointer context = cuda::Context::current();
    const cuda::Scope scope(*context);
    inside_.reset(new cuda::Stream(context));
  });
}

cudaStream_t Stream::get() const noexcept { return inside_ ? inside_->get() : nullptr; }

void Stream::wait(Where where) const {
  if (!inside_) core::fail(where, "this stream was moved from");
  api::at(where, [&] {
    const cuda::Scope scope(inside_->context());
    cuda::wait_for(inside_->get());
  });
}

void Stream::Destroy::operator()(cuda::Stream* stream) const noexcept {
  lifetime::release_now(std::unique_ptr<cuda::Stream>(stream));
}

void launch_host_func(cudaStream_t stream,
                      const detail::FunctionFor<detail::Role::host>& function) {
  if (function.empty) core::fail(function.where, "the function is empty");
  api::at(function.where, [&] { lifetime::launch_host_func(stream, function.closure()); });
}

void detail::keep_alive(cudaStream_t stream, Owner owner, Where where) {
  owner = lifetime::guarded(std::move(owner));
  api::at(where, [&] { lifetime::keep_alive(stream, std::move(owner)); });
}

void drain(Where where) {
  api::at(where, [&] { lifetime::drain(where); });
}

}  // namespace holdfast
