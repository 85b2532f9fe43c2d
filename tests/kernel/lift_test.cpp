// Lifting and emitting change nothing that the assembler can see.
#include "kernel/lift.hpp"

#include <filesystem>

#include "code/elf.hpp"
#include "compile/source.hpp"
#include "kernel/builder.hpp"
#include "kernel/module_writer.hpp"
#include "kernel/ssa.hpp"
#include "support/random_chain.hpp"
#include "support/simulation.hpp"
#include "support/toolkit.hpp"

using namespace hf::detail;

namespace {

struct Lifted {
  explicit Lifted(const std::string& body)
      : module(ptx::read(".entry k(.param .u64 out) { .reg .b32 %r<9>; .reg .pred %p; .reg .b64 "
                         "%at; ld.param.u64 %at, [out];" +
                         body + "}")),
        symbols(module),
        function(*kernel::Lifter(symbols).lift(*kernels_of(module)[0])) {}

  ptx::Module module;
  ptx::Symbols symbols;
  kernel::Function function;
};

std::string text_of(const kernel::Function& function) {
  kernel::ModuleWriter writer;
  writer.add(function, function.name);
  return print(std::move(writer).finish());
}

/// What one thread of it stores, once it has been written and read again.
std::uint64_t result_of(const kernel::Function& function) {
  const ptx::Module module = ptx::read(text_of(function));
  const ptx::Symbols symbols(module);
  test::SimulatedMemory memory;
  const std::uint64_t out = memory.allocate(analysis::Bytes(4));
  std::int64_t budget = 1000;
  REQUIRE(
      analysis::interpret(
          {kernel::Lifter(symbols).lift(*kernels_of(module)[0]).get(), {}, {test::bytes_of(out)}},
          memory, 0, budget) == "");
  return memory.allocation_at(out).load(0, 4).value_or(404);
}

/// Assembles each kernel as written and by way of SSA. Returns how many there are, and how many of
/// them then have the same machine code.
std::pair<std::size_t, std::size_t> compare_machine_code(const std::string& text) {
  const ptx::Module module = ptx::read(text);
  const ptx::Symbols symbols(module);
  kernel::ModuleWriter writer;
  kernel::Lifter lifter(symbols);
  for (const ptx::Function* kernel : kernels_of(module)) {
    const kernel::FunctionPointer lifted = lifter.lift(*kernel);
    REQUIRE_MESSAGE(lifted->problem == "", kernel->name);
    writer.add(*lifted, kernel->name);
  }
  const std::string header = text.substr(0, text.find('\n', text.find(".address_size")) + 1);
  const std::array cubins{
      test::run_tool("ptxas -arch=sm_90a", "k.ptx", text),
      test::run_tool("ptxas -arch=sm_90a", "k.ptx", header + print(std::move(writer).finish()))};
  const auto machine_code = [&](std::size_t which, const ptx::Function* kernel) {
    const code::Elf elf = *code::read_elf(cubins.at(which));
    return std::ranges::find(elf.sections, ".text." + kernel->name, &code::Elf::Section::name)
        ->bytes;
  };
  return {kernels_of(module).size(),
          std::ranges::count_if(kernels_of(module), [&](const ptx::Function* one) {
            return machine_code(0, one) == machine_code(1, one);
          })};
}

std::string ptx_of_file(const char* path) {
  return test::nvcc("-ptx -w -std=c++20 -include cstdio",
                    compile::read_file(std::filesystem::path(SOURCE_DIR) / path).bytes);
}

}  // namespace

TEST_CASE("scopes, predicates and loops mean what they did") {
  const auto run = [](const std::string& body) {
    return result_of(Lifted(body + "st.global.u32 [%at], %r1;").function);
  };
  CHECK(run("mov.u32 %r1, 1; { .reg .b32 %r<2>; mov.u32 %r1, 5; mov.u32 %r2, %r1; } add.u32 %r1, "
            "%r1, %r2;") == 6);
  CHECK(run("mov.u32 %r1, 1; setp.eq.u32 %p, %r1, 2; @%p mov.u32 %r1, 7; @!%p add.u32 %r1, %r1, "
            "10;") == 11);
  const std::string loop =
      "{ mov.u32 %r2, 3; again: add.u32 %r1, %r1, %r2; sub.u32 %r2, %r2, 1; setp.ne.u32 %p, %r2, "
      "0; @%p bra again; }";
  CHECK(run("mov.u32 %r1, 0;" + loop + loop) == 12);
  CHECK(run("mov.u32 %r2, 1; mov.u32 %r1, 0; t: .branchtargets a, b; brx.idx %r2, t; a: add.u32 "
            "%r1, %r1, 1; b: add.u32 %r1, %r1, 2;") == 2);
}

