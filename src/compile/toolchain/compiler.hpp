// One run of NVRTC or nvcc, through the disk cache.
#pragma once

#include "compile/toolchain/dependencies.hpp"

namespace holdfast::detail::compile {

struct Request {
  std::string architecture{};
  /// Kernels and variables to name. Naming a template instantiates it.
  std::vector<std::string> expressions{};
  /// Whether the expressions' lowered names are wanted, and no code.
  bool is_probe = false;
};

struct Output {
  bool succeeded = false;
  std::string log{};
  std::string ptx{};
  std::string cubin{};
  std::vector<std::string> lowered_names{};
  /// What nvcc told its assembler, such as "--fmad false".
  std::string assembler_options{};
  std::optional<Dependencies> files{};  // nothing if they are not known
};

/// Throws `CompileError` if a probe fails for no fault of its expressions.
Output run_compiler(const Source& source, const Request& request);

/// Throws the `CompileError` for a failed run.
[[noreturn]] void fail_with_log(const Source& source, const Output& output, Where where);

/// How often a result has not come from the cache, in this process.
std::size_t compiler_runs();

/// Whether the source has a flag with this name, after one dash or two.
bool has_flag(const Source& source, std::string_view name);

}  // namespace holdfast::detail::compile
