// The CPU in the loop: ten times, a kernel and then a host step that reads and writes four values.
#include <algorithm>

#include "by_hand.hpp"

namespace bench {
namespace {

constexpr int steps = 10;
constexpr const char* source = R"(
  extern "C" __global__ void plant(unsigned* state) { state[threadIdx.x] = state[threadIdx.x] * 3 + threadIdx.x; })";

void steer(std::span<unsigned> state) { std::ranges::rotate(state, state.begin() + 1); }

/// Follows one way's state on the CPU, launch for launch.
struct Reference {
  bool matches(std::span<const unsigned> got) {
    for (; launches > 0; --launches) {
      for (int step = 0; step < steps; ++step) {
        for (unsigned i = 0; i < 4; ++i) state.at(i) = state.at(i) * 3 + i;
        steer(state);
      }
    }
    return std::ranges::equal(got, state);
  }
  std::array<unsigned, 4> state{};
  int launches = 0;
};

/// Without `copies`, the kernel works on pinned memory directly.
std::vector<Way> write_by_hand(ByHand& hand, const RawModule& raw, bool copies) {
  const std::span seen(hand.pinned<unsigned>(4), 4);
  unsigned* const state = copies ? hand.device<unsigned>(4) : seen.data();
  std::vector<ByHand::Node> last;
  for (int step = 0; step < steps; ++step) {
    if (copies) last = {hand.copy(last, state, seen.data(), seen.size_bytes())};
    last = {hand.kernel(last, raw["plant"], 1, 4, state)};
    if (copies) last = {hand.copy(last, seen.data(), state, seen.size_bytes())};
    last = {hand.host(last, [seen] { steer(seen); })};
  }
  const auto reference = std::make_shared<Reference>();
  return hand.ways([=] { return reference->matches(seen); }, [=](bool) { ++reference->launches; });
}

}  // namespace

void control(Report& report) {
  const RawModule raw(source);
  ByHand hand;
  ByHand direct;
  std::vector<Way> ways = write_by_hand(hand, raw, true);
  ways.push_back(write_by_hand(direct, raw, false)[0]);
  ways.back().name = "hand-written, no copies";

  const hf::Kernel plant = hf::compile(source).kernel("plant");
  hf::GraphBuilder g;
  const auto state = g.device_buffer<unsigned>(4);
  const auto seen = g.host_buffer<unsigned>(4);
  for (int step = 0; step < steps; ++step) {
    g.copy(state, seen);
    g.kernel(plant, {.block = 4}, state);
    g.copy(seen, state);
    g.host(steer, seen);
  }
  for (const bool polled : {false, true}) {
    const auto exec = std::make_shared<hf::GraphExec>(g.instantiate({.poll_host_nodes = polled}));
    const auto reference = std::make_shared<Reference>();
    ways.push_back({polled ? "holdfast, polled" : "holdfast",
                    [=] { ++reference->launches, exec->run(); },
                    [=] { return reference->matches(exec->read(seen)); }});
  }
  report.measure("control", 400, ways);
}

}  // namespace bench
