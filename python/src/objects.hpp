// What is inside the package's Python objects.
#pragma once

#include <map>

#include "api/erased.hpp"
#include "dimensions.hpp"
#include "shares.hpp"

namespace holdfast::detail::python {

struct BufferObject : Owning<Region> {
  explicit BufferObject(Region region, Shares its_shares = {}, Dimensions its_dimensions = {})
      : Owning(std::move(region), std::move(its_shares)), dimensions(std::move(its_dimensions)) {}

  Dimensions dimensions;
};

/// Its companion is the exec that it came from, if any.
struct MemoryObject : BufferObject {
  using BufferObject::BufferObject;
};

struct MappedObject : Owning<Region> {
  using Owning::Owning;
};

struct ParamObject {
  Handle handle;
  const Type* type;
  std::string name{};  // for its `repr`
};

struct DerivedObject : Owning<std::shared_ptr<const Derivation>> {
  using Owning::Owning;
};

struct TritonLaunch;

/// Its companion holds a Triton kernel's arguments to its heuristics, if it has any. Of a generic
/// one, it is a `_compiled.Generic`.
struct KernelObject : Owning<Kernel> {
  using Owning::Owning;
  std::shared_ptr<const TritonLaunch> triton;
  /// Whether its code and its types depend on a node's arguments, as in Numba and CuPy.
  bool is_generic = false;
};

using Keepers = std::vector<ReferencePointer>;

/// What a builder has in common with its bodies and nodes.
struct Ledger {
  Shares& shares;
  /// An array that is passed twice is one buffer, with all that keep it.
  struct Seen {
    std::weak_ptr<Origin> origin;
    std::weak_ptr<Keepers> keepers;
    std::set<const PyObject*> lent{};  // the objects that have a loan
  };
  std::map<std::tuple<const void*, std::size_t, const Type*, bool>, Seen> arrays{};
};

struct NodeObject {
  Node node;
  std::weak_ptr<Ledger> ledger{};
  std::string label{};  // for its `repr`
};

struct GraphObject : Owning<Graph> {
  using Owning::Owning;
};

/// Its companion is its `Outcome`, if it has host functions.
struct ExecObject : Owning<GraphExec> {
  using Owning::Owning;

  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): `collected` knows the class
  int traverse(visitproc visit, void* arg) const {
    for (const auto& [buffer, its] : bound) {
      if (const int status = its.traverse(visit, arg); status != 0) return status;
    }
    return Owning::traverse(visit, arg);
  }
  void clear() {
    Owning::clear();
    for (auto& [buffer, its] : bound) its.clear();
  }
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)

  std::map<std::uint32_t, Shares> bound;  // of each buffer's memory; entries are never erased
  /// Pins its shares for the launches in flight, which own it.
  std::weak_ptr<Reference> pin;
  std::size_t launching = 0;  // threads that are doing so now
};

struct LaunchObject {
  int traverse(visitproc visit, void* arg) const {
    Py_VISIT(outcome.ptr());
    return 0;
  }
  void clear() { const nb::object last = std::move(outcome); }

  nb::object outcome;
  Launch launch;
};

struct ArenaObject : Owning<Arena> {
  using Owning::Owning;
};

struct EventObject : Owning<Event> {
  using Owning::Owning;
};

struct StreamObject : Owning<Stream> {
  using Owning::Owning;
};

/// Runs `work(value)` without the lock. Another thread may close `object` meanwhile.
template <class T, class Work>
auto unlocked(const Owning<T>& object, const Work& work) {
  std::ignore = *object;
  std::shared_ptr<T> kept = object.pointer();
  return unlocked([&] { return work(*std::exchange(kept, nullptr)); });
}

/// The inside of `object`, or null if it is of another class.
template <class Object>
Object* inside_of(nb::handle object) {
  Object* inside = nullptr;
  return nb::try_cast(object, inside, false) ? inside : nullptr;
}

}  // namespace holdfast::detail::python
