// Eight threads build, instantiate, launch, change, export, move and destroy shared execs at
// random. Each launch checks its own result, its canaries, and that its owners are still alive.
#include <algorithm>
#include <cstdio>
#include <deque>
#include <numeric>
#include <random>
#include <thread>

#include "support/gpu.hpp"

namespace {

constexpr int canary = 0x5AFE;
constexpr std::size_t length = 34;  // a canary, 32 values, a canary

Ints guarded(int value) {
  Ints words(length, value);
  words.front() = words.back() = canary;
  return words;
}

class Ledger {
 public:
  /// A token, and the number of times that it has been released.
  std::pair<std::shared_ptr<void>, const std::atomic<int>*> issue() {
    const std::lock_guard lock(mutex_);
    std::atomic<int>* releases = &entries_.emplace_back(0);
    return {std::shared_ptr<void>(nullptr, [releases](void*) { ++*releases; }), releases};
  }
  [[nodiscard]] bool all_released_once() const {
    return std::ranges::all_of(entries_, [](const auto& releases) { return releases == 1; });
  }

  std::atomic<long> launches{0}, checks{0}, wrong_bytes{0}, early_releases{0};

 private:
  std::mutex mutex_;
  std::deque<std::atomic<int>> entries_;
};

struct Expectation {
  int input = 1, step = 2, bound = 3;
  const std::atomic<int>* releases_of_bound = nullptr;
  const char* maker = "to_native";
  bool captured = false;
};

struct Subject {
  explicit Subject(Ledger& ledger) {
    hf::GraphBuilder g;
    input = g.upload(guarded(1));
    bound = g.device_buffer(guarded(3));
    step = g.param(2);
    expected = g.param(Expectation{});
    const auto out = g.device_buffer(guarded(0));
    const auto inside = [](const auto& buffer) { return buffer.slice(1, length - 2); };
    const auto work = g.scratch<int>(length - 2);
    g.transform(work, "[](int a, int b) { return a + 1000 * b; }", inside(input), inside(bound));
    const auto cut = step % (work.size() + 1);
    g.copy(inside(out).first(cut), work.first(cut));
    g.record(hf::Event()).reads(out);
    g.copy(inside(out).slice(cut, work.size() - cut), work.slice(cut, work.size() - cut));
    g.kernel(test::kernel("add"), hf::cover(length), inside(out), step, length - 2);
    g.host(
        [&ledger, owner = ledger.issue()](std::span<const int> got, std::span<const int> in,
                                          std::span<const int> memory, const Expectation& e) {
          const bool right = std::ranges::equal(got, guarded(e.input + 1000 * e.bound + e.step)) &&
                             std::ranges::equal(in, guarded(e.input)) &&
                             std::ranges::equal(memory, guarded(e.bound));
          if (!right && ledger.wrong_bytes++ < 5) {
            std::printf("%s, captured %d: got %d from %d and %d, expected %d from %d and %d\n",
                        e.maker, int{e.captured}, got[1], in[1], memory[1],
                        e.input + 1000 * e.bound + e.step, e.input, e.bound);
          }
          ledger.early_releases +=
              *owner.second + (e.releases_of_bound != nullptr ? e.releases_of_bound->load() : 0);
          ++ledger.checks;
        },
        g.download(out), g.download(input), g.download(bound), expected);
    graph = g.build();
  }

  hf::Graph graph;
  hf::DeviceBuffer<int> input, bound;
  hf::Param<int> step;
  hf::Param<Expectation> expected;
};

/// Holds a stream up for about a millisecond. Without it the GPU keeps up, and queues stay short.
hf::GraphExec make_delay() {
  static const hf::Kernel delay = hf::compile(
                                      "__global__ void delay() { for (long long s = clock64(); "
                                      "clock64() - s < 2'000'000;) {} }")
                                      .kernel("delay");
  hf::GraphBuilder g;
  g.kernel(delay, {});
  return g.instantiate();
}

/// An exec, and what its next launch should see.
struct Life {
  std::shared_ptr<const Subject> subject;
  hf::GraphExec exec;
  Expectation expectation;
  bool has_arena = false;
};

struct Slot {
  std::mutex mutex;
  Life life;
};

class Actor {
 public:
  Actor(unsigned seed, Ledger& ledger, std::span<Slot> slots, std::span<const hf::Stream> streams)
      : random_(seed), ledger_(ledger), slots_(slots), streams_(streams) {}

