#include "optimize/passes.hpp"

#include "ir/fusion.hpp"
#include "order/schedule.hpp"
#include "support/plans.hpp"

using Builder = hf::GraphBuilder;
using hf::detail::ir::Step;
using test::count_steps;
using test::kernel;
using test::unfused;

namespace {

constexpr const char* next = "[](int x) { return x + 1; }";

}  // namespace

TEST_CASE("edges that others imply are removed, unless optimising is off") {
  Builder g;
  const auto data = g.device_buffer<int>(1);
  std::vector<hf::Node> nodes(20);
  for (std::size_t i = 0; i < nodes.size(); ++i)
    nodes[i] = g.kernel(kernel("touch"), {}, data).after(std::span(nodes).first(i));
  CHECK(hf::detail::order::count_edges(unfused(g.build()).schedules) == 19);
  CHECK(hf::detail::order::count_edges(
            unfused(g.build(), {hf::detail::optimize::Level::none}).schedules) == 190);
}

TEST_CASE("small copies side by side become one kernel, and large ones stay copies") {
  Builder g;
  std::vector<hf::DeviceBuffer<int>> inputs(16);
  for (auto& input : inputs) input = g.upload(Ints(100));
  g.upload(Ints(1 << 20));
  g.kernel(kernel("nothing"), {});
  for (const auto& input : inputs) g.download(input);
  const hf::detail::ir::Plan plan = unfused(g.build());
  CHECK(count_steps<Step::Transfers>(plan) == 2);
  CHECK(count_steps<Step::Single>(plan) == 2);
}

TEST_CASE("a tiny fill beside a chain moves into it") {
  Builder g;
  const auto data = g.device_buffer<int>(1);
  const auto sum = g.device_buffer<int>(1);
  const auto first = g.kernel(kernel("touch"), {}, data);
  const auto fill = g.fill(sum, 0);
  g.kernel(kernel("assign"), {}, sum, data, 1);
  CHECK(test::are_unordered(g, first, fill));
  CHECK(test::is_before(unfused(g.build()), first, fill));
}

TEST_CASE("host nodes in a row become one, and are polled only when asked") {
  Builder g;
  for (int i = 0; i < 8; ++i) g.host([] {});
  const hf::detail::ir::Plan plan = unfused(g.build());
  REQUIRE(plan.schedules[0].size() == 1);
  CHECK(plan.schedules[0][0].members == std::vector<hf::detail::ir::Id>{0, 1, 2, 3, 4, 5, 6, 7});
  CHECK_FALSE(plan.schedules[0][0].is_polled());
  CHECK(unfused(g.build(), {.poll_host_nodes = true}).schedules[0][0].is_polled());
}

TEST_CASE("transforms and fills fuse into one vectorised kernel, with scratch in registers") {
  constexpr std::size_t n = 1 << 20;
  Builder g;
  const auto temporary = g.scratch<int>(n);
  const auto out = g.device_buffer<int>(n);
  g.fill(temporary, 1);
  g.transform(temporary, next, temporary);
  g.transform(out, next, temporary);
  const hf::detail::ir::Plan plan = unfused(g.build());
  REQUIRE(plan.schedules[0].size() == 1);
  CHECK(std::get<Step::Elementwise>(plan.schedules[0][0].form).fusion->program.lanes == 4);
  CHECK(plan.layout.device_bytes == n * sizeof(int));

  g.kernel(kernel("look"), {}, temporary);
  CHECK(unfused(g.build()).layout.device_bytes == 2 * n * sizeof(int));
}

TEST_CASE("transforms do not fuse where a thread would need another's element") {
  Builder g;
  const auto a = g.device_buffer<int>(9);
  const auto b = g.device_buffer<int>(8);
  g.transform(a.slice(0, 8), next, b);
  g.transform(b, next, a.slice(1, 8));
  g.transform(a.slice(0, 8), next, b.slice(0, 1));
  CHECK(count_steps<Step::Elementwise>(unfused(g.build())) == 3);
}

TEST_CASE("scratch shares storage only when one life ends before the other begins") {
  const auto bytes = [](bool in_sequence) {
    Builder g;
    const auto token = g.device_buffer<int>(64);
    for (int i = 0; i < 4; ++i) {
      const auto scratch = g.scratch<int>(1024);
      g.kernel(kernel("assign"), {}, scratch, token, 1);
      in_sequence ? g.kernel(kernel("assign"), {}, token, scratch, 1)
                  : g.kernel(kernel("look"), {}, scratch);
    }
    return unfused(g.build()).layout.device_bytes;
  };
  CHECK(bytes(true) == 256 + 4096);
  CHECK(bytes(false) == 256 + 4 * 4096);
}

