// Which proved mistakes stop a graph, and the programs that only look as if they should.
#include "exec/built_graph.hpp"
#include "ir/values.hpp"
#include "support/plans.hpp"

using Builder = hf::GraphBuilder;
using hf::detail::check::LaunchJudge;
using test::contains;

namespace {

hf::Kernel kernel(const std::string& body) {
  return hf::compile(
             "__global__ void k(int* out, const int* in, int n) { const int i = blockIdx.x * "
             "blockDim.x + threadIdx.x;" +
             body + "}")
      .kernel("k");
}

auto refusals_of(const hf::Graph& graph, int gpu = 90) {
  return hf::detail::Internals::inside(graph)->refusals(gpu);
}
std::string refusal(const Builder& g) { return refusals_of(g.build())->always; }

/// Of 128 threads on two buffers of 100.
std::string refusal_of(const std::string& body, bool reads_scratch = false) {
  Builder g;
  g.kernel(kernel(body), {.grid = 2, .block = 64}, g.device_buffer<int>(100),
           reads_scratch ? g.scratch<int>(100) : g.device_buffer<int>(100), 100);
  return refusal(g);
}

}  // namespace

TEST_CASE("a store outside its buffer is refused, and so is a load that can reach a store") {
  CHECK(contains(refusal_of("out[i] = 1;"), "writes element 100"));
  CHECK(contains(refusal_of("if (i < n) out[i] = in[i - 1];"), "reads element -1"));
  CHECK(contains(refusal_of("if (i < n && in[i + 1] > 0) out[i] = 1;"), "reads element 100"));
  CHECK(contains(refusal_of("if (i < n) out[i] = in[i];", true), "Write it first"));
  CHECK(refusal_of("out[i] = 1;").starts_with("refusals_test.cpp:"));
  CHECK(contains(refusal_of("out[i] = 1;"), ".refuse_mistakes = false"));
}

TEST_CASE("a graph that the cache knows to be right does not speak for one that is like it") {
  const auto of = [](const char* guard, int blocks, int count, int n) {
    const hf::Kernel own = kernel(std::string("if (i ") + guard + " n) out[i] = in[i];");
    Builder g;
    const auto out = g.device_buffer<int>(static_cast<std::size_t>(count)),
               in = g.device_buffer<int>(2048);
    for (int less = 400; less >= 0; --less)
      g.kernel(own, {.grid = blocks, .block = 64}, out, in, n - less);
    return refusal(g);
  };
  for (int pass = 0; pass < 2; ++pass) {
    CHECK(of("<", 16, 1000, 1000).empty());
    CHECK(of("<", 15, 1000, 1001).empty());
    CHECK(contains(of("<=", 16, 1000, 1000), "writes element 1000"));
    CHECK(contains(of("<", 16, 1000, 1001), "writes element 1000"));
    CHECK(contains(of("<", 16, 999, 1000), "writes element 999"));
  }
}

TEST_CASE("a load that is thrown away, a race, and what rests on data are not refused") {
  for (const char* body :
       {"int x = *(volatile const int*)&in[i]; if (i < n) out[i] = x;",
        "int x = *(volatile const int*)&in[i + 1]; if (i < n) out[i] = i + 1 < n ? x : 0;",
        "*out = i;", "if (i < n) out[in[i] + 1000] = 1;", "if (*in) out[i] = 1;"}) {
    CAPTURE(body);
    CHECK(refusal_of(body).empty());
  }
}

TEST_CASE("a value that only other data could choose is not refused") {
  CHECK(
      refusal_of(
          "int old = *(volatile const int*)&in[i % n]; if (i < n) out[i] = out[0] == 0 ? 1 : old;",
          true)
          .empty());
  CHECK(refusal_of(
            "int x = *(volatile const int*)&in[i]; if (i < n && out[i] > 0) out[i] = in[i] + x;",
            true)
            .empty());
}

TEST_CASE("a value is followed through shared memory") {
  const auto staged = [](const std::string& then) {
    return refusal_of("__shared__ int s[64]; const int t = threadIdx.x; s[t] = in[i];" + then);
  };
  const std::string tree =
      "for (int h = 32; h > 0; h /= 2) { __syncthreads(); if (t < h) s[t] += s[t + h]; } if (t == "
      "0) out[blockIdx.x] = s[0];";
  CHECK(contains(staged(tree), "reads element 100"));
  CHECK(staged("__syncthreads(); if (i >= n) s[t] = 0;" + tree).empty());
  CHECK(staged("__syncthreads(); if (t == 0) for (int j = 0; j < 64 && i + j < n; ++j) "
               "out[blockIdx.x] += s[j];")
            .empty());
}

