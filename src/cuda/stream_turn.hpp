#pragma once

#include <cuda_runtime_api.h>

namespace holdfast::detail::cuda {

/// While it lives, Holdfast queues nothing on this stream from another thread. When one thread
/// launches a graph while another queues work on the same stream, driver 580 now and then loses the
/// order that an event should give. Turns on different streams never wait for each other, since a
/// launch may block for as long as its stream does.
class StreamTurn {
 public:
  /// The stream must not be capturing.
  explicit StreamTurn(cudaStream_t stream);
  StreamTurn(const StreamTurn&) = delete;
  StreamTurn& operator=(const StreamTurn&) = delete;
  ~StreamTurn();

  [[nodiscard]] unsigned long long stream_id() const { return stream_id_; }

 private:
  unsigned long long stream_id_ = 0;  // unlike a handle, this tells default streams apart
};

}  // namespace holdfast::detail::cuda
