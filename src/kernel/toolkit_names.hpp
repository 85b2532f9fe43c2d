// The names that the compiler and the driver keep for themselves.
#pragma once

#include <string_view>

namespace holdfast::detail::kernel {

/// Whether it is a table of the mathematical library, whose address never leaves that.
inline bool is_private_table(std::string_view name) { return name.starts_with("__cudart_"); }

/// Whether the compiler made this variable, which is never written.
inline bool is_compilers_constant(std::string_view name) {
  return is_private_table(name) || name.starts_with("$str") || name.starts_with("__unnamed_") ||
         name.starts_with("__const_") || name.starts_with("_ZTV");
}

/// Whether it is what a failed `assert` calls. That ends the launch.
inline bool is_failed_assertion(std::string_view function) { return function == "__assertfail"; }

/// Whether the driver supplies this function to any module.
inline bool is_system_call(std::string_view name) {
  return name == "vprintf" || name == "malloc" || name == "free" || is_failed_assertion(name) ||
         name == "cudaGraphSetConditional";
}

/// Whether it is a part of the mathematical library. It touches only its tables and local memory.
inline bool is_mathematical(std::string_view function) {
  return function.starts_with("__internal");
}

/// Whether it is one with which a kernel launches a kernel or a graph.
inline bool is_device_launch(std::string_view function) {
  return (function.starts_with("cuda") || function.starts_with("__cuda")) &&
         function.find("Launch") != std::string_view::npos &&
         function.find("Programmatic") == std::string_view::npos;
}

}  // namespace holdfast::detail::kernel
