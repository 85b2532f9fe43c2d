#pragma once

#include <holdfast/detail/argument.hpp>

#include <string>

namespace holdfast {

/// One `{inner, outer}` pair of `GraphBuilder::subgraph`. `inner` is a buffer or param of the inner
/// graph, or its name. `outer` is a buffer or memory for a buffer; a param, a derived argument or
/// a plain value for a param.
class Tie {
 public:
  template <class Outer>
  Tie(std::string_view inner, const Outer& outer)
      : inside_{std::string(inner), detail::argument_of(outer)} {}

  template <class T, detail::Space S, class Outer>
  Tie(const detail::Buffer<T, S>& inner, const Outer& outer)
      : inside_{detail::region_of(inner), detail::argument_of(outer)} {}

  template <class T, class Outer>
  Tie(const Param<T>& inner, const Outer& outer)
      : inside_{detail::ParamHandle{detail::Internals::inside(inner)},
                detail::argument_of(detail::checked_as<T>(outer))} {}

 private:
  friend detail::Internals;
  struct {
    std::variant<std::string, detail::Region, detail::ParamHandle> inner;
    detail::Argument outer;
  } inside_;
};

}  // namespace holdfast
