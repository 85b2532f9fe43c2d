// What a saved graph keeps, and what cannot be saved.
#include <numeric>

#include "compile/toolchain/compiler.hpp"
#include "cuda/driver.hpp"
#include "exec/built_graph.hpp"
#include "store/files.hpp"
#include "store/samples.hpp"
#include "support/plans.hpp"
#include "support/random_chain.hpp"
#include "support/random_stencil.hpp"

using test::contains;
using test::Saved;

namespace {

std::string kinds_in(const hf::Graph& graph) {
  std::string all;
  for (const hf::NodeInfo& node : graph.nodes()) all += node.kind + ' ';
  return all;
}

template <class Build>
void is_refused(std::initializer_list<std::string_view> parts, const Build& build) {
  hf::GraphBuilder g;
  build(g, g.device_buffer<int>(4));
  const test::Folder folder;
  test::refuses([&] { g.build().save(folder.path() / "graph.hfg"); }, parts);
  CHECK(std::filesystem::is_empty(folder.path()));
}

}  // namespace

TEST_CASE("an opened graph has the same nodes, edges and names, and saves as the same bytes") {
  const hf::Graph graph = test::every_kind();
  const Saved saved(graph);
  const hf::Graph opened = saved.opened();
  CHECK(opened.to_dot() == graph.to_dot());
  CHECK(opened.explain() == graph.explain());
  CHECK(opened.find<hf::DeviceBuffer<int>>("layer/row").size() == 4);
  CHECK_NOTHROW(std::ignore = opened.find<hf::Param<test::Scale>>("by"));
  CHECK(saved.lasting() == Saved(opened).lasting());
  CHECK(saved.lasting() == Saved(test::every_kind()).lasting());
  CHECK(Saved(hf::GraphBuilder().build()).opened().nodes().empty());
}

TEST_CASE("no folder's name goes into a file") {
  const Saved saved(test::every_kind());
  const std::string all = saved.lasting() + hf::detail::store::read_file(saved.path).carried;
  CHECK(contains(all, "sample.cu"));
  for (const char* part : {"some folder", SOURCE_DIR, "/usr/", "/tmp/"})
    CHECK_MESSAGE(!contains(all, part), part);
}

TEST_CASE("the files of version 1 open") {
  const hf::Graph graph = hf::Graph::open(test::sample_file("every_kind.hfg"));
  CHECK(kinds_in(graph) == kinds_in(test::every_kind()));
  for (const char* kind : {"upload", "download", "copy ", "copy_2d", "fill", "kernel", "transform",
                           "branch", "switch_on", "while_loop", "repeat"})
    CHECK_MESSAGE(contains(kinds_in(graph), kind), kind);
  CHECK(graph.check().empty());
  CHECK(graph.find<hf::HostBuffer<int>>("result").size() == 12);
  CHECK(contains(graph.explain(), "Optimised"));

  const hf::Graph captured = hf::Graph::open(test::sample_file("captured.hfg"));
  CHECK(kinds_in(captured) == "kernel kernel copy ");
  CHECK(captured.nodes()[1].predecessors.empty());
  CHECK(captured.find<hf::DeviceBuffer<std::byte>>("memory0").size() == 16);

  const hf::Graph shaped = hf::Graph::open(test::sample_file("from_python.hfg"));
  test::Simulation run(test::optimized(shaped), 0);
  REQUIRE(run.run() == "");
  CHECK(run.read(shaped.find<hf::DeviceBuffer<float>>("table")) ==
        std::vector{0.0F, 1.5F, 3.0F, 4.5F, 6.0F, 7.5F});
  CHECK(test::written(shaped).recording->buffers[0].shape == std::vector<std::size_t>{2, 3});
}

TEST_CASE("random graphs give the same memory once opened") {
  const auto check_same = [](const hf::Graph& graph, unsigned seed) {
    const hf::Graph opened = Saved(graph).opened();
    test::Simulation before(test::optimized(graph, {hf::detail::optimize::Level::none}), seed),
        after(test::optimized(opened), seed);
    REQUIRE(before.run() + after.run() == "");
    const auto expected = before.contents(), got = after.contents();
    REQUIRE(got.size() >= expected.size());  // it names its code's variables too
    CHECK_MESSAGE(std::equal(expected.begin(), expected.end(), got.begin()), "seed ", seed);
  };
  const test::RandomKernels kernels(0);
  auto left = test::setting("HOLDFAST_TEST_CHAINS", 100) / 12;
  for (unsigned seed = 0; left > 0; ++seed) {
    const hf::Graph graph = test::RandomChain(kernels, seed, 1500).graph;
    if (!test::can_be_saved(graph)) continue;
    check_same(graph, seed);
    --left;
  }
  check_same(test::RandomStencil(1, test::RandomStencil::Size::small).graph, 1);
}

TEST_CASE("memory becomes a port with all that the graph uses of it") {
  static std::array<int, 100> room;
  const auto memory = hf::DeviceMemory<int>::borrow(room.data(), room.size());
  hf::GraphBuilder g;
  g.copy(memory.slice(10, 5), memory.slice(30, 5));
  g.upload(hf::HostMemory<const int>::adopt(Ints{1, 2, 3}));
  const hf::Graph opened = Saved(g.build()).opened();
  CHECK(opened.find<hf::DeviceBuffer<int>>("memory0").size() == 25);
  CHECK(opened.find<hf::HostBuffer<const int>>("memory1").size() == 3);
  CHECK(contains(opened.explain(), "memory0[0:5]"));

  const Saved captured(test::captured());
  CHECK(captured.opened().find<hf::DeviceBuffer<int>>("z").size() == 4);
  CHECK(captured.lasting() == Saved(captured.opened()).lasting());
}

