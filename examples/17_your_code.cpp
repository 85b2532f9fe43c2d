// Your code as it is. heat.cu is a plain CUDA program, and three lines make it faster and checked.
#include <chrono>

#include "course.hpp"
#include "heat.hpp"

namespace {

constexpr int length = 4096;
constexpr std::size_t bytes = length * sizeof(float);

/// The rod after `work`, from a hot spot in its middle.
std::vector<float> timed(const char* name, const Rod& rod, const std::function<void()>& work) {
  std::vector<float> heat(length);
  heat[length / 2] = 1000;
  work();  // the first time loads the kernels
  course::check(cudaMemcpy(rod.now, heat.data(), bytes, cudaMemcpyDefault));
  course::check(cudaMemset(rod.next, 0, bytes));
  course::check(cudaDeviceSynchronize());
  const auto start = std::chrono::steady_clock::now();
  work();
  course::check(cudaDeviceSynchronize());
  const std::chrono::duration<double, std::micro> taken = std::chrono::steady_clock::now() - start;
  std::printf("%s: %.0f us\n", name, taken.count());
  course::check(cudaMemcpy(heat.data(), rod.now, bytes, cudaMemcpyDefault));
  return heat;
}

}  // namespace

int main() {
  course::need_gpu();
  Rod rod{nullptr, nullptr, length};
  course::check(cudaMalloc(reinterpret_cast<void**>(&rod.now), bytes));
  course::check(cudaMalloc(reinterpret_cast<void**>(&rod.next), bytes));
  const auto simulate = [&](cudaStream_t stream) {
    for (int i = 0; i < 100; ++i) advance(rod, stream);
  };

  const hf::Graph graph = hf::from_capture(simulate);
  hf::GraphExec exec = graph.instantiate();
  exec.run();

  course::show(graph);
  set_conductivity(0.2F);  // the graph reads the program's own constant
  course::expect(timed("launches", rod, [&] { simulate(nullptr); }) ==
                     timed("Holdfast", rod, [&] { exec.run(); }),
                 "the results are the same");

  course::check(cudaFree(rod.next));
  try {
    exec.run();
    course::expect(false, "a launch after cudaFree is refused");
  } catch (const hf::GraphError& error) {
    std::puts(error.what());
  }
  course::check(cudaFree(rod.now));
}
