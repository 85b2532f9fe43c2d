#include "interpreter.hpp"

#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <thread>

#include "errors.hpp"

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

  bool is_closed() {
    const std::lock_guard lock(mutex_);
    return closer_ != std::thread::id();
  }

  std::atomic<bool> is_over = false;  // even for the thread that closed it

 private:
  std::mutex mutex_;
  std::condition_variable emptied_;
  std::size_t visitors_ = 0;
  std::thread::id closer_;
};

}  // namespace

Attached::Attached() noexcept : is_in_(per_process<Gate>().enter()) {
  if (is_in_) state_ = PyGILState_Ensure();
}

Attached::~Attached() {
  if (!is_in_) return;
  PyGILState_Release(state_);
  per_process<Gate>().leave();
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

Excused::Excused() { per_process<Gate>().leave(); }

Excused::~Excused() {
  if (per_process<Gate>().enter()) return;
  PyEval_SaveThread();
  hang();
}

bool is_shut_down() { return per_process<Gate>().is_closed(); }

void shut_down() {
  if (Py_AtExit([] { per_process<Gate>().is_over = true; }) != 0)
    per_process<Gate>().is_over = true;
  const Detached detached;
  const auto handler = std::signal(SIGINT, SIG_DFL);  // a capture function may never end
  per_process<Gate>().close();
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

nb::object imported(const char* name) {
  const nb::handle module = PyDict_GetItemString(PyImport_GetModuleDict(), name);
  return module.is_none() ? nb::object() : nb::borrow(module);
}

void* address_from(nb::handle object) {
  void* const address = PyLong_AsVoidPtr(nb::int_(object).ptr());
  if (address == nullptr && PyErr_Occurred() != nullptr) throw nb::python_error();
  return address;
}

std::string class_name(nb::handle object) { return nb::inst_name(object).c_str(); }

}  // namespace holdfast::detail::python
