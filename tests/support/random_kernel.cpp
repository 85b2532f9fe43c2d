#include "support/random_kernel.hpp"

#include "core/text.hpp"

namespace test {
namespace {

using hf::detail::core::cat;
using Index = RandomKernel::Index;

template <class T>
T any_of(std::mt19937& random, std::initializer_list<T> choices) {
  return choices.begin()[random() % choices.size()];
}

const char* text_of(Index index) {
  return std::array{
      "i",
      "(i + 1) % n",
      "max(i - 2, 0)",
      "i * 3 % n",
      "n - 1 - i",
      "(i / block * block + block <= n ? i / block * block + block - 1 - i % block : i)",
      "i / block * block",
      "order[i] % n",
      "((i ^ 5) < n ? i ^ 5 : i)",
      "i >> 1",
      "(i / 24 * 24 + 24 <= n ? i / 24 * 24 + i % 4 * 6 + i % 24 / 4 : i)"}
      .at(static_cast<std::size_t>(index));
}

int value_of(Index index, int i, int block, int n) {
  const int start = i / block * block;
  return std::array{i,
                    (i + 1) % n,
                    std::max(i - 2, 0),
                    i * 3 % n,
                    n - 1 - i,
                    start + block <= n ? start + block - 1 - i % block : i,
                    start,
                    (i * 7 + 5) % n,
                    (i ^ 5) < n ? i ^ 5 : i,
                    i >> 1,
                    i / 24 * 24 + 24 <= n ? i / 24 * 24 + i % 4 * 6 + i % 24 / 4 : i}
      .at(static_cast<std::size_t>(index));
}

}  // namespace

RandomKernel::RandomKernel(std::mt19937& random, int number)
    : name(cat("k", number)), takes_struct(random() % 4 == 0) {
  using enum Index;
  const auto any_index = [&] {
    return random() % 2 == 0 ? own : static_cast<Index>(random() % static_cast<unsigned>(count));
  };
  indices = {any_of(random, {own, own, own, own, own, own, own, own, reversed, reversed_in_block,
                             flipped, transposed}),
             any_index(), any_index()};
  guard = static_cast<Guard>(random() % static_cast<unsigned>(Guard::count));
  if (guard == Guard::around)
    meeting = any_of(random, {Meeting::none, Meeting::barrier, Meeting::shuffle});
  if (guard == Guard::early_return && random() % 4 == 0) meeting = Meeting::uneven_barrier;

  const char* formula = any_of(
      random, {"x * factor + y", "x * factor - y * 0.3f", "x - x * y * y", "x * y",
               "x * 1e-20f * (y * 1e-20f) * 4", "x + y", "fmaxf(x, y) * 0.7f",
               "x * x - y * y + factor", "__fdividef(x, 2 + y * y) + y", "x > y ? sinf(x) : y",
               "rsqrtf(1 + x * x) * y", "float(double(x) * y - double(factor) * x)", "1.5f",
               "__expf(-x * x) - y", "x / (3 + y * y)", "x * weights[i & 3] + bias", "blend(x, y)",
               "float(sin(double(x))) + y", "float(pow(fabs(double(x)), 0.7))"});
  const bool asserts = random() % 6 == 0, chooses = random() % 6 == 0;
  const std::string load = cat(asserts ? "assert(i >= 0 && factor != 7), " : "",
                               chooses ? "x = (factor > 0 ? a : b)[" : "x = a[",
                               text_of(indices[1]), "], y = b[", text_of(indices[2]), "];");
  const std::string target = cat("out[", text_of(indices[0]), ']');
  const std::string store =
      any_of(random, {cat(target, " = ", formula, ';'), cat(target, " = ", formula, ';'),
                      cat(target, " = 0.5f * ", target, " + (", formula, ");"),
                      cat("if (x > y) ", target, " = ", formula, ';'),
                      cat("atomicAdd(&", target, ", ", formula, ");")});
  const char* qualifier = any_of(random, {"float*", "const float*", "const float* __restrict__"});
  std::string body;
  switch (guard) {
    case Guard::around:
      body = cat("if (i < n) ", load,
                 meeting == Meeting::barrier   ? "__shared__ float tile[1024]; tile[me] = x; "
                                                 "__syncthreads(); x = tile[block - 1 - me];"
                 : meeting == Meeting::shuffle ? "x += __shfl_xor_sync(~0u, y, 1);"
                                               : "",
                 "if (i < n) ", store);
      break;
    case Guard::early_return:
      body = cat("if (i >= n) return;", load,
                 meeting == Meeting::uneven_barrier ? "__syncthreads();" : "", store);
      break;
    case Guard::grid_stride:
      body = cat("for (; i < n; i += block * gridDim.x * gridDim.y) {", load, store, '}');
      break;
    default:
      body = cat("for (int last = min(n, (i *= 2) + 2); i < last; ++i) {", load, store, '}');
  }
  source = cat(
      "struct Size", number, " { float unused; int n; };\n__global__ void ", name, "(float* out, ",
      qualifier, " a, ", qualifier, " b, const int* order, ",
      takes_struct ? cat("Size", number, " size") : "int n", ", float factor) {\n",
      takes_struct ? "const int n = size.n;" : "",
      "const int block = blockDim.x * blockDim.y, me = threadIdx.y * blockDim.x + threadIdx.x;\n"
      "int i = (blockIdx.y * gridDim.x + blockIdx.x) * block + me;\nfloat x = 0, y = 0;\n",
      body, "\n}\n");
}

Ints RandomKernel::elements(std::size_t argument, int thread, int threads, int block, int n) const {
  Ints found;
  const int first = guard == Guard::in_pairs ? 2 * thread : thread;
  const int end = std::min(n, guard == Guard::grid_stride ? n
                              : guard == Guard::in_pairs  ? first + 2
                                                          : first + 1);
  for (int i = first; i < end; i += guard == Guard::grid_stride ? threads : 1)
    found.push_back(value_of(indices.at(argument), i, block, n));
  return found;
}

RandomShape::RandomShape(std::mt19937& random, const RandomKernel& kernel, int n) {
  block = any_of<dim3>(random,
                       {256,
                        256,
                        256,
                        256,
                        {32, 8},
                        64,
                        96,
                        1024,
                        kernel.meeting == RandomKernel::Meeting::shuffle ? dim3(32) : dim3(3, 2)});
  const unsigned size = block.x * block.y;
  const unsigned blocks = (static_cast<unsigned>(n) + size - 1) / size;
  grid = kernel.guard == RandomKernel::Guard::grid_stride && random() % 2 == 0
             ? dim3(1 + blocks / 3)
         : random() % 4 == 0 ? dim3((blocks + 2) / 3, 3)
                             : dim3(blocks);
}

}  // namespace test
