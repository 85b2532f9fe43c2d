#include "lower/choices.hpp"

#include "support/test.hpp"

using namespace hf::detail;
using lower::Route;

TEST_CASE(
    "a tiled repeat is written out while its count stays near the first, and is then a loop") {
  using hf::detail::lower::launches_in_line;
  CHECK(launches_in_line(101, 10, std::nullopt) == 12);
  CHECK(launches_in_line(60, 10, 12) == 12);
  for (const std::uint64_t rounds : {0U, 10U, 121U}) CHECK(launches_in_line(rounds, 10, 12) == 0);
  CHECK(launches_in_line(100, 10, 0) == 0);
  CHECK(launches_in_line(~std::uint64_t{0}, 10, std::nullopt) == 0);
}

TEST_CASE("no copy node touches pageable memory, or blocks a launch") {
  const ir::Place device{};
  const ir::Place pinned{.space = Space::host};
  const ir::Place pageable{.space = Space::host, .kernels_reach = false};
  CHECK(lower::route_for(device, pinned, 1, false) == Route::copy_node);
  CHECK(lower::route_for(device, pageable, 1, false) == Route::staged);
  CHECK(lower::route_for(pageable, device, 1, false) == Route::staged);
  CHECK(lower::route_for(pageable, pinned, 1, false) == Route::host_node);
  CHECK(lower::route_for(pinned, pinned, 1, false) == Route::kernel);
  CHECK(lower::route_for(pinned, pinned, 2, false) == Route::host_node);
  CHECK(lower::route_for(pinned, pinned, 1, true) == Route::copy_node);
  CHECK(lower::route_for(device, pageable, 1, true) == Route::refused);
}

TEST_CASE("a fill is a memset only if its value repeats and its address suits") {
  alignas(8) const std::array<std::byte, 8> memory{};
  const auto width = [&](std::uint64_t value, std::size_t offset) {
    return lower::memset_width(std::as_bytes(std::span(&value, 1)), &memory.at(offset));
  };
  CHECK(width(0x0102030401020304, 0) == 4);
  CHECK(width(0x0102030401020304, 2) == 0);
  CHECK(width(0x0102010201020102, 2) == 2);
  CHECK(width(0, 1) == 1);
  CHECK(width(1, 0) == 0);
}

TEST_CASE("a rewritten kernel is given up if fewer of its threads would fit") {
  const cuda::Function plain{.most_threads = 1024, .registers = 33};
  CHECK_FALSE(lower::needs_more({.most_threads = 1024, .registers = 40}, plain));
  CHECK(lower::needs_more({.most_threads = 1024, .registers = 41}, plain));
  CHECK(lower::needs_more({.most_threads = 896, .registers = 33}, plain));
  CHECK(lower::needs_more({.most_threads = 1024, .registers = 33, .local_bytes = 8}, plain));
}

TEST_CASE("a plan is lowered again for just what an update would ignore") {
  const std::set<std::uint64_t> different{
      lower::fixed_part({}, {}, false),
      lower::fixed_part({}, {}, true),
      lower::fixed_part({}, {.cooperative = true}, false),
      lower::fixed_part({}, {.cluster = {2, 1, 1}}, false),
      lower::fixed_part({}, {.cluster = {1, 2, 1}}, false),
      lower::fixed_part({.required_cluster = {2, 1, 1}}, {}, false)};
  CHECK(different.size() == 6);
  CHECK(lower::fixed_part({}, {.grid = {9, 1, 1}, .shared_bytes = 64}, false) ==
        lower::fixed_part({}, {}, false));
}

TEST_CASE("an exec is parked only if destroying it would wait and it holds no library's work") {
  CHECK(lower::disposal_for(false, true) == lower::Disposal::destroyed);
  CHECK(lower::disposal_for(true, false) == lower::Disposal::parked);
  CHECK(lower::disposal_for(true, true) == lower::Disposal::destroyed_with_a_wait);
}
