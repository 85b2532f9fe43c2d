// What is fused, and the programs that only look as if they could be.
#include "ir/fused_kernel.hpp"
#include "support/plans.hpp"

using hf::detail::ir::Step;
using test::contains;
using Floats = hf::DeviceBuffer<float>;

namespace {

constexpr int n = 16384;  // too many for one block

hf::Kernel kernel(const std::string& body) {
  return hf::compile(
             "#define I int(blockIdx.x * blockDim.x + threadIdx.x)\n__global__ void k(float* out, "
             "float* in, int n) {" +
             body + "}")
      .kernel("k");
}

struct Pair {
  /// The first writes `b` from `a`, and the second `c` from `b`.
  Pair(const std::string& first, const std::string& second, int count = n, bool is_param = false) {
    const auto buffer = [&] { return g.device_buffer<float>(static_cast<std::size_t>(count)); };
    const std::array buffers{buffer(), buffer().named("b"), buffer()};
    for (std::size_t i = 0; i < 2; ++i) {
      const auto add = [&](const auto& size) {
        g.kernel(kernel(i == 0 ? first : second), hf::cover(count), buffers.at(i + 1),
                 buffers.at(i), size);
      };
      is_param ? add(g.param(count)) : add(count);
    }
  }
  hf::GraphBuilder g;
};

/// Of the graph's only step, or empty if it has more.
std::string fused_ptx(const hf::GraphBuilder& g, int gpu = 90) {
  const auto plan = test::optimized(g.build(), {.gpu = gpu});
  if (plan.schedules[0].size() != 1) return {};
  return std::get<Step::Fused>(plan.schedules[0][0].form).rewrite->kernel->code->binary(gpu).ptx;
}

constexpr const char* own = "if (I < n) out[I] = in[I] + 1;";

}  // namespace

TEST_CASE("kernels fuse where each thread keeps to its own elements, for any value of a param") {
  for (const char* body :
       {own, "if (I >= n) return; out[I] = in[I] * in[I] - 2 * out[I];", "out[I] = sinf(in[I]);",
        "for (int i = I; i < n; i += gridDim.x * blockDim.x) out[i] = in[i];"}) {
    for (const bool is_param : {false, true}) {
      const Pair pair(body, body, n, is_param);
      const std::string text = fused_ptx(pair.g);
      CHECK_MESSAGE((!text.empty() && !contains(text, "barrier")), pair.g.build().explain());
    }
  }
}

TEST_CASE("kernels that share within a block fuse with a barrier, and small ones in one block") {
  CHECK(contains(fused_ptx(Pair(own, "out[I] = in[I ^ 255];").g), "barrier.sync"));
  CHECK(contains(
      fused_ptx(
          Pair(own,
               "__shared__ float s[256]; s[threadIdx.x] = in[I]; __syncthreads(); out[I] = s[0];")
              .g),
      "bar.sync"));
  CHECK(contains(fused_ptx(Pair(own, "out[I] = in[int(in[I])];", 1024).g), "barrier.sync"));
  CHECK(contains(fused_ptx(Pair(own, "if (I > 0) out[I] = in[I - 1];", 4096).g), "barrier.sync"));
}

