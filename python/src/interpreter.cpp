#include "interpreter.hpp"

#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <deque>
#include <future>
#include <mutex>
#include <thread>

#include "core/immortal.hpp"
#include "errors.hpp"
#include "lifetime/release.hpp"

namespace holdfast::detail::python {
namespace {

/// Python ends or hangs a thread that asks for the lock during its shutdown, so only the thread
/// that shuts it down may ask.
class Gate {
 public:
  bool enter() {
    const std::lock_guard lock(mutex_);
    if (is_over || (closer_ != std::thread::id() && closer_ != std::this_thread::get_id()))
      return false;
    ++visitors_;
    return true;
  }
  void leave() {
    const std::lock_guard lock(mutex_);
    if (--visitors_ == 0) emptied_.notify_all();
  }
  void close() {
    std::unique_lock lock(mutex_);
    closer_ = std::this_thread::get_id();
    emptied_.wait(lock, [&] { return visitors_ == 0; });
  }

  std::atomic<bool> is_over = false;  // even for the thread that closed it

 private:
  std::mutex mutex_;
  std::condition_variable emptied_;
  std::size_t visitors_ = 0;
  std::thread::id closer_;
};

class HostThread {
 public:
  HostThread() {
    std::thread([this] { serve(); }).detach();
  }

  void run(const std::function<void()>& work) {
    std::unique_lock lock(mutex_);
    auto done = queue_.emplace_back(std::cref(work)).get_future();
    lock.unlock();
    filled_.notify_one();
    done.get();
  }

  static inline thread_local bool is_this_thread = false;

 private:
  [[noreturn]] void serve() {
    is_this_thread = true;
    const lifetime::InCallback in_callback;
    for (;;) {
      std::unique_lock lock(mutex_);
      filled_.wait(lock, [&] { return !queue_.empty(); });
      auto task = std::move(queue_.front());
      queue_.pop_front();
      lock.unlock();
      task();
    }
  }

  std::mutex mutex_;
  std::condition_variable filled_;
  std::deque<std::packaged_task<void()>> queue_;
};

}  // namespace

Attached::Attached() noexcept : is_in_(core::immortal<Gate>().enter()) {
  if (is_in_) state_ = PyGILState_Ensure();
}

Attached::~Attached() {
  if (!is_in_) return;
  PyGILState_Release(state_);
  core::immortal<Gate>().leave();
}

Detached::~Detached() {
  try {
    PyEval_RestoreThread(state_);
  } catch (const abi::__forced_unwind&) {
    hang();
  }
}

void hang() {
  for (;;) pause();
}

void check_signals() {
  const Attached attached;
  if (attached && PyErr_CheckSignals() != 0) throw Raised(nb::python_error());
}

void on_host_thread(const std::function<void()>& work) {
  HostThread::is_this_thread ? work() : core::immortal<HostThread>().run(work);
}

void shut_down() {
  if (Py_AtExit([] { core::immortal<Gate>().is_over = true; }) != 0)
    core::immortal<Gate>().is_over = true;
  const Detached detached;
  const auto handler = std::signal(SIGINT, SIG_DFL);  // a host node may never end
  core::immortal<Gate>().close();
  std::ignore = std::signal(SIGINT, handler);
}

Where here() {
  PyFrameObject* const frame = PyEval_GetFrame();
  if (frame == nullptr) return here_later;
  const nb::object file =
      nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetCode(frame))).attr("co_filename");
  const auto path = nb::steal<nb::bytes>(PyUnicode_EncodeFSDefault(file.ptr()));
  if (!path.is_valid()) throw nb::python_error();
  return core::where_at({path.c_str(), path.size()},
                        static_cast<unsigned>(PyFrame_GetLineNumber(frame)));
}

nb::object helper(const char* module, const char* name) {
  return nb::module_::import_(core::cat("holdfast.", module).c_str()).attr(name);
}

void* address_from(nb::handle object) {
  void* const address = PyLong_AsVoidPtr(nb::int_(object).ptr());
  if (address == nullptr && PyErr_Occurred() != nullptr) throw nb::python_error();
  return address;
}

std::string class_name(nb::handle object) { return nb::inst_name(object).c_str(); }

}  // namespace holdfast::detail::python