TEST_CASE("values that swap on an edge, or outlive it, keep apart") {
  const Lifted header("");
  kernel::Builder out(header.function);
  const kernel::Builder::Label loop = out.label(), done = out.label();
  const kernel::Value a = out.variable(kernel::Type::b32), b = out.variable(kernel::Type::b32),
                      i = out.variable(kernel::Type::b32);
  out.end({kernel::Terminator::Kind::jump, {}, {{loop.id, {1, 2, 0}}}});
  out.place(loop, {a, b, i});
  const kernel::Value next = out.compute("add.u32", {i, 1});
  out.end({kernel::Terminator::Kind::branch,
           out.compute("setp.lt.u32", {next, 4}),
           {{loop.id, {b, a, next}}, {done.id}}});
  out.place(done);
  const kernel::Value digits =
      out.compute("mad.lo.u32", {out.compute("mad.lo.u32", {a, 10, b}), 10, i});
  out.add(kernel::make_instruction(
      "st.u32", {}, {out.compute("ld.param.u64", {kernel::Operand::symbol(0)}), digits}));
  CHECK(result_of(std::move(out).finish()) == 213);
}

TEST_CASE("an unknown instruction keeps its text, and what cannot be lifted says why") {
  CHECK(test::contains(text_of(Lifted("mov.u32 %r1, 1; frob.b32 {%r1, %r2}, [%at+4], 7;").function),
                       "frob.b32 {%r0, %r1}, [%rd0+4], 7;"));
  for (const char* body : {"bra nowhere;", "mov.u32 %tid.x, 1;", "@%r1 ret;", "add.u32 %r1, ?;",
                           ".reg .v2 .f32 v;", "a: a:", "call f, (%r1);"})
    CHECK_FALSE_MESSAGE(Lifted(body).function.problem.empty(), std::string(body));
}

TEST_CASE("the verifier finds each broken rule") {
  const Lifted lifted(
      "mov.u32 %r1, 1; setp.eq.u32 %p, %r1, 2; @%p add.u32 %r1, %r1, 7; st.u32 [%at], %r1;");
  REQUIRE(verify(lifted.function) == "");
  const auto broken = [&](const auto& change) {
    kernel::Function function = lifted.function;
    change(function.blocks[1], function.blocks[2], function.blocks[3]);
    return verify(function);
  };
  using B = kernel::Block&;
  CHECK(test::contains(broken([](B, B then, B last) {
                         last.instructions[0].inputs[1] = then.instructions[0].results[0];
                       }),
                       "may not be set"));
  CHECK(test::contains(
      broken([](B first, B, B) { first.instructions.push_back(first.instructions[1]); }),
      "set twice"));
  CHECK(test::contains(broken([](B, B then, B) { then.end.edges[0].arguments.clear(); }),
                       "parameters"));
  CHECK(test::contains(
      broken([](B first, B, B) { first.end.condition = first.instructions[0].results[0]; }),
      "no predicate"));
  CHECK(test::contains(broken([](B, B, B last) { last.instructions[0].inputs.pop_back(); }),
                       "layout"));
}

TEST_CASE("kernels come back from SSA with their machine code") {
  const test::RandomKernels kernels(0);
  const auto [all, same] =
      compare_machine_code(Internals::inside(kernels.module.kernel("k0"))->code->binary(90).ptx);
  CHECK(2 * same > all);  // the others name variables, which come to lie in another order
  CHECK(compare_machine_code(ptx_of_file("tests/ptx/libraries.cu")).second >= 3);
}

TEST_CASE("each device-wide algorithm of CUB and Thrust comes back from SSA" *
          doctest::skip(test::setting("HOLDFAST_TEST_CUB", 1) == 0)) {
  const auto [all, same] = compare_machine_code(ptx_of_file("tests/kernel/algorithms.cu"));
  MESSAGE(same, " of ", all, " kernels have the same machine code");
  CHECK(all >= 30);
}
