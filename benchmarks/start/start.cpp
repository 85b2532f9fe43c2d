// Usage: holdfast_start ahead|nvrtc|templates|threads
// Prints the microseconds from main to the first result, and the CPU's share of them.
#include <chrono>
#include <cstdio>
#include <future>
#include <map>

#include "chain.hpp"
#include "steps.hpp"

namespace hf = holdfast;

namespace {

/// Four modules with three template kernels each.
bool run_templates(std::launch policy) {
  const auto kernels_for = [policy](int amount) {
    const hf::Module module = hf::compile(R"(
      #include <cub/block/block_scan.cuh>
      template <int N> __global__ void last(int* x) {
        int sum;
        cub::BlockScan<int, N>().InclusiveSum(1, sum);
        if (sum == N) *x += AMOUNT;
      })",
                                          {.flags = {"-DAMOUNT=" + std::to_string(amount)}});
    std::map<int, std::future<hf::Kernel>> kernels;
    for (const int n : {32, 64, 128})
      kernels[n] =
          std::async(policy, [=] { return module.kernel("last<" + std::to_string(n) + ">"); });
    return kernels;
  };
  std::vector<decltype(std::async(kernels_for, 0))> modules;
  for (int amount = 1; amount <= 4; ++amount)
    modules.push_back(std::async(policy, kernels_for, amount));
  hf::GraphBuilder g;
  const auto x = g.device_buffer<int>(1);
  for (auto& module : modules) {
    for (auto& [n, kernel] : module.get()) g.kernel(kernel.get(), {.block = n}, x);
  }
  hf::GraphExec exec = g.instantiate();
  exec.run();
  return exec.read(x)[0] == 30;
}

}  // namespace

int main(int argc, char** argv) {
  const auto start = std::chrono::steady_clock::now();
  const std::string_view way = argc > 1 ? argv[1] : "";
  if (way == "ahead" || way == "nvrtc") {
    Chain chain(way == "ahead" ? steps() : hf::compile_file(KERNELS));
    chain.exec.run();
    if (!chain.is_right()) return 1;
  } else if (!run_templates(way == "threads" ? std::launch::async : std::launch::deferred)) {
    return 1;
  }
  const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
  std::printf("%f %f\n", time.count(), static_cast<double>(std::clock()) / time.count());
}
