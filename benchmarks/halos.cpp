#include "halos.hpp"

namespace bench {
namespace {

constexpr const char* kernels = R"(
  #ifndef depth
  #define depth 1
  #endif
  __device__ void wait() {
  #if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
  #endif
  }
  constexpr int wide = 64, high = 32;
  template <class Work> __device__ void each(int x, int n, Work work) {
    #pragma unroll
    for (int v = threadIdx.x / wide, k = 0; k < 4; v += 8, ++k) {
      const int y = blockIdx.y * (high - 2 * depth) + v - depth;
      if (x >= 0 && x < n && y >= 0 && y < n) work(v * wide + threadIdx.x % wide, v, y);
    }
    __syncthreads();
  }
  extern "C" __global__ void __launch_bounds__(512, 2) wave(float* to, const float* from, const float* source, int n, int first, int steps) {
    __shared__ float ex[wide * high], ey[wide * high], hz[wide * high];
    const int u = threadIdx.x % wide, x = blockIdx.x * (wide - 2 * depth) + u - depth;
    wait();
    each(x, n, [&](int at, int, int y) { ex[at] = from[y * n + x], ey[at] = from[(n + y) * n + x], hz[at] = from[(2 * n + y) * n + x]; });
    for (int step = first; step < first + steps; ++step) {
      each(x, n, [&](int at, int v, int y) {
        if (v > 0) ey[at] = y == 0 ? source[step] : ey[at] - 0.5f * (hz[at] - hz[at - wide]);
        if (u > 0 && x > 0) ex[at] -= 0.5f * (hz[at] - hz[at - 1]);
      });
      each(x, n, [&](int at, int v, int y) {
        if (u < wide - 1 && v < high - 1 && x < n - 1 && y < n - 1) hz[at] -= 0.7f * (ex[at + 1] - ex[at] + ey[at + wide] - ey[at]);
      });
    }
    each(x, n, [&](int at, int v, int y) {
      if (u >= depth && u < wide - depth && v >= depth && v < high - depth)
        to[y * n + x] = ex[at], to[(n + y) * n + x] = ey[at], to[(2 * n + y) * n + x] = hz[at];
    });
  }
  extern "C" __global__ void line(float* to, const float* from, int n, int steps) {
    __shared__ float a[1024], b[1024];
    const int u = threadIdx.x, i = blockIdx.x * (blockDim.x - 2 * depth) + u - depth;
    const bool inner = u > 0 && u < blockDim.x - 1 && i > 0 && i < n - 1;
    wait();
    if (i >= 0 && i < n) a[u] = from[i];
    for (int step = 0; step < steps; ++step) {
      __syncthreads();
      if (inner) b[u] = 0.33333f * (a[u - 1] + a[u] + a[u + 1]);
      __syncthreads();
      if (inner) a[u] = b[u];
    }
    if (u >= depth && u < blockDim.x - depth && i < n) to[i] = a[u];
  })";

int depth_of(int steps, int launches) { return (steps + launches - 1) / launches; }
unsigned blocks_of(int cells, int core) {
  if (core < 1) throw std::runtime_error("the hand-written tiles are too small for this depth");
  return static_cast<unsigned>((cells + core - 1) / core);
}

RawModule module_for(int depth) {
  return RawModule(("#define depth " + std::to_string(depth) + kernels).c_str());
}

}  // namespace

int launches_in(const std::string& explanation) {
  const std::size_t end = explanation.find(" launches, on tiles");
  if (end == std::string::npos) throw std::runtime_error("the stencil is not tiled on this GPU");
  return std::stoi(explanation.substr(explanation.rfind(' ', end - 1)));
}

WaveByHand::WaveByHand(int n, int steps, int launches,
                       const std::array<std::vector<float>, 3>& fields,
                       const std::vector<float>& source)
    : module(module_for(depth_of(steps, launches))) {
  std::vector<float> all;
  for (const auto& field : fields) all.insert(all.end(), field.begin(), field.end());
  std::array copies{hand.device(all), hand.device(all)};
  result = copies[0] + 2 * fields[0].size();
  const float* const wave = hand.device(source);
  const int rim = 2 * depth_of(steps, launches);
  std::vector<ByHand::Node> last;
  for (int i = 0; i < launches; ++i, std::swap(copies[0], copies[1])) {
    const int first = steps * i / launches;
    last = {hand.kernel(last, module["wave"], {blocks_of(n, 64 - rim), blocks_of(n, 32 - rim)}, 512,
                        copies[1], copies[0], wave, n, first, steps * (i + 1) / launches - first)};
  }
}

LineByHand::LineByHand(int steps, int launches, const std::vector<float>& start)
    : module(module_for(depth_of(steps, launches))) {
  std::array copies{hand.device(start), hand.device(start)};
  result = copies[0];
  const auto n = static_cast<int>(start.size());
  const int rim = 2 * depth_of(steps, launches);
  const int block = (rim + n / 128 + 31) / 32 * 32;
  std::vector<ByHand::Node> last;
  for (int i = 0; i < launches; ++i, std::swap(copies[0], copies[1])) {
    last = {hand.kernel(last, module["line"], blocks_of(n, block - rim),
                        static_cast<unsigned>(block), copies[1], copies[0], n,
                        steps * (i + 1) / launches - steps * i / launches)};
  }
}

}  // namespace bench
