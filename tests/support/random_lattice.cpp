#include "support/random_lattice.hpp"

#include <random>

#include "core/text.hpp"

namespace test {
namespace {

using hf::detail::core::cat;

/// Of element `i` of field `k`, in `to` or `from`.
constexpr std::array layouts{"(k < 1 ? a##0 : k < 2 ? a##1 : a##2)[i]", "a##0[k * W * H + (i)]",
                             "a##0[(i) * Q + k]"};

/// Of a coordinate that may be one outside its side. The last is for grids that skip their border.
constexpr std::array borders{"(v + side) % side", "v < 0 ? side - 1 : v >= side ? 0 : v",
                             "min(max(v, 0), side - 1)", "v"};

/// These take each thread's `T e`. None has a race, or floats in an atomic.
constexpr std::array reductions{
    "",
    "s[t] = e; for (int h = B / 2; h > 0; h /= 2) { __syncthreads(); if (t < h) s[t] += s[t + h]; }"
    "if (t == 0) sums[step * blocks + b] = s[0];",
    "s[t] = e * e + T(0.25); __syncthreads();"
    "if (t == 1) { T sum = 0; for (int i = 0; i < B; ++i) sum += s[i]; sums[step * blocks + b] = "
    "sum * scale; }",
    "for (int by = 16; by > 0; by /= 2) e += __shfl_xor_sync(~0u, e, by);"
    "if (t % 32 == 0) atomicMax(counts + step, int(e * 1000));",
    "extern __shared__ T d[]; d[B - 1 - t] = -e; __syncthreads(); if (t == 0) sums[b] = sums[b] / "
    "2 + d[0] + d[B / 2];",
    "const unsigned m = __ballot_sync(~0u, e > T(0.3)); if (t % 32 == 0) atomicAdd(counts, "
    "__popc(m));",
    "if (e > T(0.2)) atomicAdd(counts + step % 3, x + 1); else atomicAdd(counts + 3 + (e > "
    "T(0.1)), 1);",
    "if (t == 0) s[0] = 0; __syncthreads(); if (t == 9) s[0] = e; __syncthreads(); s[1] = s[0];"
    "if (t == B - 1) sums[(step + 1) * blocks + b] = sums[step * blocks + (b + 1) % blocks] + s[0] "
    "* e;",
    "if (e > T(0.25)) s[t] = e; else if (inside && walls[c]) s[t] = 3; else s[t] = x; __syncwarp();"
    "if (t % 32 == 0) atomicExch((float*)counts + b * 4 + t / 32, float(s[t + 5] + step + "
    "blockIdx.z));"};

struct Flaw {
  const char* before;  // the stores
  const char* after;
};
constexpr std::array spoilers{
    Flaw{"f[0] += sums[b];", "s[t] = e; __syncthreads(); if (t == 0) sums[b] = s[3];"},
    Flaw{"", "s[t] = e; __syncthreads(); if (inside) AT(to, 0, c) += s[B - 1 - t];"},
    Flaw{"",
         "s[t] = e; __syncthreads(); if (t == 0) sums[step * blocks + b] = AT(from, 1, s[1] > 0 ? "
         "5 : 6);"},
    Flaw{"",
         "__syncthreads(); if (inside && threadIdx.x % 2 == 1 && x > 1) AT(to, 1, c) = AT(to, 0, c "
         "- 1);"},
    Flaw{"",
         "s[t] = AT(from, 0, (y % H) * W + x % W); __syncthreads(); if (t == 0) sums[step * blocks "
         "+ b] = s[B - 1];"}};

template <class T>
class Maker {
 public:
  Maker(RandomLattice& made, std::mt19937& random, int most_side)
      : made_(made),
        random_(random),
        width_(20 + below(most_side - 19)),
        height_(20 + below(most_side - 19)) {}

  void build(const char* type) && {
    const hf::Kernel kernel = hf::compile(made_.source = source(type)).kernel("k");
    std::array<hf::DeviceBuffer<T>, 3> to = fields(), from = fields();
    const dim3 grid{static_cast<unsigned>((width_ + block_x_ - 1) / block_x_),
                    static_cast<unsigned>((height_ + block_y_ - 1) / block_y_)};
    const int steps = 6 + below(7), blocks = static_cast<int>(grid.x * grid.y);
    const auto sums = add(noise((steps + 1) * blocks));
    const auto counts = add(std::vector<int>(static_cast<std::size_t>(4 * blocks + steps)));
    std::vector<int> walls(static_cast<std::size_t>(width_ * height_));
    for (int& wall : walls) wall = below(8) / 7;
    const auto on_device = add(walls);
    const auto n = g_.param(width_).named("n");
    for (int step = 0; step < steps; ++step, std::swap(to, from))
      g_.kernel(kernel,
                {.grid = grid,
                 .block = {static_cast<unsigned>(block_x_), static_cast<unsigned>(block_y_)},
                 .shared_bytes = 1024},
                to[0], to[1], to[2], from[0], from[1], from[2], on_device, sums, counts, step,
                T(step) / 4, n);
    made_.graph = g_.build();
  }

