// The Toolkit's own programs, as users run them.
#pragma once

#include <string>

namespace test {

/// What `command` writes for a file with this name and contents. Results are cached.
std::string run_tool(const std::string& command, const std::string& name, const std::string& input);

/// For sm_90, unless the flags say otherwise.
std::string nvcc(const std::string& flags, const std::string& source);

}  // namespace test
