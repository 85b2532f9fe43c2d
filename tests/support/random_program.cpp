#include "support/random_program.hpp"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <random>

namespace test {
namespace {

using Builder = hf::GraphBuilder;

constexpr const char* pure_source = R"(
  __device__ int me() { return blockIdx.x * blockDim.x + threadIdx.x; }
  __global__ void blend(float* __restrict__ out, const float* __restrict__ in, int n) {
    const int i = me();
    out[i] = 0.3f * in[(i + 1) % n] - 0.7f * in[(i + n - 1) % n] * out[i];
  }
  __global__ void block_sums(float* out, const float* in, int) {
    __shared__ float part[256];
    part[threadIdx.x] = in[me()];
    for (int half = 128; half > 0; half /= 2) {
      __syncthreads();
      if (threadIdx.x < half) part[threadIdx.x] += part[threadIdx.x + half];
    }
    __syncthreads();
    out[me()] += part[0] / 256;
  }
  __global__ void waves(float* out, const float* in, int n) { out[me()] = sinf(__ldg(in + n - 1 - me())) + out[me()] / 3; }
  __global__ void mirror(int* out, const int* in, int n) { out[me()] = in[n - 1 - me()] * 31 + 7; }

  __device__ __noinline__ int rotate(int x) { return __funnelshift_l(x, x, 5); }
  __device__ __noinline__ int flip(int x) { return ~x; }
  __global__ void pick_function(long* slot, int which) { *slot = long(which % 2 ? rotate : flip); }
  __global__ void call_function(int* data, const long* slot) { data[me()] = ((int (*)(int))*slot)(data[me()]); }
  __device__ const int squares[] = {0, 1, 4, 9, 16, 25, 36, 49};
  __global__ void pick_entry(long* slot, int which) { *slot = long(squares + which % 8); }
  __global__ void add_position(int* data, const long* slot) { data[me()] += (*slot - long(squares)) / 4; }
)";

constexpr const char* stateful_source = R"(
  __device__ int me() { return blockIdx.x * blockDim.x + threadIdx.x; }
  __device__ const int* kept;
  __global__ void keep(int* scratch, const int* in) { scratch[me()] = in[me()] ^ 0x5555; if (me() == 0) kept = scratch; }
  __global__ void add_kept(int* data) { data[me()] += kept[me()]; }
)";

class Generator {
 public:
  Generator(RandomProgram& program, unsigned seed)
      : program_(program), random_(seed), count_(seed % 8 == 7 ? 1U << 17U : 256U << seed % 3) {}

  void generate() {
    std::apply([&](auto&... arrays) { (create(arrays), ...); }, arrays_);
    add_some(g_, 0);
    program_.graph = g_.build();
  }

 private:
  template <class T>
  using Arrays = std::array<hf::DeviceBuffer<T>, 3>;

  std::size_t below(std::size_t limit) { return random_() % limit; }

