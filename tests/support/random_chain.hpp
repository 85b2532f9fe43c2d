// A seeded graph of random kernels, fills and copies, on slices of a few buffers.
#pragma once

#include "support/random_kernel.hpp"

namespace test {

/// Kernels for many chains to draw from.
struct RandomKernels {
  explicit RandomKernels(unsigned seed);
  std::vector<RandomKernel> all;
  std::string source;
  hf::Module module;
};

struct RandomChain {
  RandomChain(const RandomKernels& kernels, unsigned seed, int most_elements = 300'000);

  int n;
  hf::Graph graph;
  std::vector<hf::DeviceBuffer<float>> buffers;
  std::vector<hf::Node> nodes;  // that may be turned off
  hf::Param<int> size;          // at most `n`
  hf::Param<float> factor;
};

}  // namespace test
