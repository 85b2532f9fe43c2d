// What check() proves, and what only looks wrong.
#include "support/test.hpp"

namespace {

using Messages = std::vector<std::string>;

/// `k(float* out, const float* in, int n)`, with `i` for its thread. The body is on line 3.
hf::Kernel kernel_with(const std::string& body, std::vector<std::string> flags = {}) {
  return hf::compile(
             "__global__ void k(float* out, const float* in, int n) {\n"
             "[[maybe_unused]] const int i = blockIdx.x * blockDim.x + threadIdx.x;\n" +
                 body + "\n}",
             {.name = "k.cu", .flags = std::move(flags)})
      .kernel("k");
}

/// Each finding's second line.
Messages deeds_in(const hf::GraphBuilder& g) {
  Messages deeds;
  for (const hf::Finding& finding : g.build().check())
    deeds.push_back(finding.message.substr(finding.message.find("\n  ") + 3));
  return deeds;
}

hf::GraphBuilder launch_of(const std::string& body, const hf::Shape& shape = hf::cover(1000, 256)) {
  hf::GraphBuilder g;
  g.kernel(kernel_with(body), shape, g.device_buffer<float>(1000), g.device_buffer<float>(1000),
           1000);
  return g;
}

Messages deeds_of(const std::string& body, const hf::Shape& shape = hf::cover(1000, 256)) {
  return deeds_in(launch_of(body, shape));
}

}  // namespace

TEST_CASE("a finding names the line, kernel, argument, buffer, thread, element and kernel's line") {
  hf::GraphBuilder g;
  const auto image = g.device_buffer<float>(1000).named("image");
  const auto out = g.device_buffer<float>(1000);
  const hf::Kernel k = kernel_with("if (i < n)\n out[i] = in[i + 1];");
  const int line = __LINE__ + 1;
  g.kernel(k, hf::cover(1000, 256), out, image, 1000);
  const auto findings = g.build().check();
  REQUIRE(findings.size() == 1);
  CHECK(findings[0].message ==
        "proofs_test.cpp:" + std::to_string(line) +
            ": kernel k(float*, const float*, int), argument 2 (\"image\", 1000 floats):\n"
            "  thread 231 of block 3 reads element 1000, at k.cu:4");
  CHECK(test::contains(g.build().explain(), "Mistakes can be proved"));
}

TEST_CASE("accesses outside a slice are found at both ends, whatever the style") {
  CHECK(deeds_of("out[i] = 1;") ==
        Messages{"thread 232 of block 3 writes element 1000, at k.cu:3"});
  CHECK(deeds_of("if (i < n) out[i] = in[i - 1] + in[i + 1];") ==
        Messages{"thread 0 of block 0 reads element -1, at k.cu:3",
                 "thread 231 of block 3 reads element 1000, at k.cu:3"});
  CHECK(deeds_of("for (int j = i; j <= n; j += gridDim.x * blockDim.x) out[j] = 1;",
                 {.grid = 2, .block = 64}) ==
        Messages{"thread 40 of block 1 writes element 1000, at k.cu:3"});
  CHECK(deeds_of("for (float* p = out + i; p <= out + n; p += 32) *p = 1;", {.block = 32}) ==
        Messages{"thread 8 of block 0 writes element 1000, at k.cu:3"});
  CHECK(deeds_of(
            "const int y = blockIdx.y * blockDim.y + threadIdx.y; if (i < 40) out[y * 40 + i] = 1;",
            hf::cover({40, 25}, {16, 16})) ==
        Messages{"thread (0, 9) of block (0, 1) writes element 1000, at k.cu:3"});
  CHECK(deeds_of("if (i <= n / 4) { const float4 v = ((const float4*)in)[i]; out[i] = v.x + v.y + "
                 "v.z + v.w; }") ==
        Messages{"thread 250 of block 0 reads elements 1000 to 1003, at k.cu:3"});
  CHECK(deeds_of("if (in != nullptr) out[i] = 1;") ==
        Messages{"thread 232 of block 3 writes element 1000, at k.cu:3"});
  CHECK(deeds_of("if (i < n) atomicAdd(out + i + 1, 1);") ==
        Messages{"thread 231 of block 3 writes element 1000, at k.cu:3"});
  CHECK(deeds_of("if (i < n) out[i] = in[size_t(unsigned(i) - 1)];") ==
        Messages{"thread 0 of block 0 reads element 4294967295, at k.cu:3"});
  CHECK(deeds_of(R"(if (i == 0) printf("%d", n); if (in[0] > 0) out[0] = 1; out[i + 1] = 1;)")
            .size() == 1);
}

