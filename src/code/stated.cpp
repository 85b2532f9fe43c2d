#include "code/stated.hpp"

#include "core/error.hpp"
#include "core/fields.hpp"
#include "core/type.hpp"

namespace holdfast::detail::code {
namespace {

std::string stated_as(std::span<const Parameter> stated, std::size_t i) {
  return core::cat("parameter ", i + 1, " is stated as ", core::spell(stated[i].type), ", but ");
}

bool agrees(const Parameter& stated, const Parameter& known) {
  if (!core::same_layout(stated.type, known.type) || core::is_misread(stated.type, known.type))
    return false;
  if (known.type.kind != Kind::pointer) return true;
  return stated.points_to_const == known.points_to_const &&
         (known.pointee.size == 0 || (core::same_layout(stated.pointee, known.pointee) &&
                                      !core::is_misread(stated.pointee, known.pointee)));
}

std::string disagreement(std::span<const Parameter> stated, const Kernel& kernel) {
  if (!kernel.is_typed || stated.size() != kernel.parameters.size())
    return code::disagreement(stated, kernel.code->summary().kernels.at(kernel.symbol).parameters);
  for (std::size_t i = 0; i < stated.size(); ++i) {
    const Parameter& known = kernel.parameters[i];
    // What the code knows only as a class is no number, and a pointer to it none to a number.
    const bool is_pointer = known.type.kind == Kind::pointer;
    const bool is_class = !is_pointer
                              ? known.type.kind == Kind::nothing
                              : known.pointee.size == 0 &&
                                    kernel.spellings[i].find_first_of("()") == std::string::npos &&
                                    !kernel.spellings[i].ends_with("void*");
    const Type& given = is_pointer ? stated[i].pointee : stated[i].type;
    // Numba spells a pointer as a class.
    const bool may_be_pointer = !is_pointer && given.kind == Kind::pointer;
    if (!agrees(stated[i], known) ||
        (is_class && !may_be_pointer &&
         (given.kind == Kind::floating || given.kind == Kind::pointer)))
      return core::cat(stated_as(stated, i), "it is ", kernel.spellings[i]);
  }
  return {};
}

}  // namespace

std::string disagreement(std::span<const Parameter> stated,
                         std::span<const analysis::ParameterSummary> actual) {
  using enum analysis::ParameterSummary::Sort;
  if (stated.size() != actual.size())
    return core::cat("it has ", core::counted(actual.size(), "parameter"), ", and not ",
                     stated.size());
  for (std::size_t i = 0; i < stated.size(); ++i) {
    const Kind kind = stated[i].type.kind;
    if (stated[i].type.size != actual[i].bytes)
      return core::cat(stated_as(stated, i), "it has ", core::counted(actual[i].bytes, "byte"));
    if (actual[i].sort == floating && kind != Kind::floating && kind != Kind::record)
      return stated_as(stated, i) + "it is a floating-point number";
    if (actual[i].sort == integer && kind == Kind::floating)
      return stated_as(stated, i) + "it is an integer or a pointer";
    if (actual[i].sort == pointer && kind != Kind::pointer)
      return stated_as(stated, i) + "it is a pointer";
    if (actual[i].is_base_of_store && stated[i].points_to_const)
      return stated_as(stated, i) + "the kernel stores through it";
  }
  return {};
}

Kernel with_stated_types(std::vector<Kernel> overloads, std::span<const Parameter> stated,
                         Where where) {
  std::vector<std::string> spellings;
  for (const Parameter& parameter : stated) spellings.push_back(core::spell(parameter.type));
  std::string reasons;
  std::erase_if(overloads, [&](const Kernel& kernel) {
    const std::string reason = disagreement(stated, kernel);
    reasons += core::cat("\n  ", kernel.is_typed ? signature(kernel) : kernel.name, ": ", reason);
    return !reason.empty();
  });
  if (overloads.empty())
    core::fail<CompileError>(where, "the stated types are not the kernel's:", reasons);
  if (overloads.size() > 1) {  // such as long and long long, or two classes
    std::erase_if(overloads, [&](const Kernel& kernel) {
      return core::squeezed(core::join(kernel.spellings, ",")) !=
             core::squeezed(core::join(spellings, ","));
    });
    if (overloads.size() != 1)
      core::fail<CompileError>(where, "several overloads could have the stated types:", reasons);
  }
  Kernel kernel = std::move(overloads[0]);
  kernel.parameters.assign(stated.begin(), stated.end());
  kernel.spellings = std::move(spellings);
  kernel.is_typed = true;
  return kernel;
}

}  // namespace holdfast::detail::code
