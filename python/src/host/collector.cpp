#include "host/collector.hpp"

#include <algorithm>

#include "lifetime/release.hpp"

namespace holdfast::detail::python {
namespace {

constexpr int oldest_generation = 2;

thread_local bool is_sparing = false;
thread_local int generation_owed = 0;
thread_local PyObject* spared = nullptr;

nb::object from_gc(const char* name) { return nb::module_::import_("gc").attr(name); }

/// A collection cannot be called off. But what a list holds is no garbage, and only grows older.
void on_collection(const nb::str& phase, const nb::dict& info) {
  if (!is_sparing) return;
  Py_CLEAR(spared);
  if (!phase.equal(nb::str("start"))) return;
  const int generation = nb::cast<int>(info["generation"]);
  spared = (generation == 0 ? from_gc("get_objects")(0) : from_gc("get_objects")()).release().ptr();
  generation_owed = std::max(generation_owed, std::min(generation + 1, oldest_generation));
}

nb::handle callbacks() {
  static const nb::handle list = from_gc("callbacks").release();
  return list;
}

nb::handle collection_hook() {
  static const nb::handle function = nb::cpp_function(&on_collection).release();
  return function;
}

}  // namespace

SparedGarbage::SparedGarbage() {
  nb::borrow<nb::list>(callbacks()).append(collection_hook());
  is_sparing = true;
}

SparedGarbage::~SparedGarbage() {
  is_sparing = false;
  if (const Py_ssize_t at = PySequence_Index(callbacks().ptr(), collection_hook().ptr());
      at < 0 || PySequence_DelItem(callbacks().ptr(), at) != 0)
    PyErr_Clear();
  const int generation = std::exchange(generation_owed, 0);
  if (generation == 0) return;
  lifetime::release_later(Owner(nullptr, [generation](const void*) {
    if (const Attached attached; attached) from_gc("collect")(generation);
  }));
}

}  // namespace holdfast::detail::python
