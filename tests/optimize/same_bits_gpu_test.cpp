#include <future>

#include "support/gpu.hpp"
#include "support/random_program.hpp"

GPU_TEST("random programs give the same bits optimised as plain") {
  const std::size_t seeds = test::setting("HOLDFAST_TEST_PROGRAMS", 48);
  std::atomic<unsigned> next = 0;
  std::atomic<std::size_t> merged = 0;
  // Compiling takes nearly all the time, so it is shared out.
  const auto compare_some = [&] {
    std::vector<unsigned> differing;
    for (unsigned seed = next++; seed < seeds; seed = next++) {
      const test::RandomProgram program(seed);
      if (test::contains(program.graph.explain(), "merged (")) ++merged;
      const std::string plain = program.results({.optimize = false});
      if (program.results({}) != plain) differing.push_back(seed);
    }
    return differing;
  };
  std::array<std::future<std::vector<unsigned>>, 8> workers;
  for (auto& worker : workers) worker = std::async(std::launch::async, compare_some);
  std::vector<unsigned> differing;
  for (auto& worker : workers) std::ranges::copy(worker.get(), std::back_inserter(differing));
  CHECK_MESSAGE(differing == std::vector<unsigned>{}, differing.size(), " of ", seeds,
                " seeds differ");
  CHECK(2 * merged > seeds);
}
