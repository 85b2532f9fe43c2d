// A plan does not depend on what is in the cache.
#include "optimize/findings.hpp"

#include "support/folder.hpp"
#include "support/plans.hpp"
#include "support/random_chain.hpp"
#include "support/random_stencil.hpp"

using hf::detail::optimize::Findings;

namespace {

struct Asked {
  std::string answers;  // 'y' where the steps sufficed
  int worked_out = 0;
};

/// Each question needs three tenths of the steps that a graph has.
Asked ask(std::string_view questions) {
  constexpr std::int64_t needed = (std::int64_t{1} << 26U) * 3 / 10;
  Findings findings(hf::detail::ir::Recording{}, 90);
  Asked asked;
  for (const char letter : questions) {
    const std::string question(1, letter);
    asked.answers += findings.answer(question, [&] {
      ++asked.worked_out;
      return findings.spend(question, Findings::Pool::fusion, 2 * needed, [&](std::int64_t& steps) {
        return (steps -= needed) >= 0 ? "y" : "n";
      });
    });
  }
  findings.save();
  return asked;
}

}  // namespace

TEST_CASE(
    "a cached answer costs what it first did, and is not used where steps would end otherwise") {
  const test::Folder folder;
  const test::Variable cache("HOLDFAST_CACHE_DIR", folder.path());
  CHECK(ask("abcde").answers == "yyynn");
  const Asked warm = ask("abcde");
  CHECK(warm.answers == "yyynn");
  CHECK(warm.worked_out == 0);
  CHECK(ask("edcba").answers == "yyynn");
  CHECK(ask("aaaab").answers == "yyyyy");
}

TEST_CASE("random graphs get the same plan from a cold cache and a warm one") {
  const test::Folder folder;
  const test::Variable cache("HOLDFAST_CACHE_DIR", folder.path());
  const auto plans = [] {
    std::string text;
    const test::RandomKernels kernels(3);
    for (unsigned seed = 0; seed < 2; ++seed)
      text += test::RandomChain(kernels, seed).graph.explain() +
              test::RandomStencil(seed).graph.explain();
    return text;
  };
  const std::string cold = plans();
  REQUIRE(test::contains(cold, " became "));
  CHECK(plans() == cold);
}
