#pragma once

#include <sys/wait.h>

#include "store/files.hpp"

namespace test {

/// Runs the `holdfast` command. Checks its exit status, and that it prints `part`.
inline void expect_command(const std::string& arguments, int status, std::string_view part) {
  const Folder folder;
  const std::string log = folder.path() / "log";
  const int ended =
      std::system(("'" HOLDFAST_COMMAND "' " + arguments + " >'" + log + "' 2>&1").c_str());
  const std::string output = bytes_in(log);
  CHECK_MESSAGE((WIFEXITED(ended) && WEXITSTATUS(ended) == status && contains(output, part)),
                arguments, ": ", output);
}

inline std::string as_word(const std::string& path) { return " '" + path + "' "; }

}  // namespace test
