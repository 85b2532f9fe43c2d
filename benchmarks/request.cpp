// A served request: 16 small inputs that are new each time, 3 kernels, 4 outputs, perhaps a reply.
#include <algorithm>
#include <numeric>

#include "by_hand.hpp"

namespace bench {
namespace {

constexpr std::size_t n = 1024;
constexpr std::size_t part = n / 4;

constexpr const char* source = R"(
  #define I (blockIdx.x * blockDim.x + threadIdx.x)
  template <class... Inputs>
  __device__ int sum(int first, Inputs... inputs) {  // input k has 64 (k + 1) values
    int total = 0, size = 64 * first;
    ((total += I < (size += 64) ? inputs[I] : 0), ...);
    return total;
  }
  using In = const int*;
  extern "C" __global__ void start(int* x, In a, In b, In c, In d, In e, In f, In g, In h) { x[I] = sum(0, a, b, c, d, e, f, g, h); }
  extern "C" __global__ void resume(int* x, In a, In b, In c, In d, In e, In f, In g, In h) { x[I] = 3 * x[I] + sum(8, a, b, c, d, e, f, g, h); }
  extern "C" __global__ void split(const int* x, int* a, int* b, int* c, int* d) {
    a[I] = x[I], b[I] = x[256 + I], c[I] = x[512 + I], d[I] = x[768 + I];
  })";

struct Inputs {
  Inputs() {
    for (std::size_t k = 0; k < all.size(); ++k) {
      all.at(k).resize(64 * (k + 1));
      std::iota(all.at(k).begin(), all.at(k).end(), k * 1000);
    }
  }
  void renew() {
    for (std::vector<int>& input : all) ++input.front(), --input.back();
  }
  [[nodiscard]] bool give(const std::array<const int*, 4>& outputs) const {
    std::vector<int> x(n);
    for (std::size_t k = 0; k < all.size(); ++k) {
      for (std::size_t i = 0; i < all.at(k).size(); ++i) x[i] += (k < 8 ? 3 : 1) * all.at(k)[i];
    }
    for (std::size_t i = 0; i < n; ++i) {
      if (outputs.at(i / part)[i % part] != x[i]) return false;
    }
    return true;
  }
  std::array<std::vector<int>, 16> all;
};

/// All inputs in one copy, and all outputs in another. Returns where the outputs arrive.
std::array<const int*, 4> write_packed(ByHand& hand, const RawModule& raw,
                                       std::array<int*, 16>& staged,
                                       const std::function<void(const int*)>& reply) {
  const auto start_of = [](std::size_t k) { return 64 * k * (k + 1) / 2; };
  int* const host = hand.pinned<int>(start_of(16));
  int* const device = hand.device<int>(start_of(16));
  for (std::size_t k = 0; k < 16; ++k) staged.at(k) = host + start_of(k);
  const auto d = [&](std::size_t k) { return device + start_of(k); };
  int* const x = hand.device<int>(n);
  int* const parts = hand.device<int>(n);
  int* const out = hand.pinned<int>(n);
  ByHand::Node last = hand.copy({}, device, host, start_of(16) * sizeof(int));
  last =
      hand.kernel({last}, raw["start"], 4, 256, x, d(0), d(1), d(2), d(3), d(4), d(5), d(6), d(7));
  last = hand.kernel({last}, raw["resume"], 4, 256, x, d(8), d(9), d(10), d(11), d(12), d(13),
                     d(14), d(15));
  last = hand.kernel({last}, raw["split"], 1, 256, x, parts, parts + part, parts + 2 * part,
                     parts + 3 * part);
  last = hand.copy({last}, out, parts, n * sizeof(int));
  if (reply) hand.host({last}, [=] { reply(out); });
  return {out, out + part, out + 2 * part, out + 3 * part};
}

void serve(Report& report, const std::string& name, bool replies) {
  Inputs inputs;
  int reply = 0;

  const RawModule raw(source);
  ByHand hand;
  std::array<int*, 16> staged{};
  std::array<int*, 16> d{};
  std::array<std::vector<ByHand::Node>, 2> uploads;
  for (std::size_t k = 0; k < 16; ++k) {
    const std::size_t size = inputs.all.at(k).size();
    uploads.at(k / 8).push_back(hand.copy({}, d.at(k) = hand.device<int>(size),
                                          staged.at(k) = hand.pinned<int>(size),
                                          size * sizeof(int)));
  }
  int* const raw_x = hand.device<int>(n);
  const std::array parts{hand.device<int>(part), hand.device<int>(part), hand.device<int>(part),
                         hand.device<int>(part)};
  uploads[1].push_back(hand.kernel(uploads[0], raw["start"], 4, 256, raw_x, d[0], d[1], d[2], d[3],
                                   d[4], d[5], d[6], d[7]));
  ByHand::Node last = hand.kernel(uploads[1], raw["resume"], 4, 256, raw_x, d[8], d[9], d[10],
                                  d[11], d[12], d[13], d[14], d[15]);
  last = hand.kernel({last}, raw["split"], 1, 256, raw_x, parts[0], parts[1], parts[2], parts[3]);
  std::array<const int*, 4> raw_outputs{};
  std::vector<ByHand::Node> downloads;
  for (std::size_t k = 0; k < 4; ++k) {
    int* const output = hand.pinned<int>(part);
    raw_outputs.at(k) = output;
    downloads.push_back(hand.copy({last}, output, parts.at(k), part * sizeof(int)));
  }
  if (replies) hand.host(downloads, [&] { reply = raw_outputs[0][0] + raw_outputs[3][part - 1]; });

  const hf::Module module = hf::compile(source);
  hf::GraphBuilder g;
  std::array<hf::DeviceBuffer<int>, 16> in;
  for (std::size_t k = 0; k < 16; ++k) in.at(k) = g.upload(inputs.all.at(k));
  const auto x = g.scratch<int>(n);
  const std::array out{g.scratch<int>(part), g.scratch<int>(part), g.scratch<int>(part),
                       g.scratch<int>(part)};
  g.kernel(module.kernel("start"), hf::cover(n), x, in[0], in[1], in[2], in[3], in[4], in[5], in[6],
           in[7]);
  g.kernel(module.kernel("resume"), hf::cover(n), x, in[8], in[9], in[10], in[11], in[12], in[13],
           in[14], in[15]);
  g.kernel(module.kernel("split"), hf::cover(part), x, out[0], out[1], out[2], out[3]);
  const std::array seen{g.download(out[0]), g.download(out[1]), g.download(out[2]),
                        g.download(out[3])};
  using Output = std::span<const int>;
  if (replies)
    g.host([&](Output a, Output, Output, Output z) { reply = a.front() + z.back(); }, seen[0],
           seen[1], seen[2], seen[3]);
  hf::GraphExec exec = report.instantiate(g);
  std::array<const int*, 4> outputs{};
  for (std::size_t k = 0; k < 4; ++k) outputs.at(k) = exec.memory(seen.at(k)).data();

  const auto is_right = [&](const std::array<const int*, 4>& got) {
    return inputs.give(got) && (!replies || reply == got[0][0] + got[3][part - 1]);
  };
  auto ways = hand.ways([&] { return is_right(raw_outputs); },
                        [&](bool) {
                          inputs.renew();
                          for (std::size_t k = 0; k < 16; ++k)
                            std::ranges::copy(inputs.all.at(k), staged.at(k));
                        });
  ways.push_back({"holdfast",
                  [&] {
                    inputs.renew();
                    for (std::size_t k = 0; k < 16; ++k) exec.write(in.at(k), inputs.all.at(k));
                    exec.run();
                  },
                  [&] { return is_right(outputs); }});
  ByHand expert;
  std::array<int*, 16> packed{};
  std::function<void(const int*)> answer;
  if (replies) answer = [&](const int* all) { reply = all[0] + all[n - 1]; };
  const std::array packed_outputs = write_packed(expert, raw, packed, answer);
  ways.push_back({"expert: packed",
                  [&] {
                    inputs.renew();
                    for (std::size_t k = 0; k < 16; ++k)
                      std::ranges::copy(inputs.all.at(k), packed.at(k));
                    expert.run_graph();
                  },
                  [&] { return is_right(packed_outputs); }});
  report.measure(name, 2000, ways);
}

}  // namespace

void request(Report& report) {
  serve(report, "request", false);
  serve(report, "request-callback", true);
}

}  // namespace bench