TEST_CASE("what only looks safe is left alone, and explain says why") {
  const std::vector<std::array<const char*, 3>> cases{
      {own, "out[I] = in[I ^ 256];", "on b, its threads share elements with other blocks"},
      {own, "out[I] = in[I == 9000 ? 8959 : I];", "other blocks"},
      {own, "out[I] = in[0];", "other blocks"},
      {own, "out[I] = in[int(in[I])];", "depends on data"},
      {own, "out[I] = I < n / 2 ? ((float2*)in)[I].y : 0;", "other blocks"},
      {own, "out[I] = in[I + 1];", "outside its slice"},
      {own, "in[n - 1 - I] = 0;", "other blocks"},
      {own, "out[I] = (*(float**)out)[I];", "cannot be traced"},
      {own, "out[I] = (in[I] > 0 ? in : out)[n - 1 - I];", "other blocks"},
      {own, "((float**)out)[I / 2] = in;", "stores an address"},
      {own, "out[I] = ((volatile float*)in)[I];", "volatile"},
      {own, "out[I] = in[I] + clock();", "%clock"},
      {own, "out[I] = in[I] + __activemask();", "activemask"},
      {own, "while (in[I] > 1) in[I] /= 2;", "longer than a launch"},
      {own, "if (I == 77) while (atomicAdd(in + I, 0) == 0);", "wait in a loop"},
      {"if (threadIdx.x > 99) return; __syncthreads(); out[I] = 1;", own,
       "may end while others still synchronise"},
      {"if (in[I] > 0) return; out[I] = __shfl_xor_sync(~0u, in[I], 1);", own,
       "may end while others still synchronise"}};
  for (const auto& [first, second, reason] : cases) {
    const Pair pair(first, second);
    const std::string text = pair.g.build().explain();
    CHECK_MESSAGE((fused_ptx(pair.g).empty() && contains(text, reason)), text);
  }
  CHECK(contains(Pair(own, "out[I] = in[(I + n) % 16384];", n, true).g.build().explain(),
                 "or on a param"));
}

TEST_CASE("a pointer that is never stored through only reads, const or not") {
  hf::GraphBuilder g;
  const auto table = g.device_buffer<float>(n);
  for (int i = 0; i < 3; ++i)
    g.kernel(kernel("out[I] = in[I * 7 % n];"), hf::cover(n), g.device_buffer<float>(n), table, n);
  CHECK_FALSE(fused_ptx(g).empty());
}

TEST_CASE("long kernels that only read a buffer run side by side, unless after or writes says no") {
  const hf::Kernel slow = kernel("float x = in[I]; while (x > 1) x = sqrtf(x); out[I] = x;");
  hf::GraphBuilder g;
  const auto table = g.device_buffer<float>(n);
  const auto add = [&](const hf::Kernel& any) {
    return g.kernel(any, hf::cover(n), g.device_buffer<float>(n), table, n);
  };
  const std::array nodes{
      add(slow), add(slow), add(slow), add(slow), add(kernel("while (out[I] > in[I]) in[I] += 1;")),
      add(slow)};
  nodes[2].after(nodes[0]);
  nodes[3].writes(table);
  const auto plan = test::optimized(g.build());
  CHECK_FALSE(test::is_before(plan, nodes[0], nodes[1]));
  for (const auto& [first, second] :
       std::vector<std::array<std::size_t, 2>>{{0, 2}, {1, 3}, {2, 3}, {3, 4}, {4, 5}})
    CHECK(test::is_before(plan, nodes.at(first), nodes.at(second)));
}

TEST_CASE("a kernel takes the threads that hold what it needs") {
  const auto after_sums = [](const char* second) {
    hf::GraphBuilder g;
    const auto sums = g.device_buffer<float>(n / 32);
    g.kernel(
        kernel("const float x = __shfl_xor_sync(~0u, in[I], 1); if (I % 32 == 0) out[I / 32] = x;"),
        hf::cover(n), sums, g.device_buffer<float>(n), n);
    g.kernel(kernel(second), hf::cover(n / 32), g.device_buffer<float>(n / 32), sums, n / 32);
    return fused_ptx(g);
  };
  CHECK((contains(after_sums(own), "rem.u32") && !contains(after_sums(own), "barrier")));
  CHECK(contains(after_sums("out[I] = in[I ^ 7];"), "barrier"));
  CHECK(after_sums("out[I] = in[I ^ 8];").empty());
}

TEST_CASE("the assembler is not shown a constant that one kernel hands to the next") {
  // It would work out the sine more exactly than the GPU does.
  CHECK(contains(fused_ptx(Pair("out[I] = 1.5f;", "out[I] = __sinf(in[I]);").g), "xor.b32"));
}

