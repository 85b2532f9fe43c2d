// The graphs that the files in version_1/ were saved from, and what running them gives.
#pragma once

#include "support/raw_program.hpp"

namespace test {

struct Scale {
  float factor;
  int shift;
};

inline hf::Module sample_module() {
  return hf::compile(R"(
    struct Scale { float factor; int shift; };
    __constant__ int offsets[2] = {100, 200};
    __global__ void scale(int* out, const int* in, Scale by, int n) {
      const int i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i < n) out[i] = in[i] * by.factor + by.shift + offsets[i % 2];
    }
    __global__ void count_down(int* left, int* sum) { --*left, *sum += 1000; }
    struct Span { int* data; int size; };
    __global__ void twice(Span span, const int* in) { if (threadIdx.x < span.size) span.data[threadIdx.x] = 2 * in[threadIdx.x]; })",
                     {.name = "some folder/sample.cu"});
}

/// It has every kind of node, buffer, operand and name.
inline hf::Graph every_kind() {
  const hf::Module module = sample_module();
  hf::GraphBuilder layer(hf::Order::manual);
  const auto row = layer.port<int>("row", 4);
  const auto bias = layer.param(7).named("bias");
  const hf::Node first =
      layer.transform(row, "[](int x, int bias) { return x + bias; }", row, bias);
  layer.transform(row, "[](int x, size_t i) { return x + int(i); }", row, hf::element_index)
      .after(first)
      .named("number");

  hf::GraphBuilder g;
  const auto n = g.param(4).named("n");
  const auto in = g.upload(Ints{1, 2, 3, 4, 5, 6}).named("in");
  const auto out = g.device_buffer<int>(12).named("out");
  const auto work = g.scratch<int>(6);
  const auto flags = g.device_buffer(Ints{1, 1, 2}).named("flags");
  const auto last = out.slice(11, 1).named("last");
  g.fill(work, g.param(short{9}));
  g.copy(module.global<int>("offsets").slice(1, 1), in.slice(5, 1));
  g.kernel(module.kernel("scale"), hf::cover(n * 2 - 4, 32), work.first(n), in,
           g.param(Scale{2, 1}).named("by"), n)
      .priority(-1);
  g.copy_2d(out, work, {.width = 2, .height = 3, .to_pitch = 3});
  g.subgraph(layer.build(), {{"row", out.first(4)}}).named("layer");
  const hf::Node two = g.fill(out.slice(8, 2).as<std::uint64_t>(), 5);
  g.join(two).named("meeting");
  g.branch(
      flags.first(1), [&](hf::GraphBuilder& body) { body.fill(last, 10); },
      [&](hf::GraphBuilder& body) { body.fill(last, 20); });
  g.switch_on(
      flags.slice(1, 1), [](hf::GraphBuilder&) {},
      [&](hf::GraphBuilder& body) { body.fill(out.slice(10, 1), 30); });
  g.while_loop(flags.slice(2, 1), [&](hf::GraphBuilder& body) {
    body.kernel(module.kernel("count_down"), {}, flags.slice(2, 1), last).writes(last);
  });
  g.repeat(n - 1, [&](hf::GraphBuilder& body) {
    body.transform(last, "[](int x) { return x + 1; }", last);
  });
  g.download(out).named("result");
  return g.build();
}

inline const Ints result_of_every_kind{110, 19, 9, 117, 15, 0, 9, 9, 5, 0, 30, 2013};

/// A capture with two branches, a tie, memory with no name, and a pointer in a struct.
inline hf::Graph captured() {
  struct Span {
    Address data;
    int size;
  };
  const hf::Kernel twice = sample_module().kernel("twice");
  RawProgram program;
  const Address x = program.floats(4), y = program.floats(4), z = program.floats(4);
  program.launch(twice, 1, 4, Span{y, 4}, x);
  program.launch(twice, 1, 4, Span{z + 4, 3}, x);
  program.raw.nodes[1].after.clear();
  program.copy(z, y, 4);
  program.raw.nodes[2].after = {0, 1};
  return program.import({tie<int>("x", x, 4), tie<int>("z", z, 4)});
}

inline std::string sample_file(std::string_view name) {
  return std::string(SOURCE_DIR "/tests/store/version_1/").append(name);
}

}  // namespace test
