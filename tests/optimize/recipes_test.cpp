// Rewritten kernels are found in the cache by what their rewrites were told. Graphs that are almost
// the same must not get one another's code.
#include "optimize/recipes.hpp"

#include "compile/rewritten.hpp"
#include "compile/toolchain/compiler.hpp"
#include "ir/alternatives.hpp"
#include "ir/fused_kernel.hpp"
#include "ir/specialised.hpp"
#include "ir/tiling.hpp"
#include "kernel/flow.hpp"
#include "support/folder.hpp"
#include "support/plans.hpp"

namespace ir = hf::detail::ir;
namespace compile = hf::detail::compile;

namespace {

struct Twin {
  int addend = 1;
  int side = 64;
  int block = 64;
  bool is_in_place = false;
};

hf::Graph graph_of(const std::string& body, const Twin& twin) {
  const hf::Kernel kernel =
      hf::compile(
          "__global__ void k(int* out, int* in, int* weights, int n, int step) {"
          "const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y,"
          "i = y * n + x, c = " +
          std::to_string(twin.addend) + ';' + body + '}')
          .kernel("k");
  hf::GraphBuilder g;
  const auto buffer = [&] { return g.device_buffer<int>(std::size_t{128} * 128); };
  auto in = buffer(), out = twin.is_in_place ? in : buffer(), weights = buffer();
  for (int step = 0; step < 8; ++step, std::swap(in, out))
    g.kernel(kernel, {.grid = {twin.side / twin.block, twin.side}, .block = twin.block}, out, in,
             weights, twin.side, step);
  return g.build();
}

/// Of each kernel that a rewrite wrote.
std::vector<std::string> code_for(const hf::Graph& graph, bool tunes) {
  const ir::Plan plan =
      test::optimized(graph, {.weighs_tiling = false, .weighs_parts = false, .tunes = tunes});
  std::vector<std::string> texts;
  const auto add = [&](const hf::detail::code::KernelPointer& kernel) {
    if (kernel) texts.push_back(kernel->code->binary(90).ptx);
  };
  for (const ir::Step& step : plan.schedules[0]) {
    add(step.late);
    if (const auto* fused = std::get_if<ir::Step::Fused>(&step.form)) add(fused->rewrite->kernel);
    if (const auto* tiled = std::get_if<ir::Step::Tiled>(&step.form)) {
      add(tiled->tiling->launches[0].kernel);
      texts.push_back(std::to_string(tiled->tiling->launches[0].shape.shared_bytes));
    }
  }
  for (std::size_t i = 0; i < plan.alternatives->all.size(); ++i) {
    if (const ir::Step step = chosen(plan, {i}).schedules[0][0]; step.specialised)
      add(step.specialised->kernel);
  }
  return texts;
}

}  // namespace

TEST_CASE("a cache that its twins have filled gives a graph the code that it would write") {
  struct Family {
    const char* body;
    const char* expected;  // in the code
    std::vector<Twin> twins;
    bool tunes = false;
  };
  const Family families[] = {
      {"out[i] = in[i] * step + c;",
       "holdfast_specialised",
       {{}, {.addend = 2}, {.is_in_place = true}},
       true},
      {"if (y > 0 && y < n - 1) out[i] = in[i - n] + in[i + n] + c;",
       "holdfast_tiled",
       {{}, {.addend = 2}, {.side = 128}, {.block = 32}}},
      {"if (x != step && y != step) out[i] += out[y * n + step] * out[step * n + x] + c;",
       "holdfast_tiled",
       {{.is_in_place = true}, {2, 64, 64, true}, {1, 128, 64, true}}},
      {"out[i] = in[(unsigned)weights[i] % n] + c;", "griddepcontrol", {{}, {.addend = 2}}}};
  const test::Folder folder;
  const test::Variable cache("HOLDFAST_CACHE_DIR", folder.path());
  for (const Family& family : families) {
    CAPTURE(family.body);
    std::set<std::vector<std::string>> seen;
    for (const Twin& twin : family.twins) {
      const hf::Graph graph = graph_of(family.body, twin);
      const std::vector<std::string> first = code_for(graph, family.tunes);
      REQUIRE(!first.empty());
      CHECK(test::contains(hf::detail::core::join(first, ""), family.expected));
      CHECK(seen.insert(first).second);

      const std::size_t runs = compile::compiler_runs();
      CHECK(code_for(graph_of(family.body, twin), family.tunes) == first);
      CHECK(compile::compiler_runs() == runs);

      const test::Variable off("HOLDFAST_CACHE_MB", "0");
      CHECK(code_for(graph, family.tunes) == first);
    }
  }
}

TEST_CASE("a recipe is written once, whether or not it applies") {
  const test::Folder folder;
  const test::Variable cache("HOLDFAST_CACHE_DIR", folder.path());
  int writes = 0;
  for (const bool applies : {true, false, true, false}) {
    const auto write = [&] {
      ++writes;
      if (!applies) throw hf::detail::kernel::Unsupported{"it does not apply"};
      auto out = hf::detail::rewrite::new_kernel(32);
      out.end({hf::detail::kernel::Terminator::Kind::ret});
      return std::move(out).finish();
    };
    const std::string recipe = hf::detail::optimize::RecipeKey::of("test", applies);
    CHECK((compile::assemble_kernel(recipe, write, "k", 90) != nullptr) == applies);
  }
  CHECK(writes == 2);
}

TEST_CASE("a key tells where each list ends, and an absent number from a zero") {
  using hf::detail::optimize::RecipeKey;
  using List = std::vector<int>;
  CHECK(RecipeKey::of("a", List{1}, List{}) != RecipeKey::of("a", List{}, List{1}));
  CHECK(RecipeKey::of("a", std::optional<int>()) != RecipeKey::of("a", std::optional(0)));
  CHECK(RecipeKey::of("a", List{1}) != RecipeKey::of("b", List{1}));
}
