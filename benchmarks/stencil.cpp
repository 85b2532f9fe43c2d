// Jacobi steps on a square grid.
#include <algorithm>
#include <optional>

#include "by_hand.hpp"

namespace bench {
namespace {

constexpr const char* source = R"(
  extern "C" __global__ void jacobi(float* out, const float* in, int n) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y, i = y * n + x;
    const bool inside = x > 0 && x < n - 1 && y > 0 && y < n - 1;
    out[i] = inside ? 0.25f * (in[i - 1] + in[i + 1] + in[i - n] + in[i + n]) : in[i];
  })";

/// The first `rows` rows come back to the host.
void jacobi(Report& report, const std::string& name, unsigned n, std::size_t steps,
            std::size_t rows, int rounds) {
  const std::vector<float> start = noise(std::size_t{n} * n, 1);
  // A row is touched only by those within `steps` of it.
  const std::size_t height = std::min<std::size_t>(n, rows + steps + 1);
  std::vector<double> expected(start.begin(),
                               start.begin() + static_cast<std::ptrdiff_t>(height * n));
  for (std::size_t step = 0; step < steps; ++step) {
    const std::vector<double> in = expected;
    for (std::size_t i = n; i + n < in.size(); ++i) {
      if (i % n > 0 && i % n < n - 1)
        expected[i] = 0.25 * (in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
    }
  }
  expected.resize(rows * n);

  const auto write_by_hand = [&](ByHand& graph, const RawModule& module) {
    const std::array grids{graph.device<float>(start.size()), graph.device<float>(start.size())};
    const float* in = graph.device(start);
    std::vector<ByHand::Node> last;
    for (std::size_t step = 0; step < steps; ++step) {
      last = {
          graph.kernel(last, module["jacobi"], dim3(n / 256, n), 256, grids.at(step % 2), in, n)};
      in = grids.at(step % 2);
    }
    auto* const result = graph.pinned<float>(expected.size());
    graph.copy(last, result, in, expected.size() * sizeof(float));
    return graph.ways([&expected, result] { return close({result, expected.size()}, expected); });
  };
  const RawModule raw(source);
  ByHand hand;
  std::vector<Way> ways = write_by_hand(hand, raw);

  const hf::Kernel kernel = hf::compile(source).kernel("jacobi");
  hf::GraphBuilder g;
  const std::array buffers{g.device_buffer<float>(start.size()),
                           g.device_buffer<float>(start.size())};
  auto from = g.device_buffer(start);
  for (std::size_t step = 0; step < steps; ++step) {
    g.kernel(kernel, hf::cover({n, n}), buffers.at(step % 2), from, n);
    from = buffers.at(step % 2);
  }
  const auto out = g.download(from.slice(0, expected.size()));
  hf::GraphExec exec = report.instantiate(g);

  ways.push_back(
      {"holdfast", [&] { exec.run(); }, [&] { return close(exec.read(out), expected); }});

  hf::GraphBuilder looped;
  const std::array pair{looped.device_buffer<float>(start.size()),
                        looped.device_buffer<float>(start.size())};
  looped.kernel(kernel, hf::cover({n, n}), pair[0], looped.device_buffer(start), n);
  looped.repeat(looped.param(steps / 2 - 1), [&](hf::GraphBuilder& body) {
    body.kernel(kernel, hf::cover({n, n}), pair[1], pair[0], n);
    body.kernel(kernel, hf::cover({n, n}), pair[0], pair[1], n);
  });
  looped.kernel(kernel, hf::cover({n, n}), pair[1], pair[0], n);
  const auto looped_out = looped.download(pair[1].slice(0, expected.size()));
  hf::GraphExec looped_exec = report.instantiate(looped);
  ways.push_back({"holdfast, with repeat", [&] { looped_exec.run(); },
                  [&] { return close(looped_exec.read(looped_out), expected); }});

  std::optional<RawModule> waiting;
  ByHand expert(true);
  if (has_programmatic_edges()) {
    ways.push_back(write_by_hand(expert, waiting.emplace(with_waits(source).c_str()))[0]);
    ways.back().name = "expert: programmatic";
  }
  report.measure(name, rounds, ways);
  against_plain(report, name + ", against plain", rounds, g.build(), from);
}

}  // namespace

void stencil(Report& report) { jacobi(report, "stencil", 256, 200, 256, 400); }
void big_stencil(Report& report) { jacobi(report, "big-stencil", 4096, 50, 4, 40); }

}  // namespace bench
