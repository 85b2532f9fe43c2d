// A served request whose 16 inputs have new lengths each time, from 16 B to 64 KiB, in buffers that
// are sized for 16 MiB.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "by_hand.hpp"

namespace bench {
namespace {

constexpr std::size_t room = 4U << 20U;
constexpr std::size_t longest = 16U << 10U;
constexpr std::size_t part = 256;

constexpr const char* source = R"(
  #define I int(blockIdx.x * blockDim.x + threadIdx.x)
  #define IN(k) const int* in##k, int n##k
  #define INPUTS IN(0), IN(1), IN(2), IN(3), IN(4), IN(5), IN(6), IN(7)
  #define AT(k) (I < n##k ? in##k[I] : 0)
  #define SUM (AT(0) + AT(1) + AT(2) + AT(3) + AT(4) + AT(5) + AT(6) + AT(7))
  extern "C" __global__ void start(int* x, INPUTS) { x[I] = SUM; }
  extern "C" __global__ void resume(int* x, INPUTS) { x[I] = 3 * x[I] + SUM; }
  extern "C" __global__ void fold(const int* x, int* a, int* b, int* c, int* d) {
    int sum = 0;
    #pragma unroll
    for (int i = 0; i < 16; ++i) sum += x[I + 1024 * i];
    const int at = threadIdx.x;
    if (blockIdx.x == 0) a[at] = sum;
    if (blockIdx.x == 1) b[at] = sum;
    if (blockIdx.x == 2) c[at] = sum;
    if (blockIdx.x == 3) d[at] = sum;
  })";

struct RaggedInputs {
  RaggedInputs() { std::iota(values.begin(), values.end(), 0); }
  /// Evenly spread in their logarithms.
  void renew() {
    for (std::size_t& length : lengths)
      length =
          static_cast<std::size_t>(std::exp2(std::uniform_real_distribution(2.0, 14.0)(random)));
  }
  [[nodiscard]] std::span<const int> operator[](std::size_t k) const {
    return std::span(values).subspan(k, lengths.at(k));
  }
  [[nodiscard]] bool give(const std::array<const int*, 4>& outputs) const {
    std::array<int, 4 * part> sums{};
    for (std::size_t k = 0; k < 16; ++k) {
      for (std::size_t i = 0; i < lengths.at(k); ++i)
        sums.at(i % sums.size()) += (k < 8 ? 3 : 1) * (*this)[k][i];
    }
    return std::ranges::all_of(std::array{0U, 1U, 2U, 3U}, [&](std::size_t k) {
      return std::ranges::equal(std::span(outputs.at(k), part),
                                std::span(sums).subspan(k * part, part));
    });
  }

  std::minstd_rand random{1};  // NOLINT(cert-msc*): the same lengths in every run
  std::vector<int> values = std::vector<int>(longest + 16);
  std::array<std::size_t, 16> lengths{};
};

/// Calls `launch` with eight inputs from `first`, each followed by its length.
template <std::size_t... K>
auto with_inputs(const auto& launch, const auto& input, const auto& length, std::size_t first,
                 std::index_sequence<K...>) {
  return std::apply(launch, std::tuple_cat(std::tuple(input(first + K), length(first + K))...));
}

}  // namespace

void ragged(Report& report) {
  RaggedInputs inputs;
  inputs.renew();
  constexpr auto eight = std::make_index_sequence<8>();

  const RawModule raw(source);
  ByHand hand;
  std::array<int*, 16> staged{};
  std::array<int*, 16> d{};
  std::vector<ByHand::Node> uploads;
  for (std::size_t k = 0; k < 16; ++k)
    uploads.push_back(
        hand.copy({}, d.at(k) = hand.device<int>(room), staged.at(k) = hand.pinned<int>(room), 16));
  int* const raw_x = hand.device<int>(longest);
  std::vector<ByHand::Node> kernels;
  for (const std::size_t first : {0U, 8U}) {
    std::vector after = kernels;
    std::ranges::copy(std::span(uploads).subspan(first, 8), std::back_inserter(after));
    kernels.push_back(with_inputs(
        [&](auto... all) {
          return hand.kernel(after, raw[first == 0 ? "start" : "resume"], blocks_for(longest), 256,
                             raw_x, all...);
        },
        [&](std::size_t k) { return d.at(k); }, [](std::size_t) { return 0; }, first, eight));
  }
  const std::array parts{hand.device<int>(part), hand.device<int>(part), hand.device<int>(part),
                         hand.device<int>(part)};
  ByHand::Node folded =
      hand.kernel({kernels[1]}, raw["fold"], 4, 256, raw_x, parts[0], parts[1], parts[2], parts[3]);
  std::array<const int*, 4> raw_outputs{};
  for (std::size_t k = 0; k < 4; ++k) {
    int* const output = hand.pinned<int>(part);
    raw_outputs.at(k) = output;
    hand.copy({folded}, output, parts.at(k), part * sizeof(int));
  }

  const hf::Module module = hf::compile(source);
  hf::GraphBuilder g;
  std::array<hf::Param<int>, 16> lengths;
  std::array<hf::DeviceBuffer<int>, 16> in;
  for (std::size_t k = 0; k < 16; ++k)
    in.at(k) = g.upload(g.host_buffer<int>(room).first(lengths.at(k) = g.param(4)));
  const auto x = g.scratch<int>(longest);
  for (const std::size_t first : {0U, 8U}) {
    with_inputs(
        [&](const auto&... all) {
          return g.kernel(module.kernel(first == 0 ? "start" : "resume"), hf::cover(longest), x,
                          all...);
        },
        [&](std::size_t k) { return in.at(k); }, [&](std::size_t k) { return lengths.at(k); },
        first, eight);
  }
  const std::array out{g.scratch<int>(part), g.scratch<int>(part), g.scratch<int>(part),
                       g.scratch<int>(part)};
  g.kernel(module.kernel("fold"), hf::cover(4 * part), x, out[0], out[1], out[2], out[3]);
  const std::array seen{g.download(out[0]), g.download(out[1]), g.download(out[2]),
                        g.download(out[3])};
  hf::GraphExec exec = report.instantiate(g);
  std::array<const int*, 4> outputs{};
  for (std::size_t k = 0; k < 4; ++k) outputs.at(k) = exec.memory(seen.at(k)).data();

  const auto by_hand = [&] {
    for (std::size_t k = 0; k < 16; ++k) {
      std::ranges::copy(inputs[k], staged.at(k));
      hand.set_copy(uploads[k], d.at(k), staged.at(k), inputs[k].size_bytes());
      hand.set_argument(kernels[k / 8], 2 + 2 * (k % 8), static_cast<int>(inputs[k].size()),
                        k % 8 == 7);
    }
    hand.run_graph();
  };
  const auto by_holdfast = [&] {
    for (std::size_t k = 0; k < 16; ++k) {
      exec.set(lengths.at(k), inputs[k].size());
      exec.write(in.at(k), inputs[k]);
    }
    exec.run();
  };
  const auto renew = [&] { inputs.renew(); };
  report.measure("ragged", 2000,
                 {{"hand-written", by_hand, [&] { return inputs.give(raw_outputs); }, [] {}, renew},
                  {"holdfast", by_holdfast, [&] { return inputs.give(outputs); }, [] {}, renew}});
}

}  // namespace bench
