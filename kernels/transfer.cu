// Copies and fills as kernels. For small sizes these start sooner than CUDA's copy and memset
// nodes, and one launch serves many. src/lower/steps/transfer.hpp mirrors the structs.

struct Segment {
  unsigned char* to;
  const unsigned char* from;  // null for a fill
  size_t bytes;
  unsigned long long pattern;
};

template <int N>
struct Segments {
  Segment at[N];
};

// The host may have changed pinned memory since this GPU last read it, so loads bypass the caches.
template <class Word>
__device__ void move(const Segment& segment, size_t begin, size_t end, Word pattern) {
  const size_t threads = size_t{gridDim.x} * blockDim.x;
  auto* to = reinterpret_cast<Word*>(segment.to);
  const auto* from = reinterpret_cast<const Word*>(segment.from);
  for (size_t i = begin + blockIdx.x * blockDim.x + threadIdx.x; i < end; i += threads) {
    to[i] = from ? __ldcv(from + i) : pattern;
  }
}

// Row y of the grid serves segment y. The stride is a multiple of 8, so each thread always meets
// the same part of the pattern.
__device__ void transfer(const Segment& segment) {
  const size_t addresses =
      reinterpret_cast<size_t>(segment.to) | reinterpret_cast<size_t>(segment.from);
  const unsigned long long pattern = segment.pattern;
  size_t done = 0;
  if (addresses % 16 == 0) {
    move(segment, 0, segment.bytes / 16, ulonglong2{pattern, pattern});
    done = segment.bytes / 16 * 16;
  }
  if (addresses % 4 == 0) {
    move(segment, done / 4, segment.bytes / 4,
         static_cast<unsigned>(pattern >> (threadIdx.x % 2 * 32)));
    done = segment.bytes / 4 * 4;
  }
  move(segment, done, segment.bytes,
       static_cast<unsigned char>(pattern >> ((done + threadIdx.x) % 8 * 8)));
}

// Three sizes, because a launch costs more the more bytes its arguments have.
extern "C" __global__ void holdfast_transfer_1(const __grid_constant__ Segments<1> segments) {
  transfer(segments.at[0]);
}
extern "C" __global__ void holdfast_transfer_16(const __grid_constant__ Segments<16> segments) {
  transfer(segments.at[blockIdx.y]);
}
extern "C" __global__ void holdfast_transfer_120(const __grid_constant__ Segments<120> segments) {
  transfer(segments.at[blockIdx.y]);
}

struct Pattern {
  unsigned words[64];
};

// Fills with a value of any size: `near` if it fits there, else `far`.
extern "C" __global__ void holdfast_repeat(unsigned char* to, size_t bytes, size_t period,
                                           const __grid_constant__ Pattern near,
                                           const unsigned* far) {
  const unsigned* words = far ? far : near.words;
  const size_t threads = size_t{gridDim.x} * blockDim.x;
  const size_t first = blockIdx.x * size_t{blockDim.x} + threadIdx.x;
  if ((reinterpret_cast<size_t>(to) | period) % 4 == 0) {
    for (size_t i = first; i < bytes / 4; i += threads) {
      reinterpret_cast<unsigned*>(to)[i] = words[i % (period / 4)];
    }
  } else {
    for (size_t i = first; i < bytes; i += threads) {
      to[i] = reinterpret_cast<const unsigned char*>(words)[i % period];
    }
  }
}

// Takes the place of a disabled kernel in an overlapped chain, so that the chain keeps its order.
extern "C" __global__ void holdfast_nothing() {}

// Asks the host's polling thread to run `step`, and waits until it has.
extern "C" __global__ void holdfast_call_host(volatile unsigned long long* mailbox,
                                              unsigned long long step) {
  __threadfence_system();
  *mailbox = step;
  while (*mailbox != 0) {
  }
  __threadfence_system();
}
