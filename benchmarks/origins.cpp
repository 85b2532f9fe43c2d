// The same kernels from each compiler and loader: how they replay, and how soon a program starts.
#include <cstdio>
#include <deque>
#include <filesystem>

#include "harness.hpp"
#include "start/chain.hpp"
#include "steps.hpp"

namespace bench {
namespace {

/// Runs a program from this one's folder, and takes its word for the time.
Way program(const std::string& name, const std::string& command, double& cores) {
  const auto time = std::make_shared<double>();
  const auto run = [=, &cores] {
    setenv("PROGRAMS", std::filesystem::canonical("/proc/self/exe").parent_path().c_str(), 1);
    std::FILE* output = popen(command.c_str(), "r");
    // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): our own program prints them
    const auto scan = [&] { return std::fscanf(output, "%lf %lf", time.get(), &cores) > 0; };
    const bool printed = output != nullptr && scan();
    if (output == nullptr || pclose(output) != 0 || !printed)
      throw std::runtime_error(command + " failed");
  };
  return {.name = name, .run = run, .check = {}, .reported = [time] { return *time; }};
}

}  // namespace

void origins(Report& report) {
  std::deque<Chain> chains;
  std::vector<Way> ways;
  for (const auto& [name, module] :
       {std::pair{"NVRTC", hf::compile_file(KERNELS)},
        {"nvcc", hf::compile_file(KERNELS, {.compiler = hf::Compiler::nvcc})},
        {"loaded PTX", hf::load_file(KERNELS_PTX)},
        {"holdfast_add_kernels", steps()}}) {
    Chain& chain = chains.emplace_back(module);
    ways.push_back({name, [&] { chain.exec.run(); }, [&] { return chain.is_right(); }});
  }
  report.measure("origins", 400, ways);
}

void starting(Report& report) {
  const std::string start = "\"$PROGRAMS\"/holdfast_start";
  double cores = 0;
  report.measure("warm start", 3,
                 {program("raw, compiled in", start + "_raw", cores),
                  program("holdfast_add_kernels", start + " ahead", cores),
                  program("NVRTC", start + " nvrtc", cores)});
  double cores_with_threads = 0;
  report.measure("cold start", 1,
                 {program("from one thread", "HOLDFAST_CACHE_MB=0 " + start + " templates", cores),
                  program("a thread for each", "HOLDFAST_CACHE_MB=0 " + start + " threads",
                          cores_with_threads)});
  std::printf("cores busy in a cold start: %.1f from one thread, %.1f with a thread for each\n",
              cores, cores_with_threads);
}

}  // namespace bench
