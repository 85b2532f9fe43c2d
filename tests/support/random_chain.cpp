#include "support/random_chain.hpp"

#include <utility>

namespace test {

RandomKernels::RandomKernels(unsigned seed) {
  std::mt19937 random(seed);
  std::string source;
  for (int i = 0; i < 10; ++i) source += all.emplace_back(random, i).source;
  module = hf::compile(
      source, {.flags = {std::array{"-DUSUAL", "-DUSUAL", "--use_fast_math", "--fmad=false"}.at(
                   seed % 4)}});
}

RandomChain::RandomChain(const RandomKernels& kernels, unsigned seed) {
  std::mt19937 random(seed);
  n = std::array{1, 200, 1000, 2048, 3001, 7000, 7000}.at(random() % 7);
  const auto count = static_cast<std::size_t>(n);
  hf::GraphBuilder g;
  size = g.param(n);
  factor = g.param(0.9F);
  Ints order(count);
  for (std::size_t i = 0; i < count; ++i) order[i] = static_cast<int>(i * 7 + 5);
  const auto indices = g.device_buffer(order);
  for (int i = 0; i < 4; ++i) {
    std::vector<float> values(count + 256);
    for (float& value : values) value = std::uniform_real_distribution(-1.0F, 1.0F)(random);
    buffers.push_back(g.device_buffer(values));
  }
  const auto slice = [&](std::size_t buffer) {
    return buffers[buffer % 4].slice(
        random() % 6 != 0 ? 0 : std::array{1U, 32U, 256U}.at(random() % 3), count);
  };
  // The nodes that first write it are never turned off, so it is never read undefined.
  auto scratch = g.scratch<float>(count);
  bool has_scratch = false;

  std::size_t last = 0;
  const auto add_node = [&](hf::GraphBuilder& to, unsigned choice) {
    std::mt19937 own(choice);
    const std::size_t out = (last + 1 + own() % 3) % 4;
    const std::size_t before = std::exchange(last, out);
    const auto kind = own() % 12;
    if (kind == 0) return nodes.push_back(to.fill(slice(out), factor));
    if (kind == 1) return nodes.push_back(to.copy(slice(out), slice(before)));
    if (kind == 2) {
      to.copy(scratch, slice(before));
      last = before;
      has_scratch = true;
      return;
    }
    const RandomKernel& kernel = kernels.all[own() % kernels.all.size()];
    const RandomShape shape(own, kernel, n);
    const auto launch = [&](const auto& length) {
      const auto b = has_scratch && own() % 2 == 0 ? scratch : slice(out + 1 + own() % 3);
      nodes.push_back(to.kernel(kernels.module.kernel(kernel.name),
                                {.grid = shape.grid, .block = shape.block}, slice(out),
                                slice(before), b, indices, length, factor));
    };
    kernel.takes_struct ? launch(RandomKernel::Size{0, n})
    : own() % 3 == 0    ? launch(size)
                        : launch(n);
  };
  const auto add_nodes = [&](hf::GraphBuilder& to) {
    for (auto left = 2 + random() % 5; left > 0; --left)
      add_node(to, static_cast<unsigned>(random()));
  };
  add_nodes(g);
  if (random() % 5 == 0) g.repeat(2, add_nodes);
  if (random() % 5 == 0) {  // the same few nodes over and over
    const std::size_t start = last;
    const std::mt19937 again = random;
    for (int round = 0; round < 4; ++round) {
      last = start;
      random = again;
      add_nodes(g);
    }
  }
  graph = g.build();
}

}  // namespace test
