// Graphs on which a careless optimiser loses. Each is measured against `.optimize = false`.
#include <thread>

#include "by_hand.hpp"

namespace bench {
namespace {

using Floats = hf::DeviceBuffer<float>;

constexpr const char* source = R"(
  #define I (blockIdx.x * blockDim.x + threadIdx.x)
  #define ALL (gridDim.x * blockDim.x)
  #define STEP(name) __global__ void name(float* __restrict__ out, const float* __restrict__ in, int n)
  STEP(light) { out[I] = 0.5f * in[I] + 1; }
  STEP(shuffled) { out[I] = 0.5f * in[(I * 33u) % n] + 1; }
  STEP(mirrored) { ((float4*)out)[I] = ((const float4*)in)[n - 1 - I]; }
  __global__ void total(float* x, int n) { for (int i = 1; i < n; ++i) x[0] += x[i]; }
  STEP(gather) {
    float sum = 0;
    for (unsigned j = 0; j < 16; ++j) sum += in[(I * 7919u + j * 104729u) % n];
    out[I] = sum / 16;
  }
  STEP(unrolled) {
    #pragma unroll
    for (int j = 0; j < 16; ++j) out[I + j * ALL] = 0.5f * in[I + j * ALL] + 1;
  }
  STEP(grid_stride) { for (int i = I; i < n; i += ALL) out[i] = 0.5f * in[i] + 1; }
  STEP(column_scan) {
    float mean = 0;
    #pragma unroll 8
    for (int i = I; i < n; i += ALL) out[i] = mean = 0.75f * mean + 0.25f * in[i];
  }
  template <int N> __device__ void churn(float* out, const float* in, int rounds) {
    float held[N];
    #pragma unroll
    for (int j = 0; j < N; ++j) held[j] = in[I + j * ALL];
    for (int round = 0; round < rounds; ++round) {
      #pragma unroll
      for (int j = 0; j < N; ++j) held[j] = 0.25f * held[j] * held[(j + 1) % N] + 0.5f;
    }
    #pragma unroll
    for (int j = 0; j < N; ++j) out[I + j * ALL] = held[j];
  }
  __launch_bounds__(1024) STEP(register_limit) { churn<52>(out, in, n >> 18); }
  #ifdef __CUDA_ARCH_FEAT_SM90_ALL
  __launch_bounds__(384, 1) STEP(specialised) {
    if (threadIdx.x < 128) { asm volatile("setmaxnreg.dec.sync.aligned.u32 24;"); return; }
    asm volatile("setmaxnreg.inc.sync.aligned.u32 240;");
    churn<192>(out, in, n >> 17);
  }
  #endif
  STEP(product) {  // of a 1024 x 1024 matrix with itself, in tiles of 32 x 192
    __shared__ float left[32][192], right[192][32];
    const int x = threadIdx.x % 32, y = threadIdx.x / 32, row = blockIdx.x / 32 * 32 + y, column = blockIdx.x % 32 * 32 + x;
    float sum = 0;
    for (int first = 0; first < 1024; first += 192) {
      for (int k = x; k < 192; k += 32) left[y][k] = first + k < 1024 ? in[row * 1024 + first + k] : 0;
      for (int k = y; k < 192; k += 32) right[k][x] = first + k < 1024 ? in[(first + k) * 1024 + column] : 0;
      __syncthreads();
      for (int k = 0; k < 192; ++k) sum += left[y][k] * right[k][x];
      __syncthreads();
    }
    out[row * 1024 + column] = tanhf(sum);
  }
  STEP(mathematics) {
    double x = in[I];
    for (int round = 0; round < n; ++round) x = sin(x) + exp(-x * x) / 2;
    out[I] = x;
  }
  #define NEIGHBOURS (I >= 1024 && I < ALL - 1024 ? in[I - 1024] + in[I - 1] + in[I + 1] + in[I + 1024] : 1)
  STEP(reaction) {
    float x = 0.25f * NEIGHBOURS;
    for (int round = 0; round < 12; ++round) x = fmaf(0.01f, tanhf(x), __fmul_rn(x, 0.98f));
    out[I] = x;
  }
  STEP(polynomial) {
    const float x = 0.25f * NEIGHBOURS;
    float y = 0;
    #pragma unroll
    for (int power = 0; power < 60; ++power) y = fmaf(y, x, 0.3f / (1 + power));
    out[I] = y / (1 + y * y);
  })";

const hf::Module& module() {
  static const hf::Module compiled = [] {
    cudaDeviceProp gpu{};
    check(cudaGetDeviceProperties(&gpu, 0));
    return hf::compile(source, {.architecture = gpu.major == 9 ? "sm_90a" : ""});
  }();
  return compiled;
}

/// Kernels in a row, each reading what the one before it wrote.
class Chain {
 public:
  Chain(hf::GraphBuilder& g, std::size_t count)
      : g_(g), last_(g.device_buffer(noise(count, 6))), spare_(g.device_buffer<float>(count)) {}

