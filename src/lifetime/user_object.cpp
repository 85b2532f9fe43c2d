#include "lifetime/user_object.hpp"

#include <atomic>
#include <future>

#include "lifetime/release.hpp"

namespace holdfast::detail::lifetime {
namespace {

std::atomic<std::size_t> attached{0};
std::atomic<std::size_t> handed_over{0};

/// Runs on a driver thread, so it only passes the owner on.
void hand_over(void* data) noexcept {
  attached.load();  // pairs with the increment that published the owner
  const std::unique_ptr<Owner> owner(static_cast<Owner*>(data));
  release_later(std::move(*owner));
  ++handed_over;
  --attached;
}

}  // namespace

void attach(cudaGraph_t graph, Owner owner) {
  auto held = std::make_unique<Owner>(std::move(owner));
  cudaUserObject_t object = nullptr;
  cuda::call<cudaUserObjectCreate>(&object, static_cast<void*>(held.get()), &hand_over, 1U,
                                   unsigned{cudaUserObjectNoDestructorSync});
  std::ignore = held.release();
  ++attached;
  const cudaError_t status = cuda::attempt<cudaGraphRetainUserObject>(
      graph, object, 1U, unsigned{cudaGraphUserObjectMove});
  if (status != cudaSuccess) cuda::quietly<cudaUserObjectRelease>(object, 1U);
  cuda::check(status, "cudaGraphRetainUserObject");
}

std::size_t user_objects_handed_over() { return handed_over; }

void wait_for_user_objects(std::optional<std::chrono::milliseconds> patience) {
  if (attached == 0) return;
  // The driver runs these destructors in turn on one thread, so ours marks the end of the queue.
  auto reached = std::make_unique<std::promise<void>>();
  const std::future<void> future = reached->get_future();
  const auto signal = [](void* data) {
    std::unique_ptr<std::promise<void>>(static_cast<std::promise<void>*>(data))->set_value();
  };
  const cuda::Sandbox sandbox;
  cudaUserObject_t object = nullptr;
  if (cuda::quietly<cudaUserObjectCreate>(&object, static_cast<void*>(reached.get()), +signal, 1U,
                                          unsigned{cudaUserObjectNoDestructorSync}) !=
      cudaSuccess) {
    return;
  }
  std::ignore = reached.release();
  if (cuda::quietly<cudaUserObjectRelease>(object, 1U) != cudaSuccess) return;
  patience ? void(future.wait_for(*patience)) : future.wait();
}

}  // namespace holdfast::detail::lifetime
