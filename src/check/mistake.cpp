#include "check/mistake.hpp"

#include "analysis/affine.hpp"
#include "ir/operation.hpp"

namespace holdfast::detail::check {
namespace {

using core::cat;

/// `("image", 1000 floats)`.
std::string target_text(const ir::Recording& recording, const Mistake& mistake) {
  if (mistake.view.buffer == ir::none)
    return cat('(', core::in_quotes(mistake.variable), ", ",
               core::counted(mistake.view_bytes, "byte"), ')');
  const Type& element = recording.element(mistake.view);
  const std::size_t count = mistake.view_bytes / element.size;
  const char* const quote = recording.buffers[mistake.view.buffer].name.empty() ? "" : "\"";
  return cat('(', quote, brief(recording, mistake.view), quote, ", ",
             core::fundamental_name(element) ? core::counted(count, core::spell(element))
                                             : cat(count, " of ", core::spell(element)),
             ')');
}

/// "element 7", "elements 4 to 7".
std::string elements_text(const ir::Recording& recording, const Mistake& mistake) {
  const bool is_buffer = mistake.view.buffer != ir::none;
  const auto number_at = [&](analysis::Wide offset) {
    return static_cast<std::int64_t>(
        analysis::floor_divided(offset, is_buffer ? recording.element(mistake.view).size : 1));
  };
  const std::int64_t first = number_at(mistake.offset);
  const std::int64_t last = number_at(analysis::Wide{mistake.offset} + mistake.bytes - 1);
  return cat(is_buffer ? "element" : "byte",
             first == last ? cat(' ', first) : cat("s ", first, " to ", last));
}

/// "thread 231 of block 3", "thread (1, 2) of block (0, 4)".
std::string thread_text(const analysis::Grid& grid, const analysis::Digits& thread) {
  const auto index = [&](const std::array<unsigned, 3>& sizes, std::size_t first) {
    const std::size_t axes = sizes[2] > 1 ? 3 : sizes[1] > 1 ? 2 : 1;
    const std::string list = core::join(std::span(thread).subspan(first, axes), ", ");
    return axes > 1 ? cat('(', list, ')') : list;
  };
  return cat("thread ", index(grid.block, 0), " of block ", index(grid.blocks, 3));
}

std::string remark_on(const Mistake& mistake) {
  switch (mistake.kind) {
    case Mistake::Kind::outside:
      return mistake.view.use == ir::Use::declared ? ", outside what the node declares" : "";
    case Mistake::Kind::read_only:
      return ", which the node may only read";
    case Mistake::Kind::misaligned:
      return cat(" at an address that is not a multiple of ", mistake.bytes);
    case Mistake::Kind::unwritten:
      return " of scratch that nothing has written in this launch";
    case Mistake::Kind::race:
      break;
  }
  return mistake.rival_reads ? cat(", which ", thread_text(mistake.grid, mistake.rival),
                                   " reads with nothing to order the two")
                             : " without an atomic";
}

}  // namespace

std::string message_for(const ir::Recording& recording, const Mistake& mistake,
                        std::string_view place) {
  const ir::Operation& operation = recording.operation(mistake.node);
  const std::string start = cat(core::place(operation.where), ": ");
  const char* const verb = mistake.writes ? " writes " : " reads ";
  const std::string deed = elements_text(recording, mistake) + remark_on(mistake) +
                           (mistake.may_not_run ? " if its body runs" : "");
  const auto launch = operation.means<ir::Launch>();
  if (!launch)
    return cat(start, operation.title(), ", from ", target_text(recording, mistake), ":\n  it",
               verb, deed);

  const std::string kernel = cat(start, "kernel ", signature(launch->kernel));
  const std::string thread = thread_text(mistake.grid, mistake.thread);
  if (mistake.view.buffer == ir::none && mistake.variable.empty())
    return cat(kernel, ":\n  ", thread, verb,
               "memory that is far from all that the node names, at ", place);
  return cat(
      kernel, ", ", mistake.is_traced ? "" : "nearest to ",
      mistake.argument != ir::none
          ? cat("argument ", launch->kernel.source_of(mistake.argument) + 1)
      : mistake.variable.empty() ? "a buffer that it names"
                                 : "a variable",
      ' ', target_text(recording, mistake), ":\n  ", thread,
      mistake.kind == Mistake::Kind::race && !mistake.rival_reads
          ? cat(" and ", thread_text(mistake.grid, mistake.rival), " write different values to ")
          : verb,
      deed, ", at ", place);
}

}  // namespace holdfast::detail::check
