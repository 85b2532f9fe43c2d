#include "compile/toolchain/compiler.hpp"

#include <algorithm>
#include <atomic>
#include <charconv>
#include <ranges>

#include "compile/toolchain/cache.hpp"
#include "compile/toolchain/carried.hpp"
#include "compile/toolchain/nvcc.hpp"
#include "compile/toolchain/nvrtc.hpp"
#include "compile/toolchain/toolkit.hpp"
#include "core/error.hpp"
#include "core/trace_range.hpp"

namespace holdfast::detail::compile {
namespace {

std::atomic<std::size_t> runs{0};

std::string key_for(const Source& source, const Request& request) {
  std::string key = request.is_probe ? "probe" : "code";
  if (source.compiler == Compiler::nvcc) extend_key(key, nvcc_identity(source));
  for (const std::string* part : {&source.name, &source.text, &request.architecture})
    extend_key(key, *part);
  for (const auto* list : {&source.flags, &request.expressions}) {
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

constexpr std::size_t fixed_fields = 6;

Fields to_fields(const Output& output, const Request& request) {
  Fields fields{
      output.succeeded ? "ok" : "", output.log, output.ptx, output.cubin, output.assembler_options,
      fingerprint(*output.files)};
  fields.insert(fields.end(), output.lowered_names.begin(), output.lowered_names.end());
  fields.resize(fixed_fields + request.expressions.size());
  fields.insert(fields.end(), output.files->begin(), output.files->end());
  return fields;
}

std::optional<Output> from_fields(Fields fields, const Request& request) {
  if (fields.size() < fixed_fields + request.expressions.size()) return std::nullopt;
  const auto names = fields.begin() + fixed_fields;
  const auto files = names + std::ssize(request.expressions);
  Output output{!fields[0].empty(),
                std::move(fields[1]),
                std::move(fields[2]),
                std::move(fields[3]),
                {names, files},
                std::move(fields[4]),
                Dependencies(files, fields.end())};
  if (fingerprint(*output.files) != fields[5]) return std::nullopt;
  return output;
}

Output run_uncached(const Source& source, const Request& request) {
  Output output =
      source.compiler == Compiler::nvcc ? run_nvcc(source, request) : run_nvrtc(source, request);
  core::replace_all(output.log, "\"module.cu\"", core::string_literal(source.name));
  return output;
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

static Output run_cached(const Source& source, const Request& request) {
  const bool is_cached = source.complete && !source.tells_time;
  const std::string key = is_cached ? toolkit().identity + key_for(source, request) : "";
  if (auto fields = is_cached ? load_cached(key) : std::nullopt) {
    if (auto output = from_fields(std::move(*fields), request)) return std::move(*output);
  }
  const core::TraceRange range("compile");
  ++runs;
  const auto start = std::chrono::system_clock::now();
  Output output = run_uncached(source, request);
  // A question about types may fail in a sound program, and a warm start must not ask it again. But
  // that failure is an answer only if the compiler works without the question.
  if (request.is_probe && !output.succeeded) {
    const Output control = run_uncached(source, {request.architecture, {}, true});
    if (!control.succeeded) fail_with_log(source, control, source.where);
  }
  if (is_cached && (output.succeeded || request.is_probe) && output.files &&
      !has_changed_since(*output.files, start))
    store_cached(key, to_fields(output, request));
  return output;
}

Output run_compiler(const Source& source, const Request& request) {
  Carried* const carried = Carried::current();
  if (carried == nullptr || request.is_probe || !request.expressions.empty())
    return run_cached(source, request);
  const std::string key = key_for(source, request);
  if (auto fields = carried->find(key); fields && fields->size() == 2)
    return {.succeeded = true, .ptx = std::move((*fields)[0]), .cubin = std::move((*fields)[1])};
  Output output = run_cached(source, request);
  if (output.succeeded) carried->add(key, {output.ptx, output.cubin});
  return output;
}

void fail_with_log(const Source& source, const Output& output, Where where) {
  core::fail<CompileError>(where, source.name, " does not compile:\n",
                           with_callers_lines(source, output.log));
}

std::size_t compiler_runs() { return runs; }

bool has_flag(const Source& source, std::string_view name) {
  return std::ranges::any_of(source.flags, [&](std::string_view flag) {
    return flag.starts_with('-') && flag.substr(flag.starts_with("--") ? 2 : 1).starts_with(name);
  });
}

}  // namespace holdfast::detail::compile
