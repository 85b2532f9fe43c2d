#include "compile/toolchain/nvrtc.hpp"

#include <gsl/narrow>
#include <gsl/util>
#include <nvrtc.h>
#include <sys/resource.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "compile/toolchain/toolkit.hpp"

namespace holdfast::detail::compile {
namespace {

// Its CUDA system is host code, and `thrust::seq` needs none of that.
constexpr const char* thrust_without_host = "-DTHRUST_DEVICE_SYSTEM=THRUST_DEVICE_SYSTEM_CPP";

std::vector<std::string> flags_for(const Source& source, const Request& request) {
  std::vector<std::string> flags{"--gpu-architecture=" + request.architecture};
  if (!has_flag(source, "std")) flags.emplace_back("--std=c++20");
  // NVRTC's own cache takes no note of --ftz, --prec-div and --prec-sqrt.
  if (std::pair(toolkit().major, toolkit().minor) >= std::pair(12, 9))
    flags.emplace_back("--no-cache");
  if (request.is_probe) flags.emplace_back("--fdevice-syntax-only");
  if (request.is_probe && !request.expressions.empty())
    flags.emplace_back("--pre-include=holdfast_probe.cuh");
  flags.insert(flags.end(), source.flags.begin(), source.flags.end());
  for (const std::string& folder : toolkit().include_dirs) {
    flags.push_back("--include-path=" + folder);
  }
  return flags;
}

std::string memory_limits() {
  std::string text;
  for (const auto& [resource, option] : {std::pair{RLIMIT_AS, "-v"}, {RLIMIT_DATA, "-d"}}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) continue;
    text += core::cat("; this process is limited to ", core::byte_size(limit.rlim_cur), " (ulimit ",
                      option, ')');
  }
  return text;
}

Output attempt(const Source& source, const Request& request,
               const std::vector<std::string>& flags) {
  const auto check = [&](nvrtcResult result) {
    if (result == NVRTC_SUCCESS) return;
    core::fail<CompileError>(source.where, "NVRTC failed on ", source.name, ": ",
                             nvrtcGetErrorString(result), memory_limits());
  };

  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const auto* headers : {&source.headers, &toolkit().headers}) {
    for (const auto& [name, text] : *headers) {
      if (headers != &source.headers && source.headers.contains(name)) continue;
      names.push_back(name.c_str());
      texts.push_back(text.c_str());
    }
  }
  if (std::ranges::count(flags, thrust_without_host) > 0) {
    for (const char* name : {"memory", "new", "ostream", "stdexcept", "string"}) {
      if (source.headers.contains(name)) continue;
      names.push_back(name);
      texts.push_back("");
    }
  }
  // NVRTC searches the folder in a program's name, and puts the name in symbols. With a fixed one,
  // the user's name reaches only the log.
  const std::string text =
      core::cat("#line 1 ", core::string_literal(source.name), '\n', source.text);
  nvrtcProgram program = nullptr;
  check(nvrtcCreateProgram(&program, text.c_str(), "module.cu", gsl::narrow<int>(names.size()),
                           texts.data(), names.data()));
  const auto destroy = gsl::finally([&] { nvrtcDestroyProgram(&program); });
  for (const std::string& expression : request.expressions) {
    check(nvrtcAddNameExpression(program, expression.c_str()));
  }

  std::vector<const char*> arguments(flags.size());
  std::ranges::transform(flags, arguments.begin(), &std::string::c_str);
  errno = 0;
  const nvrtcResult result =
      nvrtcCompileProgram(program, gsl::narrow<int>(arguments.size()), arguments.data());
  const int error_number = errno;
  if (result != NVRTC_ERROR_COMPILATION && result != NVRTC_ERROR_INVALID_OPTION &&
      result != NVRTC_ERROR_NAME_EXPRESSION_NOT_VALID && result != NVRTC_ERROR_OUT_OF_MEMORY) {
    check(result);
  }

  const auto fetch = [&](auto get_size, auto get) {
    std::size_t size = 0;
    check(get_size(program, &size));
    std::string bytes(size, '\0');
    if (size > 0) check(get(program, bytes.data()));
    return bytes;
  };
  const auto up_to_nul = [](const std::string& bytes) { return bytes.substr(0, bytes.find('\0')); };
  Output output{.succeeded = result == NVRTC_SUCCESS,
                .log = up_to_nul(fetch(nvrtcGetProgramLogSize, nvrtcGetProgramLog))};
  // When its own allocations fail, NVRTC often says only that compiling did.
  if (!output.succeeded &&
      (result == NVRTC_ERROR_OUT_OF_MEMORY || error_number == ENOMEM || output.log.empty())) {
    core::fail<CompileError>(source.where, "NVRTC ran out of memory on ", source.name,
                             memory_limits());
  }
  if (!output.succeeded) return output;
  if (!request.is_probe) {
    output.ptx = up_to_nul(fetch(nvrtcGetPTXSize, nvrtcGetPTX));
    output.cubin = fetch(nvrtcGetCUBINSize, nvrtcGetCUBIN);
  }
  for (const std::string& expression : request.expressions) {
    const char* lowered = nullptr;
    check(nvrtcGetLoweredName(program, expression.c_str(), &lowered));
    output.succeeded = output.succeeded && lowered != nullptr;
    output.lowered_names.emplace_back(lowered != nullptr ? lowered : "");
  }
  return output;
}

bool mentions(std::string_view log, std::initializer_list<std::string_view> phrases) {
  return std::ranges::any_of(
      phrases, [&](std::string_view one) { return log.find(one) != std::string_view::npos; });
}

}  // namespace

Output run_nvrtc(const Source& source, const Request& request) {
  std::vector<std::string> flags = flags_for(source, request);
  Output output = attempt(source, request, flags);
  // Each of these could change the meaning of a source that compiles without it.
  bool has_device_default =
      has_flag(source, "default-device") || has_flag(source, "device-as-default");
  bool has_names = false;
  bool has_thrust = false;
  while (!output.succeeded) {
    const std::size_t before = flags.size();
    if (mentions(output.log, {"JIT mode", "__host__ function"}) &&
        !std::exchange(has_device_default, true)) {
      flags.emplace_back("-default-device");
    }
    if (mentions(output.log, {"is undefined", "has no member", "class or namespace name",
                              "must be a namespace"}) &&
        !std::exchange(has_names, true))
      flags.emplace_back("--pre-include=holdfast_implicit.cuh");
    if (mentions(output.log, {"/thrust/"}) && !std::exchange(has_thrust, true))
      flags.insert(flags.end(), {thrust_without_host, "--pre-include=holdfast_thrust.cuh"});
    if (flags.size() == before) break;
    output = attempt(source, request, flags);
  }
  if (!output.succeeded && !request.is_probe &&
      (mentions(output.log, {"open source file", "JIT mode", "__host__", "\"cuda", "\"main\"",
                             "unrecognized option"}))) {
    output.log +=
        "NVRTC takes device code only. For host code, the host's headers or nvcc's flags, use "
        "{.compiler = holdfast::Compiler::nvcc}, or in Python with compiler=\"nvcc\".\n";
  }
  if (mentions(output.log, {"required runtime APIs"}))
    output.log += "A kernel that launches a kernel needs the flag -rdc=true.\n";
  output.files = dependencies_of_nvrtc(source, flags);
  return output;
}

}  // namespace holdfast::detail::compile
