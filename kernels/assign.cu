// Small fills and copies in the form that fuses with other kernels: a block for each element. These
// are never launched as they stand.

extern "C" __global__ void holdfast_fill_4(unsigned* to, unsigned value) { to[blockIdx.x] = value; }
extern "C" __global__ void holdfast_fill_8(size_t* to, size_t value) { to[blockIdx.x] = value; }

extern "C" __global__ void holdfast_copy_4(unsigned* to, const unsigned* from) {
  to[blockIdx.x] = from[blockIdx.x];
}
extern "C" __global__ void holdfast_copy_8(size_t* to, const size_t* from) {
  to[blockIdx.x] = from[blockIdx.x];
}
