// The time from a saved graph to its first result, and what saving and opening cost at scale.
#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <optional>

#include "by_hand.hpp"

namespace bench {
namespace {

constexpr int side = 256, cells = side * side;

constexpr const char* source = R"(
#define STEP(name) extern "C" __global__ void name(float* out, float* in, int n)
#define I int(blockIdx.x * blockDim.x + threadIdx.x)
STEP(light) { out[I] = 0.5f * in[I] + 1; }
STEP(shuffled) { out[I] = 0.5f * in[I * 4099u % (n * n)] + 1; }
STEP(jacobi) {
  const int row = I / n, column = I % n;
  if (row > 0 && row < n - 1 && column > 0 && column < n - 1) out[I] = (in[I - 1] + in[I + 1] + in[I - n] + in[I + n]) / 4;
})";

class TemporaryFile {
 public:
  TemporaryFile() = default;
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile() { std::remove(path.c_str()); }

  const std::string path =
      std::filesystem::temp_directory_path() / ("holdfast-" + std::to_string(getpid()) + ".hfg");
};

/// While it lives, the kernel cache is off.
struct ColdCache {
  ColdCache() { setenv("HOLDFAST_CACHE_MB", "0", 1); }
  ColdCache(const ColdCache&) = delete;
  ColdCache& operator=(const ColdCache&) = delete;
  ~ColdCache() { unsetenv("HOLDFAST_CACHE_MB"); }
};

double milliseconds_of(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
      .count();
}

hf::Graph chain(const std::vector<hf::Kernel>& kernels, std::size_t length) {
  hf::GraphBuilder g;
  auto from = g.device_buffer(noise(cells, 1)).named("x"), to = g.device_buffer<float>(cells);
  for (std::size_t i = 0; i < length; ++i, std::swap(from, to))
    g.kernel(kernels[i % kernels.size()], hf::cover(cells), to, from, side);
  return g.build();
}

void first_result(Report& report, const char* kernel, std::size_t length) {
  const TemporaryFile file;
  chain({hf::compile(source).kernel(kernel)}, length).save(file.path);
  const std::string cubin = compile_raw(source);
  const std::vector<float> start = noise(cells, 1);
  std::vector<float> expected(cells), got;
  std::optional<RawModule> module;
  std::optional<ByHand> hand;
  hf::GraphExec exec;
  const auto by_hand = [&] {
    void* const function = module.emplace(RawModule::Cubin{cubin})[kernel];
    float *from = hand.emplace().device(start), *to = hand->device<float>(cells);
    std::vector<ByHand::Node> last;
    for (std::size_t i = 0; i < length; ++i, std::swap(from, to))
      last = {hand->kernel(last, function, cells / 256, 256, to, from, side)};
    hand->run_graph();
    check(cudaMemcpy(expected.data(), from, cells * sizeof(float), cudaMemcpyDefault));
  };
  const auto opened = [&] {
    exec = hf::Graph::open(file.path).instantiate();
    exec.run();
    got = exec.read(exec.find<hf::DeviceBuffer<float>>("x"));
  };
  const ColdCache cold;
  report.measure(std::string("open ") + kernel + " x " + std::to_string(length), 9,
                 {{"raw CUDA", by_hand, {}, [&] { hand.reset(), module.reset(); }},
                  {"opened", opened, [&] { return got == expected; }, [&] { exec = {}; }}});
}

void many_modules(const char* name, const std::string& index) {
  constexpr std::size_t count = 200;
  std::vector<hf::Kernel> kernels;
  for (std::size_t i = 0; i < count; ++i)
    kernels.push_back(hf::compile("__global__ void step(float* out, float* in, int n) { const "
                                  "unsigned i = blockIdx.x * blockDim.x + threadIdx.x;"
                                  "out[i] = 0.5f * in[" +
                                  index + "] + " + std::to_string(i) + "; }")
                          .kernel("step"));
  const ColdCache cold;
  std::printf("cold build and instantiate, %zu modules that %s: %.0f ms\n", count, name,
              milliseconds_of([&] { chain(kernels, count).instantiate().run(); }));
  std::fflush(stdout);
}

void at_scale(const std::string& name, const hf::Graph& graph) {
  const TemporaryFile file;
  const double saving = milliseconds_of([&] { graph.save(file.path); });
  hf::Graph opened;
  const double opening = milliseconds_of([&] { opened = hf::Graph::open(file.path); });
  if (opened.nodes().size() != graph.nodes().size())
    throw std::runtime_error(name + ": nodes were lost");
  std::printf("%-16s save %8.0f ms, open %8.0f ms, %6.1f MiB\n", name.c_str(), saving, opening,
              static_cast<double>(std::filesystem::file_size(file.path)) / (1U << 20U));
}

}  // namespace

void opening(Report& report) {
  first_result(report, "light", 10);
  first_result(report, "light", 1000);
  first_result(report, "shuffled", 200);
  first_result(report, "jacobi", 200);
  many_modules("fuse", "i");
  many_modules("do not fuse", "n * n - 1 - i");
  many_modules("have irregular indices", "i * 4099 % (n * n)");
}

void saving(Report& /*report*/) {
  const hf::Kernel kernel = hf::compile(source).kernel("shuffled");
  for (const std::size_t nodes : {10'000U, 100'000U, 1'000'000U})
    at_scale(std::to_string(nodes) + " nodes", chain({kernel}, nodes));
  for (const std::size_t mebibytes : {128U, 1024U}) {
    hf::GraphBuilder g;
    g.fill(g.device_buffer(std::vector(mebibytes << 18U, 1.0F)).first(1), 0);
    at_scale(std::to_string(mebibytes) + " MiB of data", g.build());
  }
}

}  // namespace bench
