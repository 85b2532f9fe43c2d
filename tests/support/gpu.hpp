// What tests on a GPU use.
#pragma once

#include <cstdio>
#include <mutex>

#include "support/test.hpp"

#define GPU_TEST(name) \
  TEST_CASE((name) * doctest::test_suite("gpu") * doctest::skip(!test::has_gpu()))
#define CUDA_OK(...) REQUIRE_EQ(std::string(cudaGetErrorName(__VA_ARGS__)), "cudaSuccess")

namespace test {

bool has_gpu();

template <class Function>
Function driver_function(const char* name, unsigned version) {
  void* address = nullptr;
  CUDA_OK(cudaGetDriverEntryPointByVersion(name, &address, version, cudaEnableDefault, nullptr));
  return reinterpret_cast<Function>(address);
}

/// Both ways to instantiate, which must agree.
inline const hf::InstantiateOptions both_ways[] = {{.optimize = true}, {.optimize = false}};

/// Holds a stream up with a kernel until it is opened, so that "in flight" does not depend on
/// timing. It gives up after some seconds, which tells that something waited for the GPU.
class Gate {
 public:
  Gate();
  Gate(const Gate&) = delete;
  Gate& operator=(const Gate&) = delete;
  ~Gate();

  void hold(cudaStream_t stream);
  /// Opens the gate, and checks that it had held until now.
  void open();

 private:
  hf::HostMemory<int> state_;
  hf::GraphExec exec_;
};

/// A raw graph and an instantiation of it.
class RawExec {
 public:
  explicit RawExec(cudaGraph_t graph, bool owns_graph = true);
  RawExec(const RawExec&) = delete;
  RawExec& operator=(const RawExec&) = delete;
  ~RawExec();
  void run(cudaStream_t stream, int times = 1) const;
  [[nodiscard]] cudaGraphExec_t get() const { return exec_; }

 private:
  cudaGraphExec_t exec_ = nullptr;
};

cudaGraph_t capture(cudaStream_t stream, const std::function<void()>& work,
                    cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal);

/// A driver context of the test's own, current while this lives.
class OwnContext {
 public:
  OwnContext();
  OwnContext(const OwnContext&) = delete;
  OwnContext& operator=(const OwnContext&) = delete;
  ~OwnContext();

 private:
  void* context_ = nullptr;
};
void* current_context();

/// What is printed to `stream` meanwhile.
std::string output_of(const std::function<void()>& work, std::FILE* stream = stdout);

/// Collects what goes to the error handler while it lives.
class Unwaited {
 public:
  Unwaited();
  Unwaited(const Unwaited&) = delete;
  Unwaited& operator=(const Unwaited&) = delete;
  ~Unwaited();
  std::vector<std::string> messages();

 private:
  std::mutex mutex_;
  std::vector<std::string> messages_;
};

Ints to_host(const hf::DeviceMemory<int>& memory);

/// How often an exec has been lowered and instantiated.
std::size_t lowerings(const hf::GraphExec& exec);

}  // namespace test
