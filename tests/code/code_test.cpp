#include "code/code.hpp"

#include "code/cubin.hpp"
#include "support/test.hpp"
#include "support/toolkit.hpp"

using namespace hf::detail;

TEST_CASE("code is the same thing wherever its PTX came from, and asks for each form once") {
  const auto binary = [](code::Architecture gpu) {
    const char* const text =
        ".global .u32 count; .entry plain() { ret; } .entry counts() { red.global.add.u32 [count], "
        "1; }";
    return code::Binary{std::make_shared<const std::string>("for " + std::to_string(gpu)), text,
                        analysis::summarise(ptx::read(text))};
  };
  int assembled = 0;
  const code::Code code(
      90, binary(90),
      {.binary = binary,
       .assemble =
           [&](const ptx::Module& module, const code::Binary&) {
             ++assembled;
             return std::make_shared<const std::string>(ptx::print(module));
           },
       .are_const = [](const auto& symbols) { return std::vector<bool>(symbols.size()); }});
  CHECK(code.writable_variables() == std::set<std::string>{"count"});
  CHECK(*code.cubin(100, rewrite::Prologue::none) == "for 100");
  CHECK(code.obstacle("plain", 90, rewrite::Prologue::wait).empty());
  CHECK(test::contains(code.obstacle("counts", 90, rewrite::Prologue::wait), "variable"));
  CHECK(test::contains(*code.cubin(90, rewrite::Prologue::wait), "griddepcontrol.wait"));
  CHECK(assembled == 1);
}

TEST_CASE("a cubin shows which of its variables the loader puts an address in") {
  const std::string cubin = test::nvcc("-cubin", R"(
    __device__ int plain = 3, *pointer = &plain;
    __constant__ int constant;
    __global__ void k(int* out) { *out = *pointer + constant; })");
  const auto variables = code::summarise(*code::read_elf(cubin)).variables;
  CHECK(variables.at("pointer").holds_functions);
  CHECK_FALSE(variables.at("plain").holds_functions);
  CHECK_FALSE(variables.at("constant").holds_functions);
}
