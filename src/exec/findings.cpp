// Checks an exec as it is now.
#include "check/prover.hpp"
#include "cuda/call.hpp"
#include "exec/exec.hpp"

namespace holdfast::detail::exec {
namespace {

/// The start of each buffer. The interpreter could not get through more.
std::vector<std::string> contents_of(const ir::Recording& recording, const Storage& storage,
                                     cudaStream_t stream) {
  constexpr std::size_t most_of_one = 16U << 20U;
  std::size_t left = 256U << 20U;
  std::vector<std::string> all(recording.buffers.size());
  for (Id id = 0; id < all.size(); ++id) {
    if (recording.buffers[id].storage == ir::Storage::scratch) continue;
    all[id].resize(std::min({storage.bytes_behind(id), most_of_one, left}));
    left -= all[id].size();
    // Imported memory may have gaps.
    if (cuda::quietly<cudaMemcpyAsync>(static_cast<void*>(all[id].data()),
                                       static_cast<const void*>(storage.state().places[id].address),
                                       all[id].size(), cudaMemcpyDefault, stream) != cudaSuccess)
      all[id].clear();
  }
  cuda::call<cudaStreamSynchronize>(stream);
  return all;
}

}  // namespace

std::vector<Finding> Exec::findings(Where where) {
  const cuda::Scope scope(*context_);
  Garbage garbage;
  std::unique_lock lock(mutex_);
  storage_.check_bindings(where);
  for (flush_writes(garbage); timeline_.end(); flush_writes(garbage)) {
    lock.unlock();
    wait();
    lock.lock();
  }
  const ir::State state = storage_.state();
  std::vector<std::string> contents = contents_of(recording(), storage_, stream_.get());
  lock.unlock();
  return check::findings(
      recording(), context_->architecture(),
      {.known = check::Moment::Known::derived,
       .params = state.params,
       .contents = [&](Id buffer) { return std::move(contents[buffer]); },
       .is_enabled = [&](Id node) { return ir::is_enabled(recording(), state, node); }});
}

}  // namespace holdfast::detail::exec
