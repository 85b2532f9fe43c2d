// What the compiler brings along: its version, its headers, and ours that fill the gaps.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace holdfast::detail::compile {

struct Toolkit {
  /// The folders with `cuda_fp16.h` and CCCL that belong to the NVRTC in use.
  std::vector<std::string> include_dirs;
  /// Where the rest of that Toolkit's libraries may be.
  std::vector<std::filesystem::path> library_dirs;
  int major = 0;
  int minor = 0;
  /// The GPUs that it can compile for, ascending: 90 for sm_90.
  std::vector<int> architectures;
  /// Changes whenever the compiler does, or its headers' folders.
  std::string identity;
  /// Our own headers, and stand-ins for the standard ones: name to text.
  std::map<std::string, std::string> headers;
};

const Toolkit& toolkit();

/// Changes whenever a program or a library is installed anew.
std::string stamp(const std::filesystem::path& file);

/// Of `candidates`, the first with CUDA's headers and, if that has no CCCL, the first that has.
/// PyTorch's wheels keep a few headers beside NVRTC, and those must not hide a whole Toolkit.
std::vector<std::filesystem::path> choose_header_folders(
    const std::vector<std::filesystem::path>& candidates);

}  // namespace holdfast::detail::compile
