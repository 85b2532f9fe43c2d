// What every example shares: showing its graph, and checking its result.
#pragma once

#include <holdfast/holdfast.hpp>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string_view>

namespace hf = holdfast;

namespace course {

/// Ends the program with a failure unless `holds`.
inline void expect(bool holds, const char* claim) {
  std::printf("%s: %s\n", holds ? "ok" : "FAILED", claim);
  if (!holds) std::exit(1);
}

/// Ends the program if there is no GPU.
inline void need_gpu() {
  int gpus = 0;
  if (cudaGetDeviceCount(&gpus) == cudaSuccess && gpus > 0) return;
  const char* required = std::getenv("HOLDFAST_REQUIRE_GPU");
  if (required != nullptr && std::string_view(required) == "1") {
    std::puts("FAILED: a GPU is required, and there is none.");
    std::exit(1);
  }
  std::puts("Running it needs a GPU, and there is none here.");
  std::exit(0);
}

/// Checks and explains the graph, and ends the program if there is no GPU to go on with. If the
/// variable `HOLDFAST_EXAMPLE_DOT` names a file, the graph is drawn there.
inline void show(const hf::Graph& graph) {
  if (const char* path = std::getenv("HOLDFAST_EXAMPLE_DOT")) std::ofstream(path) << graph.to_dot();
  const std::string text = graph.explain();
  constexpr std::size_t most = 3000;
  const std::size_t cut = text.find("\n  #", most);
  std::puts((cut == std::string::npos
                 ? text
                 : text.substr(0, cut) + "\n  ..." + text.substr(text.find("\nOptimised")))
                .c_str());

  for (const hf::Finding& finding : graph.check()) expect(false, finding.message.c_str());
  need_gpu();
}

inline void check(cudaError_t status) {
  if (status != cudaSuccess) expect(false, cudaGetErrorString(status));
}

}  // namespace course
