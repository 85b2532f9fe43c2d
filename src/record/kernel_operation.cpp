// Matches a kernel call's arguments and shape against the kernel.
#include <gsl/narrow>

#include "compile/names.hpp"
#include "core/fields.hpp"
#include "core/limits.hpp"
#include "ir/describe.hpp"
#include "ir/values.hpp"
#include "record/operations.hpp"

namespace holdfast::detail::record {
namespace {

/// What a parameter is, or points to: "float" for `const float*` and for `float (*) [8]`.
std::string innermost_name(const code::Kernel& kernel, std::size_t index) {
  std::string_view type = kernel.spellings[index];
  if (kernel.parameters[index].type.kind == Kind::pointer)
    type = type.substr(0, type.ends_with(']') ? type.rfind("(*)") : type.rfind('*'));
  while (type.ends_with(' ')) type.remove_suffix(1);
  for (const std::string_view suffix : {" volatile", " const"}) {
    if (type.ends_with(suffix)) type.remove_suffix(suffix.size());
  }
  return std::string(type.starts_with("const ") ? type.substr(6) : type);
}

/// "[8]", of a pointer to rows or of a row; else empty.
std::string bounds_in(const std::string& type) {
  return type.ends_with(']')
             ? core::squeezed(type.substr(type.find('[', type.find_last_of(")>") + 1)))
             : "";
}

/// Of a class in loaded code only the name is known. A structured type that was made at run time
/// has no name to compare.
bool may_be_class(const Type& given, const std::string& name) {
  const auto unqualified = [](const std::string& type) {
    const std::size_t scope = type.rfind("::", type.find('<'));
    return compile::normal_name(scope == std::string::npos ? type : type.substr(scope + 2));
  };
  return (given.kind == Kind::record && given.name != nullptr &&
          !std::string_view(given.name).starts_with("__")) ||
         unqualified(core::spell(given)) == unqualified(name);
}

/// What a parameter takes, in the words of `describe`.
std::string expectation(const code::Kernel& kernel, std::size_t index) {
  if (kernel.parameters[index].type.kind != Kind::pointer) return kernel.spellings[index];
  const std::string name = innermost_name(kernel, index);
  const std::string bounds = bounds_in(kernel.spellings[index]);
  if (name == "void" || kernel.spellings[index].ends_with(')')) return "a device buffer";
  return core::cat("a device buffer of ", name,
                   bounds.empty() ? "" : core::cat(" or of ", name, bounds));
}

constexpr std::string_view state_the_types =
    "; loaded code gives only the name of a class, so if they are the same, state the types with "
    "kernel<...>(name)";

Operand match_argument(Recorder& recorder, const code::Kernel& kernel, std::size_t index,
                       const detail::Argument& argument, Where where) {
  const Recording& recording = recorder.recording();
  const detail::Parameter& parameter = kernel.parameters[index];
  const auto refuse = [&](const Operand& operand, std::string_view remark = "") {
    core::fail<core::WrongType>(where, "kernel ", code::signature(kernel), ", argument ", index + 1,
                                ":\n  expected ", expectation(kernel, index), ", got ",
                                describe(recording, operand), remark);
  };

  const auto* region = std::get_if<detail::Region>(&argument);
  if (region == nullptr) {
    Operand operand = device_operand(recorder, argument, where);
    const Type& type = recording.type_of(operand);
    if (type.kind == Kind::floating && core::is_integer(parameter.type)) {
      refuse(operand, "; a floating-point value does not convert to an integer");
    }
    if (!core::convertible(type, parameter.type)) refuse(operand);
    // An integer may be an enumerator.
    if (parameter.type.kind == Kind::nothing && !core::is_integer(type) &&
        !may_be_class(type, innermost_name(kernel, index)))
      refuse(operand, state_the_types);
    return operand;
  }

  View view = recorder.view(*region, Use::reads, where);
  if (parameter.type.kind != Kind::pointer) refuse(view);
  if (region->space != Space::device && !region->is_mapped)
    refuse(view, "; upload it first, or pass it through mapped");
  const Type& element =
      region->element->innermost != nullptr ? *region->element->innermost : *region->element;
  if (parameter.pointee.kind == Kind::nothing) {
    const std::string name = innermost_name(kernel, index);
    if (name != "void" && !kernel.spellings[index].ends_with(')') && !may_be_class(element, name))
      refuse(view, state_the_types);
  } else if (!core::same_layout(parameter.pointee, element)) {
    // A row is a record too, and so may stand for a class of its size.
    if (!core::same_layout(parameter.pointee, *region->element)) refuse(view);
  } else if (region->element->innermost != nullptr) {
    const std::string bounds = bounds_in(kernel.spellings[index]);
    if (!bounds.empty() && bounds != bounds_in(core::spell(*region->element))) refuse(view);
  }
  if (!parameter.points_to_const) {
    if (region->read_only) refuse(view, ", which is read-only; the parameter is not const");
    view.use = Use::writes;
  }
  return view;
}

/// For a class of the right size, whose fields hold other numbers.
void refuse_misread(const Recording& recording, std::size_t index, const Operation& operation) {
  const code::Kernel& kernel = *std::get<ir::KernelLaunch>(operation.kind).kernel;
  const Operand& operand = operation.operands[index];
  const bool is_buffer = std::holds_alternative<View>(operand);
  const Type& whole = recording.type_of(operand);
  const Type& given = whole.innermost != nullptr ? *whole.innermost : whole;
  const Type& taken = is_buffer ? kernel.parameters[index].pointee : kernel.parameters[index].type;
  if ((!is_buffer && given.kind != Kind::record) || !core::is_misread(given, taken)) return;
  const std::string name = innermost_name(kernel, index);
  core::fail<core::WrongType>(
      operation.where, ir::argument_text(kernel, index), ": the kernel reads ",
      core::with_fields(name, taken), ", but is given ",
      core::with_fields(core::spell(given), given),
      ", so it would see other numbers; convert them, or if the bits are meant, write ",
      is_buffer ? core::cat("buffer.as<", name, ">()")
                : core::cat("std::bit_cast<", name, ">(value)"));
}

void take_shape(Recorder& recorder, const Shape& shape, Operation& operation) {
  auto& launch = std::get<ir::KernelLaunch>(operation.kind);
  launch.shape.constant.cooperative = shape.cooperative;
  ir::StatedShape stated{.covers = shape.grid.counts_threads};
  const std::array counts{&shape.grid.x,    &shape.grid.y,      &shape.grid.z,    &shape.block.x,
                          &shape.block.y,   &shape.block.z,     &shape.cluster.x, &shape.cluster.y,
                          &shape.cluster.z, &shape.shared_bytes};
  for (std::size_t i = 0; i < counts.size(); ++i) {
    const detail::Count& count = *counts.at(i);
    const auto as_signed = static_cast<std::int64_t>(count.bits);
    if (!count.varying && (!count.is_signed || as_signed >= 0)) {
      stated.extents.at(i).value = count.bits;
      continue;
    }
    // A negative constant goes this way too, to be refused as a negative param would be.
    stated.extents.at(i).operand = gsl::narrow<Id>(operation.operands.size());
    operation.operands.push_back(count.varying
                                     ? count_operand(recorder, *count.varying, operation.where)
                                     : detail::value_of(as_signed));
  }
  if (operation.operands.size() > launch.kernel->parameters.size()) {
    launch.shape.varying = std::make_shared<const ir::StatedShape>(stated);
  } else {
    launch.shape.constant =
        constant_geometry(stated, shape.cooperative, *launch.kernel, operation.where);
  }
}

}  // namespace

Operation make_kernel(Recorder& recorder, code::KernelPointer kernel, const Shape& shape,
                      ArgumentList arguments, Where where) {
  if (!kernel) core::fail(where, "this kernel is empty: no module made it");
  Operation operation{ir::KernelLaunch{std::move(kernel)}, {}, where};
  const code::Kernel& function = *std::get<ir::KernelLaunch>(operation.kind).kernel;
  if (arguments.size() != function.parameters.size()) {
    core::fail<core::WrongType>(where, "kernel ", code::signature(function), ":\n  expected ",
                                core::counted(function.parameters.size(), "argument"), ", got ",
                                arguments.size());
  }
  refuse_in_body(recorder.scope(), operation, [&] { return operation.title(); }, where);
  std::size_t bytes = 0;
  operation.operands.reserve(arguments.size());
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    operation.operands.push_back(match_argument(recorder, function, i, arguments[i], where));
    refuse_misread(recorder.recording(), i, operation);
    const Type& type = function.parameters[i].type;
    bytes = core::round_up(bytes, type.alignment) + type.size;
  }
  if (bytes > core::limits::argument_bytes) {
    core::fail(where, "kernel ", code::signature(function), ": its arguments take ", bytes,
               " bytes, more than CUDA's limit of ", core::limits::argument_bytes);
  }
  take_shape(recorder, shape, operation);
  operation.check(recorder.recording());
  return operation;
}

}  // namespace holdfast::detail::record
