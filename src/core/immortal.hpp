#pragma once

namespace holdfast::detail::core {

/// The process's one `T`. It is never destroyed, so that static execs and driver threads can still
/// use it while the program exits.
template <class T>
T& immortal() {
  static T& instance = *new T;
  return instance;
}

}  // namespace holdfast::detail::core
