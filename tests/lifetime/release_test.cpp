// When and where things are destroyed, as far as no GPU is involved.
#include "lifetime/release.hpp"

#include <thread>

#include "support/test.hpp"

using namespace hf::detail;

namespace {

Owner on_release(std::function<void()> work) {
  return {nullptr, [work = std::move(work)](const void*) { work(); }};
}

}  // namespace

TEST_CASE("what is dropped inside a callback is destroyed on another thread") {
  std::thread::id where;
  const auto note = [&] { where = std::this_thread::get_id(); };
  lifetime::release_now(on_release(note));
  CHECK(where == std::this_thread::get_id());
  {
    const lifetime::InCallback inside;
    lifetime::release_now(on_release(note));
  }
  lifetime::wait_for_releases({});
  CHECK(where != std::this_thread::get_id());
}

TEST_CASE("waiting for releases includes those that they cause") {
  std::atomic<bool> released = false;
  lifetime::release_later(on_release([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    lifetime::release_later(on_release([&] {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      released = true;
    }));
  }));
  lifetime::wait_for_releases({});
  CHECK(released);
}

TEST_CASE("a destructor cannot wait for its own release") {
  lifetime::release_later(on_release([] {
    test::refuses([] { lifetime::wait_for_releases(Where::current()); }, {"from a destructor"});
  }));
  lifetime::wait_for_releases({});
}
