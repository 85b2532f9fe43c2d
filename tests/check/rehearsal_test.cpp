// Mistakes that `check` finds by running kernels. Each kernel is also compiled in its mended form.
#include "support/test.hpp"

using Kind = hf::Finding::Kind;
using test::contains;

namespace {

constexpr int n = 256;

struct Launch {
  hf::Shape shape{.grid = 2, .block = n / 2};
  Ints index{};  // else it has only zeros, which are no data
};

/// The body starts on line 2.
hf::Graph graph_of(const std::string& body, bool is_mended, const Launch& launch) {
  const hf::Module module = hf::compile(
      "__global__ void k(float* out, const float* in, int* index) { const int T = threadIdx.x, I = "
      "blockIdx.x * blockDim.x + T;\n" +
          body + "}",
      {.name = "k.cu", .flags = {is_mended ? "-DMENDED=1" : "-DMENDED=0"}});
  hf::GraphBuilder g;
  const auto index = launch.index.empty() ? g.device_buffer<int>(n) : g.upload(launch.index);
  g.kernel(module.kernel("k"), launch.shape, g.device_buffer<float>(n).named("out"),
           g.device_buffer<float>(n), index)
      .named("it");
  return g.build();
}

std::string all_of(const std::vector<hf::Finding>& findings) {
  std::string text;
  for (const hf::Finding& finding : findings) text += finding.message + '\n';
  return text;
}

void is_silent(const std::string& body, const Launch& launch = {}) {
  CHECK_MESSAGE(all_of(graph_of(body, true, launch).check()) == "", body);
}

hf::Finding finds(Kind kind, std::string_view part, const std::string& body,
                  const Launch& launch = {}) {
  is_silent(body, launch);
  const hf::Graph graph = graph_of(body, false, launch);
  const std::vector<hf::Finding> findings = graph.check();
  REQUIRE_MESSAGE(findings.size() == 1, body, "\n", all_of(findings), graph.explain());
  CHECK_MESSAGE(findings[0].kind == kind, findings[0].message);
  CHECK_MESSAGE(contains(findings[0].message, part), findings[0].message);
  CHECK(findings[0].node == graph.find<hf::Node>("it"));
  return findings[0];
}

Ints counting(int modulus) {
  Ints values(n);
  for (int i = 0; int& value : values) value = i++ % modulus;
  return values;
}

}  // namespace

TEST_CASE("a missing barrier is one finding, with both threads, both lines and the cure") {
  const hf::Finding finding =
      finds(Kind::race, "shared memory (\"tile\", 512 bytes)", R"(__shared__ float tile[128];
    tile[T] = in[I];
    if (MENDED) __syncthreads();
    out[I] = tile[127 - T];)");
  for (const char* part :
       {"thread 63 of block 0", "thread 64 of block 0", "k.cu:3", "k.cu:5", "__syncthreads"})
    CHECK_MESSAGE(contains(finding.message, part), finding.message);
  CHECK(finding.file == "k.cu");
  CHECK(finding.line == 3);
}

TEST_CASE("races are found between rounds, warps, lanes and blocks") {
  finds(Kind::race, "tile", R"(__shared__ float tile[128]; float sum = 0;
    for (int round = 0; round < 2; ++round) {
      tile[T] = in[round * 128 + T]; __syncthreads(); sum += tile[127 - T];
      if (MENDED) __syncthreads(); }
    out[I] = sum;)");
  finds(Kind::race, "thread 1 of", R"(__shared__ float s[128];
    s[T] = in[I]; if (MENDED) __syncwarp(); out[I] = s[T ^ 1];)");
  finds(Kind::race, "thread 32 of", R"(__shared__ float s[128];
    s[T] = in[I]; MENDED ? __syncthreads() : __syncwarp(); out[I] = s[T ^ 32];)");
  finds(Kind::race, "\"out\"",
        "out[I] = in[I]; if (MENDED) __syncthreads(); index[I] = out[I ^ 1];");
  finds(Kind::race, "both atomic",
        "if (I == 0 && !MENDED) *out = 0; __syncthreads(); atomicAdd(out, in[I]);");
  finds(Kind::race, "whole GPU", "MENDED ? atomicAdd(index, 1) : atomicAdd_block(index, 1);");
  finds(Kind::race, "both atomic", "if (MENDED || *index < I) atomicMax(index, I);",
        {.index = counting(9)});
}

