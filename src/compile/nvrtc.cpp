#include "compile/nvrtc.hpp"

#include <gsl/narrow>
#include <gsl/util>
#include <nvrtc.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <charconv>

#include "compile/cache.hpp"
#include "compile/toolkit.hpp"
#include "core/trace_range.hpp"

namespace holdfast::detail::compile {
namespace {

std::atomic<std::size_t> runs{0};

std::vector<std::string> flags_for(const Source& source, const Request& request) {
  std::vector<std::string> flags{"--gpu-architecture=" + request.architecture,
                                 "--pre-include=holdfast_probe.cuh"};
  const auto has = [&](std::string_view brief, std::string_view full) {
    return std::ranges::any_of(source.flags, [&](const std::string& flag) {
      return flag.starts_with(brief) || flag.starts_with(full);
    });
  };
  if (!has("-std", "--std")) flags.emplace_back("--std=c++20");
  if (request.syntax_only) flags.emplace_back("--fdevice-syntax-only");
  flags.insert(flags.end(), source.flags.begin(), source.flags.end());
  for (const std::string& folder : toolkit().include_dirs) {
    flags.push_back("--include-path=" + folder);
  }
  return flags;
}

/// When its own allocations fail, NVRTC often says only that compiling did, or that its assembler
/// gave up. That must not be cached, or taken for a mistake in the code.
bool ran_out_of_memory(nvrtcResult result, std::string_view log) {
  if (result != NVRTC_ERROR_COMPILATION) return result == NVRTC_ERROR_OUT_OF_MEMORY;
  return log.empty() || log.starts_with("ptxas fatal   : Ptx assembly aborted") ||
         log.find("catastrophic error: out of memory") != std::string_view::npos ||
         log.find("Memory allocation failure") != std::string_view::npos;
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

Output compile(const Source& source, const Request& request,
               const std::vector<std::string>& flags) {
  const core::TraceRange range("compile");
  ++runs;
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
  const nvrtcResult result =
      nvrtcCompileProgram(program, gsl::narrow<int>(arguments.size()), arguments.data());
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
  if (ran_out_of_memory(result, output.log)) {
    core::fail<CompileError>(source.where, "NVRTC ran out of memory on ", source.name,
                             memory_limits());
  }
  if (!output.succeeded) return output;
  if (!request.syntax_only) {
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

std::string key_for(const Source& source, const Request& request,
                    const std::vector<std::string>& flags) {
  std::string key;
  for (const std::string* part : {&toolkit().identity, &source.name, &source.text}) {
    extend_key(key, *part);
  }
  for (const auto* list : {&flags, &request.expressions}) {
    extend_key(key, std::to_string(list->size()));
    for (const std::string& item : *list) extend_key(key, item);
  }
  for (const auto* headers : {&source.headers, &toolkit().headers}) {
    for (const auto& [name, text] : *headers) {
      extend_key(key, name);
      extend_key(key, text);
    }
  }
  return key;
}

/// Where the source is a literal in the calling file, and that file is at hand, makes the log's
/// lines those of the file.
std::string with_callers_lines(const Source& source, std::string log) {
  const std::string file = source.from_file ? "" : read_file(source.where.file_name()).bytes;
  const std::string_view text = std::string_view(source.text).substr(0, source.text.size() - 1);
  const std::size_t start = text.empty() ? std::string::npos : file.find(text);
  if (start == std::string::npos || start != file.rfind(text)) return log;
  const auto lines_before = std::ranges::count(std::string_view(file).substr(0, start), '\n');
  const std::string mark = source.name + '(';
  for (auto at = log.find(mark); at != std::string::npos; at = log.find(mark, at + 1)) {
    long line = 0;
    const char* digits = log.data() + at + mark.size();
    const char* end = std::from_chars(digits, log.data() + log.size(), line).ptr;
    if (end == digits || *end != ')') continue;
    const std::string place = core::place(source.where);
    const std::string note =
        core::cat(place.substr(0, place.rfind(':') + 1), lines_before + line, ": ");
    log.insert(at, note);
    at += note.size();
  }
  return log;
}

}  // namespace

Output run_nvrtc(const Source& source, const Request& request) {
  const std::vector<std::string> flags = flags_for(source, request);
  if (!source.complete) return compile(source, request, flags);

  const std::string key = key_for(source, request, flags);
  if (auto fields = load_cached(key); fields && fields->size() == 4 + request.expressions.size()) {
    Fields& f = *fields;
    return {
        !f[0].empty(), std::move(f[1]), std::move(f[2]), std::move(f[3]), {f.begin() + 4, f.end()}};
  }
  Output output = compile(source, request, flags);
  // A question about types may fail in a sound program, and a warm start must not ask it again.
  if (output.succeeded || (request.syntax_only && !request.expressions.empty())) {
    Fields fields{output.succeeded ? "ok" : "", output.log, output.ptx, output.cubin};
    fields.insert(fields.end(), output.lowered_names.begin(), output.lowered_names.end());
    fields.resize(4 + request.expressions.size());
    store_cached(key, fields);
  }
  return output;
}

void fail_with_log(const Source& source, const Output& output, Where where) {
  core::fail<CompileError>(where, source.name, " does not compile:\n",
                           with_callers_lines(source, output.log));
}

std::size_t compiler_runs() { return runs; }

}  // namespace holdfast::detail::compile