TEST_CASE("transforms join kernels") {
  hf::GraphBuilder g;
  const std::array buffers{g.device_buffer<float>(n), g.device_buffer<float>(n)};
  g.kernel(kernel(own), hf::cover(n), buffers[1], buffers[0], n);
  g.transform(buffers[0], "[](float x, float a) { return x * a; }", buffers[1], g.param(2.0F));
  g.transform(buffers[0], "[](float x) { return x + 1; }", buffers[0]);
  g.kernel(kernel(own), hf::cover(n), buffers[1], buffers[0], n);
  CHECK_FALSE(fused_ptx(g).empty());
}

TEST_CASE("a grid that is a param is proved for every length, unless the kernel reads it") {
  const auto proved = [](const char* second) {
    hf::GraphBuilder g;
    const auto length = g.param(256);
    const auto between = g.device_buffer<float>(n);
    g.kernel(kernel(own), hf::cover(length), between, g.device_buffer<float>(n), length);
    g.kernel(kernel(second), hf::cover(length), g.device_buffer<float>(n), between, length);
    const auto plan = test::optimized(g.build());
    const auto* fused_step = std::get_if<Step::Fused>(&plan.schedules[0][0].form);
    return fused_step != nullptr ? std::pair(fused_step->rewrite->shapes[1].proved.grid[0],
                                             fused_step->rewrite->shapes[1].may_shrink)
                                 : std::pair(0U, false);
  };
  CHECK(proved(own) == std::pair(n / 256U, true));
  CHECK(proved("if (I < n) out[I] = in[I] + gridDim.x;") == std::pair(1U, false));
  CHECK(proved("if (I < n) out[I] = in[I < 256 ? I : I - 256];") == std::pair(0U, false));
}

TEST_CASE("a kernel on its own loses its idle threads, and gets the rest in address order") {
  const auto blocks = [](const char* body) {
    hf::GraphBuilder g;
    g.kernel(kernel(std::string("const int y = blockIdx.y * blockDim.y + threadIdx.y;") + body),
             {.grid = {32, 128}, .block = {8, 2}}, g.device_buffer<float>(65536),
             g.device_buffer<float>(65536), 256);
    return std::get<Step::Fused>(test::optimized(g.build()).schedules[0][0].form)
        .rewrite->least_threads;
  };
  CHECK(blocks("if (I < 10) out[I * n + y] = in[I * n + y];") == 2560);
  CHECK(blocks("if (I < 10) out[I * n + y] += 1; if (I == 20) in[I * n + y] = 1;") == 21 * 256);
  CHECK(blocks("if (in[I * n + y] > 0) out[I * n + y] = 1;") == 65536);
}

TEST_CASE("threads that work with their warp or their block keep their places") {
  for (const char* body : {"out[I] = __shfl_xor_sync(0xffff, in[I], 1);",
                           "in[I] = 1; __syncthreads(); out[I] = in[I ^ 1];"}) {
    hf::GraphBuilder g;
    g.kernel(kernel(body), {.grid = 4096, .block = 16}, g.device_buffer<float>(65536),
             g.device_buffer<float>(65536), 0);
    CHECK_MESSAGE(test::count_steps<Step::Fused>(test::optimized(g.build())) == 0, body);
  }
}

TEST_CASE("a kernel whose read-only loads pass its stores keeps them") {
  const Pair pair(
      "if (I < n / 16) out[16 * I] = 1;",
      "if (I < n / 16) for (int j = 0; j < 16; ++j) out[16 * I + j] = __ldg(in + 16 * I + j);");
  CHECK(contains(pair.g.build().explain(), "could no longer pass its stores"));
}

