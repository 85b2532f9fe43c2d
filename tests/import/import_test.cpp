// Graphs as the driver would describe them, imported and then interpreted.
#include "core/parallel.hpp"
#include "support/random_chain.hpp"
#include "support/raw_program.hpp"

using test::Address;
using test::contains;
using test::RawProgram;
namespace import = hf::detail::import;

namespace {

constexpr int n = 256;
constexpr Address row = n * sizeof(float);

hf::Kernel kernel(std::string_view name) {
  static const hf::Module module = hf::compile(R"(
    #define I int(blockIdx.x * blockDim.x + threadIdx.x)
    struct Fields { int n; float* out; float scale; const float* in; };
    struct Table { float* rows[3]; };
    __global__ void shift(float* out, const float* in, float by, int n) { if (I < n) out[I] = in[I] + by; }
    __global__ void in_struct(Fields f) { if (I < f.n) f.out[I] = f.in[I] * f.scale; }
        struct Weights { float* out; float by_index[4]; char flag; float last; };
    __global__ void one_field(Weights w) { w.out[I] += w.flag ? w.last : w.by_index[1]; }
    __global__ void any_field(Weights w) { w.out[I] *= w.by_index[I % 4]; }
    __global__ void by_index(Table table, int which) { table.rows[which][I] += 1; }
    __global__ void from_one(float* out, const float* in) { out[I + 1] = in[I + 1] * 2; }
    __global__ void backwards(float* end) { end[-1 - I] += 3; }
    __global__ void between(float* begin, float* end) { if (begin + I < end) begin[I] -= 1; }
    __global__ void as_number(unsigned long long at) { ((float*)at)[I] *= 0.5f; }
    __global__ void number(float* out, unsigned long long seed) { out[I] = seed * 77 >> 30; }
    __global__ void gather(float* out, const float* in) { out[I] = in[__float_as_uint(out[I]) % 512]; }
        __global__ void scatter_back(float* end, const unsigned* index) { end[-1 - int(*index % 200)] = 7; }
        __global__ void from_table(float* out, const float* in, const int* index) { out[I] = in[index[I]]; }
    __global__ void either(float* out, const float* a, const float* b, int which) { out[I] = (which ? a : b)[I]; }
    __global__ void signal(volatile int* flag) { *flag = 1; }
    __global__ void note(float** table, float* row) { *table = row; }
    __global__ void follow(float** table) { (*table)[I] += 5; }
  )");
  return module.kernel(name);
}

struct Fields {
  int n;
  Address out;
  float scale;
  Address in;
};

void shift(RawProgram& program, Address out, Address in, int count = n) {
  program.launch(kernel("shift"), 2, n / 2, out, in, 0.5F, count);
}

/// Checks that it does what its nodes do, whether optimised or not.
hf::Graph imported(const RawProgram& program, const std::vector<import::TiedMemory>& ties = {}) {
  const hf::Graph graph = program.import(ties);
  for (const auto& plan : {test::written(graph), test::optimized(graph)}) {
    for (unsigned seed = 0; seed < 3; ++seed) CHECK_EQ(program.difference_from(plan, seed), "");
  }
  return graph;
}

std::size_t steps_of(const hf::Graph& graph) { return test::optimized(graph).schedules[0].size(); }

bool is_before(const hf::Graph& graph, std::size_t first, std::size_t second) {
  const auto nodes = graph.nodes();
  return test::is_before(test::written(graph), nodes.at(first).handle, nodes.at(second).handle);
}

}  // namespace

TEST_CASE("a stream's order stays only where memory needs it, even inside one allocation") {
  RawProgram program;
  const Address pool = program.floats(4UL * n);
  shift(program, pool, pool + row);
  shift(program, pool + 2 * row, pool + row);
  shift(program, pool + 3 * row, pool);
  shift(program, pool + row + 8, pool + 3 * row, 10);
  const hf::Graph graph = imported(program);
  const std::vector<hf::NodeInfo> nodes = graph.nodes();
  REQUIRE(nodes.size() == 4);
  CHECK(nodes[0].name == "shift");
  CHECK(nodes[0].kind == "kernel");
  CHECK(nodes[1].predecessors.empty());
  CHECK(nodes[2].predecessors == std::vector{nodes[0].handle});
  CHECK(nodes[3].predecessors.size() == 2);
}

