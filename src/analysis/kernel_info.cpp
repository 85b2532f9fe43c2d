#include "analysis/kernel_info.hpp"

#include <bit>

#include "kernel/flow.hpp"
#include "kernel/toolkit_names.hpp"

namespace holdfast::detail::analysis {
namespace {

void give_reason(std::string& reason, std::string_view why) {
  if (reason.empty()) reason = why;
}

std::vector<Passed> passed_as(const std::vector<bool>& are_buffers) {
  std::vector<Passed> passed;
  for (const bool is_buffer : are_buffers)
    passed.push_back(is_buffer ? Passed::buffer : Passed::other);
  return passed;
}

/// Loads go out together unless one needs another's value, or is behind a store, a branch or a
/// round of a loop that does.
std::vector<const Instruction*> find_stalls(const Function& function) {
  std::vector<bool> starts_round(function.blocks.size());
  for (BlockId id = 0; id < function.blocks.size(); ++id) {
    for (const kernel::Edge& edge : function.blocks[id].end.edges)
      starts_round[edge.to] = starts_round[edge.to] || edge.to <= id;
  }
  std::vector<const Instruction*> stalls;
  std::vector<std::size_t> trips(function.types.size());  // to memory, before each is known
  const auto trips_for = [&](const Operand& input) {
    return input.is_value() ? trips[input.index] : 0;
  };
  std::size_t made = 0, before_any = 0, before_writable = 0;
  for (BlockId id = 0; id < function.blocks.size(); ++id) {
    const Block& block = function.blocks[id];
    if (starts_round[id]) before_any = made;
    for (const Instruction& instruction : block.instructions) {
      const Opcode& opcode = instruction.opcode;
      const bool is_global = opcode.is_access() && opcode.may_address_global();
      std::size_t needed = 0;
      for (const Operand& input : instruction.inputs) needed = std::max(needed, trips_for(input));
      if (opcode.effect == kernel::Effect::warp) before_any = std::max(before_any, needed);
      if (is_global && !instruction.results.empty()) {
        needed = std::max({needed, before_any, opcode.has("nc") ? 0 : before_writable}) + 1;
        if (needed > made) stalls.push_back(&instruction);
        made = std::max(made, needed);
      }
      if (is_global && opcode.writes) before_writable = std::max(before_writable, needed);
      for (const kernel::Value result : instruction.results) trips[result.id] = needed;
    }
    before_any = std::max(before_any, trips_for(block.end.condition));
    for (const kernel::Edge& edge : block.end.edges) {
      for (std::size_t i = 0; i < edge.arguments.size(); ++i)
        trips[function.blocks[edge.to].parameters[i].id] = trips_for(edge.arguments[i]);
    }
  }
  return stalls;
}

void note_symbol(KernelInfo& info, const kernel::Symbol& symbol) {
  if (symbol.kind == kernel::Symbol::Kind::special_register) {
    info.may_be_reshaped = false;
    if (symbol.name != "%laneid" && !symbol.name.starts_with("%lanemask_"))
      give_reason(info.obstacle, "it uses " + symbol.name);
  }
  if (symbol.kind != kernel::Symbol::Kind::variable) return;
  if (symbol.space == kernel::Space::local) info.local_bytes += symbol.bytes();
  if (symbol.space == kernel::Space::shared) info.shared_bytes += symbol.bytes();
  info.uses_shared_memory = info.uses_shared_memory || symbol.space == kernel::Space::shared;
  if (!symbol.is_static()) return;
  const bool is_constant =
      symbol.in_module != nullptr && kernel::is_compilers_constant(symbol.name);
  if (!is_constant) info.blind_spot = "its accesses to variables are not followed";
  if (!is_constant || !symbol.in_module->uses.empty())
    give_reason(info.obstacle, "it uses a variable or a table of its module");
}

void note_turns(KernelInfo& info, std::string_view why) {
  info.may_take_turns = true;
  give_reason(info.obstacle, why);
}

void note_call(KernelInfo& info, const kernel::Symbol* callee) {
  if (callee == nullptr) {
    give_reason(info.obstacle, "it uses function pointers");
  } else if (kernel::is_failed_assertion(callee->name)) {
    info.may_trap = true;
    return;
  } else if (kernel::is_mathematical(callee->name) && callee->body &&
             callee->body->problem.empty()) {
    return;
  } else if (kernel::is_system_call(callee->name)) {
    return give_reason(info.obstacle, "it calls " + callee->name);
  }
  note_turns(info, "it calls a function that could not be inlined");
  info.blind_spot = "it calls a function that is not followed; __forceinline__ may help";
}

void note_access(KernelInfo& info, const Instruction& access) {
  const Opcode& opcode = access.opcode;
  const bool is_atomic = opcode.is_any({Op::atom, Op::red});
  if (is_atomic && opcode.has("cta"))
    info.may_be_reshaped = false;  // it is atomic only in one real block
  if (is_atomic && info.has_loop && std::ranges::any_of(access.results, [&](kernel::Value result) {
        return info.uses[result.id] > 0;
      }))
    note_turns(info, "it may wait in a loop for another thread");
  if (opcode.has_any({"volatile", "acquire", "release", "acq_rel", "mmio", "async", "cv"}) ||
      (!is_atomic && opcode.has("relaxed"))) {
    give_reason(info.obstacle, "it has a volatile or synchronising access");
    if (opcode.space != kernel::Space::shared) info.may_take_turns = true;
  }
  const bool is_known = std::has_single_bit(opcode.bytes()) &&
                        (opcode.space != kernel::Space::parameter || !opcode.writes);
  if (!is_known)
    give_reason(info.obstacle, info.blind_spot = "it has the instruction " + opcode.spelling());
  if (!is_known || !opcode.may_address_global()) return;

  const Pointer& address = info.pointers.of(access.inputs[0]);
  if (!address.is_traced())
    return give_reason(
        info.untraced,
        "it has an access that cannot be traced to a buffer; pass that pointer as an argument");
  ArgumentAccess traced{&access, {}, !address.has_one_root()};
  for (const Root& root : info.pointers.list(address.bases)) {
    if (root.kind != Root::Kind::argument || traced.goes_to(root.parameter)) continue;
    traced.arguments.push_back(root.parameter);
    if (opcode.writes) info.writes[root.parameter] = true;
    if (!access.results.empty()) info.reads[root.parameter] = true;
  }
  if (!traced.arguments.empty()) info.accesses.push_back(std::move(traced));
}

void note_instruction(KernelInfo& info, const Instruction& instruction) {
  const Opcode& opcode = instruction.opcode;
  info.cost += cost_of(*info.function, instruction);
  info.uses_shared_memory = info.uses_shared_memory || opcode.has("shared");
  if (instruction.call) return note_call(info, info.function->callee_of(instruction));
  if (opcode.is_access()) return note_access(info, instruction);
  if (opcode.effect == kernel::Effect::warp || is_block_barrier(instruction))
    return void(info.synchronises = true);
  if (opcode.effect == kernel::Effect::none && !opcode.has("param")) return;
  const std::string why = "it has the instruction " + opcode.spelling();
  give_reason(info.obstacle, why);
  if (opcode.op == Op::unknown || opcode.is_bulk_transfer() ||
      (opcode.may_address_global() && !instruction.addresses().empty()))
    info.blind_spot = why;
  if (opcode.is_any({Op::unknown, Op::fence, Op::mbarrier}) || opcode.has("cluster"))
    info.may_take_turns = true;
}

}  // namespace

KernelInfo::KernelInfo(kernel::FunctionPointer kernel, const std::vector<bool>& are_buffers)
    : function(std::move(kernel)),
      pointers(*function, passed_as(are_buffers)),
      uses(count_uses(*function)),
      reads(are_buffers.size()),
      writes(are_buffers.size()),
      size(function->size()),
      stalls(find_stalls(*function)),
      has_loop(kernel::has_loop(*function)) {
  for (BlockId id = 0; id < function->blocks.size(); ++id) {
    for (const Instruction& instruction : function->blocks[id].instructions)
      note_instruction(*this, instruction);
    cost += function->is_end_written(id) ? 1U : 0U;
    may_trap = may_trap || function->blocks[id].end.kind == kernel::Terminator::Kind::trap;
  }
  for (const Function* reached : functions_reached_from(*function)) {
    for (const kernel::Symbol& symbol : reached->symbols) note_symbol(*this, symbol);
  }
  for (const Root& root : pointers.list(pointers.escaped()))
    give_reason(root.kind == Root::Kind::variable ? obstacle : untraced, "it stores an address");
  give_reason(obstacle, untraced);
  may_be_reshaped = may_be_reshaped && !uses_shared_memory && !synchronises;
  for (const ArgumentAccess& access : accesses)
    numbers_.emplace(access.instruction, numbers_.size());
  std::ranges::sort(stalls);
}

const ArgumentAccess* KernelInfo::access_of(const Instruction& instruction) const {
  const auto found = numbers_.find(&instruction);
  return found != numbers_.end() ? &accesses[found->second] : nullptr;
}

bool is_block_barrier(const Instruction& instruction) {
  return instruction.opcode.op == Op::bar && instruction.opcode.effect == kernel::Effect::barrier &&
         instruction.opcode.has("sync") && instruction.inputs == std::vector{Operand(0)};
}

std::size_t cost_of(const Function& function, const Instruction& instruction) {
  std::size_t cost = instruction.opcode.cost;
  const kernel::Symbol* const callee = function.callee_of(instruction);
  if (callee != nullptr && callee->body)
    for_each_instruction(*callee->body,
                         [&](const Instruction& inner) { cost += inner.opcode.cost; });
  return cost;
}

std::size_t spare_bytes_of(const Instruction& access, const std::vector<std::uint32_t>& uses) {
  const std::size_t bytes = access.opcode.bytes();
  if (access.opcode.op != Op::ld) return 0;
  if (access.used_bytes != 0)
    return bytes -
           std::min<std::size_t>(bytes, static_cast<unsigned>(std::bit_width(access.used_bytes)));
  std::size_t used = access.results.size();
  while (used > 1 && uses[access.results[used - 1].id] == 0) --used;
  return used == 0 ? 0 : bytes / access.results.size() * (access.results.size() - used);
}

}  // namespace holdfast::detail::analysis
