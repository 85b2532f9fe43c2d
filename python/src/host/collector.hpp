// Finalizers of other libraries may wait for the GPU, so they must not run inside a host node.
#pragma once

#include "interpreter.hpp"

namespace holdfast::detail::python {

/// While it lives, a collection on this thread finds nothing, and is made up for on another thread.
/// The collector's settings, and other threads' collections, stay as they are. Needs the lock.
class SparedGarbage {
 public:
  SparedGarbage();
  SparedGarbage(const SparedGarbage&) = delete;
  SparedGarbage& operator=(const SparedGarbage&) = delete;
  ~SparedGarbage();
};

}  // namespace holdfast::detail::python
