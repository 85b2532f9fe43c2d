#include "cuda/context.hpp"

#include <gsl/narrow>

#include <array>

#include "core/immortal.hpp"

namespace holdfast::detail::cuda {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<unsigned long long, ContextPointer> contexts;
};

CUresult buffer_id(const void* address, unsigned long long& id) {
  return driver().get_pointer_attribute(&id, CU_POINTER_ATTRIBUTE_BUFFER_ID,
                                        reinterpret_cast<CUdeviceptr>(address));
}

bool is_default(cudaStream_t stream) {
  return stream == nullptr || stream == cudaStreamLegacy || stream == cudaStreamPerThread;
}

}  // namespace

Context::Context(CUcontext handle, unsigned long long id) : handle_(handle), id_(id) {
  call<cudaGetDevice>(&device_);
  architecture_ = attribute(cudaDevAttrComputeCapabilityMajor) * 10 +
                  attribute(cudaDevAttrComputeCapabilityMinor);
  call<cudaMalloc>(&canary_, std::size_t{1});
  check(as_runtime(buffer_id(canary_, canary_id_)), "cuPointerGetAttribute");
}

ContextPointer Context::current() {
  const Driver& cu = driver();
  check(cu.status, "cudaGetDeviceCount");
  const Sandbox sandbox;
  CUcontext handle = sandbox.callers_context();
  unsigned long long id = 0;
  if (handle == nullptr || cu.get_context_id(handle, &id) != CUDA_SUCCESS) {
    call<cudaFree>(
        nullptr);  // makes the runtime start its context, or start it again after a reset
    check(as_runtime(cu.get_context(&handle)), "cuCtxGetCurrent");
    check(as_runtime(cu.get_context_id(handle, &id)), "cuCtxGetId");
  }
  auto& registry = core::immortal<Registry>();
  const std::lock_guard lock(registry.mutex);
  const auto known = registry.contexts.find(id);
  if (known != registry.contexts.end() && known->second->health() == Health::alive)
    return known->second;
  auto made = std::make_shared<Context>(handle, id);
  return registry.contexts[id] = made;
}

ContextPointer Context::of(cudaStream_t stream) {
  if (is_default(stream)) return current();
  CUcontext context = context_of(stream);
  Sandbox sandbox;
  check(sandbox.enter(context), "cuCtxSetCurrent");
  return current();
}

void Context::empty_all() {
  auto& registry = core::immortal<Registry>();
  std::unique_lock lock(registry.mutex);
  auto contexts = registry.contexts;
  lock.unlock();
  for (auto& [id, shared] : contexts) {
    Context& context = *shared;
    context.if_alive([&] {
      context.free_unused_memory();
      for (cudaEvent_t event : context.events_.take_all()) quietly<cudaEventDestroy>(event);
      for (cudaStream_t stream : context.streams_.take_all()) quietly<cudaStreamDestroy>(stream);
    });
    // With only the registry's reference and this one left, nothing else of ours is in the context.
    lock.lock();
    const auto known = registry.contexts.find(id);
    const bool unused =
        known != registry.contexts.end() && known->second == shared && shared.use_count() == 2 &&
        (context.health() != Health::alive ||
         context.device_pool_.held() + context.pinned_pool_.held() + context.parked_.weight() == 0);
    if (unused) registry.contexts.erase(known);
    lock.unlock();
    if (unused) context.if_alive([&] { quietly<cudaFree>(context.canary_); });
  }
}

void Context::destroy_all_parked_execs() {
  auto& registry = core::immortal<Registry>();
  std::unique_lock lock(registry.mutex);
  const auto contexts = registry.contexts;
  lock.unlock();
  for (const auto& entry : contexts)
    entry.second->if_alive([&] { entry.second->parked_.destroy(); });
}

void Context::reserve_streams() {
  if (execs_until_reserving_ > 0) return;
  execs_until_reserving_ = 16;
  std::array<cudaStream_t, 256> streams{};
  for (cudaStream_t& stream : streams)
    quietly<cudaStreamCreateWithFlags>(&stream, unsigned{cudaStreamNonBlocking});
  for (cudaStream_t stream : streams) {
    if (stream != nullptr) quietly<cudaStreamDestroy>(stream);
  }
}

void Context::free_unused_memory() noexcept {
  parked_.destroy();
  device_pool_.trim(0);
  pinned_pool_.trim(0);
}

Context::Health Context::health() const noexcept {
  unsigned long long id = 0;
  CUresult result = buffer_id(canary_, id);
  if (result == CUDA_ERROR_CONTEXT_IS_DESTROYED) {  // that may be about this thread's context
    Sandbox sandbox;
    if (sandbox.enter(nullptr) == cudaSuccess) result = buffer_id(canary_, id);
  }
  switch (result) {
    case CUDA_SUCCESS:
      return id == canary_id_ ? Health::alive : Health::destroyed;
    case CUDA_ERROR_INVALID_VALUE:
    case CUDA_ERROR_CONTEXT_IS_DESTROYED:
      return Health::destroyed;
    case CUDA_ERROR_DEINITIALIZED:
      return Health::process_exiting;
    default:
      return Health::alive;  // after a device fault, handles still have to be destroyed
  }
}

int Context::attribute(cudaDeviceAttr which) const {
  int value = 0;
  call<cudaDeviceGetAttribute>(&value, which, device_);
  return value;
}

int Context::multiprocessors() const {
  CUdevResource share{};
  return driver().get_context_resource(handle_, &share, CU_DEV_RESOURCE_TYPE_SM) == CUDA_SUCCESS
             ? gsl::narrow<int>(share.sm.smCount)
             : attribute(cudaDevAttrMultiProcessorCount);
}

Scope::Scope(const Context& context) {
  // After a device reset the same handle stands for a new context.
  unsigned long long id = 0;
  if (sandbox_.callers_context() == context.handle() &&
      driver().get_context_id(context.handle(), &id) == CUDA_SUCCESS && id == context.id())
    return;
  if (context.health() != Context::Health::alive)
    fail(cudaErrorContextIsDestroyed, "entering the exec's context");
  check(sandbox_.enter(context.handle()), "cuCtxSetCurrent");
}

CUcontext context_of(cudaStream_t stream) {
  const Driver& cu = driver();
  check(cu.status, "cudaGetDeviceCount");
  CUcontext context = nullptr;
  check(as_runtime(is_default(stream) ? cu.get_context(&context)
                                      : cu.get_stream_context(stream, &context)),
        "cuStreamGetCtx");
  return context;
}

}  // namespace holdfast::detail::cuda
