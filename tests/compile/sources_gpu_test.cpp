// Code runs alike wherever it came from.
#include "ahead_of_time.hpp"
#include "cuda/driver.hpp"
#include "support/gpu.hpp"
#include "support/toolkit.hpp"

using test::refuses;

namespace {

constexpr const char* source = R"(
  __constant__ int step;
  __managed__ int total;
  extern "C" __global__ void add(int* x, int n) { x[threadIdx.x] += n; }
  static __global__ void local(int* x) { total += x[threadIdx.x] *= step; }
  namespace { __global__ void hidden(int* x) { ++*x; } })";

std::string built(const std::string& flags, const char* text = source) {
  return test::nvcc(flags + " -arch=sm_" + std::to_string(hf::detail::cuda::current_architecture()),
                    text);
}

int result_of(const hf::Kernel& kernel, const hf::Shape& shape = {}) {
  hf::GraphBuilder g;
  const auto x = g.device_buffer<int>(1);
  g.kernel(kernel, shape, x);
  hf::GraphExec exec = g.instantiate();
  exec.run();
  return exec.read(x)[0];
}

}  // namespace

GPU_TEST("kernels and variables work from NVRTC, nvcc, PTX, cubins and fatbins") {
  int number = 0;
  for (const hf::Module& module :
       {hf::compile(source), hf::compile(source, {.compiler = hf::Compiler::nvcc}),
        hf::compile(source, {.architecture = "sm_80", .compiler = hf::Compiler::nvcc}),
        hf::compile(source, {.flags = {"-rdc=true"}, .compiler = hf::Compiler::nvcc}),
        hf::load(built("-ptx")), hf::load(built("-ptx -G")), hf::load(built("-cubin")),
        hf::load(built("-fatbin -Xfatbin -compress-all")),
        hf::load(test::nvcc("-fatbin -arch=sm_75", source))}) {
    ++number;
    CAPTURE(number);
    hf::GraphBuilder g;
    const auto x = g.upload({1});
    g.fill(module.global<int>("step"), 3);
    g.fill(module.global<int>("total"), 100);
    for (int i = 0; i < 2; ++i) g.kernel(module.kernel<int*, int>("add"), {}, x, 2);
    g.kernel(module.kernel("hidden"), {}, x);
    g.kernel(module.kernel("local"), {}, x);
    for (const auto& options : test::both_ways) {
      hf::GraphExec exec = g.instantiate(options);
      exec.run();
      CHECK(exec.read(x) == Ints{18});
      CHECK(exec.read(module.global<int>("total")) == Ints{118});
    }
  }
}

GPU_TEST("kernels built ahead of time run, with their macros as text") {
  const hf::Module module = ahead_of_time();
  const std::string greeting = "it's $(here), `now`";
  hf::GraphBuilder g;
  const auto text = g.device_buffer<char>(greeting.size());
  const auto number = g.upload({7U});
  g.fill(module.global<float>("weights"), 5);
  g.kernel(module.kernel("greet"), {.block = text.size()}, text);
  g.kernel(module.kernel("scale<unsigned>"), {}, number, 6);
  hf::GraphExec exec = g.instantiate();
  exec.run();
  CHECK(std::ranges::equal(exec.read(text), greeting));
  CHECK(exec.read(number)[0] == 42);
  CHECK(exec.read(ahead_of_time().global<int>("calls")) == Ints{5});
}

GPU_TEST("linked modules call each other, and a kernel can launch a kernel") {
  const hf::CompileOptions options{.flags = {"-rdc=true"}};
  const hf::Module user = hf::compile(
      "__device__ int elsewhere(); __global__ void k(int* p) { *p = elsewhere(); }", options);
  refuses<hf::CompileError>([&] { return result_of(user.kernel("k")); }, {"elsewhere"});
  const char* const definition =
      "__device__ int base = 5; __device__ int elsewhere() { return ++base; }";
  for (const hf::Module& library :
       {hf::compile(definition, options), hf::load(built("-ptx -rdc=true", definition))})
    CHECK(result_of(hf::link({user, library}).kernel("k")) == 6);

  const char* const nested =
      "__global__ void child(int* p) { atomicAdd(p, 1); } __global__ void parent(int* p) { "
      "child<<<2, 3>>>(p); }";
  for (const hf::Module& module :
       {hf::compile(nested, options), hf::load(built("-ptx -rdc=true", nested)),
        hf::link({hf::compile(nested, options)})})
    CHECK(result_of(module.kernel("parent")) == 6);
}

GPU_TEST("code for another GPU is refused at instantiate") {
  const int gpu = hf::detail::cuda::current_architecture();
  const std::string other = gpu / 10 == 8 ? "sm_90" : "sm_80";
  const hf::Kernel kernel = hf::load(test::nvcc("-cubin -arch=" + other, source)).kernel("hidden");
  refuses([&] { return result_of(kernel); }, {other, "sm_" + std::to_string(gpu)});
}

GPU_TEST("an adopted kernel is checked, named and kept loaded") {
  const std::string cubin =
      built("-cubin", R"(extern "C" __global__ void count(int* p) { atomicAdd(p, 1); })");
  cudaLibrary_t library = nullptr;
  cudaKernel_t handle = nullptr;
  CUDA_OK(cudaLibraryLoadData(&library, cubin.data(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  CUDA_OK(cudaLibraryGetKernel(&handle, library, "count"));
  std::shared_ptr<void> owner(library, cudaLibraryUnload);
  const std::weak_ptr<void> watch = owner;
  refuses([&] { return hf::Kernel::adopt<int>(owner, handle); }, {"count", "8 bytes"});
  {
    const hf::Kernel kernel = hf::Kernel::adopt<int*>(std::move(owner), handle);
    CHECK(kernel.name() == "count");
    const int blocks = kernel.max_blocks(256);
    CHECK(kernel.max_blocks({16, 16}, 64U << 10U) < blocks);
    CHECK(result_of(kernel, {.grid = blocks, .block = 256, .cooperative = true}) == blocks * 256);
    refuses(
        [&] { return result_of(kernel, {.grid = blocks + 1, .block = 256, .cooperative = true}); },
        {"must fit"});
  }
  CHECK(test::eventually([&] { return watch.expired(); }));
}
