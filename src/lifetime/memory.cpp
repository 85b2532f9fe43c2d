#include "lifetime/memory.hpp"

#include "cuda/code.hpp"
#include "lifetime/background.hpp"
#include "lifetime/release.hpp"
#include "lifetime/user_object.hpp"

namespace holdfast::detail::lifetime {
namespace {

constexpr std::size_t steps_in_a_weight = 256;
constexpr std::size_t many_parked = 256;
constexpr std::size_t most_parked = 1024;

template <class Work>
void on_the_side(const cuda::ContextPointer& context, Work work) {
  release_later(Owner(nullptr, [context, work](const void*) { context->if_alive(work); }));
}

}  // namespace

std::shared_ptr<const cuda::Block> allocate(const cuda::ContextPointer& context, Space space,
                                            std::size_t bytes) {
  return {retrying_if_full(*context, [&] { return new cuda::Block(context, space, bytes); }),
          [context, space](const cuda::Block* block) {
            delete block;
            cuda::Pool& pool = context->pool(space);
            if (pool.is_too_full()) on_the_side(context, [&pool] { pool.trim(pool.bound()); });
          }};
}

void park(const cuda::ContextPointer& context, cuda::GraphExec& exec, std::size_t steps) noexcept {
  cuda::ParkedExecs& parked = context->parked();
  parked.add(exec.release(), 1 + steps / steps_in_a_weight);
  if (parked.weight() <= most_parked) return;
  on_the_side(context, [&parked] {
    if (parked.weight() > most_parked) parked.destroy();
  });
}

void limit_parked_execs(cuda::Context& context) noexcept {
  if (context.parked().weight() > many_parked) context.parked().destroy();
}

void reclaim(cuda::Context& context) {
  // Bounded, because a destructor on the release thread may need a lock that the caller holds.
  constexpr std::chrono::milliseconds patience{1000};
  sweep_releases(patience);
  wait_for_user_objects(patience);
  sweep_releases(patience);
  context.free_unused_memory();
}

void drain(Where where) {
  wait_for_background();
  // A release may destroy a graph, which lets go of user objects, which are more releases. Those of
  // a busy thread cannot be told from them, so the rounds are counted.
  constexpr int most_rounds = 64;
  std::size_t seen = user_objects_handed_over();
  for (int round = 0; round < most_rounds; ++round) {
    wait_for_releases(where);
    wait_for_user_objects();
    const std::size_t before = std::exchange(seen, user_objects_handed_over());
    if (seen == before) break;
  }
  cuda::unload_unused_code();
  cuda::Context::empty_all();
}

}  // namespace holdfast::detail::lifetime
