// A kernel with launch directives runs just the threads that its shape stands for.
#include "support/directed.hpp"
#include "support/gpu.hpp"

namespace {

void check_threads(const hf::Kernel& kernel, const hf::Shape& shape, std::size_t threads) {
  hf::GraphBuilder g;
  const auto marks = g.device_buffer<int>(4096);
  for (int i = 0; i < 2; ++i) g.kernel(kernel, shape, marks);
  Ints expected(threads, 2);
  expected.resize(marks.size());
  for (const hf::InstantiateOptions& options : test::both_ways) {
    hf::GraphExec exec = g.instantiate(options);
    exec.run();
    CHECK(exec.read(marks) == expected);
  }
}

}  // namespace

GPU_TEST("a required block is used, and a bounded one is held to its bound") {
  check_threads(test::directed(".reqntid 96"), {.grid = 3}, 288);
  check_threads(test::directed(".reqntid 96"), hf::cover(960), 960);
  check_threads(test::directed(".maxntid 64 .minnctapersm 2"), {.block = 64}, 64);
  check_threads(test::directed(".maxnreg 24"), {.block = 1024}, 1024);
  hf::GraphBuilder g;
  const auto marks = g.device_buffer<int>(128);
  for (int i = 0; i < 2; ++i) g.kernel(test::directed(".maxntid 64"), {.block = 128}, marks);
  for (const hf::InstantiateOptions& options : test::both_ways)
    test::refuses([&] { return g.instantiate(options); }, {"128", "64"});
}

GPU_TEST("a compiled-in cluster runs, up to 16 blocks") {
  for (const std::size_t blocks : {2U, 16U}) {
    check_threads(test::directed(".explicitcluster .reqnctapercluster " + std::to_string(blocks)),
                  {.grid = 2 * blocks, .block = 8}, 16 * blocks);
  }
  check_threads(test::directed(".explicitcluster .maxclusterrank 4"), {.grid = 8, .cluster = 4}, 8);
}

#if CUDART_VERSION >= 13000
GPU_TEST("under __block_size__ a grid counts clusters, and cover counts threads") {
  const hf::Kernel kernel = hf::compile(test::in_pairs_of_blocks).kernel("mark");
  check_threads(kernel, {.grid = 3}, 384);
  check_threads(kernel, hf::cover(384), 384);
  check_threads(kernel, hf::cover(129, 64), 256);
}
#endif
