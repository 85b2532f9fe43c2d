#include "ir/kind.hpp"

namespace holdfast::detail::ir {

std::string destination_text(const Operands& operands) {
  return core::cat("to ", brief(operands.recording, operands.view(0)),
                   operands.view(0).window ? ", at most " : ", ",
                   core::byte_size(operands.view(0).bytes));
}

void refuse_other_size(const Operands& operands, std::string_view title) {
  const Recording& recording = operands.recording;
  const auto sized = [&](const View& view) {
    return core::cat(core::counted(recording.count(view), "element"), " of ",
                     describe(recording, view));
  };
  if (operands.view(0).bytes == operands.view(1).bytes) return;
  core::fail(operands.where, title, ": the sizes differ:\n  to ", sized(operands.view(0)),
             ",\n  from ", sized(operands.view(1)));
}

void fail_overlap(const Operands& operands, std::string_view title, std::size_t source) {
  core::fail(operands.where, title, ": the destination ",
             brief(operands.recording, operands.view(0)), " overlaps the source ",
             brief(operands.recording, operands.view(source)));
}

}  // namespace holdfast::detail::ir