TEST_CASE("a fence and a flag order two blocks, and a flag alone does not") {
  finds(Kind::race, "\"out\"", R"(if (T > 0) return;
    out[1 + blockIdx.x] = in[I];
    if (MENDED) __threadfence();
    if (atomicAdd(index, 1) == 2) out[0] = out[1] + out[2];)",
        {.index = Ints(n, 1)});
}

TEST_CASE("threads that agree, or that only seem to meet, are no race") {
  is_silent("if (I % 3) *index = 1;");
  is_silent("if (!*index) *index = 1;", {.index = counting(9)});
  is_silent("out[I / 2] = in[I / 2] * 2;");
  is_silent("__shared__ float s; s = in[0]; out[I] = 1; out[I] += *(volatile float*)&s;");
  is_silent("__shared__ char s[128]; s[T] = T; out[I] = ((volatile char*)s)[T];");
  is_silent(R"(__shared__ float s[128]; s[T] = in[I]; __syncthreads();
    for (int gap = 64; gap > 0; gap /= 2) { if (T < gap && s[T] < s[T + gap]) s[T] = s[T + gap]; __syncthreads(); }
    out[I] = s[0];)");
  is_silent("out[index[I]] = in[I];");      // a permutation, perhaps
  is_silent("if (in[I] > 0) out[0] = I;");  // for one thread, perhaps
}