TEST_CASE("a launch of a billion threads is followed to its end") {
  hf::GraphBuilder g;
  constexpr int n = 1'000'000'001;
  g.kernel(kernel_with("out[i] = n;"), hf::cover(n, 256), g.port<float>("port of n", n),
           g.port<float>("port of 1", 1), n);
  CHECK(deeds_in(g) == Messages{"thread 1 of block 3906250 writes element 1000000001, at k.cu:3"});
}

TEST_CASE("nothing is said of what depends on data, or only looks wrong") {
  for (const char* body : {
           "if (i < n) out[i] = in[int(in[i]) + n];",
           "if (in[0] > 0) out[i] = 1;",
           "if (in[0] > 0) return; out[i] = 1;",
           "for (int j = 0; in[j] != 0; ++j) out[j] = 1;",
           "int j = i; if (in[0] > 0) j = 0; out[j] = 1;",
           "if (i < n) out[i] = i > 0 ? in[i - 1] : 0;",
           "if (i < n) out[i] = in[min(i + 1, n - 1)] + in[(i + n - 1) % n];",
           "if (i < n && unsigned(i - 1) < n) out[i] = in[i - 1];",
           ("if (i < n && size_t(in + 1) % 16 == 0) out[i] = ((const float4*)(in + 1))->x * "
            "((const float4*)(in + 1))->w;"),
           "if (__any_sync(~0u, i >= n)) return; out[i] = 1;",
           ("__shared__ int limit; if (threadIdx.x == 0) limit = n; __syncthreads(); "
            "if (i < limit) out[i] = 1;"),
           "if (i * 0.001f < 0.9f) out[i] = 1;",
           "if (i >= n) asm(\"exit;\"); out[i] = 1;",
           "if (!in) out[i] = 1;",
           "if (i < n) (i % 2 ? out - 1 : out + 1)[i] = 1;",
           "if (i < n) asm(\"prefetch.global.L2 [%0];\" :: \"l\"(in + i + 64));",
       }) {
    CAPTURE(std::string(body));
    CHECK(deeds_of(body) == Messages{});
  }
}

TEST_CASE("explain() lists the kernels that could not be fully checked") {
  CHECK(!test::contains(launch_of("if (i < n) out[i] = in[i];").build().explain(),
                        "Not fully checked by"));
  const std::string text = launch_of("if (i < n) out[i] = in[int(in[i])];").build().explain();
  CHECK(test::contains(text, "Not fully checked by check()\n  #1 kernel k (proofs_test.cpp:"));
  CHECK(test::contains(text, "an index into argument 2 depends on data"));
  CHECK(test::contains(
      launch_of("for (long j = 0; j < 1L << 40; ++j) atomicAdd(out + j % n, 1);").build().explain(),
      "too much to follow"));
  CHECK(
      test::contains(launch_of("*out = 1;").build().explain(), "two blocks store to one address"));
  CHECK(test::contains(launch_of("static __device__ int table[4]; out[0] = table[int(*in)]++;", {})
                           .build()
                           .explain(),
                       "Not fully checked"));
}

TEST_CASE("a write to what the node may only read is found") {
  CHECK(deeds_of("if (i > 4 && i < n) const_cast<float*>(in)[i] = 1;") ==
        Messages{"thread 5 of block 0 writes element 5, which the node may only read, at k.cu:3"});
  hf::GraphBuilder g;
  const auto x = g.device_buffer<float>(8);
  g.kernel(kernel_with("out[i] = 1;"), {.block = 8}, x, x, 8).writes(x.slice(0, 6)).reads(x);
  CHECK(deeds_in(g) ==
        Messages{"thread 6 of block 0 writes element 6, which the node may only read, at k.cu:3"});
}

TEST_CASE("a declaration widens or narrows what an argument allows") {
  const hf::Kernel k = kernel_with("out[i] = in[i - 1] + in[i + 1];");
  hf::GraphBuilder g;
  const auto x = g.device_buffer<float>(10);
  const auto out = g.device_buffer<float>(8);
  g.kernel(k, {.block = 8}, out, x.slice(1, 8), 8).reads(x);
  CHECK(deeds_in(g) == Messages{});
  g.kernel(k, {.block = 8}, out, x.slice(1, 8), 8).reads(x).writes(out.slice(0, 7));
  CHECK(
      deeds_in(g) ==
      Messages{"thread 7 of block 0 writes element 7, outside what the node declares, at k.cu:3"});
}

