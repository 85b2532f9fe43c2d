#include "rewrite/tile_code.hpp"

#include <algorithm>
#include <bit>

#include "core/immortal.hpp"
#include "core/text.hpp"

namespace holdfast::detail::rewrite {
namespace {

/// Dynamic shared memory can only be declared outside a function.
kernel::Symbol tile_symbol() {
  struct Declared {
    ptx::Module module = ptx::read(".extern .shared .align 16 .b8 hf_tile[];");
    ptx::Symbols symbols{module};
  };
  return {kernel::Symbol::Kind::variable, "hf_tile", kernel::Space::shared,
          core::immortal<Declared>().symbols.find("hf_tile")};
}

}  // namespace

TileCode::TileCode(std::int64_t block, std::size_t field_count, std::span<const Slot> slot_sizes)
    : out(new_kernel(static_cast<std::uint64_t>(block))),
      tile(out.add_symbol(tile_symbol())),
      zero(out.add_parameter("hf_zero", 4, 4)),
      skip(out.add_parameter("hf_skip", 4, 4)),
      is_last(out.add_parameter("hf_is_last", 4, 4)) {
  out.function().attributes.emplace_back(
      ptx::Directive{".minnctapersm", {core::cat(1024 / block)}});
  const auto pointer = [&](const char* name) {
    return out.add_parameter(core::cat(name, fields.size()), 8, 8);
  };
  while (fields.size() < field_count)
    fields.push_back({pointer("hf_own"), pointer("hf_from"), pointer("hf_to")});
  slots = add_slots(out, slot_sizes);
}

void TileCode::add_barrier() { out.add(kernel::make_instruction("bar.sync", {}, {0})); }

Operand TileCode::array(const Operand& parameter) {
  return code.value("cvta.to.global.u64", {code.value("ld.param.u64", {parameter})});
}

Zeros TileCode::hidden_zeros() {
  return {code.value("cvt.u16.u32", {hidden_zero()}), hidden_zero(),
          code.value("cvt.u64.u32", {hidden_zero()})};
}

Operand TileCode::over(const Operand& value, std::int64_t divisor) {
  const auto number = static_cast<std::uint64_t>(divisor);
  if (number == 1) return value;
  return std::has_single_bit(number) ? code.value("shr.u32", {value, std::countr_zero(number)})
                                     : code.value("div.u32", {value, number});
}

Operand TileCode::modulo(const Operand& value, std::int64_t divisor) {
  return std::has_single_bit(static_cast<std::uint64_t>(divisor))
             ? code.value("and.b32", {value, divisor - 1})
             : code.value("mad.lo.s32", {over(value, divisor), -divisor, value});
}

Test TileCode::both(const Test& a, const Test& b) {
  return a && b ? code.value("and.pred", {*a, *b}) : a ? a : b;
}

Hoister::Hoister(Invariants& code, Copier& copier, const KernelInfo& info,
                 std::span<const Operand> varying)
    : code_(code),
      copier_(copier),
      info_(info),
      varying_(varying),
      invariants_(info.function->types.size()) {
  std::vector<bool> is_merged(invariants_.size());
  for (const Block& block : info.function->blocks) {
    for (const kernel::Edge& edge : block.end.edges) {
      for (const Operand& argument : edge.arguments) {
        if (argument.is_value()) is_merged[argument.index] = true;
      }
    }
  }
  for_each_instruction(*info.function, [&](const Instruction& one) { hoist(one, is_merged); });
}

std::optional<Operand> Hoister::invariant_for(const Operand& input) {
  if (input.is_value())
    return invariants_[input.index] ? std::optional(invariants_[input.index]->plus(input.bits))
                                    : std::nullopt;
  const Function& source = *info_.function;
  if (input.kind == Operand::Kind::undefined ||
      (source.symbol_in(input) != nullptr && !source.parameter_in(input)))
    return std::nullopt;
  const Operand copy = copier_(input);
  const bool varies = std::ranges::count(varying_, copy.plus(0 - copy.bits)) > 0;
  return varies || !code_.has(copy) ? std::nullopt : std::optional(copy);
}

// An address is cheap to compute again, and would hold two registers for each cell.
bool Hoister::has_moved(const Instruction& instruction) const {
  return !instruction.results.empty() && invariants_[instruction.results[0].id] &&
         info_.pointers.of(instruction.results[0]).bases.none();
}

void Hoister::hoist(const Instruction& instruction, const std::vector<bool>& is_merged) {
  // In a cell without a thread, a computed index could be far outside the parameter.
  if (!instruction.opcode.is_pure() || instruction.results.empty() ||
      (instruction.opcode.loads_parameter() && instruction.inputs[0].is_value()))
    return;
  std::vector<kernel::Type> types;
  for (const kernel::Value result : instruction.results) {
    if (is_merged[result.id]) return;
    types.push_back(info_.function->types[result.id]);
  }
  Instruction moved = instruction;
  for (Operand& input : moved.inputs) {
    const std::optional<Operand> invariant = invariant_for(input);
    if (!invariant) return;
    input = *invariant;
  }
  const std::vector<kernel::Value>& results = code_.hoist(std::move(moved), types);
  for (std::size_t i = 0; i < results.size(); ++i)
    invariants_[instruction.results[i].id] = results[i];
  for (std::size_t i = 0; i < results.size() && has_moved(instruction); ++i)
    copier_.replace(instruction.results[i], results[i]);
}

}  // namespace holdfast::detail::rewrite