  template <class T>
  hf::DeviceBuffer<T> observed(Builder& g, const std::vector<T>& contents) {
    const auto buffer = g.device_buffer(contents);
    program_.readers.emplace_back([buffer](hf::GraphExec& exec) {
      const std::vector<T> values = exec.read(buffer);
      return std::string(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
    });
    return buffer;
  }

  template <class T>
  void create(Arrays<T>& arrays) {
    for (auto& array : arrays) {
      std::vector<T> values(count_);
      for (T& value : values) {
        if constexpr (std::is_integral_v<T>) {
          value = static_cast<T>(random_());
        } else {
          value = T{std::uniform_real_distribution<float>(-1.5F, 1.5F)(random_)};
        }
      }
      array = observed(g_, values);
    }
  }

  /// Three different arrays.
  template <class T>
  Arrays<T> shuffled() {
    Arrays<T> arrays = std::get<Arrays<T>>(arrays_);
    std::ranges::shuffle(arrays, random_);
    return arrays;
  }

  template <class T>
  void add_arithmetic(Builder& g) {
    constexpr std::array firsts{"[](auto a, auto b) { return a * b; }",
                                "[](auto a, auto) { return a * a; }"};
    constexpr std::array seconds{"[](auto t, auto c) { return t + c; }",
                                 "[](auto t, auto c) { return c - t; }",
                                 "[](auto t, auto c) { return t < decltype(t){} ? c : t; }"};
    const auto [a, b, c] = shuffled<T>();
    const bool is_scratch = below(2) == 0;
    const auto between = is_scratch ? g.scratch<T>(count_) : a;
    const hf::Node first = g.transform(between, firsts.at(below(firsts.size())), a, b);
    const hf::Node second = g.transform(b, seconds.at(below(seconds.size())), between, c);
    if (below(3) == 0) program_.optional.push_back(is_scratch ? second : first);
  }

  void add_kernels(Builder& g) {
    constexpr std::array names{"blend", "block_sums", "waves"};
    auto [a, b, unused] = shuffled<float>();
    for (std::size_t left = 1 + below(4); left > 0; --left, std::swap(a, b)) {
      const hf::Node node =
          g.kernel(pure_.kernel(names.at(below(names.size()))), shape(), a, b, count_);
      if (below(4) == 0) program_.optional.push_back(node);
    }
  }

  void add_through_scratch(Builder& g, const hf::DeviceBuffer<int>& data) {
    const auto scratch = g.scratch<int>(count_);
    g.kernel(pure_.kernel("mirror"), shape(), scratch, data, count_);
    g.kernel(pure_.kernel("mirror"), shape(), data, scratch, count_);
  }

  /// The scratch is live, through the module's variable, while other scratch comes and goes.
  void add_kept_address(Builder& g) {
    const auto data = shuffled<int>()[0];
    g.kernel(stateful_.kernel("keep"), shape(), g.scratch<int>(count_), data);
    g.kernel(pure_.kernel("mirror"), shape(), data, observed(g, Ints(count_, 3)), count_);
    add_through_scratch(g, data);
    g.kernel(stateful_.kernel("add_kept"), shape(), data);
  }

  /// One kernel takes an address inside its module, and a chain of others uses it.
  void add_module_address(Builder& g) {
    const bool calls = below(2) == 0;
    const auto slot = g.device_buffer<long>(1);
    const auto data = shuffled<int>()[0];
    g.kernel(pure_.kernel(calls ? "pick_function" : "pick_entry"), {}, slot, below(100));
    for (int i = 0; i < 2; ++i)
      g.kernel(pure_.kernel(calls ? "call_function" : "add_position"), shape(), data, slot);
  }

  /// With the fill disabled, the scratch carries a value from one round to the next.
  void add_carried_scratch(Builder& g) {
    const auto carried = g.scratch<int>(count_);
    const auto out = observed(g, Ints(count_));
    g.repeat(2, [&](Builder& body) {
      program_.optional.push_back(body.fill(carried, 1));
      body.transform(out, "[](int x) { return x; }", carried);
      body.transform(carried, "[](int x) { return x; }", shuffled<int>()[0]);
    });
  }

  void add_some(Builder& g, int depth) {
    for (std::size_t left = depth == 0 ? 8 : 1 + below(3); left > 0; --left) {
      switch (below(depth < 2 ? 11 : 9)) {
        case 0:
          add_arithmetic<int>(g);
          break;
        case 1:
          add_arithmetic<float>(g);
          break;
        case 2:
          add_arithmetic<__half>(g);
          break;
        case 3:
          add_arithmetic<__nv_bfloat16>(g);
          break;
        case 4:
          add_kernels(g);
          break;
        case 5:
          add_through_scratch(g, shuffled<int>()[0]);
          break;
        case 6:
          add_kept_address(g);
          break;
        case 7:
          add_module_address(g);
          break;
        case 8:
          add_carried_scratch(g);
          break;
        case 9:
          g.repeat(below(3), [&](Builder& body) { add_some(body, depth + 1); });
          break;
        default:
          g.branch(g.device_buffer({below(3)}), [&](Builder& body) { add_some(body, depth + 1); });
      }
    }
  }

  [[nodiscard]] hf::Shape shape() const { return {.grid = count_ / 256, .block = 256}; }

  RandomProgram& program_;
  std::mt19937 random_;
  std::size_t count_;
  hf::Module pure_ = hf::compile(pure_source);
  hf::Module stateful_ = hf::compile(stateful_source);
  Builder g_;
  std::tuple<Arrays<int>, Arrays<float>, Arrays<__half>, Arrays<__nv_bfloat16>> arrays_;
};

}  // namespace

RandomProgram::RandomProgram(unsigned seed) { Generator(*this, seed).generate(); }

std::string RandomProgram::results(const hf::InstantiateOptions& options) const {
  hf::GraphExec exec = graph.instantiate(options);
  std::string bytes;
  for (const bool enabled : {true, false}) {
    for (const hf::Node& node : optional) exec.set_enabled(node, enabled);
    exec.run();
    for (const auto& read : readers) bytes += read(exec);
  }
  return bytes;
}

}  // namespace test
