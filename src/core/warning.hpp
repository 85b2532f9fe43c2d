// Likely mistakes that a program may also make on purpose, and that so cannot be refused.
#pragma once

#include <mutex>
#include <set>

#include "core/error.hpp"

namespace holdfast::detail::core {

/// Prints "pipeline.cpp:41: text" to stderr, once, and returns it for `explain` to list. As
/// HOLDFAST_WARNINGS says, it may instead throw `GraphError` or print nothing.
std::string warn(Where where, std::string_view text);

/// The warnings that execs give about their graph, on any thread.
class WarningLog {
 public:
  void add(std::string line) {
    const std::lock_guard lock(mutex_);
    lines_.insert(std::move(line));
  }
  [[nodiscard]] std::set<std::string> lines() const {
    const std::lock_guard lock(mutex_);
    return lines_;
  }

 private:
  mutable std::mutex mutex_;
  std::set<std::string> lines_;
};

}  // namespace holdfast::detail::core
