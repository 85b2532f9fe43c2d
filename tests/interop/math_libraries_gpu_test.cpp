#include <cublas_v2.h>
#include <cufft.h>

#include "support/gpu.hpp"

namespace {

std::shared_ptr<cublasContext> make_cublas() {
  cublasHandle_t handle = nullptr;
  REQUIRE(cublasCreate(&handle) == CUBLAS_STATUS_SUCCESS);
  return {handle, cublasDestroy};
}

cublasStatus_t multiply(cublasHandle_t handle, int n, float alpha, const float* a, const float* b,
                        float* c) {
  const float beta = 0;
  return cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &alpha, a, n, b, n, &beta, c, n);
}

}  // namespace

GPU_TEST("a callback captured after a 4096 x 4096 product runs after it, in each of 5 replays") {
  constexpr int n = 4096;
  constexpr std::size_t size = std::size_t{n} * n;
  cudaStream_t stream = nullptr;
  CUDA_OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  const auto cublas = make_cublas();
  const auto a = hf::DeviceMemory<float>::copy_of(std::vector(size, 0.5F));
  const auto c = hf::DeviceMemory<float>::allocate(size);
  const auto corner = hf::HostMemory<float>::allocate(1);
  std::vector<float> seen;
  cublasSetStream(cublas.get(), stream);
  const test::RawExec replay(test::capture(stream, [&] {
    CUDA_OK(cudaMemsetAsync(c.data(), 0, size * sizeof(float), stream));
    CHECK(multiply(cublas.get(), n, 1, a.data(), a.data(), c.data()) == CUBLAS_STATUS_SUCCESS);
    CUDA_OK(cudaMemcpyAsync(corner.data(), c.data() + size - 1, sizeof(float), cudaMemcpyDefault,
                            stream));
    hf::launch_host_func(stream,
                         [&seen, corner] { seen.push_back(std::exchange(*corner.data(), 0.0F)); });
  }));
  CHECK(seen.empty());
  replay.run(stream, 5);
  CHECK(seen == std::vector(5, n / 4.0F));
  CUDA_OK(cudaStreamDestroy(stream));
}

GPU_TEST("cuBLAS works as a node with or without a workspace, and follows its params") {
  constexpr int n = 64;
  constexpr std::size_t size = std::size_t{n} * n;
  for (const bool has_workspace : {false, true}) {
    hf::GraphBuilder g;
    const auto a = g.upload(std::vector(size, 2.0F));
    const auto c = g.device_buffer<float>(size);
    const auto workspace = g.scratch<char>(4 << 20);
    const auto alpha = g.param(1.0F);
    const auto product = [&](hf::GraphBuilder& builder) {
      builder.capture(
          [=, cublas = make_cublas()](cudaStream_t stream, const float* in, float* out, char* room,
                                      float scale) {
            cublasSetStream(cublas.get(), stream);
            if (has_workspace) cublasSetWorkspace(cublas.get(), room, workspace.size());
            return multiply(cublas.get(), n, scale, in, in, out);
          },
          a, c, workspace, alpha);
    };
    has_workspace ? void(g.repeat(2, product)) : product(g);
    hf::GraphExec exec = g.instantiate();
    for (const float scale : {1.0F, 0.5F}) {
      exec.set(alpha, scale);
      exec.run();
      CHECK(exec.read(c) == std::vector(size, 4 * n * scale));
    }
  }
}

GPU_TEST("cuFFT works as a node") {
  constexpr int n = 256;
  const std::shared_ptr<cufftHandle> plan(new cufftHandle, [](const cufftHandle* handle) {
    cufftDestroy(*handle);
    delete handle;
  });
  REQUIRE(cufftPlan1d(plan.get(), n, CUFFT_C2C, 1) == CUFFT_SUCCESS);
  std::vector<cufftComplex> wave(n);
  for (std::size_t i = 0; i < n; ++i) wave[i] = {i % 2 == 0 ? 1.0F : -1.0F, 0};
  hf::GraphBuilder g;
  const auto data = g.upload(wave);
  g.capture(
      [plan](cudaStream_t stream, cufftComplex* values) {
        cufftSetStream(*plan, stream);
        return cufftExecC2C(*plan, values, values, CUFFT_FORWARD);
      },
      data);
  hf::GraphExec exec = g.instantiate();
  exec.run();
  exec.run();
  const auto spectrum = exec.read(data);
  for (std::size_t i = 0; i < n; ++i) CHECK(spectrum[i].x == doctest::Approx(i == n / 2 ? n : 0));
}

GPU_TEST("a product stays right while its size grows and cuBLAS picks other kernels and clusters") {
  constexpr int rows = 2304;
  constexpr int depth = 768;
  constexpr std::size_t most_columns = 256;
  const auto cublas = make_cublas();
  cublasSetMathMode(cublas.get(), CUBLAS_TF32_TENSOR_OP_MATH);
  hf::GraphBuilder g;
  const auto columns = g.param(4);
  const auto c = g.device_buffer<float>(rows * most_columns);
  g.fill(c, 0.0F);
  g.capture(
      [=](cudaStream_t stream, const float* a, const float* b, float* out, char* room, int n) {
        const float one = 1;
        const float zero = 0;
        cublasSetStream(cublas.get(), stream);
        cublasSetWorkspace(cublas.get(), room, 32 << 20);
        return cublasSgemm(cublas.get(), CUBLAS_OP_T, CUBLAS_OP_N, rows, n, depth, &one, a, depth,
                           b, depth, &zero, out, rows);
      },
      g.device_buffer(std::vector(std::size_t{rows} * depth, 0.5F)),
      g.device_buffer(std::vector(most_columns * depth, 2.0F)), c, g.scratch<char>(32 << 20),
      columns);
  hf::GraphExec exec = g.instantiate();
  for (int n = 4; n <= int{most_columns}; n += 4) {
    exec.set(columns, n);
    exec.run();
    CHECK(std::ranges::count(exec.read(c), float{depth}) == rows * n);
  }
}

GPU_TEST("a capture of cuBLAS and cuFFT is imported, and follows a tie") {
  constexpr int n = 64;
  constexpr std::size_t size = std::size_t{n} * n;
  const auto cublas = make_cublas();
  cufftHandle plan = 0;
  REQUIRE(cufftPlan1d(&plan, size / 2, CUFFT_C2C, 1) == CUFFT_SUCCESS);
  const auto a = hf::DeviceMemory<float>::copy_of(std::vector(size, 1.0F));
  const auto c = hf::DeviceMemory<float>::allocate(size);
  const hf::Graph graph = hf::from_capture(
      [&](cudaStream_t stream) {
        cublasSetStream(cublas.get(), stream);
        cufftSetStream(plan, stream);
        CHECK(multiply(cublas.get(), n, 1, a.data(), a.data(), c.data()) == CUBLAS_STATUS_SUCCESS);
        auto* const values = reinterpret_cast<cufftComplex*>(c.data());
        CHECK(cufftExecC2C(plan, values, values, CUFFT_FORWARD) == CUFFT_SUCCESS);
      },
      {{"a", a}, {"c", c}});
  hf::GraphExec exec = graph.instantiate();
  exec.run();
  CHECK(exec.read(c)[0] == n * size / 2);
  exec.bind(graph.find<hf::DeviceBuffer<float>>("a"),
            hf::DeviceMemory<float>::copy_of(std::vector(size, 2.0F)));
  exec.run();
  CHECK(exec.read(c)[0] == size * n * 4 / 2);
  cufftDestroy(plan);
}
