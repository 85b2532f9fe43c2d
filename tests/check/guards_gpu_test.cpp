// Bad accesses, caught as they run.
#include "check/kernels.hpp"
#include "cuda/context.hpp"
#include "support/gpu.hpp"

namespace {

constexpr hf::InstantiateOptions checked{.check_bounds = true};

hf::Kernel kernel(std::string_view name) {
  static const hf::Module module = hf::compile(R"(
    #define I int(blockIdx.x * blockDim.x + threadIdx.x)
    __global__ void scatter(int* out, const int* at) { out[at[I]] = I + 1; }
    __global__ void count(int* bins, const int* at) { atomicAdd(bins + at[I], 1); }
    __global__ void unguarded(int* out, const int* in) { out[I] = in[I] + 1; }
    __global__ void cheat(const int* in) { const_cast<int*>(in)[I] = 1; }
    __global__ void wide(int* out, const int* in) { const int4 v = *(const int4*)in; *out = v.x + v.y + v.z + v.w; }
    __global__ void search(int* out, const int* in) { int i = 0; while (in[i] != 9) ++i; *out = i; }
    __global__ void count_down(int* x) { for (long j = 6; j != 7; j -= 2) x[j] = j + 1; }
    __device__ __noinline__ int fetch(const int* from, long i) { return from[i]; }
    __global__ void search_by_calls(int* out, const int* in) { long i = 0; while (fetch(in, i) != 9) ++i; *out = i; }
    __global__ void in_place(int* out, const int* in) { if (out != in) out[I] = in[I]; else out[I] = 2 * in[I]; }
    __global__ void three(int* out, const int* in) { asm("{ .reg .b32 a, b, c, d; ld.v4.b32 {a, b, c, d}, [%1]; add.s32 a, a, b; add.s32 %0, a, c; }" : "=r"(*out) : "l"(in)); }
    __global__ void one_byte(char* p) { atomicAdd((int*)(size_t(p) & ~size_t{3}), 1 << size_t(p) % 4 * 8); }
    struct Span { int* data; int size; };
    __global__ void last_of(Span span) { span.data[span.size] = 1; }
    __global__ void heavy(double* x) {
      double v[40];
      for (int j = 0; j < 40; ++j) v[j] = x[j * 1024 + I];
      __syncthreads();
      for (int j = 0; j < 40; ++j) x[j * 1024 + I] = v[39 - j] + 1;
    })",
                                               {.name = "bad.cu"});
  return module.kernel(name);
}

void check_fault(hf::GraphExec& exec, std::initializer_list<std::string_view> parts,
                 std::source_location where = std::source_location::current()) {
  test::refuses<hf::AccessError>([&] { exec.run(); }, parts, where);
}

}  // namespace

GPU_TEST("a bad store is skipped and reported, and the exec launches again") {
  hf::GraphBuilder g;
  const auto all = g.device_buffer<int>(8).named("all");
  const auto at = g.device_buffer(Ints{0, 5, -1, 3});
  g.kernel(kernel("scatter"), {.grid = 2, .block = 2}, all.slice(2, 4), at);
  hf::GraphExec exec = g.instantiate(checked);
  check_fault(exec, {"kernel scatter(int*, const int*), argument 1 (\"all[2:6]\", 4 ints):\n"
                     "  thread 1 of block 0 writes element 5, at bad.cu:3"});
  CHECK(exec.read(all) == Ints{0, 0, 1, 0, 0, 4, 0, 0});
  exec.write(at, Ints{3, 2, 1, 0});
  exec.run();
  CHECK(exec.read(all) == Ints{0, 0, 4, 3, 2, 1, 0, 0});
}

