#include "compile/toolchain/workspace.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <fstream>
#include <sstream>

namespace holdfast::detail::compile {

namespace fs = std::filesystem;

bool is_plain_word(std::string_view text) {
  return text.find_first_not_of(
             "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_=+,./:%-") ==
         std::string_view::npos;
}

Workspace::Workspace(Where where) : where_(where) {
  std::error_code error;
  const fs::path usual = fs::canonical(fs::temp_directory_path(error), error);
  std::string pattern =
      (error || !is_plain_word(usual.native()) ? "/tmp" : usual) / "holdfast-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) fail("make " + pattern, errno);
  path_ = pattern;
}

Workspace::~Workspace() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

void Workspace::fail(std::string_view what, int error) const {
  core::fail<CompileError>(where_, "cannot ", core::printable(what), ": ",
                           std::generic_category().message(error));
}

void Workspace::write(const fs::path& name, std::string_view bytes) const {
  std::error_code ignored;
  fs::create_directories((path_ / name).parent_path(), ignored);
  if (!(std::ofstream(path_ / name, std::ios::binary) << bytes << std::flush))
    fail("write " + (path_ / name).string(), errno);
}

void Workspace::link(const std::string& name, const fs::path& target) const {
  if (symlink(target.c_str(), (path_ / name).c_str()) != 0)
    fail("link to " + target.string(), errno);
}

std::string Workspace::read(const std::string& name) const {
  return (std::ostringstream() << std::ifstream(path_ / name, std::ios::binary).rdbuf()).str();
}

Workspace::Ending Workspace::run(std::vector<std::string> command,
                                 std::initializer_list<std::string_view> hidden) const {
  // A program that ignores SIGCHLD gets no child's status, so a shell writes it down.
  command.insert(command.begin(), {"/bin/sh", "-c", R"("$0" "$@"; echo $? >status)"});
  write("status", "");
  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(), [](std::string& word) { return word.data(); });
  std::string temporary = "TMPDIR=" + path_.string();
  std::vector<char*> environment{temporary.data()};
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string_view name(*variable, std::strcspn(*variable, "="));
    if (name != "TMPDIR" && std::ranges::count(hidden, name) == 0) environment.push_back(*variable);
  }
  environment.push_back(nullptr);

  posix_spawn_file_actions_t actions{};
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addchdir_np(&actions, path_.c_str());
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "printed", O_WRONLY | O_CREAT | O_TRUNC,
                                   S_IRUSR | S_IWUSR);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  sigset_t restored{};
  sigaddset(&restored, SIGCHLD);
  posix_spawnattr_t attributes{};
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &restored);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
  pid_t child = 0;
  const int error = posix_spawn(&child, arguments[0], &actions, &attributes, arguments.data(),
                                environment.data());
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) fail("run " + command[0], error);

  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
  }
  int status = 0;
  if (!(std::istringstream(read("status")) >> status)) status = 128 + SIGKILL;
  return {status, read("printed")};
}

}  // namespace holdfast::detail::compile