TEST_CASE("kernels with pointers in structs, memsets and copies become one kernel") {
  RawProgram program;
  const Address a = program.floats(n), b = program.floats(n), c = program.floats(n);
  program.add(import::RawFill{c, row, 1, 0x3E});
  for (int round = 0; round < 4; ++round) {
    program.launch(kernel("in_struct"), 2, n / 2, Fields{n, b, 0.9F, a});
    shift(program, a, b);
  }
  program.copy(c, a, row);
  CHECK(steps_of(imported(program)) == 1);
}

TEST_CASE("a struct keeps each byte that a kernel may load") {
  struct Weights {
    Address out;
    std::array<float, 4> by_index;
    char flag;
    float last;
  };
  RawProgram program;
  const Weights weights{program.floats(n), {1, 2, 3, 4}, 1, 5};
  for (const char* name : {"one_field", "any_field", "one_field"})
    program.launch(kernel(name), 1, n, weights);
  imported(program);
}

TEST_CASE("a pointer counts for the memory that it reaches, wherever it points") {
  RawProgram program;
  const Address first = program.floats(3UL * n), second = first + row, third = second + row;
  program.split_at(second);
  program.split_at(third);
  shift(program, second, second);
  bool follows = true;
  SUBCASE("before its array") { program.launch(kernel("from_one"), 1, n, second - 4, third - 4); }
  SUBCASE("at its end") { program.launch(kernel("backwards"), 1, n, third); }
  SUBCASE("as a number") { program.launch(kernel("as_number"), 1, n, second); }
  SUBCASE("at the end of the one before") {
    program.launch(kernel("backwards"), 1, n, second);
    follows = false;
  }
  SUBCASE("at its end, by a loaded index") {
    program.launch(kernel("scatter_back"), 1, 1, third, first);
  }
  SUBCASE("as the end of a range") { program.launch(kernel("between"), 2, n, second, third); }
  CHECK(is_before(imported(program), 0, 1) == follows);
}

TEST_CASE("an unknown index may lead to a tie in its allocation, or to the allocation beside it") {
  RawProgram program;
  const Address pool = program.floats(2UL * n), out = program.floats(n);
  std::vector<import::TiedMemory> ties{test::tie<float>("x", pool + row, n)};
  Address start = pool;
  SUBCASE("from the start of that allocation") {}
  SUBCASE("counting from 1") {
    program.split_at(pool + row);
    start = pool + row - 4;
  }
  shift(program, pool + row, out);
  program.launch(kernel("from_table"), 1, 1, out, start, program.allocate({"\0\1\0\0", 4}));
  const hf::Graph graph = imported(program, ties);
  CHECK(is_before(graph, 0, 1));
  hf::GraphBuilder g;
  test::refuses([&] { g.subgraph(graph, {{"x", g.device_buffer<float>(n)}}); },
                {"tie that memory too"});
}

TEST_CASE("scratch that touches other scratch moves with it") {
  RawProgram program;
  const Address a = program.floats(n), first = program.floats(2UL * n), second = first + row;
  program.split_at(second);
  for (const Address inside : {first, second}) {
    program.add(import::RawAllocation{inside, row});
    shift(program, inside, a);
  }
  program.launch(kernel("from_table"), 1, 1, a, second, program.allocate("\xFF\xFF\xFF\xFF"));
  imported(program);
}

TEST_CASE("a kernel that signals keeps its place") {
  RawProgram program;
  const Address a = program.floats(n), flag = program.floats(1);
  shift(program, a, a);
  program.launch(kernel("signal"), 1, 1, flag);
  CHECK(is_before(program.import(), 0, 1));
}

TEST_CASE("a flag that is copied or stored to the host comes after all before it") {
  for (const bool is_copied : {true, false}) {
    RawProgram program;
    const Address a = program.floats(n), b = program.floats(n), one = program.floats(1);
    const Address result = program.floats(n), flag = program.floats(1);
    program.pinned = {result, flag};
    program.copy(result, a, row);
    shift(program, b, b);
    is_copied ? program.copy(flag, one, sizeof(float)) : shift(program, flag, one, 1);
    shift(program, a, a);
    const auto plan = test::optimized(program.import());
    const auto step_of = [&](hf::detail::ir::Id node) {
      const auto has_it = [&](const auto& step) {
        return std::ranges::count(step.members, node) > 0;
      };
      return static_cast<std::size_t>(std::ranges::find_if(plan.schedules[0], has_it) -
                                      plan.schedules[0].begin());
    };
    const auto paths = test::closure(plan.schedules[0]);
    CHECK((paths[step_of(0)][step_of(2)] && paths[step_of(1)][step_of(2)]));
    CHECK_FALSE(paths[step_of(2)][step_of(3)]);
  }
}

