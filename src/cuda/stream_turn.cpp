#include "cuda/stream_turn.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <vector>

#include "core/immortal.hpp"
#include "cuda/call.hpp"

namespace holdfast::detail::cuda {
namespace {

struct Turns {
  std::mutex mutex;
  std::condition_variable ended;
  std::vector<unsigned long long> taken;  // at most one for each thread
};

}  // namespace

StreamTurn::StreamTurn(cudaStream_t stream) {
  call<cudaStreamGetId>(stream, &stream_id_);
  auto& turns = core::immortal<Turns>();
  std::unique_lock lock(turns.mutex);
  turns.ended.wait(lock, [&] { return std::ranges::count(turns.taken, stream_id_) == 0; });
  turns.taken.push_back(stream_id_);
}

StreamTurn::~StreamTurn() {
  auto& turns = core::immortal<Turns>();
  const std::lock_guard lock(turns.mutex);
  std::erase(turns.taken, stream_id_);
  turns.ended.notify_all();
}

}  // namespace holdfast::detail::cuda
