// Code that nvcc compiled gives the same bits when it is imported, whatever its flags were.
#include "core/overloaded.hpp"
#include "core/parallel.hpp"
#include "import/compiled_in.hpp"
#include "support/gpu.hpp"
#include "support/random_chain.hpp"
#include "support/raw_program.hpp"
#include "support/toolkit.hpp"

namespace import = hf::detail::import;

namespace {

/// The first has only PTX for a new GPU, so the driver assembles it.
constexpr std::array flag_sets{"",
                               "-arch=sm_90",
                               "-arch=sm_90 --use_fast_math -cudart static",
                               "-arch=sm_90 -rdc=true",
                               "-arch=sm_90 --fmad=false -Xfatbin -compress-all",
                               "-arch=sm_90 -lineinfo -Xptxas -O1",
                               "-arch=sm_80 -ftz=true",
                               "-arch=sm_90 -G"};

using Launch = cudaError_t(const char*, dim3, dim3, void**, cudaStream_t);

std::string with_launcher(const test::RandomKernels& kernels) {
  std::string source = "#include <cassert>\n#include <cstring>\n" + kernels.source + R"(
    #define TRY(k) if (!strcmp(name, #k)) return cudaLaunchKernel((void*)k, grid, block, all, 0, s);
    extern "C" cudaError_t launch(const char* name, dim3 grid, dim3 block, void** all, cudaStream_t s) {
      TRY(through_struct) TRY(sums) TRY(by_columns) TRY(squash))";
  for (const test::RandomKernel& kernel : kernels.all) source += " TRY(" + kernel.name + ")";
  return source + " return cudaErrorInvalidValue; }";
}

void enqueue(test::RawProgram& program, Launch* launch, cudaStream_t stream) {
  for (import::RawNode& node : program.raw.nodes) {
    hf::detail::core::match(
        node.is,
        [&](import::RawKernel& one) {
          std::vector<void*> all;
          for (std::string& argument : one.arguments) all.push_back(argument.data());
          const auto &grid = one.shape.grid, &block = one.shape.block;
          CUDA_OK(launch(one.kernel->name.c_str(), {grid[0], grid[1]}, {block[0], block[1]},
                         all.data(), stream));
        },
        [&](import::RawCopy& one) {
          CUDA_OK(cudaMemcpyAsync(std::bit_cast<void*>(one.to), std::bit_cast<void*>(one.from),
                                  one.rectangle.width, cudaMemcpyDefault, stream));
        },
        [&](import::RawFill& one) {
          CUDA_OK(cudaMemsetAsync(std::bit_cast<void*>(one.to), 0x3E, one.count * 4, stream));
        },
        [](auto&) {});
  }
}

/// Whether it had a fused kernel. Its arrays are carved from one allocation, or have their own.
bool check_chain(const test::RandomChain& chain, Launch* launch, unsigned seed) {
  std::vector<std::pair<hf::DeviceMemory<char>, std::string>> arrays;
  auto pool =
      hf::DeviceMemory<char>::allocate(6 * sizeof(float) * static_cast<std::size_t>(chain.n + 256));
  test::RawProgram program(chain.graph, [&](test::RawProgram&, const std::string& bytes) {
    arrays.emplace_back(seed % 2 == 0 ? hf::DeviceMemory<char>::allocate(bytes.size())
                                      : pool.slice(0, bytes.size()),
                        bytes);
    pool = pool.slice(bytes.size(), pool.size() - bytes.size());
    return std::bit_cast<test::Address>(arrays.back().first.data());
  });
  if (program.raw.nodes.empty()) return false;
  const hf::Stream stream;
  const auto bits_after = [&](const std::function<void()>& work) {
    std::vector<std::string> all;
    for (const auto& [memory, bytes] : arrays)
      CUDA_OK(
          cudaMemcpyAsync(memory.data(), bytes.data(), bytes.size(), cudaMemcpyDefault, stream));
    work();
    for (const auto& [memory, bytes] : arrays)
      CUDA_OK(cudaMemcpyAsync(all.emplace_back(bytes).data(), memory.data(), bytes.size(),
                              cudaMemcpyDefault, stream));
    CUDA_OK(cudaStreamSynchronize(stream));
    return all;
  };
  const auto expected = bits_after([&] { enqueue(program, launch, stream); });
  const hf::Graph graph =
      hf::from_capture([&](cudaStream_t own) { enqueue(program, launch, own); });
  hf::GraphExec exec = graph.instantiate();
  const bool same = bits_after([&] { exec.launch(stream); }) == expected;
  CHECK_MESSAGE(same, "seed ", seed);
  return test::has_fused_kernel(graph);
}

}  // namespace

GPU_TEST("kernels of one name are told apart, and read their own module's constants") {
  for (const char* flags : std::span(flag_sets).first(5)) {
    CAPTURE(std::string(flags));
    const test::Library library(flags, test::two_files);
    const auto x = hf::DeviceMemory<float>::allocate(128);
    const auto work = [&](cudaStream_t stream) {
      CUDA_OK(cudaMemsetAsync(x.data(), 0x3F, 128 * sizeof(float), stream));
      for (const char* name : {"launch_first", "launch_second", "launch_first"})
        library.get<void(float*, cudaStream_t)>(name)(x.data(), stream);
    };
    const auto result = [&] {
      std::vector<float> values(128);
      CUDA_OK(cudaMemcpy(values.data(), x.data(), 128 * sizeof(float), cudaMemcpyDefault));
      return values;
    };
    const hf::Graph graph = hf::from_capture(work);
    CHECK_MESSAGE(test::optimized(graph).schedules[0].size() <= 5, graph.explain());
    hf::GraphExec exec = graph.instantiate();
    for (const float factor : {0.3F, -1.7F}) {
      library.get<void(float)>("set_factor")(factor);
      work(nullptr);
      const std::vector<float> expected = result();
      CUDA_OK(cudaMemset(x.data(), 0, 128 * sizeof(float)));
      CUDA_OK(cudaDeviceSynchronize());
      exec.run();
      CHECK(result() == expected);
    }
  }
}

GPU_TEST("random chains that nvcc compiled keep their bits through from_capture") {
  const std::size_t each = test::setting("HOLDFAST_TEST_CHAINS", 80) / flag_sets.size();
  const std::size_t first = test::setting("HOLDFAST_TEST_FIRST", 0);
  std::atomic<std::size_t> fused = 0;
  hf::detail::core::in_parallel(flag_sets.size(), [&](std::size_t set) {
    const test::RandomKernels kernels(static_cast<unsigned>(first + set));
    const test::Library library(flag_sets.at(set), with_launcher(kernels));
    std::size_t own = 0;
    for (auto seed = static_cast<unsigned>(first + set * each); seed < first + (set + 1) * each;
         ++seed)
      own += check_chain({kernels, seed}, library.get<Launch>("launch"), seed) ? 1U : 0U;
    MESSAGE(own, " of ", each, " chains had a fused kernel with \"", std::string(flag_sets.at(set)),
            "\"");
    fused += own;
  });
  CHECK(fused > each * flag_sets.size() / 3);
}