  Chain& add(int times, const char* name, int grid, int block, int n = 0) {
    for (int i = 0; i < times; ++i) {
      g_.kernel(module().kernel(name), {.grid = grid, .block = block}, spare_, last_, n);
      std::swap(last_, spare_);
    }
    return *this;
  }
  [[nodiscard]] const Floats& out() const { return last_; }

 private:
  hf::GraphBuilder& g_;
  Floats last_;
  Floats spare_;
};

void one_kind(Report& report, const std::string& name, const char* kernel, int grid, int block,
              int count, int length, int rounds) {
  hf::GraphBuilder g;
  const Floats out =
      Chain(g, static_cast<std::size_t>(count)).add(length, kernel, grid, block, count).out();
  against_plain(report, name, rounds, g.build(), out);
}

void between_small_kernels(Report& report, const std::string& name, const char* kernel, int grid,
                           int block, int n) {
  hf::GraphBuilder g;
  Chain chain(g, 1U << 20U);
  for (int i = 0; i < 4; ++i)
    chain.add(1, "light", 4, 256).add(1, kernel, grid, block, n).add(1, "light", 4, 256);
  against_plain(report, name, 100, g.build(), chain.out());
}

void two_branches(Report& report) {
  hf::GraphBuilder g;
  const auto out = g.device_buffer<float>(2048);
  for (const std::size_t branch : {0U, 1U}) {
    Chain chain(g, 1U << 16U);
    chain.add(1, "mathematics", 64, 1024, branch == 0 ? 200 : 400).add(12, "light", 64, 1024);
    g.copy(out.slice(branch * 1024, 1024), chain.out().slice(0, 1024));
  }
  against_plain(report, "two branches", 100, g.build(), out);
}

/// Side by side, they would evict each other from L2.
void large_branches(Report& report) {
  const auto instantiate = [](bool is_plain) {
    constexpr int count = 3 << 20;
    hf::GraphBuilder g;
    hf::Node last;
    for (const char* name : {"first", "second"}) {
      Floats from = g.device_buffer(noise(count, 6)).named(name),
             to = g.device_buffer<float>(count);
      for (int i = 0; i < 8; ++i, std::swap(from, to)) {
        hf::Node next =
            g.kernel(module().kernel("mirrored"), hf::cover(count / 4), to, from, count / 4);
        if (is_plain && (i > 0 || name[0] == 's')) next.after(last);
        last = next;
      }
    }
    return g.instantiate({.optimize = !is_plain});
  };
  std::array execs{instantiate(true), instantiate(false)};
  const auto result = [&](std::size_t i) {
    return execs.at(i).read(execs.at(i).find<Floats>("second"));
  };
  report.measure("large branches, or in turn", 100,
                 {{"plain", [&] { execs[0].run(); }, {}},
                  {"optimised", [&] { execs[1].run(); }, [&] { return result(0) == result(1); }}});
}

void side_download(Report& report) {
  hf::GraphBuilder g;
  Chain chain(g, 1024);
  const auto sums = g.device_buffer<float>(1024);
  for (int i = 0; i < 10; ++i) {
    g.copy(sums, chain.add(1, "mathematics", 4, 256, 200).out());
    g.kernel(module().kernel("total"), {}, sums, 1024);
    g.download(sums.first(1));
  }
  against_plain(report, "a sum and its download at the side", 100, g.build(), sums);
}

/// Each change voids what was proved of a fused kernel.
void changed_branches(Report& report) {
  constexpr std::size_t branches = 8;
  constexpr std::size_t count = 8192;
  hf::GraphBuilder g;
  const auto blocks = g.param(8);
  const auto threads = g.param(256);
  const auto out = g.device_buffer<float>(branches * count);
  hf::Node last;
  for (std::size_t branch = 0; branch < branches; ++branch) {
    Floats from = g.device_buffer(noise(count, 6));
    for (int i = 0; i < 5; ++i) {
      const Floats to = i < 4 ? g.device_buffer<float>(count) : out.slice(branch * count, count);
      last = g.kernel(module().kernel("light"), {.grid = blocks, .block = threads}, to, from, 0);
      from = to;
    }
  }
  const hf::Graph graph = g.build();
  against_plain(report, "branches", 200, graph, out);
  against_plain(report, "branches, one node off", 200, graph, out,
                [&](hf::GraphExec& exec) { exec.set_enabled(last, false); });
  against_plain(report, "branches, a new size", 200, graph, out, [&](hf::GraphExec& exec) {
    exec.set(blocks, 16);
    exec.set(threads, 512);
  });
}

/// What is timed is another graph, on another stream.
void second_stream(Report& report, const std::string& name,
                   const std::function<void(Chain&)>& add) {
  hf::GraphBuilder g;
  Chain chain(g, 1U << 16U);
  add(chain);
  const Floats out = chain.out();
  hf::GraphBuilder other;
  Chain(other, 1024).add(1, "light", 4, 256);
  hf::GraphExec small = other.instantiate();
  std::array execs{g.instantiate({.optimize = false}), g.instantiate()};
  const hf::Stream stream;
  const auto beside = [&](const char* way, hf::GraphExec& exec) {
    return Way{way,
               [&] { small.run(); },
               {},
               [&] { exec.wait(); },
               [&] {
                 exec.launch(stream);
                 std::this_thread::sleep_for(std::chrono::microseconds(100));
               }};
  };
  std::vector ways{beside("plain", execs[0]), beside("optimised", execs[1])};
  ways[1].check = [&] { return execs[0].read(out) == execs[1].read(out); };
  report.measure(name, 500, ways);
}

}  // namespace

