// The interpreter's lock. A host node needs it to end, so whatever may wait for the GPU, or for
// another thread, lets go of it first.
#pragma once

#include <cxxabi.h>
#include <nanobind/nanobind.h>
#include <pthread.h>

#include "core/error.hpp"
#include "cuda/waiting.hpp"

namespace nb = nanobind;

namespace holdfast::detail::python {

/// Takes the lock on any thread. False, and nothing taken, once the interpreter is shutting down.
class Attached {
 public:
  Attached() noexcept;
  Attached(const Attached&) = delete;
  Attached& operator=(const Attached&) = delete;
  ~Attached();
  explicit operator bool() const { return is_in_; }

 private:
  bool is_in_;
  PyGILState_STATE state_{};
};

/// Lets go of the lock.
class Detached {
 public:
  Detached() noexcept : state_(PyEval_SaveThread()) {}
  Detached(const Detached&) = delete;
  Detached& operator=(const Detached&) = delete;
  ~Detached();

 private:
  PyThreadState* state_;
};

/// Before 3.14, a shutdown ends a daemon thread by unwinding it without the lock. Our destructors
/// must not run then, so the thread stays here, as it does from 3.14 on.
[[noreturn]] void hang();

/// `function(arguments...)`, where that may run Python code.
template <class... Arguments>
nb::object call_python(nb::handle function, Arguments&&... arguments) {
  try {
    return function(std::forward<Arguments>(arguments)...);
  } catch (const abi::__forced_unwind&) {
    hang();
  }
}

/// Runs the signal handlers, and throws what they raise.
void check_signals();

/// Runs `work` without the lock. Ctrl-C ends its waits.
template <class Work>
auto unlocked(const Work& work) {
  const Detached detached;
  const cuda::Interruptible interruptible(&check_signals);
  return work();
}

/// For a thread that is `Attached`, while it runs a function that may never end. `shut_down` does
/// not wait for it then, and afterwards it stays where it is, as a daemon thread does.
class Excused {
 public:
  Excused();
  Excused(const Excused&) = delete;
  Excused& operator=(const Excused&) = delete;
  ~Excused();
};

/// For `atexit`: waits for the threads that are `Attached`, and admits no more.
void shut_down();
bool is_shut_down();

/// The process's one `T`, made anew in a forked child, which has none of its parent's threads.
template <class T>
T& per_process() {
  static T* instance = [] {
    pthread_atfork(nullptr, nullptr, [] { instance = new T; });
    return new T;
  }();
  return *instance;
}

/// The line of Python that is running.
Where here();

/// Stands in for `here()` where time counts. It is replaced if an error comes of it.
inline constexpr Where here_later{"<python>", 0};

/// `holdfast.<module>.<name>`.
nb::object helper(const char* module, const char* name);

/// A module, if the user has imported it; else null.
nb::object imported(const char* name);

/// An address or a handle, from anything that `int` takes.
void* address_from(nb::handle object);

/// "numpy.ndarray".
std::string class_name(nb::handle object);

}  // namespace holdfast::detail::python
