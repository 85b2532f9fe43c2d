// Two hundred distinct kernels, step_100 to step_299.
// clang-format off
#define FIVE(f, n, a, b, c, d, e) f(n##a) f(n##b) f(n##c) f(n##d) f(n##e)
#define TEN(f, n) FIVE(f, n, 0, 1, 2, 3, 4) FIVE(f, n, 5, 6, 7, 8, 9)
#define FIFTY(f, n, a, b, c, d, e) TEN(f, n##a) TEN(f, n##b) TEN(f, n##c) TEN(f, n##d) TEN(f, n##e)
#define HUNDRED(f, n) FIFTY(f, n, 0, 1, 2, 3, 4) FIFTY(f, n, 5, 6, 7, 8, 9)
#define ALL(f) HUNDRED(f, 1) HUNDRED(f, 2)
// clang-format on

// An index that comes from data keeps them a chain of separate kernels.
#define DEFINE(k)                                            \
  __global__ void step_##k(int* out, const int* in, int n) { \
    const int i = blockIdx.x * blockDim.x + threadIdx.x;     \
    if (i < n) out[i] = in[(i + in[0]) % n] + k;             \
  }
ALL(DEFINE)
