#include "errors.hpp"

#include "host/host_thread.hpp"
#include "lifetime/release.hpp"

namespace holdfast::detail::python {
namespace {

template <class... More>
void raise_as(const char* kind, const std::exception& error, More... more) {
  std::string message = error.what();
  core::replace_all(message, core::place(here_later), core::place(here()));
  const nb::object type = helper("_errors", kind);
  const nb::object text =
      nb::bytes(message.data(), message.size()).attr("decode")("utf-8", "replace");
  PyErr_SetObject(type.ptr(), type(text, more...).ptr());
}

/// Throws what is neither the library's nor Python's.
void translate(const std::exception_ptr& thrown, void* /*unused*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Raised& error) {
    error.restore();
  } catch (const CudaError& error) {
    raise_as("CudaError", error, static_cast<int>(error.code()));
  } catch (const core::WrongType& error) {
    raise_as("WrongTypeError", error);
  } catch (const core::UnknownName& error) {
    raise_as("UnknownNameError", error);
  } catch (const core::UnknownSymbol& error) {
    raise_as("UnknownSymbolError", error);
  } catch (const CompileError& error) {
    raise_as("CompileError", error);
  } catch (const GraphError& error) {
    raise_as("GraphError", error);
  } catch (const AccessError& error) {
    raise_as("AccessError", error);
  } catch (const Error& error) {
    raise_as("Error", error);
  }
}

void report_unraisable(const std::exception_ptr& thrown) {
  const Attached attached;
  if (!attached) return;
  const nb::error_scope pending;
  const nb::str source("holdfast: an error that nobody waited for");
  try {
    std::rethrow_exception(thrown);
  } catch (const NotCalled&) {
    return;
  } catch (const Raised& error) {
    error.restore();
  } catch (const std::exception& error) {
    // Late in a shutdown, the package's own classes cannot be imported.
    Py_IsInitialized() != 0 ? translate(thrown, nullptr)
                            : PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  PyErr_WriteUnraisable(source.ptr());
}

class Report final : public HostJob {
 public:
  explicit Report(std::exception_ptr thrown)
      : thrown_(std::move(thrown)) {}  // NOLINT(bugprone-throw-keyword-missing)

 private:
  void run() override { report_unraisable(thrown_); }
  bool postpone(bool /*would_fail*/) override { return true; }
  void give_up() override {}
  void end_late(const std::exception_ptr& /*error*/) noexcept override {}

  std::exception_ptr thrown_;
};

}  // namespace

Raised::Raised(const nb::python_error& error)
    : std::runtime_error(class_name(error.value())), exception_(refer_to(error.value())) {}

void Raised::restore() const {
  PyErr_SetObject(exception_->get().type().ptr(), exception_->get().ptr());
}

std::string text_of(nb::handle object) {
  const nb::bytes text(nb::str(object).attr("encode")("utf-8", "backslashreplace"));
  return {text.c_str(), text.size()};
}

void translate_errors() {
  nb::register_exception_translator(&translate);
  set_error_handler([](const std::exception_ptr& thrown) {
    if (!lifetime::InCallback::active()) return report_unraisable(thrown);
    if (!is_shut_down()) on_host_thread(std::make_shared<Report>(thrown), here_later);
  });
}

}  // namespace holdfast::detail::python
