// Usage: holdfast_benchmarks [--bounds] [--brief] [--explain] [NAME...]
#include <algorithm>
#include <cmath>
#include <cstdio>

#include "harness.hpp"

namespace {

struct Benchmark {
  std::string_view name;
  void (*run)(bench::Report&);
  bool needs_gpu = true;
};

constexpr Benchmark all[] = {{"decode", bench::decode},
                             {"stencil", bench::stencil},
                             {"rk4", bench::rk4},
                             {"request", bench::request},
                             {"ragged", bench::ragged},
                             {"cg", bench::cg},
                             {"training", bench::training},
                             {"captured", bench::captured},
                             {"rows", bench::rows},
                             {"sweep", bench::sweep},
                             {"big-sweep", bench::big_sweep},
                             {"expressions", bench::expressions},
                             {"network", bench::network},
                             {"pivots", bench::pivots},
                             {"lattice", bench::lattice},
                             {"columns", bench::columns},
                             {"large-kernels", bench::large_kernels},
                             {"wave", bench::wave},
                             {"line", bench::line},
                             {"cube", bench::cube},
                             {"control", bench::control},
                             {"single", bench::single},
                             {"bulk", bench::bulk},
                             {"big-stencil", bench::big_stencil},
                             {"chains", bench::chains},
                             {"no-slower", bench::no_slower},
                             {"instantiating", bench::instantiating},
                             {"launching", bench::launching},
                             {"serving", bench::serving},
                             {"origins", bench::origins},
                             {"starting", bench::starting},
                             {"opening", bench::opening},
                             {"saving", bench::saving, false},
                             {"checking", bench::checking, false},
                             {"scaling", bench::scaling, false}};

void print_mean(const bench::Report& report) {
  double product = 1;
  for (const char* name : {"decode", "stencil", "rk4", "request", "cg"}) {
    const bench::Result* result = report.find(name);
    if (result == nullptr) return;
    product *= result->speedup("holdfast");
  }
  std::printf("geometric mean of decode, stencil, rk4, request and cg: %.2fx\n",
              std::pow(product, 0.2));
}

void print_least(const bench::Report& report) {
  const bench::Result* least = nullptr;
  for (const bench::Result& result : report.results()) {
    if (result.timings.back().name != "optimised" || result.baseline().name != "plain") continue;
    if (least == nullptr || result.speedup("optimised") < least->speedup("optimised"))
      least = &result;
  }
  if (least == nullptr) return;
  std::printf("least gain over .optimize = false: %.3fx, on %s\n", least->speedup("optimised"),
              least->name.c_str());
}

/// Runs a workload twice, with `.optimize = false` and with `.check_bounds = true`.
void measure_bounds(const Benchmark& benchmark, bench::Report& report) {
  const auto time_with = [&](const hf::InstantiateOptions& options) {
    bench::Report own;
    own.options = options;
    own.most_rounds = report.most_rounds;
    benchmark.run(own);
    for (const bench::Result& result : own.results()) {
      for (const bench::Timing& timing : result.timings) {
        if (timing.name == "holdfast") return timing.median_us;
      }
    }
    throw std::runtime_error(std::string(benchmark.name) + " is not a workload");
  };
  const double plain = time_with({.optimize = false});
  const double checked = time_with({.check_bounds = true});
  std::printf("bounds: %s takes %.2f us plain and %.2f us checked, %.2f times as long\n",
              std::string(benchmark.name).c_str(), plain, checked, checked / plain);
}

}  // namespace

int main(int argc, char** argv) try {
  std::vector<std::string> names(argv + 1, argv + argc);
  const bool bounds = std::erase(names, "--bounds") > 0;
  const bool brief = std::erase(names, "--brief") > 0;
  const bool explains = std::erase(names, "--explain") > 0;
  if (bounds && names.empty()) names = {"decode", "stencil", "rk4", "request", "cg"};
  for (const std::string& name : names) {
    if (std::ranges::count(all, name, &Benchmark::name) > 0) continue;
    std::string message = "there is no benchmark \"" + name + "\"; choose from:";
    for (const Benchmark& benchmark : all) message.append(" ").append(benchmark.name);
    throw std::runtime_error(message);
  }
  cudaDeviceProp gpu{};
  const bool has_gpu = cudaGetDeviceProperties(&gpu, 0) == cudaSuccess;
  std::printf(
      "%s\nmedian, half the distance between the quartiles, and the baseline's time over this "
      "row's\n",
      has_gpu ? gpu.name : "No GPU: only \"saving\", \"checking\" and \"scaling\" can run.");
  bench::Report report;
  report.explains = explains;
  if (brief) report.most_rounds = 5;  // for a run under a sanitizer
  for (const Benchmark& benchmark : all) {
    const bool wanted = names.empty() || std::ranges::count(names, benchmark.name) > 0;
    if (wanted && (has_gpu || !benchmark.needs_gpu))
      bounds ? measure_bounds(benchmark, report) : benchmark.run(report);
  }
  print_mean(report);
  print_least(report);

} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