TEST_CASE("copies and fills of a module's variables stay CUDA's own nodes") {
  const auto table = hf::compile("__constant__ int table[8];").global<int>("table");
  Builder g;
  const auto data = g.device_buffer<int>(4);
  g.fill(table.slice(0, 4), 1);
  g.transform(data, next, data);
  g.copy(table.slice(4, 4), data);
  CHECK(count_steps<Step::Single>(unfused(g.build())) == 2);
}

TEST_CASE("scratch whose address may be kept shares no storage") {
  const hf::Module module = hf::compile(R"(
    __device__ int* kept;
    struct Holder { int* address; };
    __global__ void only_uses(int* s, int* token) { for (int* p = s; p != s + 9; ++p) *token += *p; }
    __global__ void in_variable(int* s, int*) { kept = s + 1; }
    __global__ void as_integer(int* s, int* token) { *(long*)token = (long)s >> 2; }
    __global__ void in_halves(int* s, int* token) { token[0] = (long)s; token[1] = (long)s >> 32; }
    __global__ void by_atomic(int* s, int* token) { atomicExch((unsigned long long*)token, (long)s); }
    __device__ __noinline__ void keep(Holder holder) { kept = holder.address; }
    __global__ void in_callee(int* s, int*) { keep({s}); }
  )");
  const auto shares = [&](const auto& first_use) {
    Builder g;
    const auto token = g.device_buffer<int>(2);
    first_use(g, g.scratch<int>(1024), token);
    g.kernel(kernel("assign"), {}, g.scratch<int>(1024), token, 1);
    return unfused(g.build()).layout.device_bytes == 256 + 4096;
  };
  const auto by = [&](const char* name) {
    return [&module, name](Builder& g, const auto& scratch, const auto& token) {
      g.kernel(module.kernel(name), {}, scratch, token);
    };
  };
  CHECK(shares(by("only_uses")));
  for (const char* name : {"in_variable", "as_integer", "in_halves", "by_atomic", "in_callee"})
    CHECK_FALSE_MESSAGE(shares(by(name)), std::string(name));
  CHECK_FALSE(shares([](Builder& g, const auto& scratch, const auto& token) {
    g.capture([](cudaStream_t, int*, int*) {}, scratch, token);
  }));
  CHECK_FALSE(shares([&](Builder& g, const auto& scratch, const auto& token) {
    g.kernel(module.kernel("only_uses"), {}, hf::derive([](int* p) { return p; }, scratch), token);
  }));
  CHECK_FALSE(shares([&](Builder& g, const auto& scratch, const auto& token) {
    Builder inner;
    inner.kernel(kernel("nothing"), {});
    by("only_uses")(g, scratch, token);
    g.subgraph(inner.build()).reads(scratch);
  }));
}

TEST_CASE("scratch in a body keeps its storage, since it can carry a value to the next round") {
  Builder g;
  const auto carried = g.scratch<int>(1024);
  const auto out = g.device_buffer<int>(1024);
  g.repeat(2, [&](Builder& body) {
    body.fill(carried, 1);
    body.transform(out, next, carried);
  });
  CHECK(unfused(g.build()).layout.device_bytes == 256 + 2 * 4096);
}

TEST_CASE("fusion stops before a kernel grows slow to compile") {
  const auto kernels = [](const char* lambda) {
    Builder g;
    const auto x = g.device_buffer<double>(64);
    for (int i = 0; i < 32; ++i) g.transform(x, lambda, x);
    return hf::detail::optimize::fuse_elementwise(test::written(g.build()), 90).schedules[0].size();
  };
  CHECK(kernels("[](double x) { return 2 * x + 1; }") == 1);
  CHECK(kernels("[](double x) { return pow(x, 1.7) + tgamma(x) + erfinv(x); }") >= 8);
}

TEST_CASE("a transform that may run long is neither held back by fusion nor holds others back") {
  constexpr const char* slow = "[](int x) { while (x % 977) x = x * 3 + 1; return x; }";
  Builder g;
  const auto a = g.device_buffer<int>(8);
  const auto b = g.device_buffer<int>(8);
  const auto slowly = g.transform(a, slow, a);
  const auto quickly = g.transform(b, next, b);
  const auto reader = g.kernel(kernel("look"), {}, b);
  const hf::detail::ir::Plan plan = unfused(g.build());
  CHECK(test::is_before(plan, quickly, reader));
  CHECK_FALSE(test::is_before(plan, slowly, reader));
}
