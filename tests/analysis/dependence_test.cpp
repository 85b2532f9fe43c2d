// The analysis may say "unknown", but never something false. The interpreter tells the truth.
#include "analysis/dependence.hpp"

#include <random>

#include "analysis/solver.hpp"
#include "code/lifted.hpp"
#include "support/simulation.hpp"

using namespace hf::detail::analysis;

namespace {

// Each has an index `i`, two numbers `a` and `b`, and data in `x`.
constexpr std::array statements{
    "x[i] = 1;",
    "x[i ^ a] = 1;",
    "x[i >> a % 4] = 1;",
    "x[i / a] = 1;",
    "x[i % a * b + i / a] = 1;",
    "x[i / 3 * 3 + 2 - i % 3] = 1;",
    "x[i / 7u * 7 + (i + b) % 7u] = 1;",
    "x[i / 100 + i % 100 * 16] = 1;",
    "x[i / 7 * 7] = 1;",
    "x[(i + a) % 1200] = 1;",
    "x[i * i % 1000] = 1;",
    "if (i / a % 2 == 0) x[i] = x[i + a];",
    "if ((i ^ a) > i && x[i] > 0) x[i ^ a] = 1;",
    "x[max(i - a, 0)] = 1;",
    "x[2 * i + b % 2] = 1;",
    "((short*)x)[i] = 1;",
    "((float2*)x)[i / 2] = {1, 2};",
    "x[blockIdx.x * blockDim.x] = 1;",
    "x[threadIdx.x * gridDim.x + blockIdx.x] = 1;",
    "for (int j = i; j < 40 * a; j += gridDim.x * blockDim.x) x[j] = 1;",
    "(x[i] > 0 ? x + a : y)[i] = 1;",
    "x[(i & ~a) | b % 8] += 1;",
    "if (x[i] > 0) y[i] = x[i + 1];"};

const hf::Module& module() {
  static const hf::Module compiled = [] {
    std::string source;
    for (std::size_t i = 0; i < statements.size(); ++i)
      source += hf::detail::core::cat("__global__ void k", i,
                                      "(float* x, float* y, int a, int b) { const int i = "
                                      "blockIdx.x * blockDim.x + threadIdx.x;",
                                      statements.at(i), "}\n");
    return hf::compile(source);
  }();
  return compiled;
}

struct Analysed {
  Analysed(std::size_t number, const Grid& grid, std::size_t bytes, int a, std::optional<int> b)
      : info(hf::detail::code::lifted(
                 *hf::detail::Internals::inside(module().kernel("k" + std::to_string(number))), 90),
             {true, true, false, false}),
        launch{&info, grid, {{bytes}, {bytes}, value(a), b ? value(*b) : Argument{}}},
        slice(*slice_of(info, launch.arguments, {0})) {
    std::int64_t budget = 1U << 16U;
    regions = regions_of(slice, launch, Style::exact, budget);
    for (const Region& region : regions.all) {
      for (const BoxAccess& access : region.accesses)
        is_boxed = is_boxed && problem_with(access, region.box, launch).empty();
    }
    is_boxed = is_boxed && regions.problem.empty();
  }
  static Argument value(int number) {
    return {{}, std::string(reinterpret_cast<const char*>(&number), sizeof number)};
  }

  KernelInfo info;
  Launch launch;
  Slice slice;
  Regions regions;
  bool is_boxed = true;
};

/// Who touches each two bytes of the first allocation.
struct Touches : test::SimulatedMemory {
  struct Toucher {
    std::uint64_t thread;
    bool writes;
  };
  std::multimap<std::int64_t, Toucher> all;