TEST_CASE("an edge that lets a kernel start early does not stand in for a full one") {
  const auto keeps_its_edge = [](bool is_bypassed) {
    RawProgram program;
    const Address a = program.floats(n), b = program.floats(n);
    for (const Address one : {a, b, a}) shift(program, one, one);
    std::get<import::RawKernel>(program.raw.nodes[1].is).extras.edge =
        cudaGraphEdgeData{cudaGraphKernelNodePortLaunchCompletion, 0, 0, {}};
    if (is_bypassed) program.raw.nodes[2].after.push_back(0);
    const hf::Graph graph = program.import();
    const auto& extras =
        std::get<hf::detail::ir::KernelLaunch>(test::written(graph).recording->operation(1).kind)
            .extras;
    return extras && extras->edge;
  };
  CHECK(keeps_its_edge(false));
  CHECK_FALSE(keeps_its_edge(true));
}

TEST_CASE("a number that only looks like an address is passed as it is") {
  RawProgram program;
  const Address a = program.floats(n), b = program.floats(n);
  shift(program, a, a);
  program.launch(kernel("number"), 1, n, b, a);
  program.launch(kernel("number"), 1, n, b, Address{0x7F1234560000});
  CHECK_FALSE(is_before(imported(program), 0, 1));
}

TEST_CASE("a kernel whose accesses cannot be followed keeps its place") {
  RawProgram program;
  const Address pool = program.floats(2UL * n), a = program.floats(n), other = program.floats(n);
  const Address table = program.allocate(std::string(8, '\0'));
  program.launch(kernel("note"), 1, 1, table, pool + row);
  shift(program, pool + row, pool + row);
  SUBCASE("by a loaded pointer") { program.launch(kernel("follow"), 1, n, table); }
  SUBCASE("by a loaded index") { program.launch(kernel("gather"), 1, n, a, pool); }
  SUBCASE("by an index into its parameters") {
    program.launch(kernel("by_index"), 1, n, std::array{a, pool + row, other}, 1);
  }
  shift(program, pool + row, other);
  const hf::Graph graph = imported(program);
  CHECK(is_before(graph, 1, 2));
  CHECK(is_before(graph, 2, 3));
}

TEST_CASE("a kernel without PTX keeps its place, and explain names the flag that would help") {
  RawProgram program;
  const Address a = program.floats(n), b = program.floats(n);
  shift(program, a, a);
  shift(program, b, b);
  shift(program, a, a);
  auto& opaque = std::get<import::RawKernel>(program.raw.nodes[1].is).kernel;
  opaque = std::make_shared<const hf::detail::code::Kernel>(hf::detail::code::Kernel{
      .name = "theirs",
      .parameters = {{{.size = 8}}, {{.size = 8}}, {{.size = 4}}, {{.size = 4}}}});
  const hf::Graph graph = program.import();
  CHECK(is_before(graph, 0, 1));
  CHECK(is_before(graph, 1, 2));
  CHECK(steps_of(graph) == 3);
  CHECK(contains(graph.explain(), "-arch=sm_90"));
  CHECK(contains(graph.explain(), "none of 2 allocations was freed"));

  // It could find the address of scratch in memory.
  program.add(import::RawAllocation{program.floats(n), row});
  CHECK(program.import().nodes().size() == 1);
}

TEST_CASE("branches stay side by side, and their edges stay") {
  RawProgram program;
  const Address a = program.floats(n), b = program.floats(n), c = program.floats(n);
  shift(program, a, a);
  shift(program, b, a);
  shift(program, c, a);
  program.add(import::RawEmpty{});
  program.launch(kernel("in_struct"), 2, n / 2, Fields{n, a, 2, b});
  program.raw.nodes[2].after = {0};
  program.raw.nodes[3].after = {1, 2};
  const hf::Graph graph = imported(program);
  CHECK_FALSE(is_before(graph, 1, 2));
  CHECK(is_before(graph, 1, 3));
  CHECK(is_before(graph, 2, 3));
}