 private:
  int below(std::size_t end) { return static_cast<int>(random_() % end); }
  int below(int end) { return below(static_cast<std::size_t>(end)); }
  template <class List>
  auto any_of(const List& list) {
    return list.at(random_() % list.size());
  }

  std::string source(const char* type) {
    const char* const across = any_of(borders);
    const char* const down = below(2) == 0 ? across : any_of(borders);
    const auto skips = [](const char* border) { return border == borders.back() ? 1 : 0; };
    const bool clamps = across == borders[2] || down == borders[2];
    const Flaw flaw = made_.has_flaw ? any_of(spoilers) : Flaw{"", any_of(reductions)};
    const bool pushes = !clamps && !made_.has_flaw && layout_ != 0 && below(3) == 0;
    std::string offsets;
    for (int k = 0; k < count_; ++k)
      offsets += k == 1 ? "{1, -1}," : cat('{', below(3) - 1, ", ", below(3) - 1, "},");
    return cat("using T = ", type, "; constexpr int W = ", width_, ", H = ", height_,
               ", Q = ", count_, ", B = ", block_x_ * block_y_, ";\n#define AT(a, k, i) ",
               layouts.at(layout_), "\n__device__ int across(int v, int side) { return ", across,
               "; }"
               "\n__device__ int down(int v, int side) { return ",
               down, "; }",
               R"(
__global__ void k(T* to0, T* to1, T* to2, const T* from0, const T* from1, const T* from2, const int* walls,
                  T* sums, int* counts, int step, T scale, int n) {
  __shared__ T s[B];
  constexpr int by[][2] = {)",
               offsets, "}, edge_x = ", skips(across), ", edge_y = ", skips(down),
               ", pushes = ", pushes ? 1 : 0, R"(;
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, c = y * W + x;
  const int t = threadIdx.y * blockDim.x + threadIdx.x, b = blockIdx.y * gridDim.x + blockIdx.x, blocks = gridDim.x * gridDim.y;
  const bool inside = x >= edge_x && y >= edge_y && x < n - edge_x && y < H - edge_y;
  const auto near = [&](int k) { return down(y + by[k][1], H) * W + across(x + by[k][0], W); };
  T e = 0;
  if (inside) {
    T f[Q], mean = 0;
#pragma unroll
    for (int k = 0; k < Q; ++k) f[k] = AT(from, k, pushes ? c : near(k)), mean += f[k] / Q;
    )",
               flaw.before,
               below(2) == 0
                   ? "if (walls[c]) { const T last = f[0]; f[0] = f[1], f[1] = last; } else"
                   : "",
               R"(
    e = fabs(mean - f[0]);
#pragma unroll
    for (int k = 0; k < Q; ++k) AT(to, k, pushes ? near(k) : c) = (f[k] + mean) * T(0.5);
  }
  )",
               flaw.after, "\n}");
  }

  std::vector<T> noise(int count) {
    std::vector<T> values(static_cast<std::size_t>(count));
    for (T& value : values) value = static_cast<T>(below(1000)) / 997;
    return values;
  }

  template <class U>
  hf::DeviceBuffer<U> add(const std::vector<U>& values) {
    const auto buffer = g_.device_buffer(values);
    made_.buffers.push_back(buffer.template as<std::byte>());
    return buffer;
  }

  std::array<hf::DeviceBuffer<T>, 3> fields() {
    const int cells = width_ * height_;
    if (layout_ == 0) return {add(noise(cells)), add(noise(cells)), add(noise(cells))};
    const auto all = add(noise(count_ * cells));
    return {all, all, all};
  }

  RandomLattice& made_;
  std::mt19937& random_;
  int width_;
  int height_;
  int block_x_ = 8 << below(3);
  int block_y_ = (64 << below(2)) / block_x_;
  std::size_t layout_ = random_() % layouts.size();
  int count_ = layout_ == 0 ? 3 : layout_ == 1 ? 2 + below(4) : 5 + below(2);
  hf::GraphBuilder g_;
};

}  // namespace

RandomLattice::RandomLattice(unsigned seed, int most_side) : has_flaw(seed % 4 == 3) {
  std::mt19937 random(seed);
  goal.capacity.multiprocessors = std::array{132, 132, 1}.at(random() % 3);
  random() % 4 == 0 ? Maker<double>(*this, random, most_side).build("double")
                    : Maker<float>(*this, random, most_side).build("float");
}

}  // namespace test
