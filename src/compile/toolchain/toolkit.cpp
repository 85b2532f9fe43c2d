#include "compile/toolchain/toolkit.hpp"

#include <dlfcn.h>
#include <nvrtc.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "compile/embedded.hpp"
#include "compile/toolchain/cache.hpp"
#include "core/text.hpp"

namespace holdfast::detail::compile {
namespace {

namespace fs = std::filesystem;

fs::path nvrtc_library() {
  // This string lives inside the library; a function's address may be a stub in the program.
  Dl_info info{};
  if (dladdr(nvrtcGetErrorString(NVRTC_SUCCESS), &info) == 0) return {};
  std::error_code ignored;
  return fs::canonical(info.dli_fname, ignored);
}

std::vector<fs::path> possible_header_folders(const fs::path& library) {
  const fs::path root = library.parent_path().parent_path();
  std::vector<fs::path> candidates{root / "include", root.parent_path() / "include"};
  // Before CUDA 13, each of NVIDIA's pip packages has a folder of its own.
  for (const char* package : {"cuda_runtime", "cuda_cccl"})
    candidates.push_back(root.parent_path() / package / "include");
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const char* home = std::getenv(variable)) candidates.push_back(fs::path(home) / "include");
  }
  candidates.emplace_back(HOLDFAST_CUDA_INCLUDE_DIR);
  candidates.emplace_back("/usr/local/cuda/include");
  return candidates;
}

std::vector<int> supported_architectures() {
  int count = 0;
  nvrtcGetNumSupportedArchs(&count);
  std::vector<int> architectures(static_cast<std::size_t>(count));
  nvrtcGetSupportedArchs(architectures.data());
  std::ranges::sort(architectures);
  return architectures;
}

std::map<std::string, std::string> stand_ins() {
  std::map<std::string, std::string> headers;
  for (const EmbeddedFile& file : embedded_files()) {
    if (!file.name.ends_with(".cu")) headers.emplace(file.name, file.text);
  }
  const auto from_cccl = [](std::string_view name) {
    return core::cat(
        "#include <cuda/std/", name,
        ">\nnamespace cuda { namespace std {} }\nnamespace std { using namespace ::cuda::std; }\n");
  };
  for (const char* name :
       {"array", "bit", "complex", "concepts", "functional", "initializer_list", "iterator",
        "limits", "optional", "span", "tuple", "type_traits", "utility"}) {
    headers.emplace(name, from_cccl(name));
  }
  const auto c_header = [&](std::string_view name, const std::string& text) {
    headers.emplace(core::cat(name, ".h"), text);
    headers.emplace(core::cat('c', name), text);
  };
  for (const char* name : {"stdint", "limits"}) {  // CCCL needs C++17
    c_header(name, core::cat("#if __cplusplus >= 201703L\n", from_cccl(core::cat('c', name)),
                             "#else\n#include <holdfast_integers.cuh>\n#endif\n"));
  }
  for (const char* name : {"assert", "stdbool", "stddef", "stdio", "stdlib", "string"}) {
    c_header(name, "#include <holdfast_c_library.cuh>\n");
  }
  for (const char* name : {"float", "math"}) c_header(name, "#include <holdfast_math.cuh>\n");
  headers.emplace("algorithm", "#include <holdfast_algorithm.cuh>\n");
  headers.emplace("cub/cub.cuh", "#include <holdfast_cub.cuh>\n");
  return headers;
}

Toolkit find_toolkit() {
  int major = 0;
  int minor = 0;
  nvrtcVersion(&major, &minor);
  const fs::path library = nvrtc_library();
  Toolkit found{{},
                {library.parent_path(), HOLDFAST_CUDA_LIBRARY_DIR},
                major,
                minor,
                supported_architectures(),
                core::cat("NVRTC ", major, '.', minor, ' ', stamp(library),
                          stamp(library.parent_path() /
                                core::cat("libnvrtc-builtins.so.", major, '.', minor))),
                stand_ins()};
  for (const fs::path& include : choose_header_folders(possible_header_folders(library))) {
    found.include_dirs.insert(found.include_dirs.end(), {include, include / "cccl"});
    extend_key(found.identity, include.native());
  }
  return found;
}

}  // namespace

std::vector<fs::path> choose_header_folders(const std::vector<fs::path>& candidates) {
  std::vector<fs::path> chosen;
  std::error_code ignored;
  for (const fs::path& folder : candidates) {
    const auto has = [&](const char* header) {
      return folder.is_absolute() && fs::exists(folder / header, ignored);
    };
    const bool has_cccl = has("cuda/std/version") || has("cccl/cuda/std/version");
    if (chosen.empty() ? !has("cuda_fp16.h") : !has_cccl) continue;
    chosen.push_back(folder);
    if (has_cccl) break;
  }
  return chosen;
}

std::string stamp(const fs::path& file) {
  std::error_code ignored;
  return core::cat(file.string(), ' ', fs::file_size(file, ignored), ' ',
                   fs::last_write_time(file, ignored).time_since_epoch().count(), '\n');
}

const Toolkit& toolkit() {
  static const Toolkit& found = *new Toolkit(find_toolkit());  // immortal
  return found;
}

}  // namespace holdfast::detail::compile
