#include "shares.hpp"

#include "core/immortal.hpp"
#include "lifetime/release.hpp"

namespace holdfast::detail::python {

Reference::~Reference() {
  if (!object_) return;
  if (const Attached attached; attached) object_.dec_ref();
}

using Pins = std::vector<std::weak_ptr<Reference>>;

ReferencePointer pin_until_exit(nb::handle functions) {
  Pins& pins = core::immortal<Pins>();
  if (pins.size() == pins.capacity()) {
    std::erase_if(pins, [](const auto& pin) { return pin.expired(); });
    pins.reserve(2 * pins.size());
  }
  ReferencePointer pin = refer_to(functions);
  pins.push_back(pin);
  return pin;
}

void release_pins() {
  for (const auto& weak : std::exchange(core::immortal<Pins>(), {})) {
    if (const ReferencePointer pin = weak.lock()) pin->reset();
  }
}

void Shares::add(const ReferencePointer& reference) {
  if (all_.insert(reference).second && reference->shares_++ > 0) reference->object_.inc_ref();
}

void Shares::add(const Shares& other) {
  for (const ReferencePointer& reference : other.all_) add(reference);
}

void Shares::clear() {
  for (const ReferencePointer& reference : std::exchange(all_, {})) {
    if (--reference->shares_ > 0) reference->object_.dec_ref();
  }
}

int Shares::traverse(visitproc visit, void* arg) const {
  for (const ReferencePointer& reference : all_) Py_VISIT(reference->object_.ptr());
  return 0;
}

ReferencePointer Shares::pin() const {
  nb::list objects;
  for (const ReferencePointer& reference : all_) objects.append(reference->object_);
  return pin_until_exit(objects);
}

void drop(Owner owner) noexcept {
  if (!owner) return;
  const Detached detached;
  lifetime::InCallback::active() ? lifetime::release_later(std::move(owner)) : owner.reset();
}

nb::capsule capsule_of(Owner owner) {
  return {new Owner(std::move(owner)), [](void* held) noexcept {
            drop(std::move(*std::unique_ptr<Owner>(static_cast<Owner*>(held))));
          }};
}

}  // namespace holdfast::detail::python
