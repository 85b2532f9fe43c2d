// Opened graphs, run.
#include "compile/toolchain/compiler.hpp"
#include "ir/handles.hpp"
#include "store/command.hpp"
#include "store/samples.hpp"
#include "support/gpu.hpp"
#include "support/plans.hpp"
#include "support/random_chain.hpp"
#include "support/random_stencil.hpp"

using Buffer = hf::DeviceBuffer<int>;

namespace {

/// Of all that the graph owns, after two launches.
std::vector<std::byte> results_of(const hf::Graph& graph) {
  using namespace hf::detail;
  hf::GraphExec exec = graph.instantiate();
  for (int i = 0; i < 2; ++i) exec.run();
  const ir::Recording& recording = *test::written(graph).recording;
  std::vector<std::byte> all;
  for (ir::Id id = 0; id < recording.buffers.size(); ++id) {
    if (recording.buffers[id].storage != ir::Storage::owned ||
        recording.buffers[id].space != Space::device)
      continue;
    const Region bytes =
        cast(ir::region_for(recording, recording.whole(id)), type_of<std::byte>, {});
    std::ranges::copy(exec.read(Internals::make<hf::DeviceBuffer<std::byte>>(bytes)),
                      std::back_inserter(all));
  }
  return all;
}

}  // namespace

GPU_TEST("the files of version 1 run") {
  for (const auto& options : test::both_ways) {
    for (const hf::Graph& graph :
         {test::every_kind(), hf::Graph::open(test::sample_file("every_kind.hfg"))}) {
      hf::GraphExec exec = graph.instantiate(options);
      exec.run();
      CHECK(exec.read(graph.find<hf::HostBuffer<int>>("result")) == test::result_of_every_kind);
    }
    hf::GraphExec exec = hf::Graph::open(test::sample_file("captured.hfg")).instantiate(options);
    exec.bind(exec.find<Buffer>("x"), hf::DeviceMemory<int>::copy_of({1, 2, 3, 4}));
    exec.bind(exec.find<Buffer>("z"), hf::DeviceMemory<int>::allocate(4));
    test::refuses([&] { exec.run(); }, {"\"memory0\"", "not bound"});
    exec.bind(exec.find<hf::DeviceBuffer<std::byte>>("memory0"),
              hf::DeviceMemory<std::byte>::allocate(16));
    exec.run();
    CHECK(exec.read(exec.find<Buffer>("z")) == Ints{2, 2, 4, 6});
  }
}

GPU_TEST("random graphs keep their bits, and start with no compiler and no cache") {
  const test::RandomKernels kernels(1);
  for (unsigned seed = 0; seed < test::setting("HOLDFAST_TEST_CHAINS", 100) / 10; ++seed) {
    const hf::Graph graph =
        seed % 5 == 4 ? test::RandomStencil(seed).graph : test::RandomChain(kernels, seed).graph;
    if (!test::can_be_saved(graph)) continue;
    const auto expected = results_of(graph);
    const test::Saved saved(graph);
    const test::Variable no_cache("HOLDFAST_CACHE_MB", "0");
    const std::size_t runs = hf::detail::compile::compiler_runs();
    CHECK_MESSAGE((results_of(saved.opened()) == expected), "seed ", seed);
    CHECK_MESSAGE((hf::detail::compile::compiler_runs() == runs || test::checks_bounds()), "seed ",
                  seed);
  }
}

GPU_TEST("host memory becomes a port, and an address that CUDA knows is refused") {
  hf::GraphBuilder g;
  g.copy(hf::HostMemory<int>::allocate(2), g.upload(hf::HostMemory<int>::allocate(2)));
  hf::GraphExec exec = test::Saved(g.build()).opened().instantiate();
  const auto out = hf::HostMemory<int>::adopt(Ints(2));
  exec.bind(exec.find<hf::HostBuffer<int>>("memory0"), hf::HostMemory<int>::copy_of({8, 9}));
  exec.bind(exec.find<hf::HostBuffer<int>>("memory1"), out);
  exec.run();
  CHECK(out.data()[1] == 9);

  const auto elsewhere = hf::DeviceMemory<int>::allocate(1);
  g.param(reinterpret_cast<std::uintptr_t>(elsewhere.data())).named("where");
  const test::Folder folder;
  test::refuses([&] { g.build().save(folder.path() / "a.hfg"); }, {"\"where\"", "address"});
}

GPU_TEST("the command runs and profiles a file in another process") {
  using test::expect_command, test::as_word;
  const std::string sample = as_word(test::sample_file("every_kind.hfg"));
  expect_command("run --print result" + sample, 0, "result: 110 19 9 117 15 0 9 9 5 0 30 2013\n");
  expect_command("run --set n=2 --set layer/bias=8 --print result" + sample, 0,
                 "result: 17 18 10 20 9 0");
  expect_command("run --set m=2" + sample, 2, "no param is called \"m\"");
  expect_command("run --set n=2.5" + sample, 2, "\"2.5\" is not a value");
  expect_command("profile" + sample, 0, "while_loop");

  const test::Folder folder;
  const std::string ones =
      folder.write("ones", std::string("\1\0\0\0\1\0\0\0\1\0\0\0\1\0\0\0", 16));
  std::string arguments = "run --print z" + as_word(test::sample_file("captured.hfg"));
  expect_command(arguments, 2, "not bound");
  for (const char* port : {"x=", "z=", "memory0="}) arguments += "--load" + as_word(port + ones);
  expect_command(arguments, 0, "z: 2 2 2 2\n");
}
