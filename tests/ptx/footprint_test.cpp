// The analysis may say "unknown", but never something false.
#include "ptx/footprint.hpp"

#include <set>
#include <utility>

#include "code/kernel.hpp"
#include "ptx/regions.hpp"
#include "support/random_chain.hpp"

using namespace hf::detail::ptx;
using Meeting = test::RandomKernel::Meeting;

namespace {

template <class T>
Argument value(const T& bytes) {
  return {{}, std::string(reinterpret_cast<const char*>(&bytes), sizeof bytes)};
}

/// Regions must hold each element that a thread may touch, and call certain only those that it
/// does.
void check_regions(const Regions& regions, const Grid& grid,
                   const std::function<Ints(int thread)>& elements) {
  for (int number = 0; number < static_cast<int>(grid.threads()); ++number) {
    Digits thread{};
    for (std::int64_t rest = number, i = 0; std::int64_t& digit : thread) {
      const std::int64_t radix = grid.radices().at(static_cast<std::size_t>(i++));
      digit = std::exchange(rest, rest / radix) % radix;
    }
    const auto own = std::ranges::find_if(regions.all, [&](const Region& region) {
      return std::ranges::equal(region.box.low, thread, std::less_equal{}) &&
             std::ranges::equal(thread, region.box.high, std::less_equal{});
    });
    const Ints truth = elements(number);
    std::set<int> possible;
    bool is_right = true;
    for (const Region::Access& access :
         own != regions.all.end() ? own->accesses : std::vector<Region::Access>()) {
      if (!access.offset) return;
      const auto element = static_cast<int>(access.offset->at(thread) / 4);
      possible.insert(element);
      is_right = is_right && (!access.is_certain || std::ranges::count(truth, element) > 0);
    }
    if (!is_right ||
        !std::ranges::all_of(truth, [&](int element) { return possible.contains(element); }))
      FAIL("thread ", number);
  }
}

}  // namespace

TEST_CASE(
    "footprints and regions hold every access that an enumeration of the kernel's own indices "
    "finds") {
  std::size_t asked = 0;
  std::size_t known = 0;
  std::size_t exact = 0;
  std::size_t boxed = 0;
  for (unsigned seed = 0; seed < test::setting("HOLDFAST_TEST_MODULES", 8); ++seed) {
    const test::RandomKernels kernels(seed);
    std::mt19937 random(seed);
    const auto& code = *hf::detail::Access::inside(kernels.module.kernel("k0"))->code;
    const Module module = read(code.binary(90).ptx);
    const Symbols symbols(module);
    for (const test::RandomKernel& kernel : kernels.all) {
      CAPTURE(kernel.source);
      const Listing listing = list(
          *symbols.find(hf::detail::Access::inside(kernels.module.kernel(kernel.name))->symbol)
               ->function,
          symbols);
      if (!listing.problem.empty()) continue;
      const Origins origins = trace_origins(listing, {true, true, true, true, false, false});
      REQUIRE(origins.problem == "");
      CHECK(origins.writes == std::vector{true, false, false, false, false, false});
      CHECK(listing.may_be_reshaped == !listing.synchronises);

      const int most = std::array{37, 500, 1500}.at(random() % 3);
      const test::RandomShape shape(random, kernel, most);
      const Grid grid{{shape.grid.x, shape.grid.y, 1}, {shape.block.x, shape.block.y, 1}};
      const auto threads = static_cast<int>(grid.threads());
      const bool is_param = !kernel.takes_struct && random() % 2 == 0;
      const Argument buffer{static_cast<std::size_t>(most) * 4};
      const std::vector<Argument> arguments{buffer,
                                            buffer,
                                            buffer,
                                            buffer,
                                            is_param ? Argument{}
                                            : kernel.takes_struct
                                                ? value(test::RandomKernel::Size{0, most})
                                                : value(most),
                                            {}};
      std::int64_t budget = 1U << 22U;
      const bool leaves_early = kernel.meeting == Meeting::uneven_barrier &&
                                (is_param || most % static_cast<int>(grid.block_size()) != 0);
      if (leaves_early)
        CHECK_FALSE(
            ends_together(*slice(listing, origins, arguments, {}), grid, arguments, budget));

      for (std::size_t argument = 0; argument < 3; ++argument) {
        if (!origins.reads[argument] && !origins.writes[argument]) continue;
        std::int64_t box_budget = 1U << 20U;
        const Regions regions =
            regions_of(*slice(listing, origins, arguments, argument), grid, arguments, box_budget);
        for (const int n : is_param ? Ints{1, most} : Ints{most}) {
          if (!regions.problem.empty()) break;
          ++boxed;
          check_regions(regions, grid, [&](int thread) {
            return kernel.elements(argument, thread, threads, static_cast<int>(grid.block_size()),
                                   n);
          });
        }
        const Footprint footprint = footprint_of(*slice(listing, origins, arguments, argument),
                                                 grid, arguments, argument, budget);
        ++asked;
        if (kernel.indices.at(argument) == test::RandomKernel::Index::loaded)
          CHECK_FALSE(footprint.problem.empty());
        if (!footprint.problem.empty()) continue;
        ++known;
        std::vector<Footprint::Threads> truth(footprint.granules.size());
        for (const int n : is_param ? Ints{1, most / 2, most} : Ints{most}) {
          for (int thread = 0; thread < threads; ++thread) {
            for (const int element : kernel.elements(argument, thread, threads,
                                                     static_cast<int>(grid.block_size()), n)) {
              auto& [first, last] = truth.at(static_cast<std::size_t>(element));
              first = std::min(first, static_cast<unsigned>(thread));
              last = std::max(last, static_cast<unsigned>(thread));
            }
          }
        }
        using Threads = const Footprint::Threads&;
        CHECK(std::ranges::equal(truth, footprint.granules, [](Threads a, Threads b) {
          return !a.any() || (b.first <= a.first && a.last <= b.last);
        }));
        exact += std::ranges::equal(
                     truth, footprint.granules,
                     [](Threads a, Threads b) { return a.first == b.first && a.last == b.last; })
                     ? 1U
                     : 0U;
      }
    }
  }
  MESSAGE("asked ", asked, ", known ", known, ", exact ", exact);
  CHECK(exact > asked / 2);
  CHECK(boxed > asked / 2);
}

