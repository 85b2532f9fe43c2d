// The Toolkit's own programs, as users run them.
#pragma once

#include <memory>
#include <string>

namespace test {

/// What `command` writes for a file with this name and contents. Results are cached.
std::string run_tool(const std::string& command, const std::string& name, const std::string& input);

/// For sm_90, unless the flags say otherwise.
std::string nvcc(const std::string& flags, const std::string& source);

/// A shared library from nvcc, loaded. Where the source has `SECOND_FILE`, it is compiled both with
/// and without that macro, and the two are linked.
class Library {
 public:
  Library(const std::string& flags, const std::string& source);

  template <class T>
  [[nodiscard]] T* get(const char* symbol) const {
    return reinterpret_cast<T*>(find(symbol));
  }

 private:
  [[nodiscard]] void* find(const char* symbol) const;
  std::shared_ptr<void> handle_;
};

}  // namespace test
