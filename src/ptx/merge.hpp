// Makes one module of those that a linker would join.
#pragma once

#include <span>
#include <string>

namespace holdfast::detail::ptx {

/// It has the first one's header. Each exported symbol is defined once, and a module's own symbol
/// gets another name if another module has one like it.
std::string merged(std::span<const std::string> modules);

}  // namespace holdfast::detail::ptx
