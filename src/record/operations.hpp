// Makes each kind of operation from a builder call, refusing what is wrong with it.
#pragma once

#include <holdfast/shape.hpp>

#include "record/recorder.hpp"

namespace holdfast::detail::record {

using ArgumentList = std::span<const detail::Argument>;

Operation make_copy(Recorder& recorder, View to, View from, Where where);
/// The copy of an upload or a download.
Operation make_mirror(Recorder& recorder, View to, View from, Where where);
Operation make_copy_2d(Recorder& recorder, View to, View from, holdfast::Copy2D rectangle,
                       Where where);
Operation make_fill(const Recording& recording, View to, const Operand& operand, Where where);
Operation make_kernel(Recorder& recorder, code::KernelPointer kernel, const Shape& shape,
                      ArgumentList arguments, Where where);
Operation make_transform(Recorder& recorder, View out, std::string_view lambda,
                         ArgumentList arguments, code::Architecture gpu, Where where);
/// Checks a transform that has its lambda and its operands, and fills in the rest.
Operation examined_transform(const Recording& recording, Operation operation,
                             code::Architecture gpu);
Operation make_host(Recorder& recorder, const detail::Function& function, ArgumentList arguments);
Operation make_capture(Recorder& recorder, const detail::Function& function,
                       ArgumentList arguments);

/// These two leave the bodies' scopes to be added.
Operation make_test(const Recording& recording, ir::Control::Form form, View flag,
                    std::size_t bodies, Where where);
Operation make_repeat(Recorder& recorder, const detail::Count& count, Where where);

/// An operand that travels to the GPU as bytes, or a buffer.
Operand device_operand(Recorder& recorder, const Argument& argument, Where where);

/// The operand for a count that varies.
Operand count_operand(Recorder& recorder, const Argument& argument, Where where);

/// Of the two ends of a copy.
void require_same_type(const Recording& recording, std::string_view title, const View& to,
                       const View& from, Where where);

/// For a node that no body can hold: throws if one is open. `what` names the node.
void require_top_level(const Recorder& recorder, std::string_view what, Where where);
/// Throws if CUDA does not allow the operation in `scope`. `what` names it.
void refuse_in_body(Id scope, const Operation& operation, const std::function<std::string()>& what,
                    Where where);

}  // namespace holdfast::detail::record
