// Times several ways of doing one job, in turn, so that drift in the machine affects all alike.
#pragma once

#include <holdfast/holdfast.hpp>

#include <functional>
#include <span>
#include <string>
#include <vector>

namespace hf = holdfast;

namespace bench {

struct Way {
  std::string name;
  /// What is timed.
  std::function<void()> run;
  /// Whether the last run's result is right. Empty for a way that others are compared with.
  std::function<bool()> check;
  /// Runs, untimed, after each run.
  std::function<void()> settle = [] {};
  /// And this before each.
  std::function<void()> prepare = [] {};
  /// The last run's time in microseconds, for a way that measures itself.
  std::function<double()> reported{};
};

struct Timing {
  std::string name;
  double median_us = 0;
  double spread = 0;  // the distance between the quartiles, over the median
};

struct Result {
  std::string name;
  std::vector<Timing> timings;

  /// The quickest of the ways whose names start with "hand-written"; if there is none, the first.
  [[nodiscard]] const Timing& baseline() const;
  /// The baseline's time over this way's.
  [[nodiscard]] double speedup(std::string_view way) const;
};

class Report {
 public:
  hf::InstantiateOptions options{};  // for `instantiate`
  int most_rounds = 1'000'000;
  bool explains = false;  // what an exec measured, where a workload can

  /// A workload's exec. Throws if `check()` finds a mistake.
  [[nodiscard]] hf::GraphExec instantiate(const hf::GraphBuilder& builder) const;

  /// Measures and prints. Throws if a result is wrong.
  void measure(const std::string& name, int rounds, const std::vector<Way>& ways);

  [[nodiscard]] const Result* find(std::string_view name) const;
  [[nodiscard]] const std::vector<Result>& results() const { return results_; }

 private:
  std::vector<Result> results_;
};

/// Seeded values between -scale and scale.
std::vector<float> noise(std::size_t count, unsigned seed, float scale = 1);

/// Whether the error's norm is under `tolerance` times the reference's. NaN fails.
bool close(std::span<const float> got, std::span<const double> reference, double tolerance = 1e-4);

/// Measures a graph with `.optimize = false` and without, and checks that `out` has the same bits.
void against_plain(Report& report, const std::string& name, int rounds, const hf::Graph& graph,
                   const hf::DeviceBuffer<float>& out,
                   const std::function<void(hf::GraphExec&)>& change = {});

// The workloads, one to a file, and the library's own costs.
void decode(Report& report);
void stencil(Report& report);
void big_stencil(Report& report);
void rk4(Report& report);
void request(Report& report);
void ragged(Report& report);
void serving(Report& report);
void cg(Report& report);
void training(Report& report);
void captured(Report& report);
void rows(Report& report);
void sweep(Report& report);
void big_sweep(Report& report);
void expressions(Report& report);
void network(Report& report);
void pivots(Report& report);
void lattice(Report& report);
void columns(Report& report);
void large_kernels(Report& report);
void wave(Report& report);
void line(Report& report);
void cube(Report& report);
void control(Report& report);
void single(Report& report);
void bulk(Report& report);
void chains(Report& report);
void no_slower(Report& report);
void instantiating(Report& report);
void launching(Report& report);
void origins(Report& report);
void starting(Report& report);
void opening(Report& report);
void saving(Report& report);
void checking(Report& report);
void scaling(Report& report);

}  // namespace bench
