#include "outcome.hpp"

#include <limits>
#include <map>

#include "core/immortal.hpp"

namespace holdfast::detail::python {

using Outcomes = std::map<const lower::Failures*, Outcome*>;

Outcome::Outcome(const std::shared_ptr<lower::Failures>& failures)
    : key_(failures.get()), failures_(failures) {
  core::immortal<Outcomes>()[key_] = this;
}

Outcome::~Outcome() { core::immortal<Outcomes>().erase(key_); }

void Outcome::note(const lower::Failures& failures, const ReferencePointer& exception) {
  const auto found = core::immortal<Outcomes>().find(&failures);
  if (found == core::immortal<Outcomes>().end()) return;
  auto& exceptions = found->second->exceptions_;
  std::erase_if(exceptions, [](const auto& one) { return one.first.expired(); });
  exceptions.emplace_back(exception, exception->get());
}

int Outcome::traverse(visitproc visit, void* arg) const {
  for (const auto& [reference, exception] : exceptions_) {
    if (!reference.expired()) Py_VISIT(exception.ptr());
  }
  return 0;
}

void Outcome::finalize() const {
  try {
    if (const auto failures = failures_.lock())
      failures->rethrow(0, std::numeric_limits<std::uint64_t>::max());
  } catch (...) {
    core::report(std::current_exception());
  }
}

}  // namespace holdfast::detail::python
