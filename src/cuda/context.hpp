#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "cuda/driver.hpp"
#include "cuda/parked.hpp"
#include "cuda/pool.hpp"

namespace holdfast::detail::cuda {

/// Handles that are kept for reuse. Giving one back makes no CUDA call, so any thread may.
template <class Handle>
class Spares {
 public:
  Handle take() {
    const std::lock_guard lock(mutex_);
    if (handles_.empty()) return nullptr;
    Handle handle = handles_.back();
    handles_.pop_back();
    return handle;
  }
  std::vector<Handle> take_all() {
    const std::lock_guard lock(mutex_);
    return std::exchange(handles_, {});
  }
  void give(Handle handle) {
    const std::lock_guard lock(mutex_);
    handles_.push_back(handle);
  }

 private:
  std::mutex mutex_;
  std::vector<Handle> handles_;
};

class Context;
using ContextPointer = std::shared_ptr<Context>;

/// A CUDA context, the runtime's or a user's own, with what Holdfast keeps in it.
class Context {
 public:
  /// The calling thread's, or else the one that the runtime would give it.
  static ContextPointer current();
  static ContextPointer of(cudaStream_t stream);

  /// Gives back all that every context keeps for reuse.
  static void empty_all();
  static void destroy_all_parked_execs();

  /// Use `current`.
  Context(CUcontext handle, unsigned long long id);

  enum class Health : std::uint8_t { alive, destroyed, process_exiting };
  /// Safe to ask even after the user has destroyed the context.
  [[nodiscard]] Health health() const noexcept;

  /// Runs `work` in a sandbox with this context current, unless that is impossible now.
  template <class Work>
  bool if_alive(Work work) const noexcept {
    if (health() != Health::alive) return false;
    Sandbox sandbox;
    // A device fault's status may come back from this too, and is no reason to stop.
    const cudaError_t status = sandbox.enter(handle_);
    if (status == cudaErrorNotPermitted || status == cudaErrorCudartUnloading) return false;
    work();
    return true;
  }

  [[nodiscard]] CUcontext handle() const { return handle_; }
  [[nodiscard]] unsigned long long id() const { return id_; }
  [[nodiscard]] int device() const { return device_; }
  [[nodiscard]] int architecture() const { return architecture_; }
  [[nodiscard]] int attribute(cudaDeviceAttr which) const;
  /// How many its kernels can use. A green context has only some of the GPU's.
  [[nodiscard]] int multiprocessors() const;

  /// Gives back the memory that it keeps. It must be current. Waits for the GPU.
  void free_unused_memory() noexcept;

  Pool& pool(Space space) { return space == Space::device ? device_pool_ : pinned_pool_; }
  Spares<cudaEvent_t>& events() { return events_; }
  Spares<cudaStream_t>& streams() { return streams_; }
  ParkedExecs& parked() { return parked_; }

  /// An exec with conditional nodes takes a few streams from the driver, which waits for the whole
  /// GPU whenever it has to make more. So a call that may wait has it make some in advance.
  void reserve_streams();
  void note_conditional_exec() { --execs_until_reserving_; }

 private:
  CUcontext handle_;
  unsigned long long id_;
  int device_ = 0;
  int architecture_ = 0;
  // A destroyed context's handle must not be used even to ask about it. An address may, so one
  // small allocation shows by its survival that the context has survived.
  void* canary_ = nullptr;
  unsigned long long canary_id_ = 0;
  Pool device_pool_{Space::device};
  Pool pinned_pool_{Space::host};
  Spares<cudaEvent_t> events_;
  Spares<cudaStream_t> streams_;
  ParkedExecs parked_;
  std::atomic<long> execs_until_reserving_ = 0;
};

/// A sandbox in which `context` is current. Throws if it cannot be.
class Scope {
 public:
  explicit Scope(const Context& context);

 private:
  Sandbox sandbox_;
};

/// The context that a stream belongs to; for a default stream, the current one.
CUcontext context_of(cudaStream_t stream);

}  // namespace holdfast::detail::cuda
