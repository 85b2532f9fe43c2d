// The interpreter gives what the host works out by itself, and stops where a GPU would go wrong.
#include <bit>
#include <cmath>
#include <numeric>

#include "support/exercises.hpp"
#include "support/simulation.hpp"

using test::Exercise;
using Words = std::vector<unsigned>;

namespace {

/// `expected(i, inputs)` gives the first words of a thread.
void check(const std::string& body, const std::function<Words(unsigned, const Words&)>& expected) {
  const Exercise exercise(body);
  test::Simulation simulation(
      test::optimized(exercise.graph, {.level = hf::detail::optimize::Level::none}), 0);
  REQUIRE(simulation.run() == "");
  const Words all = simulation.read(exercise.out);
  for (unsigned i = 0; i < Exercise::count; ++i) {
    const Words wanted = expected(i, exercise.inputs);
    const auto first = all.begin() + std::ptrdiff_t{i} * Exercise::words;
    REQUIRE_MESSAGE(Words(first, first + std::ssize(wanted)) == wanted, "thread ", i);
  }
}

std::string stop_in(const std::string& body) {
  return test::Simulation(
             test::optimized(Exercise(body).graph, {.level = hf::detail::optimize::Level::none}), 0)
      .run();
}

float x_of(unsigned u) { return static_cast<float>(static_cast<int>(u)) * 1e-6F; }
unsigned bits(float x) { return std::bit_cast<unsigned>(x); }

}  // namespace

TEST_CASE("integers, calls, constants and local arrays") {
  check(test::exercises::integers, [](unsigned i, const Words& in) {
    __extension__ using Wide = unsigned __int128;
    const unsigned u = in[i], n = i % 5;
    unsigned reversed = 0, own = 0;
    for (unsigned bit = 0; bit < 32; ++bit) reversed |= (u >> bit & 1U) << (31 - bit);
    for (unsigned j = 0; j < 9; ++j) own = (j + u) % 9 == i % 9 ? j : own;
    return Words{
        static_cast<unsigned>(std::popcount(u) + 64 * std::countl_zero(u)),
        reversed,
        (u & 0xFFFFFF) | i << 24U,
        static_cast<unsigned>((std::uint64_t{i} << 32U | u) << i % 32 >> 32U),
        static_cast<unsigned>(static_cast<int>(u) / (-3 - static_cast<int>(i))),
        static_cast<unsigned>(((Wide{u} << 90U) * (i + 3) + (~0ULL >> i % 7) * Wide{u}) >> 64U),
        7 + i % 3 - n * (n + 1) * (2 * n + 1) / 3,
        own};
  });
}

TEST_CASE("floats, in each way of rounding") {
  check(test::exercises::floats, [](unsigned i, const Words& in) {
    const float x = x_of(in[i]);
    const auto toward = [](double exact, float end) {
      const auto near = static_cast<float>(exact);
      return near == exact || (near > exact) == (end > 0) ? near : std::nextafter(near, end);
    };
    return Words{
        bits(std::fma(x, x, -3.0F)),
        bits(toward(double{x} + 1e-3F, -HUGE_VALF)),
        bits(toward(double{x} * x, HUGE_VALF)),
        bits(x / 7),
        bits(std::sqrt(std::abs(x))),
        static_cast<unsigned>(static_cast<int>(std::clamp<double>(x * 4e6F, INT32_MIN, INT32_MAX))),
        bits(static_cast<float>(x + 0.1)),
        bits(std::min(std::floor(x), std::clamp(x, 0.0F, 1.0F)))};
  });
}

TEST_CASE("the mathematical library's own code gives the host's results, nearly") {
  check("put(int(1e6 * sin(1e9 * x))); put(int(1e6 * pow(1 + fabs(x) / 1e3, 1.4)));",
        [](unsigned i, const Words& in) {
          const double x = x_of(in[i]);
          return Words{static_cast<unsigned>(static_cast<int>(1e6 * std::sin(1e9 * x))),
                       static_cast<unsigned>(1e6 * std::pow(1 + std::abs(x) / 1e3, 1.4))};
        });
}

TEST_CASE("warps") {
  check(test::exercises::warps, [](unsigned i, const Words& in) {
    const unsigned first = i / 32 * 32;
    unsigned odd = 0, alike = 0, sum = 0;
    for (unsigned lane = 0; lane < 32; ++lane) {
      odd |= in[first + lane] % 2 << lane;
      alike |= (first + lane) % 3 == i % 3 ? 1U << lane : 0U;
      sum += in[first + lane];
    }
    return Words{in[i ^ 5U],
                 in[i % 8 < 3 ? i : i - 3],
                 in[i % 16 > 12 ? i : i + 3],
                 in[first + i / 2 % 32],
                 odd,
                 alike,
                 sum,
                 i / 16 == 4 ? 1U : 0U};
  });
}

TEST_CASE("barriers, shared memory and atomics") {
  check(test::exercises::blocks, [](unsigned i, const Words& in) {
    const std::span block = std::span(in).subspan(std::size_t{i} / 64 * 64, 64);
    return Words{
        block[63 - i % 64],
        static_cast<unsigned>(std::ranges::count_if(block, [](unsigned u) { return u % 2 == 1; })),
        std::accumulate(block.begin(), block.end(), 0U),
        0,
        0,
        0,
        0,
        i == 0   ? std::ranges::max(in)
        : i == 1 ? 28
                 : 0};
  });
}

TEST_CASE("it stops at what would fault or hang") {
  CHECK(test::contains(stop_in("put(in[i + 1]);"), "outside its memory"));
  CHECK(test::contains(stop_in("put(*(unsigned*)((char*)in + u % 2));"), "misaligned"));
  CHECK(test::contains(
      stop_in(
          "if (u % 2) { put(1); __syncthreads(); put(u); } else { put(__shfl_sync(~0u, u, 0)); }"),
      "different places"));
  CHECK(test::contains(
      stop_in("__shared__ volatile int s[64]; if (s[threadIdx.x]) *(volatile unsigned*)next = 1;"),
      "unknown"));
}
