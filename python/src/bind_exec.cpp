// Execs, launches and profiles.
#include <gsl/util>
#include <nanobind/stl/filesystem.h>

#include "api/located.hpp"
#include "arrays.hpp"
#include "dtypes.hpp"
#include "errors.hpp"
#include "find.hpp"
#include "lifetime/streams.hpp"

namespace holdfast::detail::python {
namespace {

/// The collector must leave an exec's functions whole while a launch may call them.
Launch launch_pinned(ExecObject& self, cudaStream_t stream) {
  const bool is_captured =
      unlocked([&] { return api::at(here_later, [&] { return lifetime::is_capturing(stream); }); });
  ReferencePointer pin = is_captured ? nullptr : self.pin.lock();
  if (!pin) pin = self.shares.pin();
  if (!is_captured) self.pin = pin;
  ++self.launching;
  const auto leave = gsl::finally([&] { --self.launching; });
  return unlocked(self, [&](GraphExec& exec) {
    Launch launch = exec.launch(stream, here_later);
    detail::keep_alive(stream, std::move(pin), here_later);
    return launch;
  });
}

Launch launch_on(ExecObject& self, cudaStream_t stream) {
  if (!self.shares.empty()) return launch_pinned(self, stream);
  return unlocked(self, [&](GraphExec& exec) { return exec.launch(stream, here_later); });
}

/// The release thread would drop the pin soon, but users expect things to go at once.
void wait_for(ExecObject& self) {
  const ReferencePointer pin = self.launching == 0 ? std::exchange(self.pin, {}).lock() : nullptr;
  unlocked(self, [](GraphExec& exec) { exec.wait(here_later); });
  if (pin) pin->reset();
}

void close_exec(ExecObject& self) {
  if (!self.pointer()) return;
  const auto drop_it = gsl::finally([&] { self.clear(); });
  wait_for(self);
}

void set_param(const ExecObject& self, const ParamObject& param, const hint::Any& value) {
  Value given = value_from(value, param.type, here_later);
  unlocked(self, [&](GraphExec& exec) {
    (exec.*Erased::set)(param.handle, std::move(given), here_later);
  });
}

void write_buffer(const ExecObject& self, const BufferObject& buffer,
                  const hint::Contents& contents) {
  const Elements elements = elements_from(contents, buffer->element, here_later);
  const Region& region = *buffer;
  unlocked(self,
           [&](GraphExec& exec) { (exec.*Erased::write)(region, elements.contents, here_later); });
}

void bind_buffer(const ExecObject& self, const BufferObject& buffer, const hint::Buffer& memory) {
  Shares none;
  const Reader reader(none, here());
  const Region& region = *buffer;
  const Region backing = reader.region(memory);
  unlocked(self, [&](GraphExec& exec) { (exec.*Erased::bind)(region, backing, reader.where); });
}

hint::Array read_buffer(const ExecObject& self, const hint::Buffer& buffer) {
  Shares none;
  const Reader reader(none, here());
  const Region region = reader.region(buffer);
  const nb::object dtype = numpy_dtype_of(region.element, reader.where);
  const Region now = unlocked(
      self, [&](GraphExec& exec) { return (exec.*Erased::settled)(region, reader.where); });
  const nb::object values = nb::module_::import_("numpy").attr("empty")(now.count, dtype);
  void* const data = array_from(values, reader.where)->data;
  unlocked(self, [&](GraphExec& exec) { (exec.*Erased::read)(data, now, reader.where); });
  return nb::borrow<hint::Array>(values);
}

MemoryObject memory_of(nb::pointer_and_handle<ExecObject> self, const BufferObject& buffer) {
  const Where where = here();
  const Region& region = *buffer;
  MemoryObject memory(
      unlocked(*self.p, [&](GraphExec& exec) { return (exec.*Erased::memory)(region, where); }));
  memory.companion = nb::borrow(self.h);
  return memory;
}

Profile profile_of(const ExecObject& self) {
  const Where where = here();
  return unlocked(self, [&](GraphExec& exec) {
    api::at(where, [] { cuda::wait_for(cudaStreamLegacy); });  // as `run` comes after that
    return exec.profile(where);
  });
}

void bind_profile(nb::module_& module) {
  nb::class_<Profile> profile(module, "Profile", "The times of one real launch.");
  nb::class_<Profile::Entry>(profile, "Entry", "One node, or several that the optimiser merged.")
      .def_ro("name", &Profile::Entry::name)
      .def_ro("kind", &Profile::Entry::kind)
      .def_ro("start_us", &Profile::Entry::start_us)
      .def_ro("duration_us", &Profile::Entry::duration_us);
  profile.def_ro("entries", &Profile::entries, "In order of their start.")
      .def_ro("total_us", &Profile::total_us)
      .def_ro("notes", &Profile::notes,
              "How measuring made this launch differ from an ordinary one.")
      .def("table", &Profile::table, "The entries and notes as text.")
      .def("__str__", &Profile::table)
      .def("trace", &Profile::trace, "The entries in Chrome's trace format, which Perfetto opens.")
      .def(
          "save_trace",
          [](const Profile& self, const std::filesystem::path& path) {
            nb::cast(path).attr("write_text")(self.trace(), "utf-8");
          },
          "path"_a, "Writes `trace()` to a file.");
}

}  // namespace

void bind_exec(nb::module_& module) {
  bind_profile(module);
  nb::class_<Launch>(module, "Launch",
                     "One launch of an exec. It may be dropped, or kept after the exec is gone.")
      .def(
          "done",
          [](const Launch& self) { return unlocked([&] { return self.done(here_later); }); },
          "Whether it has ended.")
      .def(
          "wait", [](const Launch& self) { unlocked([&] { self.wait(here_later); }); },
          "Blocks until it has ended, then raises what one of its host nodes raised.");

  nb::class_<ExecObject> exec(
      module, "GraphExec", collected<ExecObject>(), nb::is_weak_referenceable(),
      "A graph that is ready to launch, with buffers and params of its own. Threads may share "
      "it.\n\n"
      "`set`, `write`, `bind` and `set_enabled` change later launches only, and never wait. "
      "Dropping an\n"
      "exec never waits either: what its launches use lasts until they have ended.");
  exec.def(
          "launch",
          [](ExecObject& self, const hint::Stream& stream) {
            return launch_on(self, stream_from(stream));
          },
          "stream"_a = nb::none(),
          "Queues one launch, on the default stream if none is given. It joins a stream's capture.")
      .def("wait", &wait_for,
           "Blocks until all launches so far have ended, then raises what a host node raised.")
      .def(
          "run",
          [](ExecObject& self) {
            launch_on(self, cudaStreamLegacy);
            wait_for(self);
          },
          "Launches on the default stream, and waits.")
      .def("set", &set_param, "param"_a, "value"_a,
           "Gives a param a new value. An integer must fit.")
      .def("write", &write_buffer, "buffer"_a, "contents"_a,
           "Replaces a buffer's contents, or what is uploaded to it, with a copy taken now.")
      .def("bind", &bind_buffer, "buffer"_a, "memory"_a,
           "Backs a whole buffer with `Memory` or an array, which is kept alive and not copied.")
      .def(
          "set_enabled",
          [](const ExecObject& self, const NodeObject& node, bool enabled) {
            unlocked(self, [&](GraphExec& inside) {
              inside.set_enabled(node.node, enabled, here_later);
            });
          },
          "node"_a, "enabled"_a, "Turns a node off or on. The order of the others stays.")
      .def("read", &read_buffer, "buffer"_a, "Waits, then copies a buffer out.")
      .def("memory", &memory_of, "buffer"_a,
           "The memory that backs a buffer now, shared and not copied.")
      .def("profile", &profile_of,
           "Runs one real launch with a timer around each node, and waits for it.")
      .def("close", &close_exec, "Waits as `wait` does, then lets go of all that the exec owns.")
      .def("__enter__",
           [](nb::handle_t<ExecObject> self) {
             return nb::borrow<nb::typed<nb::object, ExecObject>>(self);
           })
      .def(
          "__exit__",
          [](ExecObject& self, const hint::Any& type, const hint::Any& /*value*/,
             const hint::Any& /*traceback*/) { type.is_none() ? close_exec(self) : self.clear(); },
          "type"_a.none(), "value"_a.none(), "traceback"_a.none());
  def_find(exec);
}

}  // namespace holdfast::detail::python
