// The manual's code that is not in an example. check_manual.py looks for each block here.
#include <holdfast/holdfast.hpp>

#include <array>
#include <cstdio>

namespace hf = holdfast;

void raw_first_graph(void* saxpy, float* x, float* y, float* pinned, float a, int n) {
  const std::size_t bytes = static_cast<std::size_t>(n) * sizeof(float);
  cudaGraph_t graph = nullptr;
  std::array<cudaGraphNode_t, 2> uploads{};
  cudaGraphNode_t kernel = nullptr;
  cudaGraphNode_t download = nullptr;

  cudaGraphCreate(&graph, 0);
  cudaGraphAddMemcpyNode1D(&uploads[0], graph, nullptr, 0, x, pinned, bytes, cudaMemcpyDefault);
  cudaGraphAddMemcpyNode1D(&uploads[1], graph, nullptr, 0, y, pinned + n, bytes, cudaMemcpyDefault);
  void* arguments[] = {&a, &x, &y, &n};  // nothing checks these against the kernel
  const cudaKernelNodeParams launch{saxpy, dim3(1), dim3(256), 0, arguments, nullptr};
  cudaGraphAddKernelNode(&kernel, graph, uploads.data(), 2, &launch);
  cudaGraphAddMemcpyNode1D(&download, graph, &kernel, 1, pinned, y, bytes, cudaMemcpyDefault);
}

void reference(hf::GraphBuilder& g) {
  const hf::Module module = hf::compile(R"(
  template <class T> __global__ void scale(T* data, T factor) { data[threadIdx.x] *= factor; }
)");
  const hf::Kernel scale = module.kernel("scale<float>");

  const auto weights = g.device_buffer<float>({1, 2, 3, 4});  // filled once
  const auto input = g.port<float>("input", 4);               // the caller binds it
  const auto work = g.scratch<float>(4);                      // lives for one launch
  const auto rate = g.param(0.5F).named("rate");

  const auto table = hf::DeviceMemory<float>::copy_of({5, 6, 7, 8});
  const auto results = hf::HostMemory<float>::adopt(std::vector<float>(4));
  g.copy(results, table);

  g.transform(work, "[](float x, float w) { return x * w; }", input, weights);
  g.repeat(3, [&](hf::GraphBuilder& body) { body.kernel(scale, {.block = 4}, work, rate); });
  const auto output = g.download(work);
  g.host([](std::span<const float> values) { std::printf("%g\n", values[0]); }, output);

  const hf::Node left = g.fill(work.slice(0, 2), 0);
  g.fill(work.slice(2, 2), 1);  // runs beside `left`
  g.copy(output, weights).after(left);

  const hf::Graph graph = g.build();
  std::puts(graph.explain().c_str());
  hf::GraphExec exec = graph.instantiate();

  const hf::Stream stream;
  exec.bind(input, table);
  exec.launch(stream);
  exec.set(rate, 2);  // the launch above keeps 0.5
  exec.launch(stream);
  const std::vector<float> second = exec.read(output);

  try {
    g.kernel(scale, {}, work);
  } catch (const hf::GraphError& error) {
    std::puts(error.what());  // ... expected 2 arguments, got 1
  }
}

void kernels_as_you_have_them() {
  const hf::Module filters = hf::compile_file("filters.cu", {.flags = {"-DRADIUS=3"}});
  const hf::Kernel blur = filters.kernel("blur");

  const hf::Module solver = hf::compile_file("solver.cu", {.compiler = hf::Compiler::nvcc});
  const hf::Kernel step = solver.kernel("step<float>");

  const hf::Module loaded = hf::load_file("kernels.fatbin");
  const hf::Kernel typed = loaded.kernel("ns::scale<float>");
  const hf::Kernel stated = loaded.kernel<float*, const float*, int>("add_kernel");

  const hf::CompileOptions relocatable{.flags = {"-rdc=true"}};
  const hf::Module whole =
      hf::link({hf::compile_file("main.cu", relocatable), hf::load_file("library.ptx")});
}

void derived(hf::GraphBuilder& g, const hf::Kernel& kernel, const hf::DeviceBuffer<float>& cache,
             const hf::Param<int>& position) {
  auto row =
      hf::derive([](float* base, std::ptrdiff_t at) { return base + 64 * at; }, cache, position);
  g.kernel(kernel, hf::cover(64), row);
}