  void note(std::uint64_t address, const Opcode& opcode, Toucher toucher) {
    for (std::uint64_t i = 0; address >> 32U == 1 && i < opcode.type.bytes; i += 2)
      all.emplace(offset_of(address) + i, toucher);
  }
  Word load(std::uint64_t address, const Opcode& opcode, std::uint64_t thread) override {
    note(address, opcode, {thread, false});
    return (address + thread) % 5 == 0 ? 0 : 0x3F800000;
  }
  void store(std::uint64_t address, const Opcode& opcode, std::uint64_t thread,
             Word /*word*/) override {
    note(address, opcode, {thread, true});
  }
};

struct Side : Analysed {
  static constexpr std::size_t bytes = 1U << 16U;
  Side(std::size_t number, const Grid& grid, int a, int b, bool hides_b)
      : Analysed(number, grid, bytes, a, hides_b ? std::nullopt : std::optional(b)) {
    std::int64_t budget = 1U << 24U;
    footprint = footprint_of(slice, launch, 0, budget);
    const std::vector arguments{test::bytes_of(1ULL << 32U), test::bytes_of(2ULL << 32U),
                                test::bytes_of(a), test::bytes_of(b)};
    REQUIRE(interpret({info.function.get(), grid, arguments}, touches, 0, budget) == "");
  }
  Footprint footprint;
  Touches touches;
};

Dependence truth_of(const Side& a, const Side& b, std::uint32_t stride, std::int64_t distance,
                    std::uint64_t block) {
  Dependence found = Dependence::none;
  for (const auto& [at, later] : b.touches.all) {
    for (auto [one, end] = a.touches.all.equal_range(at + distance);
         one != end && found != Dependence::any; ++one) {
      const std::uint64_t x = one->second.thread, y = later.thread * stride;
      if (one->second.writes || later.writes)
        found = std::max(found, x == y                   ? Dependence::same_thread
                                : x / block == y / block ? Dependence::same_block
                                                         : Dependence::any);
    }
  }
  return found;
}

bool is_truly_one_to_one(const Side& a, const Side& b) {
  std::map<std::int64_t, std::uint64_t> owners;
  std::map<std::uint64_t, std::int64_t> elements;
  const auto agrees = [&](const auto& touch) {
    const auto& [at, who] = touch;
    return owners.try_emplace(at, who.thread).first->second == who.thread &&
           elements.try_emplace(who.thread, at / 8).first->second == at / 8;
  };
  return std::ranges::all_of(a.touches.all, agrees) && std::ranges::all_of(b.touches.all, agrees);
}

}  // namespace

TEST_CASE("dependence is never nearer than what the interpreter sees, and mostly is just that") {
  std::mt19937 random(1);
  const auto any_of = [&](std::initializer_list<int> choices) {
    return choices.begin()[random() % choices.size()];
  };
  const std::size_t pairs = 30 * test::setting("HOLDFAST_TEST_MODULES", 8);
  std::size_t exact = 0, one_to_one = 0;
  std::set<Dependence> answers;
  for (std::size_t pair = 0; pair < pairs; ++pair) {
    const std::size_t first = random() % statements.size(),
                      second =
                          random() % 2 == 0 ? first : random() % 2 * (random() % statements.size());
    const auto any_grid = [&] {
      const auto block = static_cast<unsigned>(any_of({64, 64, 64, 96, 7, 128}));
      return Grid{{384 / block, 1, 1}, {block, 1, 1}};
    };
    const int a = any_of({1, 2, 3, 8, 24, 32, 64, 100}), b = any_of({1, 2, 7, 16});
    const Side earlier(first, any_grid(), a, b, random() % 16 == 0),
        later(second, any_grid(), random() % 4 == 0 ? any_of({1, 4, 64}) : a, b, false);
    const auto stride = static_cast<std::uint32_t>(any_of({1, 1, 1, 1, 1, 1, 2, 32}));
    const std::int64_t distance = any_of({0, 0, 0, 0, 0, 0, 4, -256, 4096});
    const auto block = static_cast<std::uint64_t>(any_of({64, 96, 256}));
    INFO(std::string(statements.at(first)), " then ", std::string(statements.at(second)),
         " in pair ", pair);

    const Dependence truth = truth_of(earlier, later, stride, distance, block);
    CHECK(dependence(Placed{&earlier.footprint, earlier.launch.grid},
                     Placed{&later.footprint, later.launch.grid, stride}, distance,
                     block) >= truth);
    if (!earlier.is_boxed || !later.is_boxed) continue;
    std::int64_t budget = 1U << 20U;
    const std::array placed{Placed{&earlier.regions, earlier.launch.grid},
                            Placed{&later.regions, later.launch.grid, stride}};
    const Dependence found = dependence(placed[0], placed[1], distance, block, budget);
    CHECK(found >= truth);
    exact += found == truth ? 1U : 0U;
    answers.insert(found);
    if (stride > 1 || !is_one_to_one(placed, budget)) continue;
    CHECK(is_truly_one_to_one(earlier, later));
    ++one_to_one;
  }
  MESSAGE(exact, " of ", pairs, " exact by boxes");
  CHECK((exact > pairs * 3 / 4 && one_to_one > 0 && answers.size() >= 4));
}

