// Two hundred distinct kernels, step_100 to step_299.
#define TEN(each, n)                                                                      \
  each(n##0) each(n##1) each(n##2) each(n##3) each(n##4) each(n##5) each(n##6) each(n##7) \
      each(n##8) each(n##9)
#define HUNDRED(each, n)                                                                          \
  TEN(each, n##0)                                                                                 \
  TEN(each, n##1)                                                                                 \
  TEN(each, n##2) TEN(each, n##3) TEN(each, n##4) TEN(each, n##5) TEN(each, n##6) TEN(each, n##7) \
      TEN(each, n##8) TEN(each, n##9)
#define ALL(each) HUNDRED(each, 1) HUNDRED(each, 2)

// Each reads a neighbour, so that they stay a chain of kernels.
#define DEFINE(k)                                            \
  __global__ void step_##k(int* out, const int* in, int n) { \
    const int i = blockIdx.x * blockDim.x + threadIdx.x;     \
    if (i < n) out[i] = in[(i + in[0]) % n] + k;             \
  }
ALL(DEFINE)
