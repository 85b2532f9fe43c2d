// Execs, launches and profiles.
#include <gsl/util>
#include <nanobind/stl/filesystem.h>

#include "api/located.hpp"
#include "arrays.hpp"
#include "bindings/find.hpp"
#include "dtypes.hpp"
#include "errors.hpp"
#include "exec/exec.hpp"
#include "launches.hpp"
#include "lifetime/release.hpp"
#include "outcome.hpp"

namespace holdfast::detail::python {
namespace {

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

/// As `Exec::follow`. Where the exec must not be used, the call after this one says so.
bool follow(GraphExec& exec, cudaStream_t stream, const Region& region, Where where) {
  if (lifetime::InCallback::active()) return false;
  Internals::inside(exec)->refuse_reentry(where);
  return api::at(where, [&] { return Internals::inside(exec)->follow(stream, region, where); });
}

/// What backs a buffer, if that is another library's.
const Shares& shares_of(const ExecObject& self, const BufferObject& buffer, Where where) {
  static const Shares none;
  if (ir::is_external(*buffer)) return buffer.shares;
  if (self.bound.empty()) return none;
  const auto found =
      self.bound.find(Erased::recording(*self, where).find_buffer(*buffer, where).buffer);
  return found != self.bound.end() ? found->second : none;
}

void write_buffer(const ExecObject& self, const BufferObject& buffer,
                  const hint::Contents& contents) {
  const Elements elements = elements_from(contents, buffer->element, here_later);
  const Region& region = *buffer;
  shares_of(self, buffer, here_later).check_loans();
  cudaStream_t stream = current_stream(self);
  unlocked(self, [&](GraphExec& exec) {
    const bool is_seen = follow(exec, stream, region, here_later);
    (exec.*Erased::write)(region, elements.contents, here_later);
    if (is_seen) api::at(here_later, [&] { Internals::inside(exec)->precede(stream); });
  });
}

void bind_buffer(ExecObject& self, const BufferObject& buffer, const hint::Buffer& memory) {
  Shares its;
  const Reader reader(its, here());
  const Region& region = *buffer;
  const Region backing = reader.region(memory);
  its.check_loans();
  unlocked(self, [&](GraphExec& exec) { (exec.*Erased::bind)(region, backing, reader.where); });
  Shares& bound =
      self.bound[Erased::recording(*self, reader.where).find_buffer(region, reader.where).buffer];
  if (its.need_pin() || bound.need_pin()) self.pin.reset();
  const Shares replaced = std::move(bound);
  bound.add(its);  // NOLINT(bugprone-use-after-move): it is empty
}

hint::Array read_buffer(const ExecObject& self, const hint::Buffer& buffer) {
  Shares its;
  const Reader reader(its, here());
  const Region region = reader.region(buffer);
  const nb::object dtype = numpy_dtype_of(region.element, reader.where);
  const auto* const ours = inside_of<BufferObject>(buffer);
  (ours != nullptr ? shares_of(self, *ours, reader.where) : its).check_loans();
  cudaStream_t stream = current_stream(self);
  const Region now = unlocked(self, [&](GraphExec& exec) {
    Region settled = (exec.*Erased::settled)(region, reader.where);
    if (stream != nullptr) refuse_capture(stream, "read", reader.where);
    return settled;
  });
  const nb::object values = nb::module_::import_("numpy").attr("empty")(now.count, dtype);
  void* const data = array_from(values, reader.where)->data;
  unlocked(self, [&](GraphExec& exec) {
    follow(exec, stream, now, reader.where);
    (exec.*Erased::read)(data, now, reader.where);
    if (has_had_late_jobs()) wait_for(exec, reader.where);
  });
  return nb::borrow<hint::Array>(reshaped(values, dimensions_in(buffer, reader.where)));
}

MemoryObject memory_of(nb::pointer_and_handle<ExecObject> self, const BufferObject& buffer) {
  const Where where = here();
  const Region& region = *buffer;
  Region shared =
      unlocked(*self.p, [&](GraphExec& exec) { return (exec.*Erased::memory)(region, where); });
  MemoryObject memory(std::move(shared), shares_of(*self.p, buffer, where), buffer.dimensions);
  memory.companion = nb::borrow(self.h);
  return memory;
}

std::vector<Finding> findings_of(const ExecObject& self) {
  const Where where = here();
  check_loans(self);
  cudaStream_t stream = current_stream(self);
  return unlocked(self, [&](GraphExec& exec) {
    refuse_capture(stream, "check", where);
    api::at(where, [&] { cuda::wait_for(stream); });
    return exec.check(where);
  });
}

Profile profile_of(const ExecObject& self) {
  const Where where = here();
  check_loans(self);
  cudaStream_t stream = current_stream(self);
  return unlocked(self, [&](GraphExec& exec) {
    refuse_capture(stream, "profile", where);
    api::at(where, [&] { cuda::wait_for(stream); });  // as `run` comes after that
    exec.wait(where);  // or adding the timers might, where Ctrl-C cannot reach
    return exec.profile(where);
  });
}

void bind_profile(nb::module_& module) {
  nb::class_<Profile> profile(module, "Profile", "The times of one real launch.");
  nb::class_<Profile::Entry>(profile, "Entry", "One node, or several that the optimiser merged.")
      .def_ro("name", &Profile::Entry::name)
      .def_ro("kind", &Profile::Entry::kind)
      .def_ro("start_us", &Profile::Entry::start_us)
      .def_ro("duration_us", &Profile::Entry::duration_us)
      .def("__repr__", [](const Profile::Entry& self) {
        return core::cat("<holdfast.Profile.Entry ", core::in_quotes(self.name), ": ",
                         core::fixed(self.duration_us, 1), " us>");
      });
  profile.def_ro("entries", &Profile::entries, "In order of their start.")
      .def_ro("total_us", &Profile::total_us)
      .def_ro("notes", &Profile::notes,
              "How measuring made this launch differ from an ordinary one.")
      .def("table", &Profile::table, "The entries and notes as text.")
      .def("__repr__", &Profile::table)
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
  const nb::class_<Outcome> outcome(module, "_Outcome", collected<Outcome>());
  nb::class_<LaunchObject>(
      module, "Launch", collected<LaunchObject>(),
      "One launch of an exec. It may be dropped, or kept after the exec is gone.")
      .def(
          "done",
          [](const LaunchObject& self) {
            return unlocked([&] { return self.launch.done(here_later) && !has_late_jobs(); });
          },
          "Whether it has ended.")
      .def(
          "wait",
          [](const LaunchObject& self) { unlocked([&] { wait_for(self.launch, here_later); }); },
          "Blocks until it has ended, then raises what one of its host nodes raised.")
      .def("__repr__", [](const LaunchObject& self) {
        return core::cat(
            "<holdfast.Launch: ", state_of([&] { return self.launch.done(here_later); }), '>');
      });

  nb::class_<ExecObject> exec(
      module, "GraphExec", collected<ExecObject>(), nb::is_weak_referenceable(),
      "A graph that is ready to launch, with buffers and params of its own. Threads may share "
      "it.\n\n"
      "`set`, `write`, `bind` and `set_enabled` change later launches only, and do not wait for "
      "earlier ones. "
      "Dropping an\n"
      "exec never waits either: what its launches use lasts until they have ended.");
  exec.def(
          "launch",
          [](ExecObject& self, const hint::Stream& stream) {
            return launch_on(self, stream.is_none() ? current_stream(self) : stream_from(stream));
          },
          "stream"_a = nb::none(),
          "Queues one launch, by default on the current stream of the framework whose arrays the "
          "graph\n"
          "holds. It joins a stream's capture.")
      .def(
          "wait", [](ExecObject& self) { wait_for(self); },
          "Blocks until all launches so far have ended, then raises what a host node raised.")
      .def("run", &run, "`launch()`, then `wait()`.")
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
      .def(
          "explain",
          [](const ExecObject& self) {
            return unlocked(self, [where = here()](GraphExec& own) { return own.explain(where); });
          },
          "What the next launch runs, and what was measured to choose that.")
      .def("check", &findings_of,
           "What `Graph.check` finds with the present params, bindings and contents. It waits.")
      .def("close", &close_exec, "Waits as `wait` does, then lets go of all that the exec owns.")
      .def("__repr__",
           [](const ExecObject& self) {
             return self.pointer() ? core::cat("<holdfast.GraphExec of ",
                                               census_of(Erased::recording(*self, here())), '>')
                                   : "<holdfast.GraphExec: closed>";
           })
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