TEST_CASE("a billion threads cost no more than a few") {
  const auto between = [](std::size_t number, int a) {
    const Grid grid{{1U << 22U, 1, 1}, {256, 1, 1}};
    const Analysed own(0, grid, std::size_t{1} << 34U, 0, 0),
        other(number, grid, std::size_t{1} << 34U, a, 1);
    REQUIRE_MESSAGE(other.is_boxed, std::string(statements.at(number)));
    std::int64_t budget = 1U << 16U;
    return dependence(Placed{&own.regions, grid}, Placed{&other.regions, grid}, 0, 256, budget);
  };
  CHECK(between(0, 0) == Dependence::same_thread);
  CHECK(between(1, 128) == Dependence::same_block);
  CHECK(between(1, 256) == Dependence::any);
  CHECK(between(3, 1) == Dependence::same_thread);
  CHECK(between(5, 0) == Dependence::any);

  CHECK(between(11, 16) == Dependence::same_block);
  CHECK(between(12, 1) == Dependence::same_block);
}

TEST_CASE("the solver's range holds every solution") {
  std::mt19937 random(2);
  const auto number = [&] {
    return std::array<std::int64_t, 10>{0, 1, 1, -1, 2, 3, 4, -4, 12, 16}.at(random() % 10);
  };
  std::size_t wrong = 0, tight = 0;
  for (int round = 0; round < 3000; ++round) {
    std::array<Box, 2> boxes;
    std::array<Affine, 4> forms;
    for (Box& box : boxes) {
      box.low = {static_cast<std::int64_t>(random() % 3), static_cast<std::int64_t>(random() % 2)};
      box.high = {box.low[0] + static_cast<std::int64_t>(random() % 4),
                  box.low[1] + static_cast<std::int64_t>(random() % 4)};
    }
    for (Affine& form : forms) form = {number(), {number(), number()}};
    const Affine::Range gap{0 - Wide{random() % 3}, random() % 3};
    std::int64_t budget = 1000;
    const auto found = difference_where({boxes[0], forms[0], forms[1]},
                                        {boxes[1], forms[2], forms[3]}, gap, budget);
    std::set<Wide> truth;
    for (std::int64_t i = 0; i < 256; ++i) {
      const Digits x{boxes[0].low[0] + i % 4, boxes[0].low[1] + i / 4 % 4},
          y{boxes[1].low[0] + i / 16 % 4, boxes[1].low[1] + i / 64};
      if (x[0] > boxes[0].high[0] || x[1] > boxes[0].high[1] || y[0] > boxes[1].high[0] ||
          y[1] > boxes[1].high[1])
        continue;
      if (const Wide apart = forms[0].at(x) - forms[2].at(y); apart >= gap.low && apart <= gap.high)
        truth.insert(forms[1].at(x) - forms[3].at(y));
    }
    wrong +=
        !truth.empty() && (!found || found->low > *truth.begin() || found->high < *truth.rbegin())
            ? 1U
            : 0U;
    tight += (truth.empty() ? !found : found && found->low == *truth.begin()) ? 1U : 0U;
  }
  CHECK(wrong == 0);
  CHECK(tight > 1500);
}

TEST_CASE("a footprint that many cores find is the one that each thread in turn would give") {
  constexpr std::uint32_t threads = 150 * 256;
  const Grid grid{{150, 1, 1}, {256, 1, 1}};
  const Analysed swapping(1, grid, std::size_t{4} * threads, 5, 0);  // x[i ^ 5]
  constexpr std::int64_t plenty = 1U << 24U;
  std::int64_t budget = plenty;
  const Footprint whole = footprint_of(swapping.slice, swapping.launch, 0, budget);
  REQUIRE(whole.granules.size() == threads);
  std::uint32_t wrong = 0;
  for (std::uint32_t i = 0; i < threads; ++i)
    wrong += whole.granules[i].first == (i ^ 5U) && whole.granules[i].last == (i ^ 5U) ? 0U : 1U;
  CHECK(wrong == 0);

  // The cache relies on an answer that does not depend on steps to spare.
  const std::int64_t needed = plenty - budget;
  CHECK(footprint_of(swapping.slice, swapping.launch, 0, budget = needed).problem.empty());
  CHECK(budget == 0);
  CHECK(footprint_of(swapping.slice, swapping.launch, 0, budget = needed - 1).problem ==
        too_much_to_follow);

  const Analysed short_by_one(0, grid, std::size_t{4} * (threads - 1), 0, 0);  // x[i]
  CHECK(footprint_of(short_by_one.slice, short_by_one.launch, 0, budget = plenty).problem ==
        "it may go outside its slice");
  const Analysed wrapping(4, grid, std::size_t{16} * threads, 35'000, 1);  // the last threads only
  CHECK(footprint_of(wrapping.slice, wrapping.launch, 0, budget = plenty).problem ==
        "threads of different blocks share its elements");
}
