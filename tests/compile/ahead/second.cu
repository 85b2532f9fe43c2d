struct Pair {
  float first;
  int second;
  __device__ void operator*=(int factor) { second *= factor; }
};

template <class T>
__global__ void scale(T* data, int factor) {
  data[threadIdx.x] *= factor;
}
