#include "analysis/summary.hpp"

#include "rewrite/prologue.hpp"
#include "support/test.hpp"

using namespace hf::detail;
using Names = std::set<std::string>;

namespace {

/// With some registers in each function.
ptx::Module module_of(const std::string& text) {
  ptx::Module module = ptx::read(text);
  const ptx::Module registers =
      ptx::read(".reg .b32 %r, %r1; .reg .b64 %rd<3>, %a, %b, %c, %z; .reg .pred %p, %p1;");
  for (ptx::Item& item : module.items) {
    auto* function = std::get_if<ptx::Function>(&item);
    for (std::size_t i = 0; function != nullptr && function->body && i < registers.items.size();
         ++i)
      function->body->insert(function->body->begin(),
                             std::get<ptx::Declaration>(registers.items[i]));
  }
  return module;
}

analysis::Summary summary(const std::string& text) { return analysis::summarise(module_of(text)); }

analysis::KernelSummary kernel_with(const std::string& body) {
  return summary(".extern .func other(); .entry k(.param .u64 p) {" + body + "}").kernels.at("k");
}

}  // namespace

TEST_CASE("PTX tells what each kernel can reach") {
  const analysis::Summary found = summary(R"(
    .extern .func (.param .b32 r) vprintf (.param .b64 a);
    .global .align 4 .u32 unused;
    .global .align 4 .u32 target;
    .const .align 8 .u64 pointer[1] = {generic(target)};
    .global .align 1 .b8 $str[2] = {37, 0};
    .func helper() { mov.u64 %rd1, $str; call vprintf; ret; }
    .visible .entry loud(.param .u64 p) .maxntid 64, 1, 1 { // .entry fake() {
    $L__BB0_1: { call helper; } @%p1 bra $L__BB0_1; }
    .visible .entry quiet() { ld.const.u64 %rd1, [pointer]; bra $L__BB1_2; $L__BB1_2: ret; })");
  REQUIRE(found.kernels.size() == 2);
  CHECK((found.kernels.at("loud").prints && found.kernels.at("loud").may_run_long));
  CHECK_FALSE((found.kernels.at("quiet").prints || found.kernels.at("quiet").may_run_long));
  CHECK(found.used_variables == Names{"pointer", "target"});
}

TEST_CASE("a declaration of several variables declares each") {
  CHECK(summary(".global .u32 a, b[2] = {1, 2}, c; .entry k() { st.global.u32 [a], 1; "
                "st.global.u32 [c], 1; }")
            .used_variables == Names{"a", "c"});
}

TEST_CASE("a pragma before a kernel's body does not end the kernel") {
  const std::string text =
      R"(.entry k() .pragma "nounroll"; { ld.global.nc.u32 %r1, [%rd1]; ret; })";
  REQUIRE(summary(text).kernels.at("k").instructions == 2);
  const std::string rewritten = ptx::print(
      rewrite::with_prologue(module_of(text), summary(text), rewrite::Prologue::release_wait));
  CHECK(rewritten.find("nounroll") < rewritten.find("griddepcontrol.launch_dependents"));
  CHECK(rewritten.find("griddepcontrol.launch_dependents") < rewritten.find("griddepcontrol.wait"));
  CHECK(rewritten.find("griddepcontrol.wait") < rewritten.find("ld.global.u32"));
  CHECK(test::contains(rewritten, "ld.global.u32"));
}

TEST_CASE("what the reader does not know is never rewritten") {
  CHECK(kernel_with("ret;").obstacle.empty());
  for (const char* code : {"frobnicate.u32 %r1;", "add.u32 %r1, ?;", "bra nowhere;", "call other;",
                           "griddepcontrol.wait;", "setmaxnreg.inc.sync.aligned.u32 64;"}) {
    CHECK_FALSE_MESSAGE(kernel_with(code).obstacle.empty(), std::string(code));
  }
  CHECK(kernel_with("ld.param.u64 %a, [p]; frobnicate.u32 [%a];").parameters.at(0).may_escape);
  const analysis::Summary unknown = summary(".novel thing; .entry k() { ret; }");
  CHECK(unknown.has_unknown_symbols);
  CHECK_FALSE(unknown.kernels.at("k").obstacle.empty());
}

TEST_CASE("a read-only load is an obstacle only where it could pass a store") {
  const std::string load = "ld.global.nc.u32 %r1, [%rd1];";
  const std::string store = "st.global.u32 [%rd2], %r1;";
  CHECK(kernel_with(load + load + store).obstacle.empty());
  CHECK_FALSE(kernel_with(store + load).obstacle.empty());
  CHECK_FALSE(kernel_with("again:" + load + store + "@%p1 bra again;").obstacle.empty());
  CHECK(kernel_with("again:" + load + "@%p1 bra again;" + store).obstacle.empty());
}

TEST_CASE("a variable counts as written only where its address reaches a store") {
  const auto variable = [](const std::string& body) {
    const auto found =
        summary(".global .u32 v[4]; .entry k() { mov.u64 %a, v; add.s64 %b, %a, 4;" + body + "}")
            .variables.at("v");
    return Ints{found.may_be_written, found.may_escape};
  };
  CHECK(variable("ld.global.u64 %c, [%b]; st.global.u64 [%c], %c;") == Ints{0, 0});
  CHECK(variable("st.global.u32 [%b+4], 1;") == Ints{1, 0});
  CHECK(variable("selp.b64 %c, %b, %z, %p; atom.add.u32 %r, [%c], 1;") == Ints{1, 0});
  CHECK(variable("st.global.u64 [%z], %b;") == Ints{1, 1});
  CHECK(variable("frobnicate [%b];") == Ints{1, 1});
}
