// What a server needs beside speed: little memory, urgent work first, and cheap changes.
#include <chrono>
#include <cstdio>
#include <random>
#include <thread>

#include "by_hand.hpp"

namespace bench {
namespace {

constexpr const char* source = R"(
  extern "C" __global__ void bulk(int* done) {
    for (const long long start = clock64(); clock64() - start < 100'000;) {}
    if (blockIdx.x + threadIdx.x == 0) ++*done;
  }
  extern "C" __global__ void count(volatile int* total, int value) { *total = *total + value; })";

int value_at(const int* device) {
  int value = 0;
  check(cudaMemcpy(&value, device, sizeof value, cudaMemcpyDefault));
  return value;
}

void eight_execs() {
  std::vector<hf::Graph> graphs;
  for (std::size_t batch = 1; batch <= 8; ++batch) {
    hf::GraphBuilder g;
    const auto work = g.scratch<char>(batch << 25U);
    g.fill(work, batch);
    g.download(work.slice(work.size() - 1, 1)).named("last");
    graphs.push_back(g.build());
  }
  const auto mebibytes = [](std::span<const hf::Graph> some, bool shares) {
    std::array<std::size_t, 3> free{};
    hf::drain();
    check(cudaMemGetInfo(free.data(), &free[2]));
    const hf::Arena arena(shares ? some.back().scratch_bytes() : 0);
    std::vector<hf::GraphExec> execs;
    for (const hf::Graph& graph : some) {
      hf::GraphExec& exec =
          execs.emplace_back(shares ? graph.instantiate({.scratch = arena}) : graph.instantiate());
      exec.run();
      if (exec.read(exec.find<hf::HostBuffer<char>>("last"))[0] !=
          static_cast<char>(graph.scratch_bytes() >> 25U))
        throw std::runtime_error("eight execs: wrong result");
    }
    check(cudaMemGetInfo(&free[1], &free[2]));
    return (free[0] - free[1]) >> 20U;
  };
  mebibytes(std::span(graphs).last(1), false);  // loads the code
  const std::array used{mebibytes(std::span(graphs).last(1), false), mebibytes(graphs, false),
                        mebibytes(graphs, true)};
  std::printf(
      "device memory: %zu MiB for the largest exec, %zu for eight, %zu for eight on one arena\n",
      used[0], used[1], used[2]);
}

void urgent(Report& report, const RawModule& raw, const hf::Module& module) {
  ByHand busy;
  busy.kernel({}, raw["bulk"], 40'000, 1024, busy.device<int>(1));
  ByHand hand;
  int* const raw_total = hand.device<int>(1);
  hand.set_priority(hand.kernel({}, raw["count"], 1, 1, raw_total, 1), -5);
  std::array<hf::GraphExec, 2> execs;
  hf::GraphBuilder g;
  const auto total = g.device_buffer<int>(1);
  const hf::Node node = g.kernel(module.kernel("count"), {}, total, 1);
  execs[1] = g.instantiate();
  node.priority(-5);
  execs[0] = g.instantiate();

  std::array<int, 3> runs{};
  const auto behind_bulk = [&](const char* name, std::size_t i) {
    return Way{
        name, [&, i] { ++runs.at(i), i == 2 ? hand.run_graph() : execs.at(i).run(); },
        [&, i] {
          return (i == 2 ? value_at(raw_total) : execs.at(i).read(total)[0]) == runs.at(i);
        },
        [&] { check(cudaStreamSynchronize(busy.stream())); },
        [&, pause = std::minstd_rand(1)]() mutable {  // NOLINT(cert-msc*): the same for each way
          busy.launch_graph();
          std::this_thread::sleep_for(std::chrono::microseconds(200 + pause() % 200));
        }};
  };
  report.measure(
      "urgent kernel", 100,
      {behind_bulk("raw CUDA", 2), behind_bulk("with a priority", 0), behind_bulk("without", 1)});
}

void after_a_change(Report& report, const hf::Module& module) {
  hf::GraphBuilder g;
  const auto total = g.device_buffer<int>(1);
  for (int i = 0; i < 1000; ++i) g.kernel(module.kernel("count"), {}, total, 1);
  std::array execs{g.instantiate(), g.instantiate(), g.instantiate(), g.instantiate()};
  std::array<int, 4> runs{};
  const auto rebind = [&](std::size_t i) {
    execs.at(i).bind(total, hf::DeviceMemory<int>::allocate(1)), runs.at(i) = 0;
  };
  const auto way = [&](const char* name, std::size_t i) {
    return Way{name, [&, i] { ++runs.at(i), execs.at(i).run(); },
               [&, i] { return execs.at(i).read(total)[0] == 1000 * runs.at(i); }};
  };
  rebind(1);
  for (const std::size_t i : {2U, 3U}) execs.at(i).run(), rebind(i);
  std::vector ways{way("never bound", 0), way("bound before any launch", 1),
                   way("bound once, later", 2), way("bound just before", 3)};
  ways[3].prepare = [&] { rebind(3), ways[3].run(); };
  report.measure("replay 1000 kernels", 100, ways);
}

void returning_arguments(Report& report, const RawModule& raw) {
  std::vector<Way> ways;
  for (const std::size_t most : {0U, 64U}) {
    hf::GraphBuilder g;
    const auto value = g.param(1);
    const auto total = g.device_buffer<int>(1);
    g.capture(
         [count = raw["count"]](cudaStream_t stream, int* to, int by) {
           std::array<void*, 2> arguments{static_cast<void*>(&to), &by};
           for (int i = 0; i < 200; ++i)
             check(cudaLaunchKernel(count, 1, 1, arguments.data(), 0, stream));
         },
         total, value)
        .memoize(most);
    const auto exec = std::make_shared<hf::GraphExec>(g.instantiate());
    const auto state = std::make_shared<std::array<int, 2>>();  // launches, and the total
    ways.push_back({most == 0 ? "captured again" : "memoized",
                    [=] {
                      const int next = 1 + ++(*state)[0] % 8;
                      (*state)[1] += 200 * next;
                      exec->set(value, next);
                      exec->launch(nullptr);
                    },
                    [=] { return exec->read(total)[0] == (*state)[1]; }, [=] { exec->wait(); }});
  }
  report.measure("set and launch a capture", 200, ways);
}

}  // namespace

void serving(Report& report) {
  const RawModule raw(source);
  const hf::Module module = hf::compile(source);
  eight_execs();
  urgent(report, raw, module);
  after_a_change(report, module);
  returning_arguments(report, raw);
}

}  // namespace bench
