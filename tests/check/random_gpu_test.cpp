// Proofs and guards are two ways to one answer, so each tests the other.
#include "check/check.hpp"
#include "core/parallel.hpp"
#include "cuda/driver.hpp"
#include "support/gpu.hpp"
#include "support/plans.hpp"
#include "support/planted.hpp"
#include "support/random_chain.hpp"
#include "support/random_stencil.hpp"

namespace {

struct Tally {
  std::atomic<int> planted = 0, met = 0, proved = 0;
};

/// Whether `explain` says, of the very kernel that `error` names, that its accesses depend on data.
bool is_admitted(const hf::Graph& graph, const std::string& error) {
  const auto& plan = test::written(graph);
  const auto gaps = hf::detail::check::outlook(plan, hf::detail::cuda::current_architecture()).gaps;
  return std::ranges::any_of(gaps, [&](const auto& gap) {
    return test::contains(gap.second, "depends on data") &&
           test::contains(error, plan.recording->operation(gap.first).title() + '(');
  });
}

void try_plants(const hf::Graph& correct, const hf::Module& unguarded, unsigned seed,
                std::array<Tally, 3>& tallies) {
  for (const test::Plant plant : test::plants) {
    const hf::Graph graph = test::planted(correct, plant, unguarded, seed);
    std::string met;
    try {
      graph.instantiate({.check_bounds = true}).run();
    } catch (const hf::AccessError& error) {
      met = error.what();
    }
    const bool is_proved = std::ranges::any_of(graph.check(), [](const hf::Finding& finding) {
      using enum hf::Finding::Kind;
      return finding.kind == out_of_bounds || finding.kind == read_only ||
             finding.kind == misaligned;
    });
    CHECK_MESSAGE((!is_proved || !met.empty()), "a false alarm for seed ", seed);
    Tally& tally = tallies.at(static_cast<std::size_t>(plant));
    ++tally.planted;
    if (met.empty()) continue;
    ++tally.met;
    if (is_proved) ++tally.proved;
    CHECK_MESSAGE((is_proved || is_admitted(graph, met)), "seed ", seed, " missed ", met);
  }
}

}  // namespace

GPU_TEST("what is proved of a planted mistake is met, and what is met was proved or admitted") {
  std::array<Tally, 3> tallies;
  hf::detail::core::in_parallel(
      test::setting("HOLDFAST_TEST_CHAINS", 200) / 25, [&](std::size_t i) {
        const auto round = static_cast<unsigned>(i);
        const test::RandomKernels kernels(round);
        const hf::Module unguarded = hf::compile(test::without_guards(kernels.source));
        for (unsigned seed = 25 * round; seed < 25 * (round + 1); ++seed)
          try_plants(test::RandomChain(kernels, seed).graph, unguarded, seed, tallies);
        const test::RandomStencil stencil(round);
        const hf::Module unguarded_stencil = hf::compile(test::without_guards(stencil.source));
        for (unsigned seed = 5 * round; seed < 5 * (round + 1); ++seed)
          try_plants(stencil.graph, unguarded_stencil, seed, tallies);
      });
  int met = 0, proved = 0;
  for (const Tally& tally : tallies) {
    MESSAGE(tally.planted.load(), " planted, ", tally.met.load(), " met, ", tally.proved.load(),
            " proved");
    CHECK(tally.proved > 0);
    met += tally.met;
    proved += tally.proved;
  }
  CHECK(10 * proved >= 9 * met);
}

GPU_TEST("guards change no bit of a random stencil") {
  hf::detail::core::in_parallel(test::setting("HOLDFAST_TEST_STENCILS", 16), [](std::size_t seed) {
    const test::RandomStencil stencil(static_cast<unsigned>(seed));
    const bool same = stencil.history(stencil.graph.instantiate({.check_bounds = true})) ==
                      stencil.history(stencil.graph.instantiate({.optimize = false}));
    CHECK_MESSAGE(same, "seed ", seed);
  });
}
