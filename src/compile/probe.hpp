// Asking the compiler about types, through kernels/include/holdfast_probe.cuh. Each question is an
// expression, and its lowered name is the answer.
#pragma once

#include <vector>

#include "core/type.hpp"

namespace holdfast::detail::compile {

/// `pointer` is an expression with the kernel's type.
std::string parameters_probe(std::string_view pointer);
std::string spellings_probe(std::string_view pointer);

/// Nothing if a parameter is a reference.
std::optional<std::vector<detail::Parameter>> probed_parameters(std::string_view lowered);

struct ProbedVariable {
  Type element;
  bool constant;
  std::size_t bytes;
};

std::string variable_probe(std::string_view name);
std::optional<ProbedVariable> probed_variable(std::string_view lowered);

}  // namespace holdfast::detail::compile
