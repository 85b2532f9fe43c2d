#include "optimize/tile/tail_launches.hpp"

#include <algorithm>
#include <ranges>
#include <sstream>
#include <utility>

#include "optimize/slots.hpp"

namespace holdfast::detail::optimize {
namespace {

using Part = StencilChain::Part;

constexpr std::size_t most_pending = 64;
constexpr std::size_t most_pending_bytes = 8U << 20U;  // which stay in L2
constexpr std::size_t most_argument_bytes = 3500;
constexpr std::size_t most_blocks_along_z = 65535;

/// Only the bytes that the tail may go to, where those are known.
ir::Access access_of(Calls& calls, const Part& part, std::size_t argument) {
  Call& tail = *part.step->tail;
  ir::Access access = calls.access(part.node, tail, argument);
  const std::optional<ir::View> view = calls.view(part.node, argument);
  if (!view || view->window) return access;
  std::istringstream answer(calls.remembered(core::cat("span of ", argument, ' '), tail, [&] {
    const analysis::Regions& regions = calls.regions(tail, argument);
    const analysis::Wide size = *tail.arguments[argument].buffer_bytes;
    analysis::Wide begin = size, end = 0;
    for (const analysis::Region& region : regions.all) {
      for (const analysis::BoxAccess& one : region.accesses) {
        if (!one.offset) return std::string();
        const auto [low, high] = one.offset->over(region.box);
        begin = std::min(begin, low);
        end = std::max(end, high + one.bytes);
      }
    }
    return regions.problem.empty() && begin >= 0 && end <= size
               ? core::cat(static_cast<std::uint64_t>(begin), ' ', static_cast<std::uint64_t>(end))
               : std::string();
  }));
  if (std::uint64_t begin = 0, end = 0; answer >> begin >> end) {
    access.end = access.begin + end;
    access.begin += begin;
  }
  return access;
}

/// Whether it has only one kind of atomic there, whose order cannot be told.
bool commutes(const analysis::KernelInfo& tail, std::size_t argument) {
  std::set<std::string> kinds;
  for (const analysis::ArgumentAccess& access : tail.accesses) {
    if (!access.goes_to(argument)) continue;
    const kernel::Opcode& opcode = access.instruction->opcode;
    const auto is_used = [&](kernel::Value result) { return tail.uses[result.id] > 0; };
    if (!opcode.is_any({kernel::Op::atom, kernel::Op::red}) || !opcode.type.is_integer() ||
        opcode.has("cta") || !opcode.has_any({"add", "min", "max", "and", "or", "xor"}) ||
        std::ranges::any_of(access.instruction->results, is_used))
      return false;
    kinds.insert(opcode.spelling());
  }
  return kinds.size() == 1;
}

std::set<std::size_t> parameters_used_by(const kernel::Function& function) {
  std::set<std::size_t> used;
  for_each_instruction(function, [&](const kernel::Instruction& one) {
    for (const kernel::Operand& input : one.inputs) {
      if (const auto parameter = function.parameter_in(input)) used.insert(*parameter);
    }
  });
  return used;
}

}  // namespace

bool must_take_turns(Calls& calls, const Part& a, const Part& b) {
  const Call &first = *a.step->tail, &second = *b.step->tail;
  for (std::size_t i = 0; i < first.arguments.size(); ++i) {
    for (std::size_t j = 0; first.touches(i) && j < second.arguments.size(); ++j) {
      if (!second.touches(j) || (!first.kernel->writes[i] && !second.kernel->writes[j]) ||
          !calls.access(a.node, first, i).overlaps(calls.access(b.node, second, j)) ||
          (first.callee == second.callee && i == j && commutes(*first.kernel, i)))
        continue;
      if (access_of(calls, a, i).overlaps(access_of(calls, b, j))) return true;
    }
  }
  return false;
}

std::size_t PendingTails::bytes_of(const Part& part) const {
  const Call* const tail = part.step->tail;
  return tail != nullptr ? calls_.pinned(*tail->callee)->local_bytes *
                               rewrite::handover_pitch(tail->grid.threads())
                         : 0;
}

bool PendingTails::is_too_full_for(std::span<const Part> parts) const {
  std::size_t bytes = bytes_;
  for (const Part& part : parts) bytes += bytes_of(part);
  return bytes > most_pending_bytes || count_ + parts.size() > most_pending;
}

/// It joins the last batch of its kind, unless that would put it beside or before one that it must
/// follow.
void PendingTails::add(const Part& part) {
  const Call& own = *part.step->tail;
  const Tail tail{part, bytes_};
  bytes_ += bytes_of(part);
  ++count_;
  std::size_t argument_bytes = 1;
  for (const std::size_t i : parameters_used_by(*calls_.pinned(*own.callee)->function))
    argument_bytes += core::round_up(own.types[i]->size, 16);
  const std::size_t most =
      std::min(most_argument_bytes / argument_bytes, most_blocks_along_z / own.grid.blocks[2]);
  for (Batch& batch : batches_ | std::views::reverse) {
    if (std::ranges::any_of(
            batch, [&](const Tail& one) { return must_take_turns(calls_, one.part, part); }))
      break;
    const Call& first = *batch[0].part.step->tail;
    if (first.callee == own.callee && first.grid == own.grid &&
        first.shared_bytes == own.shared_bytes && batch.size() < most)
      return batch.push_back(tail);
  }
  batches_.push_back({tail});
}

void PendingTails::flush(bool waits, std::vector<ir::Tiling::Kernel>& launches,
                         std::vector<rewrite::Tails>& texts) {
  for (const Batch& batch : std::exchange(batches_, {})) {
    const Call& first = *batch[0].part.step->tail;
    rewrite::Tails& text =
        texts.emplace_back(rewrite::Tails{calls_.pinned(*first.callee), first.grid, {}, waits});
    const std::set<std::size_t> used = parameters_used_by(*text.kernel->function);
    Slots slots(calls_);
    for (const auto& [part, handover] : batch) {
      rewrite::Tails::Step& step = text.steps.emplace_back();
      step.handover = handover - batch[0].handover;
      step.slots.resize(first.arguments.size());
      for (const std::size_t i : used)
        step.slots[i] = slots.for_argument(part.node, *part.step->tail, i);
    }
    text.slots = std::move(slots.sizes);
    ir::Geometry shape{.grid = first.grid.blocks,
                       .block = first.grid.block,
                       .shared_bytes = gsl::narrow<unsigned>(first.shared_bytes)};
    shape.grid[2] *= gsl::narrow<unsigned>(batch.size());
    launches.push_back({nullptr, shape, std::move(slots.sources), batch[0].handover});
  }
  bytes_ = count_ = 0;
}

}  // namespace holdfast::detail::optimize
