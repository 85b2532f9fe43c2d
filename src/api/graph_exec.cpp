#include <holdfast/graph_exec.hpp>

#include "api/located.hpp"
#include "cuda/waiting.hpp"
#include "exec/exec.hpp"

namespace holdfast {

using namespace detail;

namespace {

void refuse_empty(const std::shared_ptr<exec::Exec>& inside, Where where) {
  if (inside) return;
  core::fail(where, "this exec is empty: it was moved from, or instantiate did not make it");
}

template <class Work>
auto with(const std::shared_ptr<exec::Exec>& inside, Where where, const Work& work) {
  refuse_empty(inside, where);
  inside->refuse_reentry(where);
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): user code may drop the original
  const std::shared_ptr<exec::Exec> exec = inside;
  return api::at(where, [&] { return work(*exec); });
}

void refuse_captured(std::uint64_t number, Where where) {
  if (number != exec::captured_launch) return;
  core::fail(
      where,
      "this launch joined a capture, so it runs only with the captured graph; wait for that");
}

}  // namespace

Launch GraphExec::launch(cudaStream_t stream, Where where) {
  return with(inside_, where, [&](exec::Exec& exec) { return exec.launch(stream, where); });
}

void GraphExec::wait(Where where) {
  with(inside_, where, [](exec::Exec& exec) { exec.wait(); });
}

void GraphExec::run(Where where) {
  with(inside_, where, [&](exec::Exec& exec) { exec.run(where); });
}

void GraphExec::set_value(const detail::Handle& param, Value value, Where where) {
  with(inside_, where, [&](exec::Exec& exec) { exec.set(param, std::move(value), where); });
}

void GraphExec::write_contents(const detail::Region& buffer, const detail::Contents& contents,
                               Where where) {
  if (buffer.window)
    return with(inside_, where, [&](exec::Exec& exec) {
      exec.write(exec.settled(buffer, where), contents, where);
    });
  // No user code runs here, and counting a reference would wait for the last write's stores.
  refuse_empty(inside_, where);
  inside_->refuse_reentry(where);
  api::at(where, [&] { inside_->write(buffer, contents, where); });
}

void GraphExec::bind_region(const detail::Region& buffer, const detail::Region& memory,
                            Where where) {
  with(inside_, where, [&](exec::Exec& exec) { exec.bind(buffer, memory, where); });
}

void GraphExec::set_enabled(const Node& node, bool enabled, Where where) {
  with(inside_, where, [&](exec::Exec& exec) {
    exec.set_enabled(detail::Internals::inside(node), enabled, where);
  });
}

detail::Region GraphExec::settled(const detail::Region& buffer, Where where) const {
  return !buffer.window
             ? buffer
             : with(inside_, where, [&](exec::Exec& exec) { return exec.settled(buffer, where); });
}

void GraphExec::read_into(void* values, const detail::Region& buffer, Where where) {
  with(inside_, where, [&](exec::Exec& exec) { exec.read(values, buffer, where); });
}

detail::Region GraphExec::share(const detail::Region& buffer, Where where) {
  return with(inside_, where, [&](exec::Exec& exec) { return exec.share(buffer, where); });
}

std::vector<Finding> GraphExec::check(Where where) {
  return with(inside_, where, [&](exec::Exec& exec) { return exec.findings(where); });
}

std::string GraphExec::explain(Where where) {
  return with(inside_, where, [](exec::Exec& exec) { return exec.explain(); });
}

Profile GraphExec::profile(Where where) {
  return with(inside_, where, [&](exec::Exec& exec) { return exec.profile(where); });
}

const ir::Recording& GraphExec::recording(Where where) const {
  refuse_empty(inside_, where);
  return inside_->recording();
}

bool Launch::done(Where where) const {
  refuse_captured(number_, where);
  return api::at(where, [&] {
    if (!end_) return true;
    const cuda::Scope scope(end_->context());
    const cudaError_t status = cuda::attempt<cudaEventQuery>(end_->get());
    if (status != cudaErrorNotReady) cuda::check(status, "cudaEventQuery");
    return status == cudaSuccess;
  });
}

void Launch::wait(Where where) const {
  refuse_captured(number_, where);
  api::at(where, [&] {
    if (!end_) return;
    const cuda::Scope scope(end_->context());
    cuda::wait_for(end_->get());
  });
  if (failures_) failures_->rethrow(number_, number_);
}

}  // namespace holdfast
