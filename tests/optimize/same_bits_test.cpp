// Rewritten kernels leave the same bytes as plain ones, in the interpreter.
#include <regex>

#include "ir/fused_kernel.hpp"
#include "ir/tiling.hpp"
#include "support/random_chain.hpp"
#include "support/random_stencil.hpp"
#include "support/simulation.hpp"

using hf::detail::ir::Step;
using test::contains;
using Floats = hf::DeviceBuffer<float>;

namespace {

std::string notes_of(const hf::detail::ir::Plan& plan) {
  return hf::detail::core::join(plan.notes, "\n");
}

Floats ramp(hf::GraphBuilder& g, int count, float step) {
  std::vector<float> values(static_cast<std::size_t>(count));
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = step * static_cast<float>(i * 37 % 101) - 1;
  return g.device_buffer(values);
}

/// Checks the bits, and returns the plan.
hf::detail::ir::Plan checked(const hf::GraphBuilder& g,
                             const hf::detail::optimize::Goal& goal = {}) {
  const hf::Graph graph = g.build();
  auto plan = test::optimized(graph, goal);
  CHECK_MESSAGE(test::difference_in(graph, plan, 0, goal.gpu) == "", notes_of(plan));
  return plan;
}

constexpr const char* helpers = R"(
  #include <cuda_fp16.h>
  #define I int(blockIdx.x * blockDim.x + threadIdx.x)
  __constant__ float weights[4] = {0.5f, 0.25f, -1, 2};
  __device__ float bias = 0.125f;
  struct Pair { float value; short scale; char shift; };
  __device__ __noinline__ Pair scaled(Pair p, float by) { return {p.value * by + p.shift, short(p.scale * 2), 1}; }
  __device__ __noinline__ int left_of(int i) { return i > 0 ? i - 1 : 0; }
  __global__ void k(float* out, float* in, float* other, int n, int flag) {)";

hf::Module module_with(const std::string& body, const hf::CompileOptions& options = {}) {
  return hf::compile(std::string(helpers).substr(
                         contains(body, "half") ? 0 : std::string_view(helpers).find("#define")) +
                         body + "}",
                     options);
}

/// Each step reads what the one before it wrote.
void add_steps(hf::GraphBuilder& g, const hf::Kernel& kernel, int steps, int n,
               const hf::Shape& shape) {
  Floats a = ramp(g, n, 0.01F), b = ramp(g, n, 0.03F);
  const Floats other = ramp(g, n, 0.02F);
  for (int i = 0; i < steps; ++i) {
    g.kernel(kernel, shape, a, b, other, n, i % 2);
    std::swap(a, b);
  }
}

struct Arrays {
  float* out;
  std::size_t count;
  const float* in;
};

hf::Kernel on_arrays(const char* index) {
  return hf::compile(
             std::string(
                 "struct Arrays { float* out; unsigned long count; const float* in; };\n"
                 "__global__ void k(Arrays a) { const int i = blockIdx.x * 256 + threadIdx.x; "
                 "if (i < a.count) a.out[i] = 0.5f * a.in[") +
             index + "] + 1; }")
      .kernel("k");
}

}  // namespace

