#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/error.hpp"

namespace holdfast::detail::compile {

/// Whether a shell would take `text` as one word, just as it stands.
bool is_plain_word(std::string_view text);

/// A temporary folder to run a program in. Its path is a plain word. Each call throws
/// `CompileError`.
class Workspace {
 public:
  explicit Workspace(Where where);
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace();

  void write(const std::filesystem::path& name, std::string_view bytes) const;
  void link(const std::string& name, const std::filesystem::path& target) const;
  /// Empty if there is no such file.
  [[nodiscard]] std::string read(const std::string& name) const;

  struct Ending {
    int status;
    std::string printed;
  };
  /// Runs a program, with its own temporary files in here too, and without the `hidden` variables.
  /// Its arguments reach it as they are.
  [[nodiscard]] Ending run(std::vector<std::string> command,
                           std::initializer_list<std::string_view> hidden) const;

 private:
  [[noreturn]] void fail(std::string_view what, int error) const;
  std::filesystem::path path_;
  Where where_;
};

}  // namespace holdfast::detail::compile
