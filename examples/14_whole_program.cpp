// Kernels that you already have. The launches of whole_program.cu become a graph, and that file,
// with its main and its host headers, stays as it is.
#include "course.hpp"

int main() {
  const hf::Module module =
      hf::compile_file(EXAMPLES "/whole_program.cu", {.compiler = hf::Compiler::nvcc});

  constexpr int n = 1000;
  std::vector<float> heat(n);
  heat[0] = 1;
  hf::GraphBuilder g;
  auto now = g.upload(heat).named("heat");
  auto next = g.device_buffer<float>(n).named("other");
  g.fill(module.global<float>("rate"), 0.25F);
  for (int step = 0; step < 3; ++step) {
    g.kernel(module.kernel("diffuse"), hf::cover(n), next, now, n);
    std::swap(now, next);
  }
  g.kernel(module.kernel("scale<float>"), hf::cover(n), now, 64.0F, n);
  const auto result = g.download(now);
  course::show(g.build());

  hf::GraphExec exec = g.instantiate();
  exec.run();
  course::expect(exec.read(result)[0] == 20, "the graph gives what the program prints");
}