TEST_CASE("random chains keep their bits, and most are fused") {
  constexpr unsigned each = 10;
  const std::size_t first = test::setting("HOLDFAST_TEST_FIRST", 0) / each;
  const std::size_t modules = test::setting("HOLDFAST_TEST_CHAINS", 40) / each;
  std::size_t fused = 0;
  for (auto number = static_cast<unsigned>(first); number < first + modules; ++number) {
    const test::RandomKernels kernels(number);
    for (unsigned seed = each * number; seed < each * (number + 1); ++seed) {
      const test::RandomChain chain(kernels, seed, 7000);
      const auto plan = test::optimized(chain.graph);
      const auto change = [&](test::Simulation& simulation) {
        simulation.set(chain.factor, -0.37F);
        simulation.set(chain.size, 1 + static_cast<int>(seed * 7919 % 100'000) % chain.n);
      };
      CHECK_MESSAGE(test::difference_in(chain.graph, plan, seed, 90, change) == "", "seed ", seed);
      CHECK_MESSAGE(!contains(notes_of(plan), "assembler refused"), "seed ", seed);
      fused += test::count_steps<Step::Fused>(plan) > 0 ? 1U : 0U;
    }
  }
  MESSAGE(fused, " of ", modules * each, " chains had a fused kernel");
  CHECK(fused > modules * each / 2);
}

TEST_CASE("random stencils keep their bits, and most are tiled") {
  const auto first = static_cast<unsigned>(test::setting("HOLDFAST_TEST_FIRST", 0));
  const std::size_t count = test::setting("HOLDFAST_TEST_STENCILS", 8);
  std::size_t tiled = 0;
  for (unsigned seed = first; seed < first + count; ++seed) {
    const test::RandomStencil stencil(seed, test::RandomStencil::Size::small);
    const auto plan = test::optimized(stencil.graph, stencil.goal);
    CHECK_MESSAGE(test::difference_in(stencil.graph, plan, seed) == "", "seed ", seed);
    CHECK_MESSAGE(!contains(notes_of(plan), "assembler refused"), "seed ", seed);
    tiled += plan.spares.empty() ? 0U : 1U;
  }
  MESSAGE(tiled, " of ", count, " stencils were tiled");
  CHECK(tiled > count / 2);
}

TEST_CASE("ordinary kernels fuse, whatever they have in them") {
  for (
      const char* body :
      {"out[I] = in[I] * weights[I % 4] + bias;",
       "assert(I < n && in[I] == in[I]); out[I] = in[I] + 1;",
       "if (in[I] > 1e9f) __trap(); out[I] = in[I] + 1;", "out[I] = sin(1e12 * in[I]);",
       "out[I] = pow(fabs(double(in[I])), 1.4);",
       R"(const Pair p = scaled({in[I], short(I), char(-flag)}, other[I]);
          out[I] = p.value + p.scale * 1e-4f + p.shift;)",
       "out[I] = (other[I] > 0 ? in : other)[I] + 1;", "(flag ? out : other)[I] = in[I] + 1;",
       "for (int i = I; i < n; i += gridDim.x * blockDim.x) atomicAdd(out + i, in[i]);",
       "out[I] = in[I ^ 5] + in[I / 8 * 8 + (I + 1) % 8];",
       R"(int j = I; asm("{ .reg .b32 %%r<1>; mov.b32 %%r0, 0; add.s32 %0, %0, %%r0; }" : "+r"(j)); out[I] = in[j];)"}) {
    CAPTURE(std::string(body));
    hf::GraphBuilder g;
    add_steps(g, module_with(body).kernel("k"), 2, 5120, hf::cover(5120));
    const auto plan = checked(g);
    CHECK_MESSAGE(plan.schedules[0].size() == 1, notes_of(plan));
  }
}

TEST_CASE("ordinary stencils are tiled, whatever they have in them") {
  for (
      const char* body :
      {"out[I] = in[max(I - 1, 0)] * weights[0] + bias;",
       R"(float x = 5; asm("{ .reg .pred p; setp.gt.s32 p, %2, 1; @p ld.global.f32 %0, [%1]; }" : "+f"(x) : "l"(in + I), "r"(flag)); out[I] = in[max(I - 1, 0)] + x;)",
       "assert(n > 0); out[I] = in[left_of(I)] + in[I];",
       "out[I] = sin(double(in[max(I - 1, 0)])) + (flag ? other : other + 1)[I / 2];"}) {
    CAPTURE(std::string(body));
    hf::GraphBuilder g;
    add_steps(g, module_with(body, {.flags = {"-lineinfo"}}).kernel("k"), 4, 512, hf::cover(512));
    const auto plan = checked(g, {.weighs_tiling = false});
    CHECK_MESSAGE(test::count_steps<Step::Tiled>(plan) == 1, notes_of(plan));
  }
}

TEST_CASE("line tables keep no kernel from fusing or overlapping, whoever compiled it") {
  const char* const source = R"(
    __device__ float step(float w, float g) { return w - 0.1f * g; }
    __global__ void k(float* out, float* in, float* other, int n, int flag) {
      const int i = blockIdx.x * blockDim.x + threadIdx.x;
      out[i] = step(in[i], other[i]);
    })";
  for (const hf::Compiler compiler : {hf::Compiler::nvrtc, hf::Compiler::nvcc}) {
    const hf::Kernel kernel =
        hf::compile(source, {.flags = {"-lineinfo"}, .compiler = compiler}).kernel("k");
    hf::GraphBuilder g;
    add_steps(g, kernel, 2, 5120, hf::cover(5120));
    CHECK(checked(g).schedules[0].size() == 1);
    const auto& code = *hf::detail::Internals::inside(kernel);
    CHECK(code.code->obstacle(code.symbol, 90, hf::detail::rewrite::Prologue::wait) == "");
  }
}