TEST_CASE("an allocation that lives inside is scratch, unless its address is stored") {
  RawProgram program;
  const Address a = program.floats(n), inside = program.floats(n);
  program.add(import::RawAllocation{inside, row});
  shift(program, inside, a);
  shift(program, a, inside);
  const hf::Graph graph = imported(program);
  CHECK(steps_of(graph) == 1);
  CHECK(contains(graph.explain(), "none of 1 allocation was freed"));

  const Address table = program.allocate(std::string(8, '\0'));
  program.launch(kernel("note"), 1, 1, table, inside);
  program.launch(kernel("follow"), 1, n, table);
  CHECK(program.import().nodes().size() == 1);
  CHECK(contains(program.import().explain(), "may keep that address"));
}

TEST_CASE("a tie is a named buffer, also where it is a part of an allocation") {
  RawProgram program;
  const Address pool = program.floats(3UL * n);
  shift(program, pool + row, pool);
  program.copy(pool, pool + row + row / 2, row);
  shift(program, pool + row + 16, pool + 2 * row, 8);
  const hf::Graph graph = imported(program, {test::tie<float>("x", pool + row, n)});
  CHECK(graph.find<hf::DeviceBuffer<float>>("x").size() == n);

  hf::GraphBuilder g;
  g.subgraph(graph, {{"x", g.device_buffer<float>(n)}});
  CHECK(g.build().nodes().size() >= 3);
}

TEST_CASE("memory that cannot be kept safe is refused, and the message shows the tie") {
  RawProgram program;
  const Address a = program.floats(n), pageable = 0x7F1234560000;
  SUBCASE("in a copy") {
    program.copy(a, pageable, row);
    test::refuses([&] { return program.import(); }, {"a copy", "pageable", "{{\"x\", "});
  }
  SUBCASE("in a struct") {
    program.launch(kernel("in_struct"), 1, n, Fields{n, a, 1, pageable});
    test::refuses([&] { return program.import(); }, {"in_struct", "0x7f1234560000"});
  }
  SUBCASE("as one of two that it chooses from") {
    program.launch(kernel("either"), 1, n, a, a, pageable, 0);
    test::refuses([&] { return program.import(); }, {"either", "pageable"});
  }
  SUBCASE("unless no thread uses it") {
    shift(program, a, pageable, 0);
    CHECK(program.import().nodes().size() == 1);
  }
  SUBCASE("where ties overlap, or a const one is written") {
    shift(program, a, a);
    test::refuses(
        [&] {
          return program.import({test::tie<float>("x", a, 9), test::tie<float>("y", a + 8, 9)});
        },
        {"\"x\" and \"y\" overlap"});
    test::refuses([&] { return program.import({test::tie<const float>("x", a, n)}); },
                  {"shift", "tied as const"});
  }
}

TEST_CASE("check finds an imported kernel that goes past its allocation") {
  RawProgram program;
  const Address a = program.floats(n), shorter = program.floats(n - 1);
  shift(program, a, a);
  CHECK(program.import().check().empty());
  shift(program, shorter, a);
  const std::vector<hf::Finding> findings = program.import().check();
  REQUIRE(findings.size() == 1);
  CHECK(contains(findings[0].message, "shift"));
}

TEST_CASE("random chains keep their bits through an import") {
  constexpr unsigned each = 8;
  std::atomic<std::size_t> fused = 0;
  const std::size_t modules = test::setting("HOLDFAST_TEST_CHAINS", 16) / each;
  hf::detail::core::in_parallel(modules, [&](std::size_t number) {
    const test::RandomKernels kernels(static_cast<unsigned>(number));
    for (auto seed = static_cast<unsigned>(number * each); seed < (number + 1) * each; ++seed) {
      Address pool = 0;  // some chains have all their arrays in one allocation
      const RawProgram program(test::RandomChain(kernels, seed, 1000).graph,
                               [&](RawProgram& in, const std::string& bytes) {
                                 if (seed % 2 == 0) return in.allocate(bytes);
                                 if (pool == 0) pool = in.allocate(std::string(32U << 10U, '\0'));
                                 in.write(pool, bytes);
                                 return std::exchange(pool, pool + bytes.size());
                               });
      const hf::Graph graph = program.import();
      const auto plan = test::optimized(graph);
      CHECK_MESSAGE(program.difference_from(plan, seed) == "", "seed ", seed);
      if (test::count_steps<hf::detail::ir::Step::Fused>(plan) > 0) ++fused;
    }
  });
  MESSAGE(fused.load(), " of ", modules * each, " chains had a fused kernel");
  CHECK(fused > modules * each / 4);
}