void serving(hf::GraphBuilder& g, const hf::Kernel& append, const hf::DeviceBuffer<float>& cache,
             const hf::Param<int>& position, const hf::Graph& small, const hf::Graph& large) {
  const auto n = g.param(0);
  const auto tokens = g.upload(g.host_buffer<float>(4096).first(n));
  const auto row = cache.slice(position * 4096, n);
  g.kernel(append, hf::cover(n), row, tokens, n);

  const hf::Event sent;
  g.record(sent).reads(g.download(row));

  const hf::Arena arena(std::max(small.scratch_bytes(), large.scratch_bytes()));
  hf::GraphExec first = small.instantiate({.scratch = arena});
  hf::GraphExec second = large.instantiate({.scratch = arena});
}

void texture(hf::GraphBuilder& g, const hf::Kernel& sample, const hf::DeviceBuffer<float>& out,
             const hf::DeviceMemory<float>& texels, cudaTextureObject_t texture) {
  std::shared_ptr<void> owner(nullptr, [texture](void*) { cudaDestroyTextureObject(texture); });
  g.kernel(sample, hf::cover(out.size()), out, texture).reads(texels).keep(owner);
}

void several_gpus(int gpus, const std::function<hf::Graph(int)>& graph_for_rank) {
  std::vector<hf::GraphExec> execs;
  std::vector<hf::Stream> streams;
  for (int rank = 0; rank < gpus; ++rank) {
    cudaSetDevice(rank);
    execs.push_back(graph_for_rank(rank).instantiate());
    streams.emplace_back();
  }
  for (std::size_t rank = 0; rank < execs.size(); ++rank) execs[rank].launch(streams[rank]);
  for (hf::GraphExec& exec : execs) exec.wait();
}

hf::Graph make_decay(std::size_t n) {
  hf::GraphBuilder g;
  const auto x = g.port<float>("x", n);
  const auto rate = g.param(0.5F).named("rate");
  g.transform(x, "[](float x, float rate) { return x - rate * x; }", x, rate);
  return g.build();
}

void templates() {
  const hf::Graph decay = make_decay(4);
  hf::GraphExec exec = decay.instantiate();
  const auto data = hf::DeviceMemory<float>::copy_of({1, 2, 3, 4});
  exec.bind(decay.find<hf::DeviceBuffer<float>>("x"), data);
  exec.set(decay.find<hf::Param<float>>("rate"), 0.25);
  exec.run();

  hf::GraphBuilder g;
  const auto both = g.device_buffer<float>(8);
  g.subgraph(decay, {{"x", both.first(4)}, {"rate", 0.1F}});
  g.subgraph(decay, {{"x", both.slice(4, 4)}}).named("right");
  const auto rate = g.build().find<hf::Param<float>>("right/rate");
}

void porting(std::size_t n) {
  const hf::Module module = hf::compile_file("solver.cu", {.compiler = hf::Compiler::nvcc});
  hf::GraphBuilder g;
  auto now = g.device_buffer(std::vector<float>(n, 1)), next = g.device_buffer<float>(n);
  for (int i = 0; i < 200; ++i) {
    g.kernel(module.kernel("smooth"), hf::cover(n), next, now, n);
    std::swap(now, next);
  }
  const auto result = g.download(now);
}

void opening() {
  const hf::Graph graph = hf::Graph::open("gain.hfg");
  hf::GraphExec exec = graph.instantiate();
  exec.set(graph.find<hf::Param<float>>("gain"), 10);
  exec.run();
  const std::vector<float> x = exec.read(graph.find<hf::DeviceBuffer<float>>("x"));
}

void looking(const hf::Graph& graph, hf::GraphExec& exec) {
  for (const hf::Finding& finding : graph.check()) std::puts(finding.message.c_str());

  std::puts(graph.explain().c_str());  // which passes applied, and why the others did not
  hf::GraphExec plain = graph.instantiate({.optimize = false});

  for (int i = 0; i < 32; ++i) exec.run();
  std::puts(exec.explain().c_str());
}

void a_request(hf::GraphExec& exec, const hf::Param<std::size_t>& length,
               const hf::DeviceBuffer<float>& input, const std::vector<float>& request,
               cudaStream_t stream) {
  exec.set(length, request.size());
  exec.write(input, request);
  const hf::Launch launch = exec.launch(stream);
}

void stencil(hf::GraphBuilder& g, const hf::Kernel& jacobi, const hf::DeviceBuffer<float>& a,
             const hf::DeviceBuffer<float>& b, int n) {
  g.repeat(100, [&](hf::GraphBuilder& body) {
    body.kernel(jacobi, hf::cover({n, n}, {16, 16}), b, a, n);
    body.kernel(jacobi, hf::cover({n, n}, {16, 16}), a, b, n);
  });
}
