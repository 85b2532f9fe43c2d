// `from_capture` beside the same capture as CUDA replays it.
#include "captured.hpp"

#include <cmath>

#include "by_hand.hpp"

namespace bench {
namespace {

/// Work on memory of its own, and where its result is.
struct Program {
  ByHand memory;
  std::function<void(cudaStream_t)> work;
  std::vector<std::span<const float>> results;
  std::vector<hf::Tie> ties;  // of all its device memory

  float* array(const std::vector<float>& values) {
    const auto made = hf::DeviceMemory<float>::adopt(std::make_shared<int>(), memory.device(values),
                                                     values.size());
    ties.emplace_back("", made);
    return made.data();
  }

  [[nodiscard]] std::string bits() const {
    std::string all;
    for (const std::span<const float> result : results) {
      all.resize(all.size() + result.size_bytes());
      check(cudaMemcpy(&all[all.size() - result.size_bytes()], result.data(), result.size_bytes(),
                       cudaMemcpyDefault));
    }
    return all;
  }
};

void write_stencil(Program& program) {
  constexpr int n = 256;
  const std::vector<float> values = noise(std::size_t{n} * n, 1);
  const std::array grids{program.array(values), program.array(values)};
  float* const start = program.array(values);
  auto* const out = program.memory.pinned<float>(values.size());
  program.results = {{out, values.size()}};
  program.work = [=, bytes = values.size() * sizeof(float)](cudaStream_t stream) {
    float* in = start;
    for (std::size_t step = 0; step < 200; in = grids.at(step++ % 2))
      as_it_is::jacobi_step({grids.at(step % 2), in, n}, stream);
    check(cudaMemcpyAsync(out, in, bytes, cudaMemcpyDefault, stream));
  };
}

void write_training(Program& program) {
  std::vector<as_it_is::Tensor> tensors;
  for (unsigned i = 0; i < 24; ++i) {
    const auto size = static_cast<std::size_t>(std::lround(100 * std::pow(1000, i / 23.0)));
    const auto zeros = [&] { return program.array(std::vector<float>(size)); };
    tensors.push_back({program.array(noise(size, i)), zeros(), zeros(),
                       program.array(noise(size, 24 + i)), zeros(), static_cast<int>(size)});
    program.results.emplace_back(tensors.back().weights, size);
  }
  program.work = [tensors](cudaStream_t stream) {
    for (const as_it_is::Tensor& tensor : tensors) as_it_is::training_step(tensor, stream);
  };
}

void measure(Report& report, const std::string& workload, void (*write)(Program&)) {
  Program theirs, ours, tied;
  write(theirs);
  write(ours);
  write(tied);
  const std::string before = ours.bits();

  const hf::Stream stream;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  theirs.work(stream);
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiate(&replay, graph, 0));
  const auto run_raw = [&] {
    check(cudaGraphLaunch(replay, stream));
    check(cudaStreamSynchronize(stream));
  };
  hf::GraphExec exec = hf::from_capture(ours.work).instantiate(report.options);
  hf::GraphExec unwatched = hf::from_capture(tied.work, tied.ties).instantiate(report.options);
  report.measure("captured " + workload, 400,
                 {{"CUDA's replay", run_raw, {}},
                  {"holdfast", [&] { exec.run(); },
                   [&] { return ours.bits() == theirs.bits() && ours.bits() != before; }},
                  {"holdfast, with ties", [&] { unwatched.run(); },
                   [&] { return tied.bits() == theirs.bits(); }}});
  check(cudaGraphExecDestroy(replay));
  check(cudaGraphDestroy(graph));

  const auto time_of = [](const Result& result) {
    return result.baseline().median_us / result.speedup("holdfast");
  };
  if (const Result* built = report.find(workload))
    std::printf("captured %s has %.2f of the speed of the one that was built\n", workload.c_str(),
                time_of(*built) / time_of(report.results().back()));
}

}  // namespace

void captured(Report& report) {
  measure(report, "stencil", write_stencil);
  measure(report, "training", write_training);
}

}  // namespace bench