TEST_CASE("a captured pointer that its kernel never uses is not saved as an address") {
  const hf::Kernel kernel =
      hf::compile("__global__ void k(float* x, float* idle) { *x += 1; }").kernel("k");
  const auto captured_after = [&](int others) {
    test::RawProgram program;
    for (int i = 0; i < others; ++i) program.floats(1);
    const test::Address x = program.floats(1), y = program.floats(1);
    program.launch(kernel, 1, 1, x, y);
    program.launch(kernel, 1, 1, y, x);
    const hf::Graph graph = program.import();
    CHECK(program.difference_from(test::optimized(graph)) == "");
    return Saved(graph).lasting();
  };
  CHECK(captured_after(0) == captured_after(1));
}

TEST_CASE("captured memory that its neighbour's index may reach is named, and saves once tied") {
  test::RawProgram program;
  const test::Address x = program.floats(128), y = x + 256;
  program.split_at(y);
  program.launch(hf::compile("__global__ void k(int* x, int* y) { y[*x] = *x += 1; }").kernel("k"),
                 1, 1, x, y);
  const std::string address = hf::detail::core::address_text(std::bit_cast<const void*>(x));
  const test::Folder folder;
  test::refuses([&] { program.import().save(folder.path() / "graph.hfg"); },
                {"256 B at " + address, "tie"});
  const Saved tied(program.import({test::tie<int>("x", x, 64), test::tie<int>("y", y, 64)}));
  CHECK(tied.opened().find<hf::DeviceBuffer<int>>("y").size() == 64);
}

TEST_CASE("what means something only in this process is refused by name, and nothing is written") {
  using Buffer = hf::DeviceBuffer<int>;
  is_refused({"\"report\"", "function", "subgraph"},
             [](hf::GraphBuilder& g, const Buffer&) { g.host([] {}).named("report"); });
  is_refused({"\"library\""}, [](hf::GraphBuilder& g, const Buffer&) {
    g.capture([](cudaStream_t) {}).named("library");
  });
  is_refused({"\"ready\"", "event"},
             [](hf::GraphBuilder& g, const Buffer&) { g.record(hf::Event()).named("ready"); });
  is_refused({"\"third\"", "derive"}, [](hf::GraphBuilder& g, const Buffer& x) {
    g.fill(x, hf::derive([](int n) { return n / 3; }, g.param(9))).named("third");
  });
  is_refused({"\"holder\"", "keeps"}, [](hf::GraphBuilder& g, const Buffer& x) {
    g.fill(x, 1).keep(std::make_shared<int>()).named("holder");
  });
  is_refused({"\"text\"", "trivially"},
             [](hf::GraphBuilder& g, const Buffer&) { g.param(std::string()).named("text"); });

  static int room[4];
  struct Span {
    int* data;
    int size;
  };
  is_refused({"kernel twice", "address"}, [](hf::GraphBuilder& g, const Buffer& x) {
    g.kernel(test::sample_module().kernel("twice"), {}, Span{room, 1}, x)
        .writes(hf::DeviceMemory<int>::borrow(room, 4));
  });
  is_refused({"\"table\"", "address"}, [](hf::GraphBuilder& g, const Buffer&) {
    g.device_buffer(std::vector<int*>{room}).named("table");
  });
}

TEST_CASE("a mistake in an opened graph is found on its line, with no source") {
  hf::GraphBuilder g;
  g.kernel(hf::compile("__global__ void k(int* x) {\n*x = threadIdx.x; }", {.name = "gone/k.cu"})
               .kernel("k"),
           {.block = 64}, g.device_buffer<int>(1));
  const std::vector<hf::Finding> findings = Saved(g.build()).opened().check();
  REQUIRE(findings.size() == 1);
  CHECK((findings[0].file == "k.cu" && findings[0].line == 2));
  CHECK(findings[0].message.starts_with("saving_test.cpp:"));
}

TEST_CASE(
    "an opened graph is optimised with no compiler and no cache, and for other GPUs with them") {
  using namespace hf::detail;
  const test::RandomKernels kernels(0);
  for (const hf::Graph& graph : {test::every_kind(), test::RandomChain(kernels, 3).graph}) {
    const Saved saved(graph);
    const optimize::Goal goal =
        optimize::goal_for({}, cuda::current_architecture(), cuda::current_capacity());
    {
      const test::Variable no_cache("HOLDFAST_CACHE_MB", "0");
      const std::size_t runs = compile::compiler_runs();
      const hf::Graph opened = saved.opened();
      const compile::Carried::Scope scope(Internals::inside(opened)->carried());
      std::ignore = Internals::inside(opened)->optimized(goal);
      CHECK(compile::compiler_runs() == runs);
    }
    const hf::Graph opened = saved.opened();
    for (const ir::Node& node : test::written(opened).recording->nodes) {
      const auto launch = node.operation->means<ir::Launch>();
      for (const int gpu : {80, 100})
        CHECK((!launch ||
               launch->kernel.code->cubin(gpu, rewrite::Prologue::none)->starts_with("\177ELF")));
    }
  }
}

TEST_CASE("an opened graph nests in another") {
  hf::GraphBuilder inner;
  const auto x = inner.port<int>("x", 3);
  inner.kernel(test::kernel("add"), {.block = 3}, x, inner.param(1).named("by"), 3);
  hf::GraphBuilder g;
  const auto own = g.device_buffer(Ints{1, 2, 3});
  g.subgraph(Saved(inner.build()).opened(), {{"x", own}, {"by", 10}});
  test::Simulation run(test::optimized(g.build()), 0);
  REQUIRE(run.run() == "");
  CHECK(run.read(own) == Ints{11, 12, 13});
}
