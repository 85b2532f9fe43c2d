#include "ptx/weld.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/text.hpp"
#include "ptx/spelling.hpp"

namespace holdfast::detail::ptx {
namespace {

using core::cat;

class Welder {
 public:
  Welder(const Weld& weld, const std::string& name) : weld_(weld), name_(name), variables_(name) {}

  std::string run() && {
    line(
        ".reg .b32 %hf_zero32, %hf_block, %hf_first, %hf_thread, %hf_rest, %hf_round, %hf_limit, "
        "%hf_shape<12>;");
    line(".reg .b16 %hf_zero16; .reg .b64 %hf_zero64; .reg .pred %hf_test;");
    line(
        "ld.param.u32 %hf_zero32, [hf_zero]; cvt.u16.u32 %hf_zero16, %hf_zero32; mov.b64 "
        "%hf_zero64, {%hf_zero32, %hf_zero32};");
    if (weld_.waits) {
      line("ld.param.u32 %hf_rest, [hf_releases]; setp.ne.u32 %hf_test, %hf_rest, 0;");
      line("@%hf_test griddepcontrol.launch_dependents; griddepcontrol.wait;");
    }
    line("mov.u32 %hf_block, %ctaid.x; mov.u32 %hf_first, %tid.x;");
    for (const Weld::Lane& lane : weld_.lanes) add_lane(lane);
    return cat(variables_.of_module(), ".visible .entry ", name_,
               "(.param .u32 hf_zero, .param .u32 hf_releases", slot_parameters(weld_.slots),
               ") .maxntid ", weld_.block, ", 1, 1 {\n", variables_.of_thread(), text_, "}\n");
  }

 private:
  void line(const auto&... parts) { text_ += cat(parts..., '\n'); }
  std::string label() { return cat("$hf_label", labels_++); }

  void add_lane(const Weld::Lane& lane) {
    const std::string next = label();
    if (&lane != &weld_.lanes.back())
      line("setp.ge.u32 %hf_test, %hf_block, ", lane.blocks, "; @%hf_test bra ", next, ';');
    line("{ mad.lo.u32 %hf_first, %hf_block, ", weld_.block, ", %hf_first;");
    for (std::size_t i = 0; i < lane.cell_bytes.size(); ++i)
      line(".reg .b", 8 * lane.cell_bytes[i], " %hf_cell", i, "; .reg .pred %hf_has", i,
           "; mov.pred %hf_has", i, ", 0;");
    for (std::span rest(lane.parts); !rest.empty();) {
      const auto [period, rounds] = repetition(rest);
      const std::string again = label();
      if (rounds > 1) line("mov.u32 %hf_round, ", rounds, ";\n", again, ": .pragma \"nounroll\";");
      for (const Weld::Part& part : rest.first(period)) add_part(lane, part, rest.size() == 1);
      if (rounds > 1)
        line("sub.u32 %hf_round, %hf_round, 1; setp.ne.u32 %hf_test, %hf_round, 0; @%hf_test bra ",
             again, ';');
      rest = rest.subspan(period * rounds);
    }
    line("ret; }\n", next, ": sub.u32 %hf_block, %hf_block, ", lane.blocks, ';');
  }

  /// How many of the first parts repeat, and how often.
  static std::pair<std::size_t, std::size_t> repetition(std::span<const Weld::Part> parts) {
    std::pair<std::size_t, std::size_t> best{1, 1};
    for (std::size_t period = 1; period <= 32 && 3 * period <= parts.size(); ++period) {
      const auto same = std::ranges::mismatch(parts, parts.subspan(period)).in1 - parts.begin();
      const std::size_t rounds = static_cast<std::size_t>(same) / period + 1;
      if (rounds >= 3 && period * rounds > best.first * best.second) best = {period, rounds};
    }
    return best;
  }

  /// The shape gets the zero added, so that the assembler knows no more of it than it did.
  void add_shape(const Weld::Part& part) {
    line("mov.u32 %hf_rest, %hf_thread;");
    if (part.stride > 1) line("div.u32 %hf_rest, %hf_rest, ", part.stride, ';');
    std::uint64_t left = part.grid.threads();
    for (const std::size_t digit : part.order) {
      const auto side = static_cast<std::uint64_t>(part.grid.radices().at(digit));
      const std::string own = cat("%hf_shape", index_register(digit));
      line("add.u32 %hf_shape", size_register(digit), ", %hf_zero32, ", side, ';');
      left /= side;
      if (side == 1 || left == 1) {
        line("mov.u32 ", own, side == 1 ? ", %hf_zero32;" : ", %hf_rest;");
      } else if (std::has_single_bit(side)) {
        line("and.b32 ", own, ", %hf_rest, ", side - 1, "; shr.u32 %hf_rest, %hf_rest, ",
             std::countr_zero(side), ';');
      } else {
        line("rem.u32 ", own, ", %hf_rest, ", side, "; div.u32 %hf_rest, %hf_rest, ", side, ';');
      }
    }
  }