TEST_CASE("a variable that a node writes is read after that, and is the original's") {
  const hf::Module module =
      module_with("if (flag) out[I] = in[I] + bias; else if (I == 300) bias = in[I];");
  for (const int n : {512, 8192}) {
    hf::GraphBuilder g;
    g.fill(module.global<float>("bias"), 3.0F);
    add_steps(g, module.kernel("k"), 4, n, hf::cover(n));
    CHECK(test::count_steps<Step::Fused>(checked(g)) >= (n == 512 ? 1 : 0));
  }
}

TEST_CASE("an assertion that fails plainly fails rewritten, even in a thread that stores nothing") {
  const auto stop_in = [](const char* body, int steps, const hf::Shape& shape, int n) {
    hf::GraphBuilder g;
    add_steps(g, module_with(body).kernel("k"), steps, n, shape);
    return test::Simulation(test::optimized(g.build(), {.weighs_tiling = false}), 0).run();
  };
  CHECK(contains(
      stop_in("assert(I != 700); if (I < n) out[I] = in[max(I - 1, 0)];", 4, hf::cover(768), 512),
      "assertion"));
  CHECK(contains(
      stop_in("assert(I != 9000); if (I < n) out[I] = in[I];", 1, {.grid = 2048, .block = 8}, 512),
      "assertion"));
}

TEST_CASE("pointers in a derived struct fuse and tile, if they are where they seem") {
  const auto plan_for = [](const char* index, bool swaps) {
    hf::GraphBuilder g;
    Floats a = ramp(g, 5120, 0.01F), b = ramp(g, 5120, 0.03F);
    for (int i = 0; i < 4; ++i) {
      const auto arrays = [swaps](float* x, float* y) {
        return swaps ? Arrays{y, 5120, x} : Arrays{x, 5120, y};
      };
      g.kernel(on_arrays(index), hf::cover(5120), hf::derive(arrays, a, b));
      std::swap(a, b);
    }
    return checked(g, {.weighs_tiling = false});
  };
  for (const bool swaps : {false, true}) {
    CHECK(plan_for("i", swaps).schedules[0].size() == 1);
    CHECK(test::count_steps<Step::Tiled>(plan_for("max(i - 1, 0)", swaps)) == 1);
  }
  CHECK(plan_for("5119 - i", false).schedules[0].size() == 4);
}

TEST_CASE("a pointer in a struct is not trusted to keep to its slice, or to go forwards") {
  constexpr std::size_t n = 5120;
  const hf::Kernel fill = module_with("out[I] = 1; if (I == 0) *in = 42;").kernel("k");
  for (const bool goes_back : {false, true}) {
    hf::GraphBuilder g;
    const Floats out = ramp(g, n, 0.01F), in = ramp(g, n + 1, 0.03F);
    g.kernel(fill, hf::cover(n), out, in.slice(goes_back ? 0 : n, 1), out, 0, 0);
    g.kernel(on_arrays(goes_back ? "i - 1" : "i + 1"), hf::cover(n),
             hf::derive([](float* x, const float* y) { return Arrays{x, n, y}; }, out,
                        in.slice(goes_back ? 1 : 0, n)));
    CHECK(checked(g).schedules[0].size() == 2);
  }

  // The end of one allocation is the start of the next. Nothing is launched, so any address will
  // do.
  alignas(512) static std::array<float, 2 * n> both;
  const auto first = hf::DeviceMemory<float>::borrow(both.data(), n),
             second = hf::DeviceMemory<float>::borrow(both.data() + n, n);
  const auto steps_for = [&](const char* index, const float* from) {
    hf::GraphBuilder own;
    own.kernel(module_with("out[I] = I;").kernel("k"), hf::cover(n), first, first, first, 0, 0);
    own.kernel(on_arrays(index), hf::cover(n), Arrays{both.data() + n, n, from})
        .reads(first)
        .writes(second);
    return test::optimized(own.build()).schedules[0].size();
  };
  CHECK(steps_for("i", both.data()) == 1);
  CHECK(steps_for("-1 - i", both.data() + n) == 2);
}

