#include "compile/toolchain/dependencies.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <mutex>
#include <ranges>
#include <set>

#include "compile/includes.hpp"
#include "compile/toolchain/cache.hpp"
#include "compile/toolchain/flags.hpp"
#include "compile/toolchain/toolkit.hpp"
#include "core/immortal.hpp"

namespace holdfast::detail::compile {
namespace {

namespace fs = std::filesystem;

/// When a regular file's contents or name last changed. No program can set that back.
std::optional<std::chrono::nanoseconds> time_of_change(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return std::chrono::seconds(status.st_ctim.tv_sec) +
         std::chrono::nanoseconds(status.st_ctim.tv_nsec);
}

/// `make(bytes)` for a regular file, which a process reads only once unless it changes.
template <class Result, class Make>
std::optional<Result> from_contents(const std::string& path, const Make& make) {
  struct Known {
    std::mutex mutex;
    std::map<std::string, std::pair<std::chrono::nanoseconds, Result>> results;
  };
  const auto time = time_of_change(path);
  if (!time) return std::nullopt;
  auto& known = core::immortal<Known>();
  std::unique_lock lock(known.mutex);
  if (const auto found = known.results.find(path);
      found != known.results.end() && found->second.first == *time)
    return found->second.second;
  lock.unlock();
  const FileContents file = read_file(path);
  Result result = make(file.bytes);
  lock.lock();
  // A file's clock is coarse, so a fresh one may change again within the same tick.
  if (file.problem.empty() &&
      std::chrono::system_clock::now().time_since_epoch() - *time > std::chrono::seconds(2))
    known.results[path] = {*time, result};
  return result;
}

class IncludeFollower {
 public:
  IncludeFollower(const Source& source, const std::vector<std::string>& flags) : source_(source) {
    std::string from_flags;
    for (std::size_t i = 0; i < flags.size(); ++i) {
      if (const auto folder = flag_value(flags, i, "-I", "--include-path")) {
        folders_.emplace_back(*folder);
      } else if (const auto header = flag_value(flags, i, "-include", "--pre-include")) {
        from_flags += core::cat("#include <", *header, ">\n");
      } else if (auto macro = flag_value(flags, i, "-D", "--define-macro")) {
        std::ranges::replace(*macro, '=', ' ');
        from_flags += core::cat("#define ", *macro, '\n');
      }
    }
    take(scan_includes(from_flags), {});
    take(scan_includes(source.text), {});
  }

  std::optional<Dependencies> run() && {
    while (!open_.empty() && is_known_) {
      const auto [include, folder] = std::move(open_.back());
      open_.pop_back();
      follow(include, folder);
      // The Toolkit's headers let a macro name one of the user's.
      if (open_.empty() && has_computed_include_) open_.swap(in_macros_);
    }
    return is_known_ ? std::optional(Dependencies(paths_.begin(), paths_.end())) : std::nullopt;
  }

 private:
  void take(const Includes& includes, const fs::path& folder) {
    for (const Include& include : includes.found) open_.emplace_back(include, folder);
    for (const Include& include : includes.in_macros) in_macros_.emplace_back(include, folder);
    has_computed_include_ = has_computed_include_ || !includes.complete;
  }

  void follow(const Include& include, const fs::path& beside) {
    for (const auto* in_memory : {&source_.headers, &toolkit().headers}) {
      const auto header = in_memory->find(include.name);
      if (header != in_memory->end() && followed_.insert(include.name).second)
        take(scan_includes(header->second), {});
    }
    if (source_.headers.contains(include.name)) return;
    // A file may be found before one of our own headers.
    if (include.quoted && visit(beside / include.name)) return;
    for (const fs::path& folder : folders_) {
      if (visit(folder / include.name)) return;
    }
  }

  /// Returns whether there is such a file.
  bool visit(const fs::path& given) {
    std::error_code ignored;
    const std::string path = given.string().find("..") == std::string::npos
                                 ? given
                                 : fs::weakly_canonical(given, ignored);
    if (!paths_.insert(path).second) return followed_.contains(path);
    const auto includes = from_contents<Includes>(path, &scan_includes);
    if (!includes) return false;
    followed_.insert(path);
    const bool is_toolkits =
        std::ranges::any_of(toolkit().include_dirs, [&](const std::string& folder) {
          return given.native().starts_with(folder + '/') || path.starts_with(folder + '/');
        });
    is_known_ = is_known_ && (is_toolkits || (includes->complete && !includes->tells_time));
    take(*includes, given.parent_path());
    return true;
  }

  const Source& source_;
  std::vector<fs::path> folders_;
  std::vector<std::pair<Include, fs::path>> open_;  // each with the folder of its file
  std::vector<std::pair<Include, fs::path>> in_macros_;
  std::set<std::string> paths_;
  std::set<std::string> followed_;
  bool has_computed_include_ = false;
  bool is_known_ = true;
};

}  // namespace

std::optional<Dependencies> dependencies_of_nvrtc(const Source& source,
                                                  const std::vector<std::string>& flags) {
  return IncludeFollower(source, flags).run();
}

Dependencies with_search_paths(Dependencies read) {
  std::set<std::string> all(read.begin(), read.end());
  for (const char* variable : {"CPATH", "CPLUS_INCLUDE_PATH"}) {
    for (const auto part : std::views::split(core::setting(variable), ':')) {
      const std::string folder(part.begin(), part.end());
      for (const std::string& file : read) {  // any tail of its path may be what was included
        for (auto at = file.find('/'); !folder.empty() && at != std::string::npos;
             at = file.find('/', at + 1))
          all.insert(folder + file.substr(at));
      }
    }
  }
  return {all.begin(), all.end()};
}

std::string fingerprint(const Dependencies& files) {
  return digest(core::join(files, " ", [](const std::string& path) {
    return from_contents<std::string>(path, &digest).value_or("none");
  }));
}

bool has_changed_since(const Dependencies& files, std::chrono::system_clock::time_point time) {
  return std::ranges::any_of(files, [&](const std::string& path) {
    return time_of_change(path) > time.time_since_epoch();
  });
}

}  // namespace holdfast::detail::compile