  NewNames names_for(const Weld::Part& part) {
    NewNames names = variables_.of(*part.listing);
    for (std::size_t i = 0; i < part.slots.size(); ++i)
      names[parameters_of(*part.listing->kernel)[i].variables[0].name] =
          cat("hf_slot", part.slots[i]);
    for (const char* family : {"%tid.", "%ntid.", "%ctaid.", "%nctaid."}) {
      for (const char axis : {'x', 'y', 'z'})
        names[cat(family, axis)] = cat("%hf_shape", *shape_register(cat(family, axis)));
    }
    return names;
  }

  static bool is_hoisted(const Statement& statement) {
    const auto* declaration = std::get_if<Declaration>(&statement);
    return declaration != nullptr && declaration->space != ".reg";
  }

  void add_access(Instruction access, const Operation& operation, const Weld::Part& part,
                  const Weld::Treatment& treatment) {
    drop_read_only_mark(access);
    const std::string skip = label();
    if (const auto guard = std::exchange(access.guard, std::nullopt))
      line(guard->negated ? "@" : "@!", guard->text, " bra ", skip, ';');
    if (treatment.cell) {
      Operand& value = access.operands[operation.writes ? 1 : 0];
      const std::string cell = cat("%hf_cell", *treatment.cell);
      const std::string has = cat("%hf_has", *treatment.cell);
      const std::string own = std::exchange(value.text, cell);
      value.form = Operand::Form::name;
      if (operation.writes) line("mov.b", 8 * operation.bytes, ' ', cell, ", ", own, ';');
      if (!operation.writes) access.guard = Operand{.negated = true, .text = has};
      if (!treatment.drops_stores) line(print(Statement(access)));
      if (!operation.writes)
        line("xor.b", 8 * operation.bytes, ' ', own, ", ", cell, ", %hf_zero", 8 * operation.bytes,
             ';');
      line("mov.pred ", has, ", -1;");
    } else {
      line(print(Statement(access)));
      // Were the assembler to see where a value came from, it might fold what the GPU would round.
      std::size_t i = 0;
      if (operation.results.empty()) return line(skip, ':');
      access.operands[0].for_each_name([&](std::string_view name) {
        const std::size_t bits = 8 * part.listing->register_bytes[operation.results[i++]];
        if (bits >= 16 && bits <= 64)
          line("xor.b", bits, ' ', name, ", ", name, ", %hf_zero", bits, ';');
      });
    }
    line(skip, ':');
  }

  void add_part(const Weld::Lane& lane, const Weld::Part& part, bool is_last) {
    const std::uint64_t threads = part.grid.threads() * part.stride;
    const std::string limit = part.limit ? "%hf_limit" : cat(threads);
    const std::uint64_t available = lane.blocks * weld_.block;
    const std::string start = label();
    const std::string end = label();
    const std::string after = label();
    if (part.follows_barrier) line("barrier.sync 0;");
    line("mov.u32 %hf_thread, %hf_first;");
    if (part.limit) line("ld.param.u32 %hf_limit, [hf_slot", *part.limit, "];");
    if (part.limit || threads < available)
      line("setp.ge.u32 %hf_test, %hf_thread, ", limit, "; @%hf_test bra ", after, ';');
    if (part.stride > 1)
      line("rem.u32 %hf_rest, %hf_thread, ", part.stride,
           "; setp.ne.u32 %hf_test, %hf_rest, 0; @%hf_test bra ", after, ';');
    line(start, ": {");
    add_shape(part);
    const NewNames names = names_for(part);
    auto operation = part.listing->operations.begin();
    for (Statement statement : *part.listing->kernel->body) {
      const auto* directive = std::get_if<Directive>(&statement);
      if (is_hoisted(statement) || (directive != nullptr && directive->name != ".pragma")) continue;
      if (auto* instruction = std::get_if<Instruction>(&statement)) {
        const Operation& current = *operation++;
        if (weld_.waits) drop_read_only_mark(*instruction);
        for (Operand& operand : instruction->operands) rename(operand, names);
        if (current.kind == Operation::Kind::ends && (!is_last || threads > available)) {
          instruction->opcode = "bra";
          instruction->operands = {{.text = end}};
        }
        if (const auto argument = part.origins->argument_of(current);
            argument && part.treatments[*argument].changes) {
          add_access(*instruction, current, part, part.treatments[*argument]);
          continue;
        }
      }
      text_ += print(statement);
    }
    line("}\n", end, ':');
    if (threads > available)
      line("add.u32 %hf_thread, %hf_thread, ", available, "; setp.lt.u32 %hf_test, %hf_thread, ",
           limit, "; @%hf_test bra ", start, ';');
    line(after, ':');
  }

  const Weld& weld_;
  const std::string& name_;
  Variables variables_;
  std::string text_;
  std::size_t labels_ = 0;
};

}  // namespace

std::string slot_parameters(std::span<const Slot> slots) {
  std::string text;
  for (std::size_t i = 0; i < slots.size(); ++i)
    text +=
        cat(", .param .align ", slots[i].alignment, " .b8 hf_slot", i, '[', slots[i].bytes, ']');
  return text;
}

std::string print(const Weld& weld, const std::string& name) { return Welder(weld, name).run(); }

}  // namespace holdfast::detail::ptx