TEST_CASE("no store is put behind a barrier that some threads leave before") {
  const auto stores_in = [](const char* last) {
    hf::GraphBuilder g;
    const auto x = g.device_buffer<float>(300'007);
    for (const char* body : {"if (I < n) out[I] += 1;", last})
      g.kernel(module_with(body).kernel("k"), hf::cover(x.size()), x, x, x, 300'007, 0);
    const auto plan = test::optimized(g.build());
    REQUIRE(plan.schedules[0].size() == 1);
    const std::string& text =
        std::get<Step::Fused>(plan.schedules[0][0].form).rewrite->kernel->code->binary(90).ptx;
    return text.find("st.global") == text.rfind("st.global") ? 1 : 2;
  };
  CHECK(stores_in("__syncthreads(); if (I < n) out[I] *= 2;") == 1);
  CHECK(stores_in("if (I >= n) return; __syncthreads(); out[I] *= 2;") == 2);
}

TEST_CASE("an expression with temporaries is one kernel, on few threads or many") {
  const hf::Module module = hf::compile(R"(
    #define EACH(name, value) __global__ void name(float* out, float* a, float* b, int n) { \
      const int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n) out[i] = value; }
    EACH(plus, a[i] + b[i]) EACH(times, a[i] * b[i]))");
  for (const auto& [n, rounds] : {std::pair{5000, 12}, {270'000, 2}}) {
    hf::GraphBuilder g;
    const Floats x = ramp(g, n, 0.01F), y = ramp(g, n, 0.02F), z = ramp(g, n, 0.015F);
    const auto apply = [&, count = n](const char* name, const Floats& a, const Floats& b,
                                      Floats out = {}) {
      if (out.size() == 0) out = g.scratch<float>(a.size());
      g.kernel(module.kernel(name), hf::cover(count), out, a, b, count);
      return out;
    };
    for (int round = 0; round < rounds; ++round) {
      const Floats left = apply("times", x, y), right = apply("times", z, z);
      apply("times", apply("plus", left, right), apply("plus", left, y), x);
    }
    const auto plan = checked(g);
    CHECK_MESSAGE(plan.schedules[0].size() == 1, notes_of(plan));
  }
}

TEST_CASE("a guard is left out of a fused kernel only if every thread that runs would pass it") {
  const auto has_guard = [](const char* body, int n) {
    hf::GraphBuilder g;
    add_steps(g, module_with(body).kernel("k"), 8, n, {.grid = 3, .block = 128});
    const auto plan = checked(g);
    REQUIRE_MESSAGE(plan.schedules[0].size() == 1, body);
    const auto& code = *std::get<Step::Fused>(plan.schedules[0][0].form).rewrite->kernel->code;
    // The loop over the steps has one branch.
    return std::regex_search(code.binary(90).ptx, std::regex(R"(@\S+ bra(.|\n)*?@\S+ bra)"));
  };
  for (const int n : {384, 300}) {
    CHECK_FALSE(has_guard("if (I < n) out[I] = in[I] + other[I];", n));
    CHECK_FALSE(has_guard("for (int i = I; i < n; i += 384) out[i] = in[i] + other[i];", n));
    CHECK(has_guard("if (I > 40 && I < n) out[I] = in[I] + other[I];", n));
    std::ignore = has_guard("if (I < n - 100 * flag) out[I] = in[I] + other[I];", n);
    std::ignore = has_guard("if (I < n && in[I] > 0) out[I] = in[I] - other[I];", n);
    std::ignore = has_guard("for (int i = I; i < n; i += 384) if (I % 3) out[i] += in[i];", 2 * n);
  }
}

TEST_CASE("the rounds of a sorting network that stay in a block are fused, and it still sorts") {
  constexpr int n = 8192;
  const hf::Kernel round = hf::compile(R"(
    __global__ void k(float* a, int run, int gap) {
      const int i = blockIdx.x * blockDim.x + threadIdx.x, other = i ^ gap;
      if (other > i && (a[i] > a[other]) == ((i & run) == 0)) { const float x = a[i]; a[i] = a[other]; a[other] = x; }
    })")
                               .kernel("k");
  hf::GraphBuilder g;
  const Floats values = ramp(g, n, 0.01F);
  std::size_t far = 0, stages = 0;
  for (int run = 2; run <= n; run *= 2, ++stages) {
    for (int gap = run / 2; gap > 0; far += gap >= 256 ? 1 : 0, gap /= 2)
      g.kernel(round, hf::cover(n), values, run, gap);
  }
  const auto plan = test::optimized(g.build());
  CHECK_MESSAGE(plan.schedules[0].size() <= far + stages - 7, notes_of(plan));
  test::Simulation simulation(plan, 0);
  REQUIRE(simulation.run() == "");
  CHECK(std::ranges::is_sorted(simulation.read(values)));
}

TEST_CASE("rounding is pinned where only some of the products that sums share can vanish") {
  for (const char* body :
       {"const float a = in[I] * 3, b = other[I] * in[I]; out[I] = (out[I] - a) * (a + 1) / "
        "((in[I] - b) * (b - 2) + a);",
        "const float a = 0.3f * n, b = in[I] * other[I]; out[I] = (out[I] - b) / (in[I] - b);"
        "if (other[I] - a > 0 && out[I + 1 - n % 2] - a > 0) out[I] += a;"}) {
    hf::GraphBuilder g;
    add_steps(g, module_with(body).kernel("k"), 2, 5121, hf::cover(5120));
    const auto plan = checked(g);
    CHECK_MESSAGE(!contains(notes_of(plan), "pinned"), notes_of(plan));
  }
}

TEST_CASE("rounding is pinned on newer GPUs too") {
  for (const int gpu : {100, 120}) {
    for (const char* body : {"if (I < n) out[I] -= other[0] * in[I];", "out[I] -= n * in[I];",
                             "out[I] = __half(in[I]) - __half(n) * __half(other[I]);"}) {
      hf::GraphBuilder g;
      add_steps(g, module_with(body).kernel("k"), 2, 5120, hf::cover(5120));
      const auto plan = contains(body, "half") ? test::optimized(g.build(), {.gpu = gpu})
                                               : checked(g, {.gpu = gpu});
      CHECK_MESSAGE(plan.schedules[0].size() == 1, notes_of(plan));
    }
  }
}

TEST_CASE("a shared array may have the name of a register in inline assembly") {
  hf::GraphBuilder g;
  add_steps(g,
            module_with("extern __shared__ __half h[]; h[I] = hexp(__half(in[I])); "
                        "__syncthreads(); out[I] = h[127 - I];")
                .kernel("k"),
            2, 128, {.block = 128, .shared_bytes = 256});
  CHECK(test::optimized(g.build()).schedules[0].size() == 1);
}

TEST_CASE("a constant is loaded once for all the parts that it does not change between") {
  const auto loads_of_constants = [](const char* body, bool changes) {
    const hf::Module module = module_with(body);
    hf::GraphBuilder g;
    add_steps(g, module.kernel("k"), 6, 300, hf::cover(300));
    if (changes) g.fill(module.global<float>("weights"), 0.7F);
    add_steps(g, module.kernel("k"), 6, 300, hf::cover(300));
    const auto plan = checked(g);
    const Step& first = plan.schedules[0][0];
    const auto* fused = std::get_if<Step::Fused>(&first.form);
    const std::string ptx =
        (fused != nullptr ? fused->rewrite->kernel
                          : std::get<Step::Tiled>(first.form).tiling->launches[0].kernel)
            ->code->binary(90)
            .ptx;
    const std::regex load(R"(ld\.global\.f32 \S+ \[\S+\+12\])");
    return std::distance(std::sregex_iterator(ptx.begin(), ptx.end(), load), {});
  };
  for (const bool changes : {false, true}) {
    const char* const own = "if (I < n) out[I] = in[I] * weights[3] + weights[I % 2];";
    CHECK(loads_of_constants(own, changes) == (changes ? 1 : 2));
    CHECK(loads_of_constants("if (I < n) out[I] = in[max(I - 1, 0)] * weights[3];", changes) == 1);
    // Outside its variable, so it must stay behind its guard.
    std::ignore =
        loads_of_constants("if (I < n) out[I] = n > 999 ? weights[4000] : in[I];", changes);
  }
}
