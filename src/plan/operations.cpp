#include "plan/operations.hpp"

#include <algorithm>

#include "core/fields.hpp"
#include "core/limits.hpp"
#include "plan/describe.hpp"
#include "plan/fusion.hpp"
#include "plan/values.hpp"

namespace holdfast::plan {
namespace {

/// Two rectangles of one buffer may interleave without sharing a byte.
bool rectangles_overlap(const Copy2D& copy, std::uint64_t to, std::uint64_t from) {
  std::size_t to_row = 0;
  std::size_t from_row = 0;
  while (to_row < copy.height && from_row < copy.height) {
    const std::uint64_t a = to + to_row * copy.to_pitch;
    const std::uint64_t b = from + from_row * copy.from_pitch;
    if (std::max(a, b) - std::min(a, b) < copy.width) return true;
    ++(a < b ? to_row : from_row);
  }
  return false;
}

void check_overlap(const Recording& recording, const Operation& operation) {
  const Access out = access_of(recording, operation.view(0));
  for (std::size_t i = 1; i < operation.operands.size(); ++i) {
    const auto* view = std::get_if<View>(&operation.operands[i]);
    if (view == nullptr) continue;
    const Access in = access_of(recording, *view);
    if (!in.overlaps(out)) continue;
    if (operation.as<Transform>() != nullptr && in.same_range(out)) continue;
    const auto* rectangle = operation.as<Copy2D>();
    if (rectangle != nullptr && !rectangles_overlap(*rectangle, out.begin, in.begin)) continue;
    core::fail(operation.where, kind_name(recording, operation), ": the destination ",
               brief(recording, operation.view(0)), " overlaps the source ",
               brief(recording, *view));
  }
}

void check_alignment(const Recording& recording, const Operation& operation,
                     const jit::Kernel& kernel) {
  for (std::size_t i = 0; i < kernel.parameters.size(); ++i) {
    const auto* view = std::get_if<View>(&operation.operands[i]);
    const std::size_t alignment = kernel.parameters[i].pointee.alignment;
    if (view == nullptr || alignment <= recording.element(*view).alignment) continue;
    if (access_of(recording, *view).begin % alignment != 0) {
      core::fail(operation.where, "kernel ", jit::signature(kernel), ", argument ", i + 1, ":\n  ",
                 brief(recording, *view), " is not aligned to the ", alignment,
                 " bytes that the parameter needs");
    }
  }
}

Operation checked(const Recorder& recorder, Operation operation) {
  check_operands(recorder.recording(), operation);
  return operation;
}

template <class Call>
Operation make_call(Recorder& recorder, const detail::Function& function, ArgumentList arguments) {
  if (function.empty) core::fail(function.where, "the function is empty");
  recorder.require_room(1, function.where);
  std::vector<Operand> operands;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const auto* region = std::get_if<detail::Region>(&arguments[i]);
    if (region != nullptr && function.only_reads[i]) {
      operands.emplace_back(recorder.view(*region, Use::reads, function.where));
    } else {
      operands.push_back(recorder.operand(arguments[i], function.where));
    }
  }
  return {Call{function.closure()}, std::move(operands), function.where};
}

}  // namespace

void check_operands(const Recording& recording, const Operation& operation) {
  check_values(recording, operation, recording.initial_values, true);
  if (const auto* launch = operation.as<KernelLaunch>()) {
    check_alignment(recording, operation, *launch->kernel);
  } else if (operation.as<Copy>() != nullptr || operation.as<Copy2D>() != nullptr ||
             operation.as<Transform>() != nullptr) {
    check_overlap(recording, operation);
  }
}

void require_top_level(const Recorder& recorder, std::string_view what, Where where) {
  if (recorder.scope() == 0) return;
  core::fail(
      where, what,
      " cannot be in the body of a branch or loop: CUDA allows no host node in a conditional body");
}

Operation make_copy(Recorder& recorder, View to, View from, bool automatic, Where where) {
  const Recording& recording = recorder.recording();
  if (to.bytes != from.bytes) {
    core::fail(where, "copy: the sizes differ:\n  to ",
               core::counted(recording.count(to), "element"), " of ", describe(recording, to),
               ",\n  from ", core::counted(recording.count(from), "element"), " of ",
               describe(recording, from));
  }
  return checked(recorder, {Copy{automatic}, {to, from}, where});
}