GPU_TEST("a bad load gives 0, however its address came about") {
  for (const char* flag : {"-DUSUAL", "-G"}) {
    const hf::Module module = hf::compile(test::guarded_source, {.flags = {flag}});
    for (const std::string name : test::guarded_kernels) {
      if (name == "asynchronous" && hf::detail::cuda::current_architecture() < 80) continue;
      INFO(name, ' ', std::string(flag));
      hf::GraphBuilder g;
      const auto out = g.device_buffer<int>(1);
      const auto at = g.device_buffer(Ints{2});
      g.kernel(module.kernel(name), {}, out, g.device_buffer(Ints{10, 11, 12, 13, 14}).slice(0, 4),
               at);
      hf::GraphExec exec = g.instantiate(checked);
      exec.run();
      CHECK(exec.read(out) == Ints{12});
      if (test::contains(g.build().explain(checked), "can hide pointers")) {
        // A register with a variable's name is taken for either.
        CHECK((std::string(flag) == "-G" || name == "shadowing"));
        continue;
      }
      exec.write(at, Ints{4});
      check_fault(exec, {"thread 0 of block 0 reads ",
                         name.ends_with("variable") ? "bytes 16 to 19" : "element 4"});
      CHECK(exec.read(out) == Ints{0});
    }
  }
}

GPU_TEST("what was proved is met in the same words, from the lowest of many threads") {
  hf::GraphBuilder g;
  g.kernel(kernel("unguarded"), {.grid = 4000, .block = 256}, g.device_buffer<int>(1 << 20),
           g.device_buffer<int>(1000));
  g.host([] {});  // a barrier
  g.kernel(kernel("cheat"), {}, g.device_buffer<int>(1));
  const hf::Graph graph = g.build();
  hf::GraphExec exec = graph.instantiate(checked);
  for (int i = 0; i < 5; ++i) check_fault(exec, {graph.check().at(0).message});
}

GPU_TEST("atomics, read-only arguments, alignment and endless searches are guarded") {
  hf::GraphBuilder g;
  const auto x = g.device_buffer(Ints{1, 2, 3, 4, 5, 6, 7, 8});
  const auto out = g.device_buffer<int>(1);
  std::string expected;
  SUBCASE("an atomic") {
    g.kernel(kernel("count"), {}, out, x);
    expected = "writes element 1, at bad.cu:4";
  }
  SUBCASE("const") {
    g.kernel(kernel("cheat"), {.block = 8}, x);
    expected = "writes element 0, which the node may only read";
  }
  SUBCASE("alignment") {
    g.kernel(kernel("wide"), {}, out, x.slice(1, 4));
    expected = "reads elements 0 to 3 at an address that is not a multiple of 16";
  }
  SUBCASE("a search") {
    g.kernel(kernel("search"), {}, out, x);
    expected = "reads element 8";
  }
  SUBCASE("a search through a function") {
    g.kernel(kernel("search_by_calls"), {}, out, x);
    expected = "reads element 8";
  }
  SUBCASE("a loop that never ends") {
    g.kernel(kernel("count_down"), {}, x);
    expected = "writes element -2";
  }
  SUBCASE("a pointer in a derived struct") {
    struct Span {
      int* data;
      int size;
    };
    g.kernel(kernel("last_of"), {}, hf::derive([](int* all) { return Span{all, 8}; }, x));
    expected = "nearest to a buffer that it names";
  }
  hf::GraphExec exec = g.instantiate(checked);
  check_fault(exec, {expected});
  CHECK(exec.read(x) == Ints{1, 2, 3, 4, 5, 6, 7, 8});
}

GPU_TEST("guards pass what only looks wrong") {
  hf::GraphBuilder g;
  const auto x = g.device_buffer(Ints{1, 2, 3, 4});
  const auto out = g.device_buffer<int>(2);
  const auto bytes = g.device_buffer<char>(4);
  g.kernel(kernel("in_place"), {.block = 4}, x, x);
  g.kernel(kernel("three"), {}, out.slice(0, 1), x.slice(0, 3));
  g.kernel(kernel("wide"), {}, out.slice(1, 1), x.slice(0, 2))
      .reads(x.slice(0, 2))
      .reads(x.slice(2, 2));
  g.kernel(kernel("one_byte"), {}, bytes.slice(1, 1));
  CHECK(g.build().check().empty());
  hf::GraphExec exec = g.instantiate(checked);
  exec.run();
  CHECK(exec.read(out) == Ints{12, 20});
  CHECK(exec.read(bytes) == std::vector<char>{0, 1, 0, 0});
}