TEST_CASE("scratch that dies inside is never stored, and a repeated round is written once") {
  hf::GraphBuilder g;
  const auto x = g.device_buffer<float>(n);
  const auto scratch = g.scratch<float>(n);
  const hf::Kernel step = kernel(own);
  for (int round = 0; round < 50; ++round) {
    g.kernel(step, hf::cover(n), scratch, x, n);
    g.copy(x, scratch);
  }
  const std::string text = fused_ptx(g);
  REQUIRE(contains(text, "st.global"));
  CHECK(text.find("st.global") == text.rfind("st.global"));
}

TEST_CASE("a read-only load loses its mark where the fused kernel writes its bytes, or waits") {
  const Pair pair("out[I] = __ldg(in + I);", "out[I] = 2 * __ldg(in + I);");
  CHECK(
      (contains(fused_ptx(pair.g), "griddepcontrol.wait") && !contains(fused_ptx(pair.g), ".nc")));
  const std::string text = fused_ptx(pair.g, 80);
  REQUIRE(contains(text, ".nc"));
  CHECK(text.find(".nc") == text.rfind(".nc"));
}

TEST_CASE("remembered findings answer only the question that was asked") {
  for (int run = 0; run < 2; ++run) {
    const hf::Kernel shifted = kernel("out[I] = in[I ^ n];");
    for (const int mask : {0, 256, 1, 512}) {
      hf::GraphBuilder g;
      const auto between = g.device_buffer<float>(n);
      g.kernel(shifted, hf::cover(n), between, g.device_buffer<float>(n), 0);
      g.kernel(shifted, hf::cover(n), g.device_buffer<float>(n), between, mask);
      CHECK(fused_ptx(g).empty() == (mask >= 256));
      CHECK(contains(fused_ptx(g), "barrier") == (mask == 1));
    }
  }
}

TEST_CASE("rounding is pinned as the assembler chose it, or the kernel is left alone") {
  const char* const body = "out[I] = out[I] - in[I] * in[I];";
  CHECK(contains(fused_ptx(Pair(body, own).g), "fma.rn.f32"));
  const char* const stated = "out[I] = __fsub_rn(out[I], in[I] * in[I]);";
  CHECK_FALSE(contains(fused_ptx(Pair(stated, own).g), "fma"));
  for (const char* any : {body, stated, "out[I] = in[I] * in[I];"}) {
    const std::string text = fused_ptx(Pair(any, own).g);
    CHECK((!text.empty() && !contains(text, "mul.f32") && !contains(text, "add.f32") &&
           !contains(text, "sub.f32")));
  }
  // The assembler makes one scaled multiply of these, which overflows later than two would.
  CHECK(contains(Pair("out[I] = in[I] * out[I] * 0.5f;", own).g.build().explain(),
                 "could not be pinned"));
  // The multiply is hidden inside the division, so no guess gives the same code.
  CHECK(contains(Pair("out[I] = __fdividef(in[I], out[I]) + 1;", own).g.build().explain(),
                 "could not be pinned"));
}

TEST_CASE("a register family in inline assembly hides only its own members") {
  const auto reading = [](const std::string& declaration) {
    return R"(int j = I; asm("{ .reg .b32 )" + declaration +
           R"(; add.s32 %0, %0, 1; }" : "+r"(j)); if (j < n) out[I] = in[j];)";
  };
  for (const char* declaration : {"%%r<1>", "%%rd<1>", "t<4>"}) {
    CAPTURE(declaration);
    CHECK(fused_ptx(Pair(own, reading(declaration)).g).empty());
  }
  CHECK_FALSE(
      fused_ptx(
          Pair(
              own,
              R"(int j; asm("{ .reg .b32 t<2>; mov.b32 t1, %1; mov.b32 %0, t1; }" : "=r"(j) : "r"(I)); out[j] = in[j];)")
              .g)
          .empty());
}

TEST_CASE("threads with an atomic of a block's scope stay in their blocks") {
  const auto is_packed = [](const std::string& atomic) {
    hf::GraphBuilder g;
    g.kernel(kernel(atomic + "(&out[blockIdx.x], 1.f);"), {.grid = 4096, .block = 12},
             g.device_buffer<float>(4096), nullptr, 0);
    return contains(g.build().explain(), " became ");
  };
  CHECK(is_packed("atomicAdd"));
  CHECK_FALSE(is_packed("atomicAdd_block"));
}

