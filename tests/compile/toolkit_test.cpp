#include "compile/toolchain/toolkit.hpp"

#include <dlfcn.h>
#include <gsl/util>
#include <sys/resource.h>
#include <unistd.h>

#include "compile/toolchain/target.hpp"
#include "support/folder.hpp"
#include "support/plans.hpp"

namespace compile = hf::detail::compile;

TEST_CASE("a target keeps its suffix wherever the GPU has one, and a newer GPU gets PTX") {
  constexpr std::array known{75, 80, 90, 100, 103, 120};
  const auto name = [&](int gpu, const char* suffix) {
    return compile::target_for(gpu, suffix, known).name();
  };
  CHECK(name(90, "a") == "sm_90a");
  CHECK(name(80, "a") == "sm_80");
  CHECK(name(103, "f") == "sm_103f");
  CHECK(name(90, "f") == "sm_90");
  CHECK(name(121, "f") == "compute_120f");
  CHECK(name(121, "a") == "compute_120");
  CHECK(name(130, "f") == "compute_120");
  CHECK(compile::parse_target("sm_100f", {}).name() == "sm_100f");
}

TEST_CASE("a graph is optimised for a GPU that NVRTC does not know, without rewriting its code") {
  const int gpu = compile::toolkit().architectures.back() + 20;
  hf::GraphBuilder g;
  const auto data = g.device_buffer<int>(1);
  const hf::Kernel touch = test::kernel("touch");
  for (int i = 0; i < 2; ++i) g.kernel(touch, {}, data);
  const std::vector<std::string> notes = test::optimized(g.build(), {.gpu = gpu}).notes;
  CHECK(test::contains(notes.back(), "newer than NVRTC"));
  const auto& image = *hf::detail::Internals::inside(touch)->code;
  CHECK(test::contains(*image.cubin(gpu, hf::detail::rewrite::Prologue::none), ".entry"));
}

TEST_CASE("a few headers beside NVRTC do not hide a whole Toolkit") {
  const test::Folder folder;
  for (const char* file : {"wheel/cuda_fp16.h", "whole/cuda_fp16.h", "whole/cuda/std/version",
                           "newer/cuda_fp16.h", "newer/cccl/cuda/std/version"})
    folder.write(file, "");
  const auto has_cccl = [&](const char* first, const char* second) {
    const auto chosen = compile::choose_header_folders(
        {folder.path() / "none", folder.path() / first, folder.path() / second});
    return std::ranges::any_of(
        chosen, [](const auto& one) { return exists(one / "cuda") || exists(one / "cccl"); });
  };
  CHECK(has_cccl("wheel", "whole"));
  CHECK(has_cccl("wheel", "newer"));
  CHECK(has_cccl("whole", "wheel"));
  CHECK_FALSE(has_cccl("wheel", "none"));
}

// A sanitizer needs all addresses.
TEST_CASE("a compiler that runs out of memory says so, and the failure is not remembered" *
          doctest::skip(dlsym(RTLD_DEFAULT, "__sanitizer_get_current_allocated_bytes") !=
                        nullptr)) {
  const test::Folder cache;
  const test::Variable place("HOLDFAST_CACHE_DIR", cache.path());
  std::ignore = hf::compile("");  // loads the compiler
  const auto compile = [] {
    return hf::compile(
        "#include <cub/cub.cuh>\n#include <cuda_bf16.h>\n#include <curand_kernel.h>");
  };
  {
    std::size_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    rlimit usual{};
    REQUIRE(getrlimit(RLIMIT_AS, &usual) == 0);
    const rlimit tight{pages * static_cast<std::size_t>(getpagesize()) + (4U << 20U),
                       usual.rlim_max};
    REQUIRE(setrlimit(RLIMIT_AS, &tight) == 0);
    const auto restore = gsl::finally([&] { setrlimit(RLIMIT_AS, &usual); });
    test::refuses<hf::CompileError>(compile, {"out of memory", "ulimit -v"});
  }
  CHECK_NOTHROW(compile());
}
