// What is inside the package's Python objects.
#pragma once

#include <map>

#include "api/erased.hpp"
#include "shares.hpp"

namespace holdfast::detail::python {

struct BufferObject : Owning<Region> {
  using Owning::Owning;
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
};

struct DerivedObject : Owning<std::shared_ptr<const Derivation>> {
  using Owning::Owning;
};

struct TritonLaunch;

struct KernelObject : Owning<Kernel> {
  using Owning::Owning;
  std::shared_ptr<const TritonLaunch> triton;
};

/// What a builder has in common with its bodies and nodes.
struct Ledger {
  Shares& shares;
  /// An array that is passed twice is one buffer, with a list of all that keep it.
  struct Seen {
    std::weak_ptr<Origin> origin;
    std::weak_ptr<Reference> keepers;
  };
  std::map<std::tuple<const void*, std::size_t, const Type*, bool>, Seen> arrays{};
};

struct NodeObject {
  Node node;
  std::weak_ptr<Ledger> ledger{};
};

struct GraphObject : Owning<Graph> {
  using Owning::Owning;
};

struct ExecObject : Owning<GraphExec> {
  using Owning::Owning;
  /// Pins its shares for the launches in flight, which own it.
  std::weak_ptr<Reference> pin;
  std::size_t launching = 0;  // threads that are doing so now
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