  void act() {
    Slot& slot = slots_[pick(slots_.size())];
    const std::lock_guard lock(slot.mutex);
    Life& life = slot.life;
    const std::size_t roll = pick(1000);
    const auto value = static_cast<int>(pick(900));
    if (!life.subject || roll < 10) return instantiate(life);
    const Subject& subject = *life.subject;
    if (roll < 20) {
      life = {};
    } else if (roll < 70) {
      std::swap(life, pocket_);
    } else if (roll < 80) {
      export_and_run(life);
    } else if (roll < 90) {
      life.exec.wait();
    } else if (roll < 95) {
      delay_.launch(stream());
    } else if (roll < 350) {
      life.exec.set(subject.step, life.expectation.step = value);
    } else if (roll < 600) {
      life.exec.write(subject.input, guarded(life.expectation.input = value));
    } else if (roll < 650) {
      life.exec.write(subject.bound, guarded(life.expectation.bound = value));
    } else if (roll < 750) {
      const auto memory = hf::DeviceMemory<int>::copy_of(guarded(life.expectation.bound = value));
      auto [token, releases] = ledger_.issue();
      life.expectation.releases_of_bound = releases;
      life.exec.bind(
          subject.bound,
          hf::DeviceMemory<int>::adopt(std::pair{memory, std::move(token)}, memory.data(), length));
    } else {
      life.exec.set(subject.expected, life.expectation);
      life.exec.launch(stream());
      ++ledger_.launches;
    }
  }

  void wait_for_exports() const { own_stream_.wait(); }

 private:
  std::size_t pick(std::size_t below) { return random_() % below; }
  cudaStream_t stream() { return streams_[pick(streams_.size())]; }

  void instantiate(Life& life) {
    if (!subject_ || pick(2) == 0) subject_ = std::make_shared<const Subject>(ledger_);
    const bool optimize = pick(4) > 0;
    if (pick(8) == 0) arena_ = hf::Arena(1024);
    const bool has_arena = pick(2) == 0;
    hf::InstantiateOptions options{.optimize = optimize};
    if (has_arena) options.scratch = arena_;
    life = {subject_,
            subject_->graph.instantiate(options),
            {.maker = optimize ? "optimised" : "unoptimised"},
            has_arena};
  }

  /// Launches a raw graph, and destroys it and all that it came from while it is in flight.
  void export_and_run(Life& life) {
    cudaGraph_t graph = nullptr;
    if (pick(2) == 0 || life.has_arena) {  // a capture's replays take no turn in an arena
      graph = life.subject->graph.to_native().release();
    } else {
      life.expectation.captured = true;
      life.exec.set(life.subject->expected, life.expectation);
      graph = test::capture(
          own_stream_, [&] { life.exec.launch(own_stream_); }, cudaStreamCaptureModeThreadLocal);
    }
    life = {};
    // Not on a shared stream: a raw launch takes no turn there. See cuda/stream_turn.hpp.
    CUDA_OK(cudaGraphLaunch(test::RawExec(graph).get(), own_stream_));
    ++ledger_.launches;
  }

  std::mt19937 random_;
  Ledger& ledger_;
  std::span<Slot> slots_;
  std::span<const hf::Stream> streams_;
  hf::Stream own_stream_;
  hf::GraphExec delay_ = make_delay();
  std::shared_ptr<const Subject> subject_;
  hf::Arena arena_{1024};
  Life pocket_;
};

}  // namespace

GPU_TEST("random lives give no wrong byte, and no early, double or missed release") {
  const std::size_t operations = test::setting("HOLDFAST_TEST_OPERATIONS", 50'000);
  const std::size_t seed = test::setting("HOLDFAST_TEST_SEED", 1);
  Ledger ledger;
  const std::array<hf::Stream, 5> streams;
  {
    std::array<Slot, 24> slots;
    std::vector<std::jthread> threads(8);
    for (std::size_t t = 0; t < threads.size(); ++t) {
      threads[t] = std::jthread([&, t] {
        Actor actor(static_cast<unsigned>(seed * 8 + t), ledger, slots, streams);
        for (std::size_t i = 0; i < operations / 8; ++i) actor.act();
        actor.wait_for_exports();
      });
    }
  }
  for (const hf::Stream& stream : streams) stream.wait();
  hf::drain();
  MESSAGE(operations, " operations, ", ledger.launches.load(), " launches");
  CHECK(ledger.launches > 0);
  CHECK(ledger.checks == ledger.launches);
  CHECK(ledger.wrong_bytes == 0);
  CHECK(ledger.early_releases == 0);
  CHECK(test::eventually([&] { return ledger.all_released_once(); }));
}
