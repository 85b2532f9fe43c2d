import os

import holdfast as hf
import pytest

KERNELS = """
#include <cuda_fp16.h>
struct Affine { float scale; int shift; };
__device__ int counter[2];
__global__ void scale(float* x, float a) { x[threadIdx.x] *= a; }
__global__ void saxpy(float a, const float* x, float* y, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}
__global__ void affine(float* x, Affine f) { x[threadIdx.x] = x[threadIdx.x] * f.scale + f.shift; }
__global__ void halve(__half* x, __half by) { x[threadIdx.x] *= by; }
__global__ void count_down(int* left, int* turns) { --*left, ++*turns; }
__global__ void tally() { ++counter[1]; }
__global__ void spin(long long cycles) { for (auto end = clock64() + cycles; clock64() < end;) {} }
"""


@pytest.fixture(scope="session")
def module():
    return hf.compile(KERNELS)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        try:
            hf.Stream()
        except hf.CudaError as error:
            is_required = os.environ.get("HOLDFAST_REQUIRE_GPU") == "1"
            (pytest.fail if is_required else pytest.skip)(f"no GPU: {error}")


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")
