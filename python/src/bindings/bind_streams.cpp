// Streams, events, and ownership for work on any stream.
#include <nanobind/stl/pair.h>

#include <future>

#include "api/located.hpp"
#include "bindings/bindings.hpp"
#include "host/closures.hpp"
#include "launches.hpp"
#include "lifetime/streams.hpp"

namespace holdfast::detail::python {
namespace {

std::uintptr_t handle_of(const StreamObject& stream) {
  return reinterpret_cast<std::uintptr_t>(stream->get());
}

void wait_for_stream(const StreamObject& self) {
  unlocked(self, [](const Stream& stream) { wait_for(stream, here_later); });
}

void wait_for_event(const EventObject& self) {
  unlocked(self, [](const Event& event) { event.wait(here_later); });
}

/// Freeing memory waits inside CUDA. Only the main thread gets signals, so it leaves that to
/// another.
void drain_all() {
  const nb::module_ threading = nb::module_::import_("threading");
  const bool gets_signals = threading.attr("current_thread")().is(threading.attr("main_thread")());
  unlocked([&] {
    wait_for_late_jobs();
    if (!gets_signals || is_shut_down()) return drain(here_later);
    std::packaged_task task([] { drain(here_later); });
    std::future ended = task.get_future();
    std::thread(std::move(task)).detach();
    while (ended.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready)
      check_signals();
    ended.get();
  });
}

void launch_callback(const hint::Stream& stream, const hint::Function& function,
                     const nb::args& arguments) {
  const Where where = here();
  cudaStream_t on = stream_from(stream);
  const cuda::ContextPointer capturing = capturing_context(on, where);
  auto closure = lifetime::guarded(callback(function, arguments, capturing != nullptr, where));
  note_queued(closure, capturing);
  unlocked([&] { api::at(where, [&] { lifetime::launch_host_func(on, std::move(closure)); }); });
}

void keep_for(const hint::Stream& stream, const hint::Any& owner) {
  const Where where = here();
  cudaStream_t on = stream_from(stream);
  // A tensor's storage may be taken from it.
  Owner kept = refer_to(nb::make_tuple(owner, call_python(helper("_calls", "anchors_in"), owner)));
  unlocked([&] { detail::keep_alive(on, std::move(kept), where); });
}

}  // namespace

void bind_streams(nb::module_& module) {
  nb::class_<StreamObject>(module, "Stream", "A non-blocking stream in the current context.")
      .def("__init__",
           [](StreamObject* self) {
             new (self) StreamObject(unlocked([] { return Stream(here_later); }));
           })
      .def_prop_ro("handle", &handle_of, "The `cudaStream_t`.")
      .def("__cuda_stream__",
           [](const StreamObject& self) { return std::pair(0, handle_of(self)); })
      .def("wait", &wait_for_stream, "Blocks until the stream is idle.")
      .def("synchronize", &wait_for_stream, "The same as `wait`.")
      .def("__repr__", [](const StreamObject& self) {
        return core::cat("<holdfast.Stream ", core::address_text(self->get()), '>');
      });

  nb::class_<EventObject>(module, "Event",
                          "For meeting other streams and execs in the middle of a launch.")
      .def("__init__", [](EventObject* self) { new (self) EventObject(Event()); })
      .def_static(
          "borrow",
          [](std::uintptr_t handle) {
            return EventObject(
                Event::borrow(static_cast<cudaEvent_t>(address_from(nb::int_(handle))), here()));
          },
          "handle"_a, "Wraps a `cudaEvent_t`, and owns nothing: `keep` its owner with the node.")
      .def_prop_ro(
          "handle",
          [](const EventObject& self) {
            return reinterpret_cast<std::uintptr_t>(
                unlocked(self, [](const Event& event) { return event.get(here_later); }));
          },
          "The `cudaEvent_t`.")
      .def(
          "done",
          [](const EventObject& self) {
            return unlocked(self, [](const Event& event) { return event.done(here_later); });
          },
          "Whether the work before its latest record has ended.")
      .def("wait", &wait_for_event, "Blocks until that is so.")
      .def("synchronize", &wait_for_event, "The same as `wait`.")
      .def("__repr__", [](const EventObject& self) {
        return core::cat(
            "<holdfast.Event: ", state_of([event = *self] { return event.done(here_later); }), '>');
      });

  module.def("launch_host_func", &launch_callback, "stream"_a.none(), "function"_a, "args"_a,
             "Calls `function(*args)` in stream order: once or, under capture, at every replay. It "
             "must not\n"
             "use CUDA. What it raises goes to `sys.unraisablehook`.");
  module.def("keep_alive", &keep_for, "stream"_a.none(), "owner"_a,
             "Keeps `owner` until the stream's work so far has ended or, under capture, as long as "
             "that graph.");
  module.def("drain", &drain_all,
             "Waits for pending releases, then empties the pools, which waits for the GPU.");
}

}  // namespace holdfast::detail::python
