// A template that outlives its process. The file has the kernel, so opening it needs no source.
#include <filesystem>

#include "course.hpp"

namespace {

void save_template(const std::string& path) {
  const hf::Module module = hf::compile(R"(
    __global__ void weigh(float* x, const float* weights, float gain) {
      x[threadIdx.x] *= gain * weights[threadIdx.x];
    })");
  hf::GraphBuilder g;
  const auto x = g.port<float>("x", 4);
  g.kernel(module.kernel("weigh"), {.block = 4}, x, g.device_buffer<float>({1, 2, 3, 4}),
           g.param(1.0F).named("gain"));
  g.build().save(path);
}

}  // namespace

int main() {
  const std::string path = "weigh.hfg";
  save_template(path);

  // From here on, this could be another program, in either language, on another machine.
  const hf::Graph graph = hf::Graph::open(path);
  std::printf("%s has %ju bytes. Try: holdfast explain %s\n", path.c_str(),
              std::filesystem::file_size(path), path.c_str());
  course::show(graph);

  hf::GraphExec exec = graph.instantiate();
  const auto x = graph.find<hf::DeviceBuffer<float>>("x");
  exec.bind(x, hf::DeviceMemory<float>::copy_of({1, 1, 1, 1}));
  exec.set(graph.find<hf::Param<float>>("gain"), 10);
  exec.run();
  course::expect(exec.read(x) == std::vector<float>{10, 20, 30, 40},
                 "the weights came with the file");
}
