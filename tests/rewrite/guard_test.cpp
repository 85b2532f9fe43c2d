// Guarded kernels, in the interpreter.
#include "rewrite/guard/guard.hpp"

#include "code/lifted.hpp"
#include "kernel/lift.hpp"
#include "kernel/module_writer.hpp"
#include "rewrite/guard/fault.hpp"
#include "support/simulation.hpp"

using namespace hf::detail;
using rewrite::Fault;

namespace {

/// Runs three blocks of 2 x 16 threads on two buffers of 64 ints. `in` holds its indices.
struct Guarded {
  explicit Guarded(const std::string& body) {
    const hf::Kernel compiled = hf::compile(
                                    "__constant__ int table[2] = {5, 6}; __device__ __noinline__ "
                                    "int at(const int* p, int i) { return p[i] + table[i % 2]; }"
                                    "__global__ void k(int* out, const int* in) { const int i = "
                                    "blockIdx.x * 32 + threadIdx.y * 2 + threadIdx.x;" +
                                    body + "}")
                                    .kernel("k");
    const kernel::FunctionPointer plain = code::lifted(*Internals::inside(compiled), 90);
    using enum rewrite::Bounds::Right;
    const rewrite::Sites sites = rewrite::find_sites(
        *plain, {{write, read}, {analysis::Passed::buffer, analysis::Passed::buffer}, {{0}, {1}}});
    kernel::ModuleWriter writer;
    writer.add(*with_guards(*plain, sites, 64), "k");
    const ptx::Module written = std::move(writer).finish();
    REQUIRE(Internals::inside(compiled)->code->assemble(written, 90) != nullptr);

    std::array<int, 64> indices{};
    for (int i = 0; int& index : indices) index = i++;
    out = memory.allocate(test::bytes_of(std::array<int, 64>{}));
    in = memory.allocate(test::bytes_of(indices));
    record = memory.allocate(test::bytes_of(std::array<std::uint64_t, 32>{}));
    const std::array<std::uint64_t, 8> table{
        record,
        1,
        out,
        256,
        in,
        256,
        sites.variables.empty() ? 0 : memory.address_of(*sites.variables[0]),
        8};
    const ptx::Module module = ptx::read(print(written));
    const ptx::Symbols symbols(module);
    const analysis::Bytes words(std::string_view(reinterpret_cast<const char*>(table.data()),
                                                 8 * rewrite::Table::words(sites.ranges.size())));
    std::int64_t budget = 1U << 26U;
    REQUIRE(analysis::interpret({kernel::Lifter(symbols).lift(*kernels_of(module)[0]).get(),
                                 {{3, 1, 1}, {2, 16, 1}},
                                 {test::bytes_of(out), test::bytes_of(in), words}},
                                memory, 0, budget) == "");
  }

  std::uint64_t result(std::size_t i) { return *memory.allocation_at(out).load(4 * i, 4); }
  std::uint64_t fault(std::size_t word) { return *memory.allocation_at(record).load(8 * word, 8); }

  test::SimulatedMemory memory;
  std::uint64_t out, in, record;
};

}  // namespace

TEST_CASE("a good launch has its results, and no fault") {
  Guarded run("if (i < 64) out[i] = at(in, 63 - i);");
  CHECK((run.result(0) == 63 + 6 && run.result(63) == 5 && run.fault(Fault::node) == 0));
}

TEST_CASE("a bad load gives zero, and the lowest thread that makes one reports it") {
  for (const char* body : {"if (i < 64) out[i] = in[i + 21] + 5 + (i + 1) % 2;",
                           "if (i < 64) out[i] = at(in, i + 21);"}) {
    Guarded run(body);
    CHECK((run.result(42) == 63 + 6 && run.result(43) == 5 &&
           run.fault(Fault::address) == run.in + 256));
    std::vector<std::uint64_t> shape;
    while (shape.size() < 12) shape.push_back(run.fault(Fault::shape + shape.size()));
    CHECK(shape == std::vector<std::uint64_t>{1, 5, 0, 1, 0, 0, 2, 16, 1, 3, 1, 1});
  }
}

TEST_CASE("a bad store is left out, unless its predicate leaves it out anyway") {
  CHECK(Guarded("out[i] = 1;").fault(Fault::node) == 1);
  CHECK(Guarded("const_cast<int*>(in)[i % 64] = 1;").fault(Fault::node) == 1);
  Guarded masked(
      R"(int x = 9; asm volatile("{ .reg .pred p; setp.lt.s32 p, %2, 32; @p ld.global.u32 %0, [%1]; }" : "+r"(x) : "l"(in + 2 * i), "r"(i));)"
      "if (i < 64) out[i] = x;");
  CHECK((masked.result(31) == 62 && masked.result(32) == 9 && masked.fault(Fault::node) == 0));
}

TEST_CASE("shared and local arrays are guarded each on its own") {
  const std::string two =
      "__shared__ int a[32], b[32]; a[i % 32] = 1; b[i % 32] = 2; __syncthreads();"
      "const int* from = in[i % 2] ? a : b;";
  Guarded good(two + "if (i < 64) out[i] = from[31 - i % 32];");
  CHECK((good.result(0) == 2 && good.result(1) == 1 && good.fault(Fault::node) == 0));

  Guarded past(two + "if (i < 64) out[i] = a[i + 1] + from[0];");
  const rewrite::ArrayFault fault(past.fault(Fault::address));
  CHECK((fault.offset == 128 && fault.bytes == 128 && past.result(31) == 1));
  CHECK(rewrite::ArrayFault(Guarded(two + "a[i % 32 - 1] = *from; __syncthreads(); *out = a[1];")
                                .fault(Fault::address))
            .offset == -4);

  for (const int modulus : {8, 9}) {
    Guarded local(
        "int own[8]; for (int j = 0; j < 8; ++j) own[j] = in[j + 1];"
        "if (i < 64) out[i] = own[i % " +
        std::to_string(modulus) + "];");
    CHECK(local.result(8) == (modulus == 8 ? 1 : 0));
    CHECK(local.fault(Fault::node) == (modulus == 8 ? 0 : 1));
  }
}
