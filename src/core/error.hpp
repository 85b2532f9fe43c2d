// Throwing errors that point at the user's line, and reporting those that cannot be thrown.
#pragma once

#include <holdfast/detail/handle.hpp>
#include <holdfast/error.hpp>

#include "core/text.hpp"

namespace holdfast::detail::core {

/// A location that is known only at run time, such as a line of a script.
Where where_at(std::string_view file, unsigned line);

/// "pipeline.cpp:41".
std::string place(Where where);

// Python raises these as its own kinds of error too.
class WrongType : public GraphError {
 public:
  using GraphError::GraphError;
};
class UnknownName : public GraphError {
 public:
  using GraphError::GraphError;
};
class UnknownSymbol : public CompileError {
 public:
  using CompileError::CompileError;
};

/// Throws an `E` that reads "pipeline.cpp:41: parts...".
template <class E = GraphError, class... Parts>
[[noreturn]] void fail(Where where, const Parts&... parts) {
  throw E(cat(place(where), ": ", parts...));
}

/// Gives an error that nobody can wait for to the user's handler.
void report(const std::exception_ptr& error) noexcept;

}  // namespace holdfast::detail::core