TEST_CASE("a transform is refused only if its lambda uses the unwritten element") {
  const auto refuses = [](const char* lambda, int number) {
    Builder g;
    const auto work = g.scratch<float>(1024);
    g.fill(work.first(1000), 1);
    g.transform(g.device_buffer<float>(1024), lambda, hf::element_index, work, number);
    return !refusal(g).empty();
  };
  const char* const masked = "[](int i, float x, int n) { return i < n ? x : 0.f; }";
  CHECK(refuses(masked, 1001));
  CHECK_FALSE(refuses(masked, 1000));
  CHECK(refuses("[](int, float x, int n) { return n * x; }", 2));
  CHECK_FALSE(refuses("[](int i, float, int) { return i; }", 0));
}

TEST_CASE("an access outside its slice but inside its buffer is only a finding") {
  Builder g;
  const auto data = g.device_buffer<int>(128);
  g.kernel(kernel("out[i] = 1;"), {.block = 128}, data.first(1), nullptr, 0);
  CHECK(g.build().check().size() == 1);
  CHECK(refusal(g).empty());
  g.kernel(kernel("out[i] = 1;"), {.block = 128}, data.slice(1, 1), nullptr, 0);
  CHECK(contains(refusal(g), "writes element 127"));
}

TEST_CASE("a body is refused only if it is sure to run") {
  const auto overrun = [](Builder& body) {
    body.kernel(kernel("out[i] = 1;"), {.block = 2}, body.device_buffer<int>(1), nullptr, 0);
  };
  Builder g;
  const auto flag = g.device_buffer<int>(1);
  g.branch(flag, overrun);
  g.while_loop(flag, [&](Builder& body) { overrun(body), body.fill(flag, 0); });
  g.repeat(0, overrun);
  g.repeat(g.param(0), overrun);
  CHECK(refusal(g).empty());
  g.repeat(2, overrun);
  CHECK(contains(refusal(g), "writes element 1"));
}

TEST_CASE("a copy is refused only if all of its source is unwritten") {
  for (const bool writes_some : {false, true}) {
    Builder g;
    const auto work = g.scratch<int>(8);
    if (writes_some) g.fill(work.first(1), 0);
    g.download(work);
    CHECK(refusal(g).empty() == writes_some);
  }
}

TEST_CASE("three bytes that are loaded as a word are no overrun") {
  Builder g;
  g.kernel(hf::compile(R"(__global__ void k(int* sum, const char* rgb) {
      rgb = (const char*)__builtin_assume_aligned(rgb, 4);
      *sum = rgb[0] * rgb[1] - rgb[2];
    })")
               .kernel("k"),
           {}, g.device_buffer<int>(1), g.device_buffer<char>(3));
  for (const int gpu : {90, 100, 120}) CHECK(refusals_of(g.build(), gpu)->always.empty());
}

TEST_CASE("a mistake that rests on a param is judged at each launch") {
  Builder g;
  const auto n = g.param(5000);
  g.kernel(kernel("if (i < n) out[i] = 1;"), hf::cover(n), g.device_buffer<int>(3000), nullptr, n);
  const hf::Graph graph = g.build();
  const auto refusals = refusals_of(graph);
  REQUIRE(refusals->always.empty());

  const hf::detail::ir::Recording& recording = *test::written(graph).recording;
  hf::detail::ir::State state{.params = recording.initial_values, .disabled = {false}};
  LaunchJudge judge(recording, *refusals, 90);
  const auto passes = [&] {
    try {
      return judge.check(state), true;
    } catch (const hf::GraphError&) {
      return false;
    }
  };
  CHECK_FALSE(passes());
  state.disabled[0] = true;
  CHECK(passes());
  state.disabled[0] = false;
  Ints misjudged;
  for (int step = 0; step < 4000; ++step) {
    const int value = step < 3200 ? step : step * 7919 % 6000;
    state.params[0] = hf::detail::value_of(value);
    judge.note_param(0);
    if (passes() != (value <= 3000)) misjudged.push_back(value);
  }
  CHECK(misjudged == Ints{});
}

TEST_CASE("two params that were each right are not taken to be right together") {
  Builder g;
  const auto rows = g.param(1), columns = g.param(1);
  g.kernel(kernel("if (i < n) out[i] = 1;"), hf::cover(rows * columns), g.device_buffer<int>(4096),
           nullptr, rows * columns);
  const hf::Graph graph = g.build();
  const auto refusals = refusals_of(graph);
  const hf::detail::ir::Recording& recording = *test::written(graph).recording;
  hf::detail::ir::State state{.params = recording.initial_values, .disabled = {false}};
  LaunchJudge judge(recording, *refusals, 90);
  const auto launch = [&](int height, int width) {
    state.params = {hf::detail::value_of(height), hf::detail::value_of(width)};
    judge.note_param(0), judge.note_param(1);
    judge.check(state);
  };
  for (int i = 0; i < 1000; ++i) launch(1 << (i % 13), 4096 >> (i % 13));
  CHECK_THROWS_AS(launch(128, 128), hf::GraphError);
}
