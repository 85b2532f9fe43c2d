#include "check/mistake.hpp"

#include "analysis/affine.hpp"
#include "compile/names.hpp"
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
      return mistake.memory != Mistake::Memory::global
                 ? ", which no thread of its block has written"
                 : " of scratch that nothing has written in this launch";
    case Mistake::Kind::race:
    case Mistake::Kind::barrier:
      break;
  }
  return mistake.rival_reads ? cat(", which ", thread_text(mistake.grid, mistake.rival),
                                   " reads with nothing to order the two")
                             : " without an atomic";
}

std::string misstep_text(const Mistake& mistake, std::string_view place,
                         std::string_view rival_place) {
  using enum analysis::Misstep::Kind;
  const std::string rival = thread_text(mistake.grid, mistake.rival);
  constexpr const char* same_barriers =
      ".\n  Let all threads of a block come to the same __syncthreads(): move it out of the "
      "condition";
  constexpr const char* right_mask =
      ".\n  Let the mask name just the lanes that come there, as __ballot_sync gives them";
  switch (*mistake.misstep) {
    case outside_local:
      return cat(mistake.writes ? " writes" : " reads", " outside its local arrays, at ", place);
    case other_barrier:
      return cat(" waits at the barrier at ", place, ", and ", rival, " at the one at ",
                 rival_place, same_barriers);
    case skipped_barrier:
      return cat(" waits at the barrier at ", place, ", which ", rival, " has gone round",
                 same_barriers);
    case not_in_mask:
      return cat(" is not in its own mask, at ", place, right_mask);
    case never_comes:
      return cat(" waits at ", place, " for ", rival, ", which is in its mask but waits at ",
                 rival_place, right_mask);
    case absent_lane:
      break;
  }
  return cat(" uses what a shuffle reads from lane ", mistake.offset, ", which takes no part, at ",
             place, ".\n  Let that lane come too, with a neutral value");
}

const char* verb_for(const kernel::Instruction& access) {
  return access.opcode.op == kernel::Op::ld   ? " reads "
         : access.opcode.op == kernel::Op::st ? " writes "
                                              : " atomically updates ";
}

const char* cure_for_race(const Mistake& race) {
  const auto same_from = [&](std::size_t axis) {
    return std::equal(&race.thread.at(axis), &race.thread.at(analysis::axes), &race.rival.at(axis));
  };
  const auto is_plain = [](const kernel::Instruction* one) {
    return one->opcode.is_any({kernel::Op::ld, kernel::Op::st});
  };
  const bool is_one_block = same_from(analysis::first_block_axis);
  if (!is_plain(race.instruction) && !is_plain(race.rival_instruction))
    return "Use atomics whose scope is the whole GPU";
  if (!is_plain(race.instruction) || !is_plain(race.rival_instruction))
    return is_one_block ? "Make both atomic, or put __syncthreads() between them"
                        : "Make both atomic";
  return is_one_block
             ? "Put __syncthreads() between them or, if several threads update it, use an atomic"
             : "Use an atomic, or write to another buffer: blocks run in any order";
}

}  // namespace

std::string name_of(const kernel::Symbol& variable) {
  const std::string name = compile::source_name(variable.name);
  return core::printable(name.substr(name.rfind(':') + 1));
}

std::string message_for(const ir::Recording& recording, const Mistake& mistake,
                        std::string_view place, std::string_view rival_place) {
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
  if (mistake.misstep)
    return cat(kernel, ":\n  ", thread, misstep_text(mistake, place, rival_place));
  const bool is_named = mistake.view.buffer != ir::none || !mistake.variable.empty();
  const std::string head =
      !is_named ? cat(kernel, ":\n  ", thread)
                : cat(kernel, ", ", mistake.is_traced ? "" : "nearest to ",
                      mistake.argument != ir::none
                          ? cat("argument ", launch->kernel.source_of(mistake.argument) + 1)
                      : mistake.variable.empty()                          ? "a buffer that it names"
                      : mistake.memory == Mistake::Memory::shared         ? "shared memory"
                      : mistake.memory == Mistake::Memory::dynamic_shared ? "dynamic shared memory"
                                                                          : "a variable",
                      ' ', target_text(recording, mistake), ":\n  ", thread);
  if (mistake.rival_instruction != nullptr) {
    return cat(head, verb_for(*mistake.instruction),
               is_named ? elements_text(recording, mistake) : "an address", ", at ", place,
               ",\n  and ", thread_text(mistake.grid, mistake.rival),
               verb_for(*mistake.rival_instruction), "it, at ", rival_place,
               ", with nothing to order the two", mistake.may_not_run ? " if its body runs" : "",
               ".\n  ", cure_for_race(mistake));
  }
  if (!is_named)
    return cat(head, verb, "memory that is far from all that the node names, at ", place);
  const bool lacks_room =
      mistake.kind == Mistake::Kind::outside && mistake.memory == Mistake::Memory::dynamic_shared;
  return cat(
      head,
      mistake.kind == Mistake::Kind::race && !mistake.rival_reads
          ? cat(" and ", thread_text(mistake.grid, mistake.rival), " write different values to ")
          : verb,
      deed, ", at ", place, lacks_room ? ".\n  Its size is the shape's shared_bytes" : "");
}

}  // namespace holdfast::detail::check