TEST_CASE("the usual ways to work together raise no alarm") {
  for (const Launch& launch : {Launch{}, Launch{.index = counting(9)}}) {
    for (
        const char* body :
        {"int old = *index, seen; do { seen = old; old = atomicCAS(index, seen, seen + T); } while "
         "(seen != old);",
         "if (T > 0) return; out[1 + blockIdx.x] = 1; __threadfence(); if (atomicAdd(index, 1) == "
         "1) *out = out[1] + out[2], *index = 0;",
         "index += 9 * blockIdx.x; if (T == 0) { while (*(volatile int*)index == 0) {} "
         "__threadfence(); out[I + 1] = "
         "out[I]; } "
         "if (T == 64) { out[I - 64] = 1; __threadfence(); *(volatile int*)index = 1; }",
         "float v = in[I]; if (T % 32 >= 16) v += __shfl_xor_sync(0xFFFF0000, v, 1); out[I] = "
         "__shfl_xor_sync(~0u, v, 16);",
         "__shared__ bool any; if (T == 0) any = false; __syncthreads(); if (!any && index[I] > 3) "
         "any = true; __syncthreads(); out[I] = any;",
         "if (index[T % 9] == 0) index[T % 9] = blockDim.x;",
         "__shared__ float4 s[128]; s[T].x = s[T].y = s[T].z = in[I]; __syncthreads(); if (I < 64) "
         "((float4*)out)[I] = s[127 - T];",
         R"(__shared__ float s[64]; if (T < 64) { s[T] = in[I]; asm volatile("bar.sync 0;" ::: "memory"); }
                else { asm volatile("bar.sync 0; // other" ::: "memory"); out[I] = s[T - 64]; })"})
      is_silent(body, launch);
  }
  CHECK(contains(graph_of("volatile int* sum = index; *sum = *sum + 1;", true, {}).explain(),
                 "may be meant"));
}

TEST_CASE("arguments share their rights only if the kernel finds them equal") {
  const hf::Module module = hf::compile(R"(
    __global__ void in_place(int* out, const int* in) { if (out == in) out[threadIdx.x] = in[threadIdx.x] + 1; }
    __global__ void gather(int* out, const int* in) { *out = in[*out]; })");
  hf::GraphBuilder g;
  const auto x = g.device_buffer(Ints{2, 0, 0, 0});
  g.kernel(module.kernel("in_place"), {.block = 4}, x, x);
  CHECK(all_of(g.build().check()) == "");
  g.kernel(module.kernel("gather"), {}, x, x.slice(0, 3));
  CHECK(contains(all_of(g.build().check()), "reads element 3"));
}

TEST_CASE("indices are followed through data that was given, copied or computed") {
  finds(Kind::race, "element 0", "MENDED ? atomicAdd(out + index[I], 1) : out[index[I]] += 1;",
        {.index = counting(200)});
  finds(Kind::out_of_bounds, "thread 0 of block 0 reads element -1",
        "out[I] = in[index[I] - !MENDED];", {.index = counting(n)});

  const hf::Module module = hf::compile(R"(
    __global__ void number(int* index, int shift) { index[threadIdx.x] = threadIdx.x + shift; }
    __global__ void gather(int* out, const int* index) { out[threadIdx.x] = index[index[threadIdx.x]]; })");
  for (const bool is_spoiled : {false, true}) {
    hf::GraphBuilder g;
    const auto made = g.device_buffer<int>(8), index = g.device_buffer<int>(8);
    g.kernel(module.kernel("number"), {.block = 8}, made, 1);
    g.copy(index, made);
    if (is_spoiled) g.transform(index, "[](int i) { return i - 1; }", index);
    g.kernel(module.kernel("gather"), {.block = 8}, made, index);
    CHECK(g.build().check().size() == (is_spoiled ? 0 : 1));
    CHECK(contains(g.build().explain(), "depends on data") == is_spoiled);
  }
}

TEST_CASE("shared memory, local arrays and variables have bounds, and must be written first") {
  finds(Kind::out_of_bounds, "bytes 508 to 511",
        "__shared__ float s[127 + MENDED]; s[T] = in[I]; __syncthreads(); out[I] = s[T / 2];");
  finds(Kind::out_of_bounds, "shared_bytes",
        "extern __shared__ float s[]; if (T < 64 || !MENDED) s[T] = in[I]; __syncthreads(); out[I] "
        "= s[T / 2];",
        {.shape = {.grid = 2, .block = 128, .shared_bytes = 256}});
  finds(
      Kind::out_of_bounds, "local",
      "float own[8]; for (int i = 0; i < 8; ++i) own[i] = in[i]; out[I] = own[T % (9 - MENDED)];");
  finds(Kind::out_of_bounds, "\"table\"",
        "static __device__ float table[100]; out[I] = table[T % (101 - MENDED)];");
  finds(Kind::out_of_bounds, "far from", "if (I == 7) *(MENDED ? out : (float*)0x1230) = 1;");
  finds(Kind::unwritten, "no thread of its block",
        "__shared__ float s[128]; if (T < 100 || MENDED) s[T] = in[I]; __syncthreads(); out[I] = "
        "s[127 - T];");
  is_silent(
      "__shared__ float s[128]; if (T < 100) s[T] = in[I]; __syncthreads(); const float x = "
      "((volatile float*)s)[T]; if (T < 100) out[I] = x;");
}

TEST_CASE("threads must come to the same barriers, and masks must name the lanes that come") {
  finds(Kind::barrier, "the one at k.cu:3",
        R"(if (T < 16 || MENDED) { out[I] = 1; __syncthreads(); }
    index[I] = 2; __syncthreads();)");
  finds(Kind::barrier, "gone round", R"(__syncthreads();
    if (T < 100 || MENDED) { out[I] = 1; __syncthreads(); }
    index[I] = 2;)");
  is_silent("__syncthreads(); if (T >= 100) return; out[I] = 1; __syncthreads(); index[I] = 2;");
  finds(Kind::barrier, "its own mask", "if (T <= 16 - MENDED) __syncwarp(0xFFFF);");
  finds(Kind::barrier, "in its mask but waits",
        "if (T < 16) out[I] = __shfl_sync(MENDED ? 0xFFFF : ~0u, in[I], 0); __syncthreads();");
  finds(Kind::barrier, "lane 20",
        "if (T < 20) out[I] = __shfl_down_sync(0xFFFFF, in[I], MENDED ? 0 : 1);");
  is_silent(
      "if (T < 20) { const float x = __shfl_down_sync(0xFFFFF, in[I], 1); if (T < 19) out[I] = x; "
      "}");
}

TEST_CASE("what was not run is listed, and a large grid is a sample") {
  const char* const staged =
      "__shared__ float s[128]; s[T] = in[T]; __syncthreads(); if (I < 256) out[I] = s[127 - T];";
  CHECK_FALSE(contains(graph_of(staged, true, {}).explain(), "Not fully checked"));
  CHECK(contains(graph_of(staged, true, {{1'000'000, 128}}).explain(), "3 of 1000000 blocks"));
  CHECK(contains(
      graph_of(
          "__shared__ float s[128]; if (in[0] > 0) { s[T] = 1; __syncthreads(); out[I] = s[0]; }",
          true, {})
          .explain(),
      "depends on data"));
}

TEST_CASE("a result that is downloaded with its tail unwritten is found, but not refused") {
  for (const int written : {n, n - 1}) {
    hf::GraphBuilder g;
    const auto result = g.scratch<int>(n);
    g.fill(result.slice(0, static_cast<std::size_t>(written)), 1);
    std::ignore = g.download(result);
    CHECK(contains(all_of(g.build().check()), "element 255") == (written < n));
  }
}
