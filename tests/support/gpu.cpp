#include "support/gpu.hpp"

#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "exec/exec.hpp"

namespace test {
namespace {

constexpr const char* shared_kernels = R"(
  __device__ int index() { return blockIdx.x * blockDim.x + threadIdx.x; }
  __global__ void add(int* data, int value, int n) { if (index() < n) data[index()] += value; }
  __global__ void assign(int* out, const int* in, int n) { if (index() < n) out[index()] = in[index()]; }
  __global__ void look(const int*) {}
  __global__ void touch(int*) {}
  __global__ void nothing() {}
  __global__ void append(int* log, int value) { log[++log[0]] = value; }
  __global__ void append_from(int* log, const int* value) { log[++log[0]] = *value; }
  __global__ void less_than(int* flag, const int* value, int limit) { *flag = *value < limit; }
  __global__ void count_threads(int* count) { atomicAdd(count, 1); }
  __global__ void crash() { __trap(); }
  __global__ void gate(volatile int* state) {
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %globaltimer;" : "=l"(start));
    do {
      asm volatile("mov.u64 %0, %globaltimer;" : "=l"(now));
    } while (state[0] == 0 && now - start < 8'000'000'000);
    state[1] = state[0] == 0;
  }
)";

}  // namespace

hf::Kernel kernel(std::string_view name) {
  static const hf::Module module = hf::compile(shared_kernels, {.name = "test kernels"});
  return module.kernel(name);
}

void check_message(const std::string& message, std::initializer_list<std::string_view> parts,
                   std::source_location where) {
  const std::string_view path = where.file_name();
  INFO("at line ", where.line(), " the message is: ", message);
  CHECK(message.starts_with(std::string(path.substr(path.rfind('/') + 1)) + ':'));
  for (const std::string_view part : parts)
    CHECK_MESSAGE(contains(message, part), "missing: ", std::string(part));
}

bool eventually(const std::function<bool()>& condition) {
  for (int tries = 0; tries < 10'000 && !condition(); ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return condition();
}

bool Lifetime::is_released_soon(int count) const {
  return eventually([&] { return releases() == count; });
}

std::size_t setting(const char* name, std::size_t otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::stoul(value) : otherwise;
}

bool has_gpu() {
  int count = 0;
  return cudaGetDeviceCount(&count) == cudaSuccess && count > 0;
}

Gate::Gate() : state_(hf::HostMemory<int>::allocate(2)) {
  hf::GraphBuilder g;
  g.kernel(kernel("gate"), {}, hf::derive([](int* state) { return state; }, state_));
  exec_ = g.instantiate();
}

Gate::~Gate() {
  std::atomic_ref(*state_.data()) = 1;
  try {
    exec_.wait();
  } catch (const hf::Error&) {  // NOLINT(bugprone-empty-catch): some tests end in a device fault
  }
}

void Gate::hold(cudaStream_t stream) { exec_.launch(stream); }

void Gate::open() {
  CHECK_MESSAGE(std::atomic_ref(state_.data()[1]) == 0, "something waited for the GPU");
  std::atomic_ref(*state_.data()) = 1;
}

RawExec::RawExec(cudaGraph_t graph, bool owns_graph) {
  CUDA_OK(cudaGraphInstantiate(&exec_, graph, 0));
  if (owns_graph) CUDA_OK(cudaGraphDestroy(graph));
}

RawExec::~RawExec() { cudaGraphExecDestroy(exec_); }

void RawExec::run(cudaStream_t stream, int times) const {
  for (int i = 0; i < times; ++i) CUDA_OK(cudaGraphLaunch(exec_, stream));
  CUDA_OK(cudaStreamSynchronize(stream));
}

cudaGraph_t capture(cudaStream_t stream, const std::function<void()>& work,
                    cudaStreamCaptureMode mode) {
  CUDA_OK(cudaStreamBeginCapture(stream, mode));
  work();
  cudaGraph_t graph = nullptr;
  CUDA_OK(cudaStreamEndCapture(stream, &graph));
  return graph;
}

OwnContext::OwnContext() {
  const auto create = driver_function<CUresult (*)(void**, unsigned, int)>("cuCtxCreate", 3020);
  REQUIRE(create(&context_, 0, 0) == CUDA_SUCCESS);
}

OwnContext::~OwnContext() {
  hf::drain();
  CHECK(driver_function<CUresult (*)(void*)>("cuCtxDestroy", 12000)(context_) == CUDA_SUCCESS);
}

void* current_context() {
  CUcontext context = nullptr;
  REQUIRE(hf::detail::cuda::driver().get_context(&context) == CUDA_SUCCESS);
  return context;
}

std::string output_of(const std::function<void()>& work, std::FILE* stream) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::tmpfile(), &std::fclose);
  std::fflush(stream);
  const int saved = dup(fileno(stream));
  dup2(fileno(file.get()), fileno(stream));
  {
    const auto restore = gsl::finally([&] {
      std::fflush(stream);
      dup2(saved, fileno(stream));
      close(saved);
    });
    work();
  }
  std::string text(4096, '\0');
  text.resize(static_cast<std::size_t>(pread(fileno(file.get()), text.data(), text.size(), 0)));
  return text;
}

Unwaited::Unwaited() {
  hf::set_error_handler([this](const std::exception_ptr& error) {
    try {
      std::rethrow_exception(error);
    } catch (const std::exception& known) {
      const std::lock_guard lock(mutex_);
      messages_.emplace_back(known.what());
    }
  });
}

Unwaited::~Unwaited() { hf::set_error_handler({}); }

std::vector<std::string> Unwaited::messages() {
  const std::lock_guard lock(mutex_);
  return messages_;
}

Ints to_host(const hf::DeviceMemory<int>& memory) {
  Ints values(memory.size());
  CUDA_OK(cudaMemcpy(values.data(), memory.data(), values.size() * sizeof(int),
                     cudaMemcpyDeviceToHost));
  return values;
}

std::size_t lowerings(const hf::GraphExec& exec) {
  return hf::detail::Internals::inside(exec)->lowerings();
}

}  // namespace test