TEST_CASE("a misaligned access is found where the address is known") {
  const hf::Kernel k = kernel_with("((float4*)out)[i] = ((const float4*)in)[i];");
  hf::GraphBuilder g;
  const auto x = g.device_buffer<float>(64);
  g.kernel(k, {.block = 4}, x.slice(4, 16), x.slice(32, 16), 0);
  g.kernel(k, {.block = 4}, x.slice(4, 16), g.port<float>("port of 64", 64).slice(1, 16),
           0);  // it may be bound so
  CHECK(deeds_in(g) == Messages{});
  g.kernel(k, {.block = 4}, x.slice(4, 16), x.slice(33, 16), 0);
  CHECK(deeds_in(g) == Messages{"thread 0 of block 0 reads elements 0 to 3 at an address that is "
                                "not a multiple of 16, at k.cu:3"});
  CHECK(deeds_of("if (i < 9) *(double*)(out + 3 * i) = 1;") ==
        Messages{"thread 1 of block 0 writes elements 3 to 4 at an address that is not a multiple "
                 "of 8, at k.cu:3"});
}

TEST_CASE("stores of different values by two blocks are a race") {
  CHECK(deeds_of("if (i < n) out[threadIdx.x] = in[i];") ==
        Messages{"thread 0 of block 0 and thread 0 of block 1 write different values to element 0 "
                 "without an atomic, at k.cu:3"});
  for (const char* body :
       {"if (i < n) *out += in[i];", "if (threadIdx.x == 0) out[7] = blockIdx.x;",
        "if (i < 900) { out[i] = 1; out[i + 1] = 2; }", "out[blockIdx.x * 200 + threadIdx.x] = i;",
        ("__shared__ float sum; sum = in[blockIdx.x]; __syncthreads(); "
         "if (threadIdx.x == 0) *out += sum;")}) {
    CAPTURE(std::string(body));
    const Messages deeds = deeds_of(body);
    CHECK((deeds.size() == 1 && test::contains(deeds[0], "without an atomic")));
  }
  for (const char* body :
       {"*out = 1;", "*out = *in * n;", "out[threadIdx.x] = in[threadIdx.x];",
        "if (threadIdx.x == 9) out[blockIdx.x] = i;", "if (i < n) atomicAdd(out, in[i]);",
        "if (i < n && in[i] > 0) *out = i;", "*out = i * (n - 1000);",
        "__shared__ float s[256]; s[threadIdx.x] = in[threadIdx.x]; "
        "__syncthreads(); out[threadIdx.x] = s[255 - threadIdx.x];",
        "if (threadIdx.x == 0) { while (atomicCAS((int*)out, 0, 1)) {} out[1] "
        "+= i; __threadfence(); atomicExch((int*)out, 0); }"}) {
    CAPTURE(std::string(body));
    CHECK(deeds_of(body) == Messages{});
  }
}

TEST_CASE("a read of scratch that nothing has written is found") {
  const hf::Kernel assign = kernel_with("if (i < n) out[i] = in[i];");
  hf::GraphBuilder g;
  const auto x = g.device_buffer<float>(100);
  const auto t = g.scratch<float>(100);
  const auto flag = g.device_buffer<int>(1);
  const auto read_all = [&](hf::GraphBuilder& to) { to.kernel(assign, hf::cover(100), x, t, 100); };
  const std::string tail = " of scratch that nothing has written in this launch";
  Messages expected;
  SUBCASE("after a kernel that stops short") {
    g.kernel(assign, hf::cover(100), t, x, 99);
    read_all(g);
    expected = {"thread 99 of block 0 reads element 99" + tail + ", at k.cu:3"};
  }
  SUBCASE("by a sum that was never cleared") {
    g.kernel(kernel_with("if (i < n) out[i] += in[i];"), hf::cover(100), t, x, 100);
    read_all(g);
    expected = {"thread 0 of block 0 reads element 0" + tail + ", at k.cu:3"};
  }
  SUBCASE("by an atomic sum that was never cleared") {
    g.kernel(kernel_with("if (i < n) atomicAdd(out, in[i]);"), hf::cover(100), t, x, 100);
    expected = {"thread 0 of block 0 reads element 0" + tail + ", at k.cu:3"};
  }
  SUBCASE("in the first round of a loop") {
    g.repeat(3, [&](hf::GraphBuilder& body) {
      body.copy(x, t);
      body.fill(t, 1);
    });
    expected = {"it reads element 0" + tail};
  }
  SUBCASE("by a transform") {
    g.fill(t.slice(0, 40), 1);
    g.transform(x, "[](float v) { return v; }", t);
    expected = {"it reads element 40" + tail};
  }
  SUBCASE("but not after two halves") {
    g.fill(t.slice(0, 50), 1);
    g.kernel(assign, hf::cover(50), t.slice(50, 50), x, 50);
    read_all(g);
  }
  SUBCASE("nor after stores that depend on data") {
    g.kernel(kernel_with("out[int(in[i])] = 1;"), {.block = 100}, t, x, 100);
    read_all(g);
  }
  SUBCASE("nor after another thread of the kernel") {
    g.kernel(kernel_with("if (i == 7) *out = *in; __syncthreads(); out[i + 1] = *out;"),
             {.block = 99}, t, x, 0);
  }
  SUBCASE("nor in a branch that may be for later rounds") {
    g.repeat(3, [&](hf::GraphBuilder& body) {
      body.branch(flag, read_all);
      body.fill(t, 1);
      body.fill(flag, 1);
    });
  }
  SUBCASE("nor in a loop that does not run") { g.repeat(g.param(0), read_all); }
  CHECK(deeds_in(g) == expected);
}

