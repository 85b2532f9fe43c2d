// Each directive that PTX allows on a kernel. docs/reference/kernels.md has the decisions.
#include "support/directed.hpp"
#include "support/plans.hpp"

using Builder = hf::GraphBuilder;
using test::contains;
using test::refuses;

namespace {

/// What `explain` says of two such launches.
std::string explained(const std::string& directives, const hf::Shape& shape) {
  Builder g;
  const auto marks = g.device_buffer<int>(4096);
  for (int i = 0; i < 2; ++i) g.kernel(test::directed(directives), shape, marks);
  return g.build().explain();
}

}  // namespace

TEST_CASE(".reqntid is the default block, and the only one") {
  CHECK(contains(explained(".reqntid 96", {.grid = 2}), "grid 2, block 96"));
  CHECK(contains(explained(".reqntid 96", hf::cover(960)), "grid 10, block 96"));
  CHECK(contains(explained(".reqntid 8, 4", {.block = {8, 4}}), "block (8, 4)"));
  refuses([] { return explained(".reqntid 96", {.block = 32}); }, {"requires a block of 96", "32"});
  refuses([] { return explained(".reqntid 8, 4", {.block = 32}); }, {"(8, 4)"});
}

TEST_CASE(".reqnctapercluster is the default cluster, and the only one") {
  const std::string fixed = ".explicitcluster .reqnctapercluster 4";
  CHECK(contains(explained(fixed, hf::cover(5, 1)), "grid 8, block 1"));
  CHECK_FALSE(contains(explained(fixed, {.grid = 8, .cluster = 4}), " became "));
  CHECK_FALSE(contains(explained(fixed, {.grid = 8}), " became "));
  refuses([&] { return explained(fixed, {.grid = 6}); }, {"multiple of the cluster's 4"});
  refuses([&] { return explained(fixed, {.grid = 8, .cluster = 2}); }, {"a cluster of 4"});
}

TEST_CASE(".explicitcluster needs a cluster, and .maxclusterrank limits it") {
  refuses([] { return explained(".explicitcluster", {.grid = 4}); }, {"in clusters", ".cluster"});
  CHECK(contains(explained(".explicitcluster", {.grid = 4, .cluster = 2}), "grid 4"));
  CHECK(contains(explained(".maxclusterrank 2", {.grid = 4, .cluster = 2}), "grid 4"));
  refuses([] { return explained(".maxclusterrank 2", {.grid = 4, .cluster = 4}); },
          {"limit of 2", "launch bounds"});
}

TEST_CASE("directives that only tune the assembler do not stop fusion") {
  for (const char* directives :
       {".maxnreg 32", ".maxntid 64 .minnctapersm 2", ".pragma \"nounroll\";"}) {
    CAPTURE(directives);
    CHECK(contains(explained(directives, {.block = 64}), "2 nodes became 1 kernel"));
  }
}

#if CUDART_VERSION >= 13000
TEST_CASE("under .blocksareclusters a grid counts clusters, and cover counts threads") {
  const hf::Kernel kernel = hf::compile(test::in_pairs_of_blocks).kernel("mark");
  const auto overruns = [&](const hf::Shape& shape, std::size_t size) {
    Builder g;
    g.kernel(kernel, shape, g.device_buffer<int>(size));
    return !g.build().check().empty();
  };
  CHECK_FALSE(overruns({.grid = 3}, 384));
  CHECK(overruns({.grid = 3}, 383));
  CHECK_FALSE(overruns(hf::cover(384), 384));
  CHECK(overruns(hf::cover(384), 383));
}
#endif

TEST_CASE("a kernel that launches kernels is refused in a body, however it gets there") {
  const hf::Module module = hf::compile(R"(
    __global__ void leaf(int* p) { ++*p; }
    __device__ __noinline__ void spawn(int* p) { leaf<<<1, 1>>>(p); }
    __global__ void root(int* p) { spawn(p); })",
                                        {.flags = {"-rdc=true"}, .compiler = hf::Compiler::nvcc});
  Builder inner;
  inner.kernel(module.kernel("root"), {}, inner.device_buffer<int>(1));
  Builder g;
  const auto data = g.device_buffer<int>(1);
  g.repeat(2, [&](Builder& body) {
    refuses([&] { body.kernel(module.kernel("root"), {}, data); }, {"root", "launches kernels"});
    refuses([&] { body.subgraph(inner.build()); }, {"root", "launches kernels"});
    body.kernel(module.kernel("leaf"), {}, data);
  });
}
