// What most tests use.
#pragma once

#include <holdfast/holdfast.hpp>

#include <doctest/doctest.h>

#include <algorithm>
#include <atomic>
#include <source_location>
#include <sstream>
#include <string>
#include <vector>

namespace hf = holdfast;
using Ints = std::vector<int>;

template <class T>
struct doctest::StringMaker<std::vector<T>> {
  static String convert(const std::vector<T>& values) {
    std::ostringstream text;
    for (std::size_t i = 0; i < values.size() && i < 24; ++i) text << toString(values[i]) << ' ';
    return ("{ " + text.str() + "}").c_str();
  }
};

namespace test {

/// Small kernels on ints; see support/gpu.cpp.
hf::Kernel kernel(std::string_view name);

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

void check_message(const std::string& message, std::initializer_list<std::string_view> parts,
                   std::source_location where);

/// Checks that `work` throws an `E` that starts with a line of the calling file and has all
/// `parts`.
template <class E = hf::GraphError, class Work>
void refuses(const Work& work, std::initializer_list<std::string_view> parts,
             std::source_location where = std::source_location::current()) {
  std::string message = "nothing was thrown";
  try {
    std::ignore = (work(), 0);
  } catch (const E& error) {
    message = error.what();
  }
  check_message(message, parts, where);
}

/// Counts how often its token is destroyed. Moves do not count.
class Lifetime {
 public:
  [[nodiscard]] auto token() const {
    auto count = [](std::shared_ptr<std::atomic<int>>* counter) {
      ++**counter;
      delete counter;
    };
    return std::unique_ptr<std::shared_ptr<std::atomic<int>>, decltype(count)>(
        new std::shared_ptr(released_), count);
  }
  [[nodiscard]] int releases() const { return *released_; }
  /// Waits up to ten seconds for `count` releases, with no call into the library.
  [[nodiscard]] bool is_released_soon(int count = 1) const;

 private:
  std::shared_ptr<std::atomic<int>> released_ = std::make_shared<std::atomic<int>>(0);
};

bool eventually(const std::function<bool()>& condition);

/// A number from the environment, for longer or shorter runs.
std::size_t setting(const char* name, std::size_t otherwise);

/// Whether every exec checks bounds, so that it has no fusion or tiling, and a kernel of its own.
inline bool checks_bounds() { return setting("HOLDFAST_CHECK_BOUNDS", 0) == 1; }

}  // namespace test
