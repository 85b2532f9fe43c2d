// Python objects that C++ owns, and how the collector comes to see them.
//
// A builder, its graphs and their execs share one closure, and the collector needs a reference for
// each owner that reports it. So each of those Python objects has a share, which is a reference of
// its own. Whatever the GPU may still use is pinned: held by a `Reference` without shares.
#pragma once

#include <holdfast/detail/owner.hpp>

#include <atomic>
#include <optional>
#include <set>
#include <vector>

#include "loans.hpp"

namespace holdfast::detail::python {

/// May be destroyed on any thread. Holds one reference for each share, and at least one.
class Reference {
 public:
  explicit Reference(nb::object object) : object_(object.release()) {}
  Reference(const Reference&) = delete;
  Reference& operator=(const Reference&) = delete;
  ~Reference();

  [[nodiscard]] nb::handle get() const { return object_; }
  /// Lets go early. It must have no shares.
  void reset() { std::exchange(object_, {}).dec_ref(); }

  // Set before it has a share.
  bool is_host_function = false;
  std::optional<Loan> loan;  // its memory does not depend on it, so it needs no pin

  /// While this is not 0, the collector does not see it. Unlike a pin, it needs no lock.
  std::atomic<int> users = 0;

 private:
  friend class Shares;
  nb::handle object_;
  std::size_t shares_ = 0;
};
using ReferencePointer = std::shared_ptr<Reference>;

inline ReferencePointer refer_to(nb::handle object) {
  return std::make_shared<Reference>(nb::borrow(object));
}

/// For functions, which nothing calls after `shut_down`.
ReferencePointer pin_until_exit(nb::handle functions);
/// A pinned function would keep its module's globals from being finalised, and so files from being
/// flushed.
void release_pins();

/// One Python object's shares. Needs the lock.
class Shares {
 public:
  Shares() = default;
  Shares(const Shares& other) { add(other); }
  Shares(Shares&& other) noexcept : held_(std::exchange(other.held_, {})) {}
  Shares& operator=(const Shares&) = delete;
  ~Shares() { clear(); }

  [[nodiscard]] bool need_pin() const { return held_.all.size() > held_.loans.size(); }
  [[nodiscard]] bool have_host_function() const { return held_.has_host_function; }
  /// Throws if an array has moved.
  void check_loans() const;
  void choose_stream(StreamChoice& choice) const;

  void add(const ReferencePointer& reference);
  void add(const Shares& other);
  void clear();
  int traverse(visitproc visit, void* arg) const;
  /// Keeps all of them from the collector.
  [[nodiscard]] ReferencePointer pin() const;

 private:
  struct Held {
    std::set<ReferencePointer> all;
    std::vector<const Reference*> loans;
    bool has_host_function = false;
  };
  Held held_;
};

/// Drops `owner` without the lock: unloading code, for one, waits for the GPU.
void drop(Owner owner) noexcept;

/// A Python object that keeps `owner`.
nb::capsule capsule_of(Owner owner);

/// The inside of a Python object that owns a `T`, and through that perhaps Python objects.
template <class T>
class Owning {
 public:
  explicit Owning(T value, Shares its_shares = {})
      : shares(std::move(its_shares)), value_(std::make_shared<T>(std::move(value))) {}
  Owning(Owning&&) noexcept = default;
  ~Owning() { clear(); }

  /// Null once it is closed.
  [[nodiscard]] const std::shared_ptr<T>& pointer() const { return value_; }
  T& operator*() const {
    if (!value_) core::fail(here(), "this object is closed");
    return *value_;
  }
  T* operator->() const { return &**this; }

  void clear() {
    drop(std::move(value_));
    shares.clear();
    const nb::object last = std::move(companion);
  }

  int traverse(visitproc visit, void* arg) const {
    Py_VISIT(companion.ptr());
    return shares.traverse(visit, arg);
  }

  Shares shares;
  nb::object companion;

 private:
  std::shared_ptr<T> value_;
};

/// For the `nb::class_` of what has `traverse` and `clear`, and perhaps `finalize`.
template <class Object>
nb::type_slots collected() {
  const traverseproc traverse = [](PyObject* self, visitproc visit, void* arg) {
    Py_VISIT(Py_TYPE(self));
    if (!nb::inst_ready(self)) return 0;
    return nb::inst_ptr<Object>(self)->traverse(visit, arg);
  };
  const inquiry clear = [](PyObject* self) {
    if (nb::inst_ready(self)) nb::inst_ptr<Object>(self)->clear();
    return 0;
  };
  static std::array<PyType_Slot, 4> slots{{{Py_tp_traverse, reinterpret_cast<void*>(traverse)},
                                           {Py_tp_clear, reinterpret_cast<void*>(clear)}}};
  if constexpr (requires(Object& object) { object.finalize(); }) {
    const destructor finalize = [](PyObject* self) {
      if (nb::inst_ready(self)) nb::inst_ptr<Object>(self)->finalize();
    };
    slots[2] = {Py_tp_finalize, reinterpret_cast<void*>(finalize)};
  }
  return nb::type_slots(slots.data());
}

}  // namespace holdfast::detail::python
