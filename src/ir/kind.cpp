#include "ir/kind.hpp"

namespace holdfast::detail::ir {

std::string destination_text(const Operands& operands) {
  return core::cat("to ", brief(operands.recording, operands.view(0)), ", ",
                   core::byte_size(operands.view(0).bytes));
}

void fail_overlap(const Operands& operands, std::string_view title, std::size_t source) {
  core::fail(operands.where, title, ": the destination ",
             brief(operands.recording, operands.view(0)), " overlaps the source ",
             brief(operands.recording, operands.view(source)));
}

}  // namespace holdfast::detail::ir
