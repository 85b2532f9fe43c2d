#pragma once

#include <holdfast/detail/integer.hpp>

namespace holdfast {

/// A value that `GraphExec::set` can change between launches. With `+`, `-`, `*`, `/` or `%`,
/// integer params give a derived `std::int64_t`.
template <class T>
class Param : public detail::Calculable {
 public:
  using value_type = T;

  Param() = default;

  /// Names the param for `find`, messages and pictures. Throws once its builder is gone.
  Param named(std::string_view name, detail::Where where = detail::Where::current()) const {
    detail::name_param(inside_, name, where);
    return *this;
  }

 private:
  friend detail::Internals;
  explicit Param(detail::Handle handle) : inside_(std::move(handle)) {}
  detail::Handle inside_;
};

}  // namespace holdfast
