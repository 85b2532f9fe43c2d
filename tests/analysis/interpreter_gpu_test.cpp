// The interpreter against the GPU.
#include "support/exercises.hpp"
#include "support/gpu.hpp"
#include "support/simulation.hpp"

GPU_TEST("the interpreter gives the GPU's bits") {
  for (const char* body :
       {test::exercises::integers, test::exercises::floats, test::exercises::warps,
        test::exercises::blocks,
        "put(float(sin(1e9 * x))); put(sinf(x)); put(x * x - x); put(float(exp(x * 1e-3)));"}) {
    const test::Exercise exercise(body);
    hf::GraphExec exec = exercise.graph.instantiate({.optimize = false});
    exec.run();
    cudaDeviceProp gpu{};
    CUDA_OK(cudaGetDeviceProperties(&gpu, 0));
    const int number = 10 * gpu.major + gpu.minor;
    test::Simulation simulation(
        test::optimized(exercise.graph,
                        {.level = hf::detail::optimize::Level::none, .gpu = number}),
        0, number);
    REQUIRE(simulation.run() == "");
    CHECK_MESSAGE(simulation.read(exercise.out) == exec.read(exercise.out), std::string(body));
  }
}
