#include "record/operations.hpp"

#include <algorithm>

#include "core/fields.hpp"
#include "core/limits.hpp"
#include "ir/describe.hpp"
#include "ir/fusion.hpp"
#include "ir/values.hpp"

namespace holdfast::detail::record {
namespace {

[[noreturn]] void fail_in_body(std::string_view what, Where where) {
  core::fail(where, what,
             " cannot be in the body of a branch or loop: CUDA allows no host node or event in a "
             "conditional body");
}

Operation checked(const Recorder& recorder, Operation operation) {
  operation.check(recorder.recording());
  return operation;
}

/// A lambda takes a buffer only as a type that keeps all its values, and the rest as a kernel does.
/// Returns the type that a scalar's value must yet be seen to fit, or null.
const Type* limit_of_argument(const Recording& recording, const Operation& transform,
                              std::size_t argument, const Type* taken) {
  const Operand& operand = transform.operands[argument + 1];
  const Type& stated = recording.type_of(operand);
  const bool is_index = core::same_type(stated, *type_of<ElementIndex>);
  const Type& given = is_index ? *type_of<std::size_t> : stated;
  if (taken == nullptr || core::keeps_every_value(given, *taken)) return nullptr;
  const bool is_scalar = !std::holds_alternative<View>(operand);
  if (is_scalar && taken->kind == Kind::record) return nullptr;  // a small float, which may round
  std::uint64_t room = 0;
  const std::size_t last = std::max<std::size_t>(recording.count(transform.view(0)), 1) - 1;
  if (is_index && core::convert(value_of(last), *taken, &room)) return nullptr;
  if (is_scalar && !is_index && core::convertible(given, *taken)) return taken;
  core::fail<core::WrongType>(transform.where, "transform, argument ", argument + 1,
                              ":\n  the lambda takes ", core::spell(*taken),
                              ", which cannot hold every value of ",
                              is_index ? "element_index" : describe(recording, operand), "; take ",
                              core::spell(given), " or auto, and cast it in the lambda");
}

template <class Call>
Operation make_call(Recorder& recorder, const detail::Function& function, ArgumentList arguments) {
  if (function.empty) core::fail(function.where, "the function is empty");
  if (Call::traits.in_body == ir::InBody::refused)
    require_top_level(recorder, "this " + Call::title() + " node", function.where);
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

Operand device_operand(Recorder& recorder, const Argument& argument, Where where) {
  if (const auto* region = std::get_if<Region>(&argument))
    return recorder.view(*region, Use::reads, where);
  Operand operand = recorder.operand(argument, where);
  if (!recorder.recording().type_of(operand).trivial) {
    core::fail(where, "a value for the GPU must be trivially copyable, and ",
               describe(recorder.recording(), operand),
               " is not; put a container in a buffer with upload or device_buffer");
  }
  return operand;
}

Operand count_operand(Recorder& recorder, const Argument& argument, Where where) {
  Operand operand = recorder.operand(argument, where);
  if (std::holds_alternative<View>(operand) ||
      !core::is_integer(recorder.recording().type_of(operand))) {
    core::fail<core::WrongType>(where, "a shape or a count is made of integers, and not of ",
                                describe(recorder.recording(), operand));
  }
  return operand;
}

void require_top_level(const Recorder& recorder, std::string_view what, Where where) {
  if (recorder.scope() != 0) fail_in_body(what, where);
}

void refuse_in_body(Id scope, const Operation& operation, const std::function<std::string()>& what,
                    Where where) {
  if (scope == 0) return;
  if (operation.traits().in_body == ir::InBody::refused) fail_in_body(what(), where);
  if (const auto launch = operation.means<ir::Launch>();
      launch && launch->kernel.launches_kernels) {
    core::fail(where, what(),
               " launches kernels, which CUDA does not allow in the body of a branch or loop; ",
               "make what it launches nodes of the body, or write the rounds out");
  }
}

void require_same_type(const Recording& recording, std::string_view title, const View& to,
                       const View& from, Where where) {
  if (core::same_type(recording.element(to), recording.element(from))) return;
  core::fail<core::WrongType>(where, title, ": the element types differ:\n  to ",
                              describe(recording, to), ",\n  from ", describe(recording, from));
}

Operation make_copy(Recorder& recorder, View to, View from, Where where) {
  const Recording& recording = recorder.recording();
  require_same_type(recording, "copy", to, from, where);
  return checked(recorder, {ir::Copy{}, {to, from}, where});
}

Operation make_mirror(Recorder& recorder, View to, View from, Where where) {
  const bool uploads = recorder.recording().buffers[to.buffer].space == Space::device;
  return {.kind = ir::Copy{uploads ? "upload" : "download"},
          .operands = {to, from},
          .where = where,
          .always_ordered = true};
}

Operation make_copy_2d(Recorder& recorder, View to, View from, holdfast::Copy2D rectangle,
                       Where where) {
  const Recording& recording = recorder.recording();
  require_same_type(recording, "copy_2d", to, from, where);
  const std::size_t size = recording.element(to).size;
  // Narrows the view to the bytes that the rectangle spans, and gives the pitch in bytes.
  const auto fit = [&](View& view, std::size_t pitch, std::string_view name) -> std::size_t {
    const auto& [width, height, to_pitch, from_pitch] = rectangle;
    if (pitch == 0) pitch = width;
    if (pitch < width)
      core::fail(where, "copy_2d: ", name, " is ", pitch, ", less than the width of ", width);
    if (width == 0 || height == 0) return (view = shortened(view, 0, where)).bytes;
    const std::size_t count = recording.count(view);
    if (width > count || height - 1 > (count - width) / pitch) {
      core::fail(where, "copy_2d: ", height, " rows of ", width, " with a ", name, " of ", pitch,
                 " do not fit in the ", core::counted(count, "element"), " of ",
                 describe(recording, view));
    }
    view = shortened(view, ((height - 1) * pitch + width) * size, where);
    return (height == 1 ? width : pitch) * size;
  };
  const std::size_t to_pitch = fit(to, rectangle.to_pitch, "to_pitch");
  const std::size_t from_pitch = fit(from, rectangle.from_pitch, "from_pitch");
  return checked(recorder,
                 {ir::Copy2D{{rectangle.width * size, rectangle.height, to_pitch, from_pitch}},
                  {to, from},
                  where});
}

Operation make_fill(const Recording& recording, View to, const Operand& operand, Where where) {
  const Type& given = recording.type_of(operand);
  if (std::holds_alternative<View>(operand) || !core::convertible(given, recording.element(to)) ||
      (given.kind == Kind::record && !core::same_type(given, recording.element(to)))) {
    core::fail<core::WrongType>(where, "cannot fill ", describe(recording, to), " with ",
                                describe(recording, operand));
  }
  Operation fill{ir::Fill{}, {to, operand}, where};
  fill.check(recording);
  return fill;
}

Operation make_transform(Recorder& recorder, View out, std::string_view lambda,
                         ArgumentList arguments, code::Architecture gpu, Where where) {
  Operation operation{ir::Transform{std::string(lambda)}, {std::move(out)}, where};
  for (const Argument& argument : arguments) {
    const Operand& operand =
        operation.operands.emplace_back(device_operand(recorder, argument, where));
    const auto* region = std::get_if<detail::Region>(&argument);
    if (region != nullptr && region->space != Space::device && !region->is_mapped)
      core::fail<core::WrongType>(where, "transform, argument ", operation.operands.size() - 1,
                                  ":\n  expected a device buffer, got ",
                                  describe(recorder.recording(), operand));
  }
  return examined_transform(recorder.recording(), std::move(operation), gpu);
}

Operation examined_transform(const Recording& recording, Operation operation,
                             code::Architecture gpu) {
  auto& transform = std::get<ir::Transform>(operation.kind);
  const std::string_view lambda = transform.lambda;
  const View& out = operation.view(0);
  const Where where = operation.where;
  if (lambda.find('[') == std::string_view::npos) {
    core::fail<CompileError>(
        where, "transform: expected a lambda such as \"[](float x) { return 2 * x; }\", got ",
        core::in_quotes(lambda));
  }
  if (recording.buffers[out.buffer].space != Space::device)
    core::fail(where, "a transform writes to a device buffer, and not to ",
               describe(recording, out));
  std::size_t bytes = 64;
  for (std::size_t i = 1; i < operation.operands.size(); ++i) {
    const Operand& operand = operation.operands[i];
    const Type& type = recording.type_of(operand);
    if (type.kind == Kind::pointer)
      core::fail<core::WrongType>(where, "transform, argument ", i, ":\n  expected numbers, got ",
                                  describe(recording, operand));
    bytes += core::round_up(std::holds_alternative<View>(operand) ? sizeof(void*) : type.size, 16);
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
  operation.check(recording);
  const std::array<const Operation*, 1> alone{&operation};
  const compile::Examined examined = compile::examine_elementwise(
      fuse(recording, alone, [](const View&) { return false; }).program, gpu, where);
  transform.weight = examined.weight;
  for (std::size_t i = 0; i + 1 < operation.operands.size(); ++i)
    transform.limits.push_back(limit_of_argument(recording, operation, i, examined.taken[i]));
  operation.check(recording);
  return operation;
}

Operation make_host(Recorder& recorder, const detail::Function& function, ArgumentList arguments) {
  for (const Argument& argument : arguments) {
    const auto* region = std::get_if<Region>(&argument);
    if (region == nullptr || region->space == Space::host) continue;
    core::fail<core::WrongType>(
        function.where, "a host node cannot touch ",
        describe(recorder.recording(), recorder.view(*region, Use::reads, function.where)),
        "; download it first");
  }
  return make_call<ir::HostCall>(recorder, function, arguments);
}

Operation make_capture(Recorder& recorder, const detail::Function& function,
                       ArgumentList arguments) {
  return make_call<ir::Capture>(recorder, function, arguments);
}

Operation make_test(const Recording& recording, ir::Control::Form form, View flag,
                    std::size_t bodies, Where where) {
  using Form = ir::Control::Form;
  Operation operation{ir::Control{form}, {flag}, where};
  const Type& type = recording.element(flag);
  if (recording.count(flag) != 1 || !core::is_integer(type) || type.size > sizeof(std::uint64_t) ||
      recording.buffers[flag.buffer].space != Space::device) {
    core::fail(where, operation.title(),
               ": expected one integer of at most 64 bits on the device, got ",
               core::counted(recording.count(flag), "element"), " of ", describe(recording, flag));
  }
  for (std::size_t i = 0; i < bodies; ++i) {
    const char* const way = i == 0 ? "then" : "otherwise";
    operation.bodies.push_back({.role = form == Form::switch_on ? core::cat("case ", i)
                                        : form == Form::branch  ? way
                                                                : "body",
                                .ends_by_flag = form == Form::while_loop});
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
  const Operand times = count.varying     ? count_operand(recorder, *count.varying, where)
                        : count.is_signed ? detail::value_of(static_cast<std::int64_t>(count.bits))
                                          : detail::value_of(count.bits);
  return checked(
      recorder, {ir::Control{ir::Control::Form::repeat}, {left, times}, where, {{.role = "body"}}});
}

}  // namespace holdfast::detail::record
