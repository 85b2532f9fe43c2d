// Matches a kernel call's arguments and shape against the kernel.
#include <gsl/narrow>

#include "core/fields.hpp"
#include "core/limits.hpp"
#include "core/warning.hpp"
#include "ir/describe.hpp"
#include "ir/values.hpp"
#include "record/operations.hpp"

namespace holdfast::detail::record {
namespace {

std::string_view pointee_name(const code::Kernel& kernel, std::size_t index) {
  std::string_view type = kernel.spellings[index];
  if (type.starts_with("const ")) type.remove_prefix(6);
  return type.substr(0, type.rfind('*'));
}

/// What a parameter takes, in the words of `describe`.
std::string expectation(const code::Kernel& kernel, std::size_t index) {
  if (kernel.parameters[index].type.kind != Kind::pointer) return kernel.spellings[index];
  if (kernel.parameters[index].pointee.kind == Kind::nothing) return "a device buffer";
  return core::cat("a device buffer of ", pointee_name(kernel, index));
}

Operand match_argument(Recorder& recorder, const code::Kernel& kernel, std::size_t index,
                       const detail::Argument& argument, Where where) {
  const Recording& recording = recorder.recording();
  const detail::Parameter& parameter = kernel.parameters[index];
  const auto refuse = [&](const Operand& operand, std::string_view remark = "") {
    core::fail(where, "kernel ", code::signature(kernel), ", argument ", index + 1,
               ":\n  expected ", expectation(kernel, index), ", got ", describe(recording, operand),
               remark);
  };

  const auto* region = std::get_if<detail::Region>(&argument);
  if (region == nullptr) {
    Operand operand = device_operand(recorder, argument, where);
    const Type& type = recording.type_of(operand);
    if (type.kind == Kind::floating && core::is_integer(parameter.type)) {
      refuse(operand, "; a floating-point value does not convert to an integer");
    }
    if (!core::convertible(type, parameter.type)) refuse(operand);
    return operand;
  }

  View view = recorder.view(*region, Use::reads, where);
  if (parameter.type.kind != Kind::pointer) refuse(view);
  if (region->space != Space::device && !region->is_mapped)
    refuse(view, "; upload it first, or pass it through mapped");
  if (parameter.pointee.kind != Kind::nothing &&
      !core::same_layout(parameter.pointee, *region->element)) {
    refuse(view);
  }
  if (!parameter.points_to_const) {
    if (region->read_only) refuse(view, ", which is read-only; the parameter is not const");
    view.use = Use::writes;
  }
  return view;
}

/// A C++ program may pun on purpose, so a class that only has the right size is not refused. A type
/// that was made at run time is.
void warn_if_misread(const Recording& recording, std::size_t index, Operation& operation) {
  const code::Kernel& kernel = *std::get<ir::KernelLaunch>(operation.kind).kernel;
  const Operand& operand = operation.operands[index];
  const bool is_buffer = std::holds_alternative<View>(operand);
  const Type& given = recording.type_of(operand);
  const Type& taken = is_buffer ? kernel.parameters[index].pointee : kernel.parameters[index].type;
  if ((!is_buffer && given.kind != Kind::record) || !core::is_misread(given, taken)) return;
  const std::string text = core::cat(
      "kernel ", code::signature(kernel), ", argument ", index + 1, ": the kernel reads ",
      core::with_fields(is_buffer ? pointee_name(kernel, index) : kernel.spellings[index], taken),
      ", but is given ", core::with_fields(core::spell(given), given),
      ", so it will see other numbers");
  if (given.name != nullptr) core::fail(operation.where, text);
  operation.warnings.push_back(core::warn(operation.where, text));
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
    core::fail(where, "kernel ", code::signature(function), ":\n  expected ",
               core::counted(function.parameters.size(), "argument"), ", got ", arguments.size());
  }
  operation.warnings = function.warnings;
  std::size_t bytes = 0;
  operation.operands.reserve(arguments.size());
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    operation.operands.push_back(match_argument(recorder, function, i, arguments[i], where));
    warn_if_misread(recorder.recording(), i, operation);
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
