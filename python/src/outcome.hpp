// An exec's exceptions that nobody has waited for. Their frames often refer to the exec.
#pragma once

#include "lower/failures.hpp"
#include "shares.hpp"

namespace holdfast::detail::python {

/// Shows them to the collector, for the exec and its launches, which each refer to it.
class Outcome {
 public:
  explicit Outcome(const std::shared_ptr<lower::Failures>& failures);
  Outcome(const Outcome&) = delete;
  Outcome& operator=(const Outcome&) = delete;
  ~Outcome();

  /// For an exception on its way to `failures`. Needs the lock.
  static void note(const lower::Failures& failures, const ReferencePointer& exception);

  int traverse(visitproc visit, void* arg) const;
  /// Nobody can wait for them now, so they are reported while they are whole.
  void finalize() const;
  static void clear() {}

 private:
  const lower::Failures* key_;
  std::weak_ptr<lower::Failures> failures_;
  std::vector<std::pair<std::weak_ptr<Reference>, nb::handle>> exceptions_;
};

}  // namespace holdfast::detail::python
