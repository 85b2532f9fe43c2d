// The untyped halves of the public classes' templates, for bindings to other languages. With
// `detail::Builder`, they make every check that the templates make.
#pragma once

#include <holdfast/holdfast.hpp>

namespace holdfast::detail {

struct Internals::Erased {
  static constexpr auto set = &GraphExec::set_value;
  static constexpr auto write = &GraphExec::write_contents;
  static constexpr auto bind = &GraphExec::bind_region;
  static constexpr auto settled = &GraphExec::settled;
  static constexpr auto read = &GraphExec::read_into;
  static constexpr auto memory = &GraphExec::share;
  static constexpr auto kernel = &Module::find_kernel;
  static constexpr auto global = &Module::find_global;
  static constexpr auto declare = &Node::declare;

  template <class GraphOrExec>
  static const ir::Recording& recording(const GraphOrExec& graph, Where where) {
    return graph.recording(where);
  }

  static Tie tie(std::variant<std::string, Region, ParamHandle> inner, Argument outer) {
    Tie tie("", 0);
    tie.inside_ = {std::move(inner), std::move(outer)};
    return tie;
  }
};

using Erased = Internals::Erased;

}  // namespace holdfast::detail
