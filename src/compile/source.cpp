#include "compile/source.hpp"

#include <cerrno>
#include <deque>
#include <filesystem>
#include <fstream>
#include <optional>
#include <set>

#include "compile/decode.hpp"
#include "compile/includes.hpp"
#include "compile/toolchain/flags.hpp"
#include "core/limits.hpp"

namespace holdfast::detail::compile {
namespace {

namespace fs = std::filesystem;

std::string too_large() {
  return core::cat("it is larger than the limit of ", core::byte_size(core::limits::source_bytes));
}

Decoded decode_within_limit(std::string_view bytes) {
  return bytes.size() > core::limits::source_bytes ? Decoded{{}, too_large()} : decode(bytes);
}

Decoded decode_file(const fs::path& path) {
  const FileContents file = read_file(path);
  return file.problem.empty() ? decode(file.bytes) : Decoded{{}, file.problem};
}

std::string literal(std::string_view text) { return core::string_literal(core::printable(text)); }

/// Copies of such headers would meet their originals.
bool is_searched_by_nvcc(const fs::path& folder) {
  std::error_code ignored;
  return fs::equivalent(folder, "/usr/include", ignored) ||
         fs::exists(folder / "crt/host_config.h", ignored) ||
         fs::exists(folder / "../crt/host_config.h", ignored);
}

/// Follows includes from a source, and copies each header that it finds.
class Gatherer {
 public:
  Gatherer(const CompileOptions& options, Source& source) : options_(options), source_(source) {
    source.architecture = options.architecture;
    source.compiler = options.compiler;
    for (const std::string& folder : options.include_dirs) add_folder(folder);
    flags_ = all_flags(options, source);
    for (std::size_t i = 0; i < flags_.size(); ++i) take_flag(i);
  }

  void gather(const std::string& text, const fs::path& folder) {
    source_.text = rewrite(text, folder);
    if (!first_lines_.empty()) source_.text.insert(0, rewrite(first_lines_, {}) + "#line 1\n");
    for (const auto& [name, bytes] : options_.headers) {
      add_header(name, name, decode_within_limit(bytes), {});
    }
    for (; !unread_.empty(); unread_.pop_front()) {
      const auto [name, path] = unread_.front();
      add_header(name, path, decode_file(path), path.parent_path());
      source_.files.push_back(fs::absolute(path));
    }
    if (source_.complete) return;
    add_folder(folder);
    if (source_.compiler != Compiler::nvcc) return;
    // A computed include may name a neighbour of the header that it is in.
    std::set<fs::path> homes;
    for (const fs::path file : source_.files) homes.insert(file.parent_path());
    for (const fs::path& home : homes) add_folder(home);
  }

 private:
  void add_folder(const std::string& folder) {
    if (folder.empty() || (source_.compiler == Compiler::nvcc && is_searched_by_nvcc(folder)))
      return;
    folders_.push_back(fs::absolute(folder));
    source_.flags.push_back("--include-path=" + folders_.back().string());
  }

  void note(const auto&... parts) {
    source_.notes.push_back(core::cat(core::place(source_.where), ": ", parts...));
  }

  void take_architecture(const std::string& name) {
    if (source_.architecture.empty()) source_.architecture = name;
    if (source_.architecture == name) return;
    note("the flag -arch=", core::printable(name), " is ignored, because ",
         options_.architecture.empty() ? "an earlier flag" : "the option .architecture", " says ",
         core::printable(source_.architecture));
  }

  void take_flag(std::size_t& i) {
    if (const auto folder = flag_value(flags_, i, "-I", "--include-path"))
      return add_folder(*folder);
    if (source_.compiler == Compiler::nvcc) {
      if (const auto folder = flag_value(flags_, i, "-isystem", "--system-include"))
        return add_folder(*folder);
      if (const auto file = flag_value(flags_, i, "-include", "--pre-include")) {
        first_lines_ += core::cat("#include ", literal(*file), '\n');
        return;
      }
    }
    if (const auto name = flag_value(flags_, i, "-arch", "--gpu-architecture"))
      return take_architecture(*name);
    if (flag_value(flags_, i, "-gencode", "--generate-code"))
      return note(
          "the flag -gencode is ignored: kernels are compiled for the GPU that they run on");
    const std::string& flag = flags_[i];
    if (flag.starts_with("-include") || flag.starts_with("--pre-include")) source_.complete = false;
    source_.flags.push_back(flag);
  }

