// The tuner's decisions, with given timings.
#include "exec/tune/tuner.hpp"

#include <numeric>

#include "lifetime/background.hpp"
#include "support/test.hpp"

namespace {

using hf::detail::exec::Tuner;
using hf::detail::ir::Alternative;
using hf::detail::ir::Choice;

struct Outcome {
  Choice best{};
  std::size_t launches = 0;
  std::map<Choice, int> tries{};
};

/// `time` is given each launch's choice and number.
Outcome tuned(const std::vector<Alternative>& all,
              const std::function<double(const Choice&, std::size_t)>& time,
              bool is_steady = true) {
  Tuner tuner(all, is_steady);
  Outcome outcome;
  for (; !tuner.is_settled(); ++outcome.launches) {
    const std::optional<std::size_t> candidate = tuner.next();
    const Choice choice = tuner.candidates()[candidate.value_or(tuner.best())].choice;
    ++outcome.tries[choice];
    if (candidate) tuner.note(*candidate, time(choice, outcome.launches));
  }
  outcome.best = tuner.candidates()[tuner.best()].choice;
  return outcome;
}

/// A launch takes 1,000, less what each of its alternatives saves.
auto saving(std::vector<double> savings) {
  return [savings = std::move(savings)](const Choice& choice, std::size_t) {
    return std::accumulate(choice.begin(), choice.end(), 1000.0,
                           [&](double time, std::size_t one) { return time - savings[one]; });
  };
}

}  // namespace

TEST_CASE("the quickest of each part are kept together") {
  CHECK(tuned({{1}, {1}, {2}, {2}, {3}}, saving({100, 200, 50, -40, -10})).best == Choice{1, 2});
}

TEST_CASE("winners that are slower together are not kept together") {
  const auto time = [](const Choice& choice, std::size_t at) {
    return choice.size() > 1 ? 2000 : saving({100, 200})(choice, at);
  };
  CHECK(tuned({{1}, {2}}, time).best == Choice{1});
}

TEST_CASE("a gain within the noise changes nothing, and one slow launch does not decide") {
  CHECK(tuned({{1}}, saving({15})).best.empty());
  for (std::size_t slow = 0; slow < 8; ++slow) {
    const auto time = [&](const Choice& choice, std::size_t at) {
      return at == slow ? 5000 : saving({-100})(choice, at);
    };
    CHECK(tuned({{1}}, time).best.empty());
  }
}

TEST_CASE("a candidate that is far slower is tried once, and one that cannot win never") {
  Outcome outcome =
      tuned({{1}, {1}, {.least_microseconds = 1200}, {}}, saving({-300, 100, 0, 400}));
  CHECK(outcome.tries[{0}] == 1);
  CHECK(outcome.tries[{2}] == 0);
  CHECK(outcome.best == Choice{3});
}

TEST_CASE("the most alternatives that a plan has settle within 32 launches, even if all gain") {
  std::vector<Alternative> all;
  for (std::size_t i = 0; i < 11; ++i) all.push_back({3 + i / 3});
  all.insert(all.end(), {{1}, {2}, {}, {}});
  CHECK(tuned(all, saving(std::vector(all.size(), 50.0))).launches <= Tuner::most_launches);
}

TEST_CASE("where launches differ in their work, a lucky one does not win") {
  const auto time = [](const Choice& choice, std::size_t at) {
    return choice.empty() ? 1000 : at < 4 ? 300 : 1500;
  };
  CHECK(tuned({{1}}, time, true).best == Choice{0});
  CHECK(tuned({{1}}, time, false).best.empty());
  CHECK(tuned({{1}}, saving({500}), false).best == Choice{0});
}

TEST_CASE("the first launch is not timed, and none waits for a timing") {
  const std::vector<Alternative> all{{1}};
  Tuner tuner(all, true);
  CHECK_FALSE(tuner.next().has_value());
  std::vector<std::size_t> in_flight;
  for (int i = 0; i < 100; ++i) {
    if (const auto candidate = tuner.next()) in_flight.push_back(*candidate);
  }
  CHECK(in_flight == std::vector<std::size_t>{Tuner::first, 1, Tuner::first});
  for (const std::size_t one : in_flight) tuner.note(one, one == 1 ? 10 : 20);
  CHECK(tuner.next() == 1);
}

TEST_CASE("background work runs in turn, and drain waits for it and for what it holds") {
  Ints done;
  auto held = std::make_shared<int>();
  const std::weak_ptr watched = held;
  for (int i = 0; i < 3; ++i)
    hf::detail::lifetime::run_in_background([&done, i, held] { done.push_back(i); });
  held.reset();
  hf::drain();
  CHECK(done == Ints{0, 1, 2});
  CHECK(watched.expired());
}