TEST_CASE("a read past a slice is fused as what it is") {
  const auto fuses = [](const std::string& index) {
    hf::GraphBuilder g;
    const Floats data = g.device_buffer<float>(n);
    g.kernel(kernel(own), hf::cover(n), data, data, n);
    g.kernel(kernel("out[I] = in[" + index + "];"), hf::cover(n), g.device_buffer<float>(n),
             data.first(1), n);
    return !fused_ptx(g).empty();
  };
  CHECK(fuses("I"));
  CHECK_FALSE(fuses("I * 5 % n"));
  CHECK_FALSE(fuses("n - 1 - I"));
}

TEST_CASE("branches that are slow for any thread are not put in series") {
  const auto steps_for = [](const std::string& branch) {
    hf::GraphBuilder g;
    const Floats parts = g.device_buffer<float>(1024);
    for (std::size_t i = 0; i < 4; ++i)
      g.kernel(kernel(branch), {.block = 256}, parts.slice(256 * i, 256),
               g.device_buffer<float>(4096), 4096);
    g.kernel(kernel("out[I] = in[I] + in[I + 256] + in[I + 512] + in[I + 768];"), {.block = 256},
             g.device_buffer<float>(256), parts, 0);
    return test::optimized(g.build()).schedules[0].size();
  };
  CHECK(steps_for("out[I] = I;") == 1);
  CHECK(
      steps_for(
          "float x = I; if (I == 77) for (int j = 0; j < n; ++j) x = fmaf(x, x, 1); out[I] = x;") >
      1);
  CHECK(steps_for("int j = I; _Pragma(\"unroll\") for (int hop = 0; hop < 12; ++hop) j = "
                  "int(in[j]) & 4095; out[I] = j;") > 1);
}

TEST_CASE("a step that holds up only what waits for it anyway joins its group") {
  const std::string loop = "for (int i = I; i < n; i += 4096) ";
  const hf::Module module = hf::compile(
      "#define I int(blockIdx.x * blockDim.x + threadIdx.x)\n"
      "__global__ void one(float* out, const float* in, int n) {" +
      loop +
      "out[i] += in[i]; }"
      "__global__ void two(float* out, const float* a, const float* b, int n) {" +
      loop + "out[i] = a[i] - b[i]; }");
  constexpr int count = 3 * 4096;
  hf::GraphBuilder g;
  const auto buffer = [&] { return g.device_buffer<float>(count); };
  const Floats source = buffer(), left = buffer(), right = buffer();
  g.kernel(module.kernel("one"), hf::cover(4096), source, buffer(), count);
  for (const Floats& side : {left, right})
    g.kernel(module.kernel("one"), hf::cover(4096), side, source, count);
  g.kernel(module.kernel("two"), hf::cover(4096), buffer(), left, right, count);
  CHECK_FALSE(fused_ptx(g).empty());
}

TEST_CASE("a graph with more kernels than are pinned says so") {
  const hf::Module module = hf::compile(
      "template <int K> __global__ void k(float* x) { x[blockIdx.x * 256 + threadIdx.x] += K; }",
      {.instantiate = [] {
        std::vector<std::string> names;
        for (int i = 1; i <= 33; ++i) names.push_back("k<" + std::to_string(i) + '>');
        return names;
      }()});
  hf::GraphBuilder g;
  const auto x = g.device_buffer<float>(n);
  for (int i = 1; i <= 33; ++i)
    g.kernel(module.kernel("k<" + std::to_string(i) + '>'), hf::cover(n), x);
  const std::string notes = hf::detail::core::join(test::optimized(g.build()).notes, "\n");
  CHECK(contains(notes, "32 nodes became 1 kernel"));
  CHECK(contains(notes, "too many different kernels whose rounding must be pinned"));
}