  /// A header that cannot be read is an error only if the preprocessor reaches it.
  void add_header(const std::string& name, const std::string& shown, const Decoded& decoded,
                  const fs::path& folder) {
    bytes_ += decoded.text.size();
    if (bytes_ > core::limits::source_bytes) {
      core::fail<CompileError>(source_.where, "the headers of ", source_.name,
                               " are larger than the limit of ",
                               core::byte_size(core::limits::source_bytes));
    }
    const std::string text =
        decoded.problem.empty()
            ? rewrite(decoded.text, folder)
            : core::cat("#error cannot read this header: ", decoded.problem, '\n');
    source_.headers[name] = core::cat("#line 1 ", literal(shown), '\n', text);
  }

  [[nodiscard]] std::optional<fs::path> locate(const Include& include,
                                               const fs::path& folder) const {
    if (options_.headers.contains(include.name)) return std::nullopt;
    std::vector<fs::path> folders = folders_;
    if (include.quoted) {
      if (!folder.empty()) folders.insert(folders.begin(), folder);
      folders.emplace_back();  // NVRTC would look in the working folder, so we must
    } else if (fs::path(include.name).is_absolute()) {
      return include.name;
    }
    std::error_code ignored;
    for (const fs::path& candidate : folders) {
      fs::path path = candidate / include.name;
      if (fs::exists(path, ignored) && !fs::is_directory(path, ignored)) return path;
    }
    return std::nullopt;
  }

  std::string rewrite(const std::string& text, const fs::path& folder) {
    const Includes includes = scan_includes(text);
    source_.complete = source_.complete && includes.complete;
    source_.tells_time = source_.tells_time || includes.tells_time;
    std::string rewritten;
    std::size_t copied = 0;
    for (const Include& include : includes.found) {
      const auto path = locate(include, folder);
      if (!path) continue;
      // One name for a file however it is reached, or `#pragma once` would not hold.
      std::error_code ignored;
      const auto [entry, fresh] = names_.try_emplace(fs::weakly_canonical(*path, ignored),
                                                     core::cat("holdfast_file_", names_.size()));
      if (fresh) unread_.emplace_back(entry->second, *path);
      rewritten.append(text, copied, include.offset - copied);
      rewritten += core::cat('<', entry->second, '>');
      copied = include.offset + include.name.size() + 2;
    }
    return rewritten.append(text, copied);
  }

  const CompileOptions& options_;
  Source& source_;
  std::vector<std::string> flags_;
  std::string first_lines_;
  std::vector<fs::path> folders_;
  std::map<fs::path, std::string> names_;
  std::deque<std::pair<std::string, fs::path>> unread_;
  std::size_t bytes_ = 0;
};

}  // namespace

FileContents read_file(const std::string& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (status.type() == fs::file_type::not_found) return {{}, "there is no such file"};
  if (error) return {{}, error.message()};
  if (fs::is_directory(status)) return {{}, "it is a folder"};
  if (fs::is_regular_file(status) && fs::file_size(path, error) > core::limits::source_bytes) {
    return {{}, too_large()};
  }
  std::ifstream file(path, std::ios::binary);
  if (!file) return {{}, std::generic_category().message(errno)};
  std::string bytes;
  std::string block(1 << 16, '\0');
  while (file.read(block.data(), std::ssize(block)) || file.gcount() > 0) {
    bytes.append(block, 0, static_cast<std::size_t>(file.gcount()));
    if (bytes.size() > core::limits::source_bytes) return {{}, too_large()};
  }
  if (file.bad()) return {{}, "reading it failed"};
  return {std::move(bytes), {}};
}

Source source_from_text(std::string_view text, const CompileOptions& options, Where where) {
  Source source{.name = core::printable(options.name.empty() ? "source.cu" : options.name),
                .where = where};
  const Decoded decoded = decode_within_limit(text);
  if (!decoded.problem.empty()) {
    core::fail<CompileError>(where, "cannot compile ", source.name, ": ", decoded.problem);
  }
  Gatherer(options, source).gather(decoded.text, {});
  return source;
}

Source source_from_file(const std::string& path, const CompileOptions& options, Where where) {
  Source source{.name = core::printable(options.name.empty() ? path : options.name),
                .from_file = true,
                .where = where};
  const Decoded decoded = decode_file(path);
  if (!decoded.problem.empty()) {
    core::fail<CompileError>(where, "cannot compile ", core::in_quotes(path), ": ",
                             decoded.problem);
  }
  Gatherer(options, source).gather(decoded.text, fs::absolute(path).parent_path());
  return source;
}

}  // namespace holdfast::detail::compile
