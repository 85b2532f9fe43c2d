// One run of NVRTC, through the disk cache.
#pragma once

#include <string>
#include <vector>

#include "compile/source.hpp"

namespace holdfast::detail::compile {

struct Request {
  std::string architecture{};
  /// Kernels and variables whose lowered names are wanted. Naming a template instantiates it.
  std::vector<std::string> expressions{};
  bool syntax_only = false;
};

struct Output {
  bool succeeded = false;
  std::string log{};
  std::string ptx{};
  std::string cubin{};
  std::vector<std::string> lowered_names{};
};

Output run_nvrtc(const Source& source, const Request& request);

/// Throws the `CompileError` for a failed run.
[[noreturn]] void fail_with_log(const Source& source, const Output& output, Where where);

/// How often NVRTC has really run in this process.
std::size_t compiler_runs();

}  // namespace holdfast::detail::compile
