#include "support/random_elimination.hpp"

#include <random>

#include "core/text.hpp"

namespace test {
namespace {

using hf::detail::core::cat;

/// None has a race: no round changes what it reads of its pivots.
const std::vector<std::vector<std::string>> methods{
    {"if (r < rows && c < n && r != p && c != k) { const T via = A(r, k) + A(p, c);"
     "  if (via < A(r, c)) A(r, c) = via, marks[r * pitch + c] = k; }"},
    {"LINE r += p + 1; if (r < rows) M(r, k) = A(r, k) / (A(p, k) + 2);",
     "r += p + 1, c += k; if (r >= rows || c >= n) return; A(r, c) -= M(r, k) * A(p, c);"
     "if (c == k) v[r] -= M(r, c) * v[p];"},
    {"LINE if (r > p && r < rows) v[r] = A(r, k) * T(0.25);",
     "if (r > p && c > k && r < rows && c < n) A(r, c) -= v[r] * A(p, c);"},
    {"LINE if (r < n && r != k) A(p, r) = A(p, r) * T(0.5) + A(p, k);",
     "if (r != p && c != k && r < rows && c < n) A(r, c) = A(r, c) * T(0.5) - A(r, k) * A(p, c) / "
     "8;"},
    {"LINE if (r < n && r != k) v[r] -= M(p, r) * v[k] / 4;"},
    {"if (r < rows && c < n && r != p) { A(r, c) += A(p, c) * v[r] / 4; M(r, c) = A(r, c) + k; }"}};

const std::vector<std::string> flaws{
    "if (r < rows && c + 1 < n && c != k) M(r, c) += A(r, c + 1) * A(r, k);",
    "if (r < rows && c < n && r < n && c < rows) M(r, c) += A(c, r) * A(p, c);",
    "if (r < rows && c < n) M(r, c) += A(r, k * k % n) + A(p, c);",
    "if (r < rows && c < n) M(r, c) += A(r, k) + A(r, (k + 1) % n);",
    "if (r < rows && c < n) M(r, c) += A(r, unsigned(marks[0]) % 2) + A(p, c);",
    "if (r < rows && c == 1) v[r] += A(r, c) * A(p, k);",
    "if (r == p && c == k) { M(r, c) += 1; A(r, c) = M(p, k) / 4; }",
    "if (r < rows && c < n) M(r, c) += k == 11 ? A(0, 0) : A(p, c);",
    "if (r < rows && c < n) M(r, c) += A(p, c) * v[c % 3];"};

template <class T>
void build(RandomElimination& made, std::mt19937& random, int most_side, const char* type) {
  const auto below = [&](auto end) {
    return static_cast<int>(random() % static_cast<unsigned>(end));
  };
  const int rows = 20 + below(most_side - 19), n = 20 + below(most_side - 19);
  const int pitch = n + below(2) * below(9);
  std::vector<std::string> bodies = methods.at(random() % methods.size());
  if (made.has_flaw) bodies.push_back(flaws.at(random() % flaws.size()));
  const bool is_transposed = below(3) == 0;
  made.source = cat("using T = ", type, R"(;
    #define A(r, c) a[(r) * pitch + (c)]
    #define M(r, c) m[(r) * pitch + (c)]
    #define LINE r = blockIdx.x * blockDim.x + threadIdx.x;
)");
  for (std::size_t i = 0; i < bodies.size(); ++i)
    made.source +=
        cat("__global__ void step", i,
            "(T* a, T* m, T* v, int* marks, int rows, int n, int pitch, int p, int k) {",
            is_transposed ? "int r = " : "int c = ", "blockIdx.x * blockDim.x + threadIdx.x,",
            is_transposed ? "c = " : "r = ", "blockIdx.y * blockDim.y + threadIdx.y;", bodies[i],
            "}\n");
  const hf::Module module = hf::compile(made.source);

  hf::GraphBuilder g;
  const auto noise = [&](int count) {
    std::vector<T> values(static_cast<std::size_t>(count));
    for (T& value : values) value = static_cast<T>(below(1000) + 1) / 1000;
    auto buffer = g.device_buffer(values);
    made.buffers.push_back(buffer.template as<std::byte>());
    return buffer;
  };
  const auto a = noise(rows * pitch), m = noise(rows * pitch), v = noise(std::max(rows, n));
  const hf::DeviceBuffer<int> marks = g.device_buffer<int>(a.size());
  made.buffers.push_back(marks.as<std::byte>());
  const hf::Param<int> width = g.param(n).named("n");
  const bool has_param = below(4) == 0, goes_back = below(3) == 0, shrinks = below(2) == 0;
  const int rounds = 12 + below(std::min(rows, n) - 15), shift = below(2);
  const int block_x = std::array{4, 16, 32, 10}.at(random() % 4), block_y = 1 + below(8);
  for (int round = 0; round < rounds; ++round) {
    const int p = goes_back ? rounds - 1 - round : round;
    for (std::size_t i = 0; i < bodies.size(); ++i) {
      const int done = shrinks && bodies[i].starts_with("r +=") ? p : 0;
      const int x = (is_transposed ? rows : n) - done, y = (is_transposed ? n : rows) - done;
      const hf::Shape shape = bodies[i].starts_with("LINE") ? hf::cover(std::max(rows, n), 32)
                                                            : hf::cover({x, y}, {block_x, block_y});
      const hf::Kernel step = module.kernel(cat("step", i));
      has_param ? g.kernel(step, shape, a, m, v, marks, rows, width, pitch, p, p + shift)
                : g.kernel(step, shape, a, m, v, marks, rows, n, pitch, p, p + shift);
    }
  }
  made.graph = g.build();
}

}  // namespace

RandomElimination::RandomElimination(unsigned seed, int most_side) : has_flaw(seed % 4 == 3) {
  std::mt19937 random(seed);
  goal.capacity.multiprocessors = std::array{132, 132, 1}.at(random() % 3);
  random() % 4 == 0 ? build<double>(*this, random, most_side, "double")
                    : build<float>(*this, random, most_side, "float");
}

}  // namespace test
