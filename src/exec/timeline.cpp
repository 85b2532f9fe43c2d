#include "exec/timeline.hpp"

#include <algorithm>

#include "lifetime/release.hpp"
#include "lifetime/streams.hpp"

namespace holdfast::detail::exec {

Garbage::~Garbage() {
  for (Owner& owner : owners_) lifetime::release_now(std::move(owner));
}

bool Timeline::is_idle() {
  if (end_ && cuda::quietly<cudaEventQuery>(end_->get()) == cudaSuccess) end_.reset();
  return !end_;
}

void Timeline::note_ended(const cuda::EventPointer& event) {
  if (end_ == event) end_.reset();
}

const cuda::EventPointer& Timeline::prepare(cudaStream_t stream, cudaGraphExec_t graph) {
  if (end_ && (graph == nullptr || graph != last_graph_ || stream != last_stream_)) {
    cuda::call<cudaStreamWaitEvent>(stream, end_->get(), 0U);
  }
  // The look ahead is bounded for a user who keeps every Launch. Events come free roughly in turn.
  for (std::size_t tries = std::min<std::size_t>(events_.size(), 64); tries > 0; --tries) {
    const cuda::EventPointer& event = events_[cursor_];
    if (event.use_count() == (event == end_ ? 2 : 1)) return event;
    cursor_ = (cursor_ + 1) % events_.size();
  }
  return events_.emplace_back(std::make_shared<const cuda::Event>(context_));
}

void Timeline::record(const cuda::EventPointer& event, cudaStream_t stream,
                      cudaGraphExec_t graph) noexcept {
  const auto waited = lifetime::record_or_wait(*event, stream);
  end_ = waited ? nullptr : event;
  if (fault_ == cudaSuccess) fault_ = waited.value_or(cudaSuccess);
  last_stream_ = stream;
  last_graph_ = graph;
}

void Timeline::retire(Owner owner, Garbage& garbage) const {
  if (!owner) return;
  end_ ? lifetime::release_later(std::move(owner), end_, lane()) : garbage.add(std::move(owner));
}

}  // namespace holdfast::detail::exec