Operation make_copy_2d(Recorder& recorder, View to, View from, holdfast::Copy2D rectangle,
                       Where where) {
  const Recording& recording = recorder.recording();
  const std::size_t size = recording.element(to).size;
  // Narrows the view to the bytes that the rectangle spans, and gives the pitch in bytes.
  const auto fit = [&](View& view, std::size_t pitch, std::string_view name) -> std::size_t {
    const auto& [width, height, to_pitch, from_pitch] = rectangle;
    if (pitch == 0) pitch = width;
    if (pitch < width)
      core::fail(where, "copy_2d: ", name, " is ", pitch, ", less than the width of ", width);
    if (width == 0 || height == 0) return view.bytes = 0;
    const std::size_t count = recording.count(view);
    if (width > count || height - 1 > (count - width) / pitch) {
      core::fail(where, "copy_2d: ", height, " rows of ", width, " with a ", name, " of ", pitch,
                 " do not fit in the ", core::counted(count, "element"), " of ",
                 describe(recording, view));
    }
    view.bytes = ((height - 1) * pitch + width) * size;
    return (height == 1 ? width : pitch) * size;
  };
  const std::size_t to_pitch = fit(to, rectangle.to_pitch, "to_pitch");
  const std::size_t from_pitch = fit(from, rectangle.from_pitch, "from_pitch");
  return checked(
      recorder,
      {Copy2D{rectangle.width * size, rectangle.height, to_pitch, from_pitch}, {to, from}, where});
}

Operation make_fill(Recorder& recorder, View to, const detail::Argument& value, Where where) {
  const Recording& recording = recorder.recording();
  const Operand operand = recorder.operand(value, where);
  if (!core::convertible(recording.type_of(operand), recording.element(to))) {
    core::fail(where, "cannot fill ", describe(recording, to), " with ",
               describe(recording, operand));
  }
  return checked(recorder, {Fill{}, {to, operand}, where});
}

Operation make_transform(Recorder& recorder, View out, std::string_view lambda,
                         ArgumentList arguments, jit::Architecture gpu, Where where) {
  const Recording& recording = recorder.recording();
  if (lambda.find('[') == std::string_view::npos) {
    core::fail<CompileError>(
        where, "transform: expected a lambda such as \"[](float x) { return 2 * x; }\", got ",
        core::in_quotes(lambda));
  }
  Operation operation{Transform{std::string(lambda)}, {out}, where};
  std::size_t bytes = 64;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const auto* region = std::get_if<detail::Region>(&arguments[i]);
    const Operand& operand = operation.operands.emplace_back(
        region != nullptr ? recorder.view(*region, Use::reads, where)
                          : recorder.operand(arguments[i], where));
    const auto refuse = [&](const auto&... expected) {
      core::fail(where, "transform, argument ", i + 1, ":\n  expected ", expected...,
                 describe(recording, operand));
    };
    if (recording.type_of(operand).kind == Kind::pointer) refuse("numbers, got ");
    bytes +=
        core::round_up(region != nullptr ? sizeof(void*) : recording.type_of(operand).size, 16);
    if (region == nullptr) continue;
    if (region->space != Space::device) refuse("a device buffer, got ");
    if (region->count != 1 && region->count != recording.count(out)) {
      refuse("a buffer of one element, or of the output's ", recording.count(out), ", got ",
             core::counted(region->count, "element"), " of ");
    }
  }
  if (bytes > core::limits::argument_bytes) {
    core::fail(where, "transform: the arguments are larger than the limit of ",
               core::limits::argument_bytes, " bytes");
  }
  for (const Operand& operand : operation.operands) {
    const Type& type = recording.type_of(operand);
    if (core::has_long_double(type)) {
      core::fail(where, "transform: cannot take ", describe(recording, operand),
                 ": device code has no long double, and would read its bytes as a double");
    }
  }
  check_operands(recording, operation);
  const std::array<const Operation*, 1> alone{&operation};
  std::get<Transform>(operation.kind).weight = jit::weigh_elementwise(
      fuse(recording, alone, [](const View&) { return false; }).program, gpu, where);
  return operation;
}

Operation make_host(Recorder& recorder, const detail::Function& function, ArgumentList arguments) {
  require_top_level(recorder, "this host node", function.where);
  return make_call<HostCall>(recorder, function, arguments);
}

Operation make_capture(Recorder& recorder, const detail::Function& function,
                       ArgumentList arguments) {
  return make_call<Capture>(recorder, function, arguments);
}

Operation make_test(Recorder& recorder, Control::Form form, const detail::Flag& flag) {
  const Recording& recording = recorder.recording();
  Operation operation{
      Control{form}, {recorder.view(flag.region, Use::reads, flag.where)}, flag.where};
  if (flag.region.count != 1 || flag.region.element->size > sizeof(std::uint64_t)) {
    core::fail(flag.where, kind_name(recording, operation),
               ": expected one integer of at most 64 bits, got ",
               core::counted(flag.region.count, "element"), " of ",
               describe(recording, operation.view(0)));
  }
  return operation;
}

Operation make_repeat(Recorder& recorder, const detail::Count& count, Where where) {
  Buffer counter;
  counter.element = detail::type_of<std::uint64_t>;
  counter.bytes = sizeof(std::uint64_t);
  counter.where = where;
  const View left =
      recorder.recording().whole(recorder.add_buffer(std::move(counter)), Use::writes);
  const Operand times = count.varying     ? recorder.operand(*count.varying, where)
                        : count.is_signed ? detail::value_of(static_cast<std::int64_t>(count.bits))
                                          : detail::value_of(count.bits);
  return checked(recorder, {Control{Control::Form::repeat}, {left, times}, where});
}

}  // namespace holdfast::plan