TEST_CASE("integer instructions give what PTX defines, or nothing") {
  const auto run = [](const char* opcode, std::int64_t a, std::int64_t b = 0, std::int64_t c = 0,
                      std::int64_t d = 0) {
    const auto bits = [](std::int64_t x) { return static_cast<std::uint64_t>(x); };
    return static_cast<std::int64_t>(
        evaluate(arithmetic_of(opcode), {bits(a), bits(b), bits(c), bits(d)}).value_or(404));
  };
  CHECK(run("add.s32", 0x7FFFFFFF, 1) == -0x80000000LL);
  CHECK(run("mul.wide.u32", -1, 2) == 0x1FFFFFFFE);
  CHECK(run("mad.wide.s32", -1, 2, 1LL << 40) == (1LL << 40) - 2);
  CHECK(run("mul.hi.s32", -2, 0x40000000) == -1);
  CHECK(run("mul.hi.u64", -1, 4) == 3);
  CHECK(run("shr.s32", 0x80000000, 40) == -1);
  CHECK(run("shr.u32", -1, 31) == 1);
  CHECK(run("shl.b32", 1, 32) == 0);
  CHECK(run("rem.s32", -7, 3) == -1);
  CHECK(run("setp.lt.u32", -1, 1) == 0);
  CHECK(run("setp.lt.s32", 0xFFFFFFFF, 1) == 1);
  CHECK(run("cvt.s64.s32", 0xFFFFFFFF) == -1);
  CHECK(run("cvt.u64.u32", -1) == 0xFFFFFFFF);
  CHECK(run("bfe.s32", 0xF0, 4, 4) == -1);
  CHECK(run("bfi.b32", 5, 0xFFF, 4, 4) == 0xF5F);
  for (const char* opcode :
       {"div.s32", "add.sat.s32", "add.cc.u32", "add.f32", "cvt.rzi.s32.f32", "min.s16x2"})
    CHECK(run(opcode, 1) == 404);
}
