// What the compilers emit is wholly known to the reader, and assembles the same once printed.
#include <ctime>
#include <filesystem>

#include "analysis/summary.hpp"
#include "compile/toolchain/compiler.hpp"
#include "support/test.hpp"
#include "support/toolkit.hpp"

namespace fs = std::filesystem;
using namespace hf::detail;

namespace {

std::string assembled(const std::string& text) {
  return test::run_tool("ptxas -arch=sm_90", "k.ptx", text);
}

std::string from_nvrtc(const std::string& source) {
  const auto output =
      compile::run_compiler(compile::source_from_text(source, {}, {}), {"compute_90"});
  REQUIRE_MESSAGE(output.succeeded, output.log);
  return output.ptx;
}

void check_round_trip(const std::string& text) {
  const ptx::Module module = ptx::read(text);
  for (const ptx::Opaque* part : opaque_parts(module)) FAIL_CHECK(part->source);
  CHECK((assembled(ptx::print(module)) == assembled(text)));
}

void check_both_compilers(const std::string& source) {
  check_round_trip(from_nvrtc(source));
  check_round_trip(test::nvcc("-ptx -w -std=c++20 -include cstdio -include cfloat", source));
}

std::string text_of(const fs::path& path) {
  return compile::read_file(fs::path(SOURCE_DIR) / path).bytes;
}

}  // namespace

TEST_CASE("the PTX of CUB, cooperative groups, cuRAND and inline assembly survives printing") {
  check_both_compilers(text_of("tests/ptx/libraries.cu"));
}

TEST_CASE("the PTX of the project's own kernels survives printing") {
  for (const char* file : {"kernels/control.cu", "kernels/transfer.cu"})
    check_both_compilers(text_of(file));
  std::size_t sources = 0;
  for (const char* folder : {"examples", "benchmarks"}) {
    for (const auto& file : fs::directory_iterator(fs::path(SOURCE_DIR) / folder)) {
      CAPTURE(file.path());
      const std::string text = text_of(file);
      for (auto at = text.find("R\"("); at != std::string::npos; at = text.find("R\"(", at + 1)) {
        const std::string source = text.substr(at + 3, text.find(")\"", at) - at - 3);
        if (!test::contains(source, "__global__ void")) continue;
        check_both_compilers(source);
        ++sources;
      }
    }
  }
  CHECK(sources >= 15);
}

// Its cubin holds the text of the PTX, so two cannot be compared.
TEST_CASE("PTX with line information is known, and assembles once printed") {
  const ptx::Module module =
      ptx::read(test::nvcc("-ptx -lineinfo", "__global__ void k(float* x) { *x = expf(*x); }"));
  CHECK(opaque_parts(module).empty());
  CHECK_FALSE(assembled(ptx::print(module)).empty());
}

TEST_CASE("reading takes time in proportion to the text, whatever the text") {
  // HOLDFAST_PTX_MB=50 tries the real thing.
  const std::size_t bytes = test::setting("HOLDFAST_PTX_MB", 2) << 20U;
  const std::string kernel = from_nvrtc(text_of("kernels/transfer.cu"));
  for (const std::string piece :
       {kernel.c_str(), "{", ".entry k() {", ".global .u32 a = {", "\"", "a:"}) {
    const auto seconds_for = [&](std::size_t size) {
      std::string text = ".entry first() {";
      if (piece == kernel) text.clear();
      while (text.size() < size) text += piece;
      const std::clock_t start = std::clock();
      CHECK_FALSE(ptx::print(ptx::read(text)).empty());
      return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    };
    CAPTURE(piece.substr(0, 20));
    // Quadratic time would be 256 times as long.
    CHECK(seconds_for(bytes) < 64 * (seconds_for(bytes / 16) + 0.002));
  }
}
