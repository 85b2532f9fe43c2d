#include "compile/probe.hpp"

#include "compile/names.hpp"

namespace holdfast::detail::compile {
namespace {

constexpr std::size_t numbers_for_a_type = 5;
constexpr std::uint64_t reference_kind = 7;

/// From `number(first)` and those after it.
Type type_from(const auto& number, std::size_t first) {
  return {.kind = static_cast<Kind>(number(first)),
          .size = number(first + 1),
          .alignment = number(first + 2),
          .fields = {number(first + 3), number(first + 4)}};
}

}  // namespace

std::string parameters_probe(std::string_view pointer) {
  return core::cat("&holdfast_tag<decltype(holdfast_parameters(", pointer, "))>");
}

std::string spellings_probe(std::string_view pointer) {
  return core::cat("&holdfast_tag<decltype(holdfast_pointer(", pointer, "))>");
}

std::optional<std::vector<detail::Parameter>> probed_parameters(std::string_view lowered) {
  const std::vector<std::uint64_t> numbers = probed_numbers(lowered);
  std::vector<detail::Parameter> parameters(numbers.size() / (2 * numbers_for_a_type + 1));
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const auto number = [&](std::size_t run) { return numbers[run * parameters.size() + i]; };
    if (number(0) == reference_kind) return std::nullopt;
    parameters[i] = {type_from(number, 0), type_from(number, numbers_for_a_type),
                     number(2 * numbers_for_a_type) != 0};
  }
  return parameters;
}

std::string variable_probe(std::string_view name) {
  return core::cat("&holdfast_tag<holdfast_variable<decltype(", name, ")>>");
}

std::optional<ProbedVariable> probed_variable(std::string_view lowered) {
  const std::vector<std::uint64_t> numbers = probed_numbers(lowered);
  if (numbers.size() != numbers_for_a_type + 2) return std::nullopt;
  return {{type_from([&](std::size_t i) { return numbers[i]; }, 0),
           numbers[numbers_for_a_type] != 0, numbers.back()}};
}

}  // namespace holdfast::detail::compile