void chains(Report& report) {
  for (const int block : {16, 256, 1024}) {  // these do not fuse
    for (const int grid : {16, 64, 128, 256, 512}) {
      one_kind(report, "shuffled " + std::to_string(grid) + " x " + std::to_string(block),
               "shuffled", grid, block, grid * block, 100, 100);
    }
  }
  for (const int block : {16, 256, 1024}) {
    for (int grid = 1; grid <= 16384; grid *= 2) {
      one_kind(report, "chain " + std::to_string(grid) + " x " + std::to_string(block), "light",
               grid, block, grid * block, 40, 100);
    }
  }
}

void no_slower(Report& report) {
  constexpr int large = 1 << 24;
  one_kind(report, "unrolled", "unrolled", large / 16 / 1024, 1024, large, 10, 100);
  one_kind(report, "grid-stride", "grid_stride", 1024, 256, large, 10, 100);
  one_kind(report, "column scan", "column_scan", 128, 256, large, 10, 100);
  one_kind(report, "gather", "gather", 128, 1024, large / 4, 20, 100);
  one_kind(report, "register limit", "register_limit", 256, 1024, large, 4, 100);
  cudaDeviceProp gpu{};
  check(cudaGetDeviceProperties(&gpu, 0));
  if (gpu.major == 9) one_kind(report, "setmaxnreg", "specialised", 128, 384, large, 4, 100);
  between_small_kernels(report, "tiled product", "product", 1024, 1024, 0);
  between_small_kernels(report, "double mathematics", "mathematics", 512, 256, 50);
  one_kind(report, "stencil with tanh", "reaction", 4096, 256, 1 << 20, 40, 100);
  one_kind(report, "stencil with a polynomial", "polynomial", 4096, 256, 1 << 20, 40, 100);
  two_branches(report);
  large_branches(report);
  side_download(report);
  changed_branches(report);
  second_stream(report, "second stream", [](Chain& chain) {
    chain.add(1, "mathematics", 1, 32, 4000).add(12, "light", 256, 256);
  });
  second_stream(report, "beside a long chain",
                [](Chain& chain) { chain.add(400, "gather", 128, 256, 1 << 15); });
}

}  // namespace bench
