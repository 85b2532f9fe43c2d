// Work that leaves the optimiser nothing to do: one small kernel, and one large round trip.
#include <algorithm>

#include "by_hand.hpp"

namespace bench {
namespace {

constexpr const char* source = R"(
  extern "C" __global__ void count(int* runs) { ++*runs; }
  extern "C" __global__ void twice(float* data) { data[blockIdx.x * blockDim.x + threadIdx.x] *= 2; })";

}  // namespace

void single(Report& report) {
  const RawModule raw(source);
  ByHand hand;
  int* const raw_runs = hand.device<int>(1);
  hand.kernel({}, raw["count"], 1, 1, raw_runs);

  hf::GraphBuilder g;
  const auto runs = g.device_buffer<int>(1);
  g.kernel(hf::compile(source).kernel("count"), {}, runs);
  hf::GraphExec exec = report.instantiate(g);

  int by_hand = 0;
  int by_holdfast = 0;
  auto ways = hand.ways(
      [&] {
        int counted = 0;
        check(cudaMemcpy(&counted, raw_runs, sizeof counted, cudaMemcpyDefault));
        return counted == by_hand;
      },
      [&](bool) { ++by_hand; });
  // The least that knows when its memory may be released.
  const hf::Event ended;
  ways.push_back({"floor: with an event",
                  [&] {
                    ++by_hand, hand.launch_graph();
                    check(cudaEventRecord(ended, hand.stream()));
                    check(cudaEventSynchronize(ended));
                  },
                  ways[0].check});
  const auto is_right = [&] { return exec.read(runs)[0] == by_holdfast; };
  ways.push_back({"holdfast", [&] { ++by_holdfast, exec.run(); }, is_right});
  ways.push_back({"launch(stream).wait()",
                  [&] { ++by_holdfast, exec.launch(hand.stream()).wait(); }, is_right});
  report.measure("single", 5000, ways);
}

void bulk(Report& report) {
  constexpr std::size_t n = 16U << 20U;
  const std::vector<float> input = noise(n, 5);
  const auto is_doubled = [&](std::span<const float> got) {
    return std::ranges::equal(got, input, [](float out, float in) { return out == 2 * in; });
  };

  const RawModule raw(source);
  ByHand hand;
  auto* const staged = hand.pinned<float>(n);
  auto* const raw_data = hand.device<float>(n);
  auto* const result = hand.pinned<float>(n);
  std::ranges::copy(input, staged);
  ByHand::Node uploaded = hand.copy({}, raw_data, staged, n * sizeof(float));
  hand.copy({hand.kernel({uploaded}, raw["twice"], blocks_for(n), 256, raw_data)}, result, raw_data,
            n * sizeof(float));

  hf::GraphBuilder g;
  const auto data = g.upload(input);
  g.kernel(hf::compile(source).kernel("twice"), hf::cover(n), data);
  const auto out = g.download(data);
  hf::GraphExec exec = report.instantiate(g);

  auto ways = hand.ways([&] { return is_doubled({result, n}); });
  ways.push_back({"holdfast", [&] { exec.run(); }, [&] { return is_doubled(exec.read(out)); }});
  report.measure("bulk", 40, ways);
  against_plain(report, "bulk, against plain", 40, g.build(), data);
}

}  // namespace bench
