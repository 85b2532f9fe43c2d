#include "harness.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <random>

namespace bench {

const Timing& Result::baseline() const {
  return *std::ranges::min_element(timings, {}, [](const Timing& timing) {
    return timing.name.starts_with("hand-written") ? timing.median_us : HUGE_VAL;
  });
}

double Result::speedup(std::string_view way) const {
  return baseline().median_us / std::ranges::find(timings, way, &Timing::name)->median_us;
}

namespace {

void refuse_mistakes(const hf::Graph& graph) {
  if (const auto findings = graph.check(); !findings.empty())
    throw std::runtime_error(findings[0].message);
}

}  // namespace

hf::GraphExec Report::instantiate(const hf::GraphBuilder& builder) const {
  const hf::Graph graph = builder.build();
  refuse_mistakes(graph);
  return graph.instantiate(options);
}

void Report::measure(const std::string& name, int rounds, const std::vector<Way>& ways) {
  rounds = std::min(rounds, most_rounds);
  // A way runs a few times in a row, as it would in a program, and the first of those is not
  // counted.
  const int burst = rounds >= 100 ? 10 : rounds >= 10 ? 2 : 1;
  // An exec tunes itself in its first launches, and may compile in the background after a change.
  const bool is_tuned = std::ranges::any_of(ways, [](const Way& way) {
    return way.name.starts_with("holdfast") || way.name == "optimised";
  });
  for (int i = 0; is_tuned && rounds > 1 && most_rounds > 10 && i < 36; ++i) {
    for (const Way& way : ways) way.prepare(), way.run(), way.settle();
    if (i == 2) hf::drain();
  }
  std::vector<std::vector<double>> times(ways.size());
  for (int round = 0; round < rounds; round += burst) {
    for (std::size_t w = 0; w < ways.size(); ++w) {
      for (int i = rounds > 1 && (burst > 1 || round == 0) ? -1 : 0; i < burst; ++i) {
        ways[w].prepare();
        const auto start = std::chrono::steady_clock::now();
        ways[w].run();
        const std::chrono::duration<double, std::micro> time =
            std::chrono::steady_clock::now() - start;
        ways[w].settle();
        if (i >= 0) times[w].push_back(ways[w].reported ? ways[w].reported() : time.count());
      }
      const bool checks = round == 0 || round + burst >= rounds;
      if (checks && ways[w].check && !ways[w].check())
        throw std::runtime_error(name + ": wrong result from " + ways[w].name);
    }
  }
  Result& result = results_.emplace_back(Result{name, {}});
  for (std::size_t w = 0; w < ways.size(); ++w) {
    std::ranges::sort(times[w]);
    const auto quartile = [&](std::size_t q) { return times[w][times[w].size() * q / 4]; };
    result.timings.push_back(
        {ways[w].name, quartile(2), (quartile(3) - quartile(1)) / quartile(2)});
  }
  for (const Timing& timing : result.timings) {
    std::printf("%-26s %-28s %12.2f us  +-%4.1f%%  %6.2fx\n",
                &timing == result.timings.data() ? name.c_str() : "", timing.name.c_str(),
                timing.median_us, 50 * timing.spread, result.speedup(timing.name));
  }
  std::fflush(stdout);
}

const Result* Report::find(std::string_view name) const {
  const auto found = std::ranges::find(results_, name, &Result::name);
  return found == results_.end() ? nullptr : &*found;
}

void against_plain(Report& report, const std::string& name, int rounds, const hf::Graph& graph,
                   const hf::DeviceBuffer<float>& out,
                   const std::function<void(hf::GraphExec&)>& change) {
  refuse_mistakes(graph);
  hf::GraphExec plain = graph.instantiate({.optimize = false});
  hf::GraphExec optimised = graph.instantiate();
  for (hf::GraphExec* exec : {&plain, &optimised}) {
    exec->run();
    if (change) change(*exec);
  }
  const auto same_bits = [&] {
    const std::vector<float> expected = plain.read(out);
    const std::vector<float> got = optimised.read(out);
    return std::ranges::all_of(got, [](float x) { return std::isfinite(x); }) &&
           std::ranges::equal(std::as_bytes(std::span(got)), std::as_bytes(std::span(expected)));
  };
  report.measure(
      name, rounds,
      {{"plain", [&] { plain.run(); }, {}}, {"optimised", [&] { optimised.run(); }, same_bits}});
}

std::vector<float> noise(std::size_t count, unsigned seed, float scale) {
  std::minstd_rand random(seed * 7919 + 1);
  std::vector<float> values(count);
  for (float& value : values) value = std::uniform_real_distribution(-scale, scale)(random);
  return values;
}

bool close(std::span<const float> got, std::span<const double> reference, double tolerance) {
  double error = 0;
  double size = 0;
  for (std::size_t i = 0; i < reference.size(); ++i) {
    error += (got[i] - reference[i]) * (got[i] - reference[i]);
    size += reference[i] * reference[i];
  }
  return std::sqrt(error) < tolerance * std::sqrt(size);
}

}  // namespace bench
