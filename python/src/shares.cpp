#include "shares.hpp"

#include "core/immortal.hpp"
#include "host/host_thread.hpp"
#include "lifetime/release.hpp"

namespace holdfast::detail::python {

Reference::~Reference() {
  if (!object_) return;
  if (lifetime::InCallback::active() &&
      !is_host_thread()) {  // the driver's thread must not wait for the lock
    lifetime::release_later(std::make_shared<Reference>(nb::steal(object_)));
  } else if (const Attached attached; attached) {
    object_.dec_ref();
  }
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
  if (!held_.all.insert(reference).second) return;
  if (reference->shares_++ > 0) reference->object_.inc_ref();
  if (reference->loan) held_.loans.push_back(reference.get());
  held_.has_host_function = held_.has_host_function || reference->is_host_function;
}

void Shares::add(const Shares& other) {
  for (const ReferencePointer& reference : other.held_.all) add(reference);
}

void Shares::clear() {
  const Held held = std::exchange(held_, {});
  for (const ReferencePointer& reference : held.all) {
    if (--reference->shares_ > 0) reference->object_.dec_ref();
  }
}

int Shares::traverse(visitproc visit, void* arg) const {
  for (const ReferencePointer& reference : held_.all) {
    if (reference->users == 0) Py_VISIT(reference->object_.ptr());
  }
  return 0;
}

// Python code may run in these, and so another thread may close the exec.
void Shares::check_loans() const {
  for (std::size_t i = 0; i < held_.loans.size(); ++i) {
    const Reference& lent = *held_.loans[i];
    if (!lent.loan->has_ended()) lent.loan->check(lent.get());
  }
}

void Shares::choose_stream(StreamChoice& choice) const {
  for (std::size_t i = 0; i < held_.loans.size(); ++i) {
    if (const Loan& loan = *held_.loans[i]->loan; !loan.has_ended()) choice.add(loan);
  }
}

ReferencePointer Shares::pin() const {
  nb::list objects;
  for (const ReferencePointer& reference : held_.all) objects.append(reference->object_);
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