TEST_CASE("a bulk copy may have written scratch, and guards say that they do not judge it") {
  const hf::Module module = hf::compile(R"(
    __global__ void put(float* out) {
      __shared__ __align__(128) float tile[64];
      asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 256;"
                   :: "l"(out), "r"(unsigned(__cvta_generic_to_shared(tile))) : "memory");
    }
    __global__ void get(float* out, const float* in) { out[threadIdx.x] = in[threadIdx.x]; })",
                                        {.architecture = "sm_90"});
  hf::GraphBuilder g;
  const auto between = g.scratch<float>(64);
  g.kernel(module.kernel("put"), {}, between);
  g.kernel(module.kernel("get"), {.block = 64}, g.device_buffer<float>(64), between);
  CHECK(g.build().check().empty());
  CHECK(test::contains(g.build().explain({.check_bounds = true}), "bulk_group is not judged"));
}

TEST_CASE("a vector's unused end and a struct's padding are not the user's accesses") {
  const hf::Module module = hf::compile(R"(
    __global__ void three(float* out, const float* in) {
      asm("{ .reg .f32 a, b, c, d; ld.v4.f32 {a, b, c, d}, [%1]; add.f32 %0, a, c; }" : "=f"(*out) : "l"(in));
    }
    __global__ void half_of(double* x) { *(float*)x = 1; }
    __global__ void other_half(float* out, const double* x) { *out = ((const float*)x)[1]; })",
                                        {.name = "k.cu"});
  hf::GraphBuilder g;
  const auto out = g.device_buffer<float>(1);
  const auto t = g.scratch<double>(1);
  g.kernel(module.kernel("three"), {}, out, g.device_buffer<float>(3));
  g.kernel(module.kernel("half_of"), {}, t);
  g.kernel(module.kernel("other_half"), {}, out, t);
  CHECK(deeds_in(g) == Messages{});
  g.kernel(module.kernel("three"), {}, out, g.device_buffer<float>(2));
  CHECK(deeds_in(g) == Messages{"thread 0 of block 0 reads elements 0 to 2, at k.cu:3"});
}

TEST_CASE("params, windows and derived values count at their first values") {
  const hf::Kernel k = kernel_with("if (i < n) out[i] = in[i];");
  hf::GraphBuilder g;
  const auto x = g.device_buffer<float>(100);
  const auto y = g.device_buffer<float>(100);
  const auto n = g.param(10);
  int calls = 0;
  g.kernel(k, hf::cover(n), y.first(n), x, n);
  g.kernel(k, hf::cover(100), y, x.first(n + 1000), 100);  // a launch would refuse this
  g.kernel(k, hf::cover(100), y.first(n), x, hf::derive([&](int v) { return ++calls, v + 1; }, n));
  CHECK(test::contains(g.build().explain(), "the params' first values put a size out of range"));
  CHECK(calls == 0);
  CHECK(deeds_in(g) == Messages{"thread 10 of block 0 writes element 10, at k.cu:3"});
}

TEST_CASE("a mistake that one line makes many times is reported once") {
  const hf::Kernel k = kernel_with("out[i] = 1;", {"-lineinfo"});
  hf::GraphBuilder g;
  const auto x = g.device_buffer<float>(7);
  for (int i = 0; i < 1000; ++i) g.kernel(k, {.block = 8}, x, x, i);
  CHECK(deeds_in(g) == Messages{"thread 7 of block 0 writes element 7, at k.cu:3"});
}
