#pragma once

#include <dlfcn.h>

#include <string>

namespace holdfast::detail::core {

/// A library that few programs need, and that so is opened at run time. It is never closed.
class SharedLibrary {
 public:
  explicit SharedLibrary(const std::string& name) : handle_(dlopen(name.c_str(), RTLD_NOW)) {}
  explicit operator bool() const { return handle_ != nullptr; }

  /// Null if the library or the function is missing.
  template <class Function>
  [[nodiscard]] Function* find(const char* name) const {
    return handle_ != nullptr ? reinterpret_cast<Function*>(dlsym(handle_, name)) : nullptr;
  }

 private:
  void* handle_;
};

}  // namespace holdfast::detail::core