GPU_TEST("guards follow set, windows and bind") {
  hf::GraphBuilder g;
  const auto n = g.param(8);
  const auto in = g.port<int>("port of 8", 8);
  const auto out = g.device_buffer<int>(8);
  g.kernel(kernel("unguarded"), {.block = 8}, out.first(n), in);
  hf::GraphExec exec = g.instantiate(checked);
  for (const int value : {1, 2}) {
    exec.bind(in, hf::DeviceMemory<int>::copy_of(Ints(8, value)));
    exec.run();
    CHECK(exec.read(out) == Ints(8, value + 1));
  }
  exec.bind(in, hf::DeviceMemory<int>::copy_of(Ints(8, 0)));
  exec.set(n, 6);
  check_fault(exec, {"6 ints", "thread 6 of block 0 writes element 6"});
  CHECK(exec.read(out) == Ints{1, 1, 1, 1, 1, 1, 3, 3});
  exec.set(n, 8);
  CHECK_NOTHROW(exec.run());
}

GPU_TEST("a fault belongs to its launch, in a loop too, and is never lost") {
  test::Unwaited unwaited;
  const hf::Stream stream;
  hf::GraphBuilder g;
  const auto n = g.param(4);
  const auto x = g.device_buffer<int>(4);
  g.repeat(
      3, [&](hf::GraphBuilder& body) { body.kernel(test::kernel("add"), {.block = 8}, x, 1, n); });
  {
    hf::GraphExec exec = g.instantiate(checked);
    std::vector<hf::Launch> launches;
    for (const int count : {4, 5, 4}) {
      exec.set(n, count);
      launches.push_back(exec.launch(stream));
    }
    CHECK_NOTHROW(launches[2].wait());
    CHECK_NOTHROW(launches[0].wait());
    CHECK_THROWS_AS(launches[1].wait(), hf::AccessError);
    CHECK(exec.read(x) == Ints(4, 9));

    exec.set(n, 5);
    CHECK_THROWS_AS(std::ignore = exec.profile(), hf::AccessError);
    test::RawExec(test::capture(stream, [&] { exec.launch(stream); })).run(stream);
    CHECK_THROWS_AS(exec.wait(), hf::AccessError);
    exec.launch(stream);
  }
  hf::drain();
  CHECK(test::eventually([&] { return unwaited.messages().size() == 1; }));
}

GPU_TEST("a full block still fits with guards") {
  hf::GraphBuilder g;
  const auto x = g.device_buffer<double>(std::size_t{40} * 1024);
  g.kernel(kernel("heavy"), {.grid = 2, .block = 512}, x);
  hf::GraphExec exec = g.instantiate(checked);
  exec.run();
  CHECK(exec.read(x) == std::vector(x.size(), 1.0));
}

GPU_TEST("shared memory and local arrays are guarded too") {
  for (const char* flag : {"-DUSUAL", "-G"}) {
    const hf::Module module = hf::compile(R"(
      __global__ void fixed(int* out, const int* at) { __shared__ int tile[4], next[4]; tile[threadIdx.x] = 7; next[threadIdx.x] = 8; __syncthreads(); out[threadIdx.x] = tile[*at] + next[0] - 8; }
      __global__ void dynamic(int* out, const int* at) { extern __shared__ int room[]; room[threadIdx.x] = 7; __syncthreads(); out[threadIdx.x] = room[*at]; }
      __global__ void local(int* out, const int* at) { int own[4]; for (int i = 0; i < 4; ++i) own[i] = 7 + out[4 + i]; out[threadIdx.x] = own[*at]; })",
                                          {.name = "chip.cu", .flags = {flag}});
    for (const auto& [name, words] :
         {std::pair{
              "fixed",
              "shared memory (\"tile\", 16 bytes):\n  thread 0 of block 0 reads bytes 400 to 403"},
          {"dynamic", "dynamic shared memory (\"room\", 16 bytes)"},
          {"local", "reads outside its local arrays, at chip.cu:4"}}) {
      hf::GraphBuilder g;
      const auto out = g.device_buffer<int>(8), at = g.device_buffer(Ints{3});
      g.kernel(module.kernel(name), {.block = 4, .shared_bytes = 16}, out, at);
      hf::GraphExec exec = g.instantiate(checked);
      exec.run();
      CHECK(exec.read(out.first(4)) == Ints(4, 7));
      exec.write(at, Ints{100});
      check_fault(exec, {words});
      CHECK(exec.read(out.first(4)) == Ints(4, 0));
    }
  }
}
