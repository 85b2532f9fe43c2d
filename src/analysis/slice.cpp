#include "analysis/slice.hpp"

#include <utility>

#include "kernel/toolkit_names.hpp"

namespace holdfast::detail::analysis {
namespace {

using kernel::Verb;
using Step = Slice::Step;

constexpr std::size_t most_registers = 1024;
constexpr std::size_t most_instructions = 20'000;

/// Whether a thread that runs it might not come back.
bool may_end_thread(const Function& function, const Instruction& instruction) {
  if (!instruction.call) return instruction.opcode.op == Op::unknown;
  const kernel::Symbol* const callee = function.callee_of(instruction);
  return callee == nullptr ||
         !(kernel::is_system_call(callee->name) || kernel::is_mathematical(callee->name));
}

/// Returns false if that does not settle.
bool find_live_registers(std::vector<Step>& steps, std::size_t registers) {
  std::vector<std::bitset<most_registers>> live(steps.size() + 1);
  bool changed = true;
  for (int round = 0; round < 64 && std::exchange(changed, false); ++round) {
    for (std::size_t i = steps.size(); i-- > 0;) {
      const Step& step = steps[i];
      auto now = live[step.kind == Step::Kind::branches ? step.target
                      : step.leaves()                   ? steps.size()
                                                        : i + 1];
      for (const Register result : step.results) now[result] = false;
      for (const Input& input : step.inputs) now[input.from] = true;
      if (step.guard) now |= live[i + 1];
      if (step.guard) now[step.guard->from] = true;
      changed = std::exchange(live[i], now) != now || changed;
    }
  }
  for (const Step& step : steps) {
    if (step.kind != Step::Kind::branches || steps[step.target].live) continue;
    auto& list = steps[step.target].live.emplace();
    for (Register i = zero_register + 1; i < registers; ++i) {
      if (live[step.target][i]) list.push_back(i);
    }
  }
  return !changed;
}

class Slicer {
  using Kind = Step::Kind;

 public:
  Slicer(const KernelInfo& kernel, std::span<const Argument> arguments, const SliceRequest& request)
      : kernel_(kernel),
        function_(*kernel.function),
        arguments_(arguments),
        request_(request),
        definitions_(find_definitions(function_)),
        incoming_(function_.types.size()),
        may_be_known_(function_.types.size()),
        registers_(function_.types.size(), unknown_register),
        slice_{{},
               zero_register + 1,
               request.watched.has_value(),
               std::vector<bool>(arguments.size())} {
    for (const Block& block : function_.blocks) {
      for (const kernel::Edge& edge : block.end.edges) {
        for (std::size_t i = 0; i < edge.arguments.size(); ++i)
          incoming_[function_.blocks[edge.to].parameters[i].id].push_back(edge.arguments[i]);
      }
    }
  }

  std::optional<Slice> run() && {
    if (!find_what_may_be_known()) return std::nullopt;
    find_what_is_needed();
    std::vector<std::size_t> starts;
    for (BlockId id = 0; id < function_.blocks.size(); ++id) {
      starts.push_back(slice_.steps.size());
      for (const Instruction& instruction : function_.blocks[id].instructions) add(instruction);
      add_end(id);
    }
    for (Step& step : slice_.steps) step.target = starts[step.target];
    const bool fits = request_.is_whole || (slice_.registers <= most_registers &&
                                            find_live_registers(slice_.steps, slice_.registers));
    return fits ? std::optional(std::move(slice_)) : std::nullopt;
  }

 private:
  /// A compiler divides by a constant with the high half of a product, and a shift. Only the two
  /// together are a simple function of the number.
  struct ShiftedProduct {
    Operand number;
    std::uint64_t factor;
    bool is_signed;
  };

  [[nodiscard]] std::optional<ShiftedProduct> as_shifted_product(const Instruction& shift) const {
    const kernel::Arithmetic& own = shift.opcode.arithmetic;
    if (request_.is_whole || own.verb != Verb::shift_right || own.type.bits != 32 ||
        !shift.inputs[0].is_value() || !shift.inputs[1].is_constant() || shift.inputs[1].bits > 31)
      return std::nullopt;
    const Instruction* const product = definitions_[shift.inputs[0].index];
    if (product == nullptr || !is_arithmetic(*product)) return std::nullopt;
    const auto& [verb, type, result, is_high] = product->opcode.arithmetic;
    const std::vector<Operand>& in = product->inputs;
    const bool adds_number = verb == Verb::multiply_add && type.is_signed && in[2] == in[0] &&
                             type.of(in[1].bits) >> 63U != 0;
    if ((verb != Verb::multiply && !adds_number) || !is_high || type.bits != 32 ||
        !in[1].is_constant() ||
        (own.type.is_signed != type.is_signed &&
         (own.type.is_signed || shift.inputs[1].bits != 31)))
      return std::nullopt;
    return ShiftedProduct{in[0], type.of(in[1].bits) + (adds_number ? std::uint64_t{1} << 32U : 0),
                          type.is_signed};
  }

  [[nodiscard]] bool may_be_known(const Operand& input) const {
    if (input.is_value()) return may_be_known_[input.index];
    if (const kernel::Symbol* symbol = function_.symbol_in(input))
      return symbol->kind == kernel::Symbol::Kind::parameter ||
             (request_.is_whole && symbol->space == kernel::Space::shared);
    return input.kind == Operand::Kind::integer || input.kind == Operand::Kind::shape;
  }

  [[nodiscard]] std::optional<Root> only_root_of(const Operand& address) const {
    const Pointer& pointer = kernel_.pointers.of(address);
    return pointer.has_one_root() ? std::optional(kernel_.pointers.list(pointer.bases)[0])
                                  : std::nullopt;
  }

  /// Only offsets are known, so an address compares only with another in the same buffer; or with
  /// null, if that buffer is known not to be empty.
  [[nodiscard]] bool can_compare(const Instruction& comparison) const {
    const Pointer& a = kernel_.pointers.of(comparison.inputs[0]);
    const Pointer& b = kernel_.pointers.of(comparison.inputs[1]);
    if (a.bases.none() && b.bases.none()) return true;
    const std::optional<Root> root = only_root_of(comparison.inputs[0]);
    if (!root || comparison.opcode.arithmetic.type.bits != 64) return false;
    return (b.has_one_root() && a.bases == b.bases) ||
           (request_.is_for_checking && comparison.opcode.arithmetic.verb <= Verb::unequal &&
            comparison.inputs[1] == Operand(0) && root->kind == Root::Kind::argument &&
            arguments_[root->parameter].buffer_bytes > 0U);
  }

  static bool is_arithmetic(const Instruction& instruction) {
    const Verb verb = instruction.opcode.arithmetic.verb;
    return verb != Verb::unknown && instruction.results.size() == 1 &&
           instruction.inputs.size() == inputs_of(verb);
  }

  [[nodiscard]] bool evaluates(const Instruction& instruction) const {
    if (instruction.results.empty() || kernel_.pointers.of(instruction.results[0]).is_tangled)
      return false;
    const kernel::Arithmetic& arithmetic = instruction.opcode.arithmetic;
    const auto is_known = [&](const Operand& input) { return may_be_known(input); };
    if (instruction.opcode.loads_parameter()) {
      const std::optional<Root> root = only_root_of(instruction.inputs[0]);
      return root && root->kind == Root::Kind::parameter && arithmetic.type.bits != 0 &&
             is_known(instruction.inputs[0]) &&
             (arguments_[root->parameter].buffer_bytes ||
              !arguments_[root->parameter].value.empty());
    }
    if (!is_arithmetic(instruction)) return false;
    if (arithmetic.verb >= Verb::equal && arithmetic.verb <= Verb::at_least &&
        !can_compare(instruction))
      return false;
    // One known input can settle these.
    return arithmetic.verb == Verb::select ||
                   (arithmetic.type.bits == 1 &&
                    (arithmetic.verb == Verb::both || arithmetic.verb == Verb::either))
               ? std::ranges::any_of(instruction.inputs, is_known)
               : std::ranges::all_of(instruction.inputs, is_known);
  }

  bool find_what_may_be_known() {
    bool changed = true;
    const auto learn = [&](kernel::Value value) { may_be_known_[value.id] = changed = true; };
    for (int round = 0; round < 64 && std::exchange(changed, false); ++round) {
      for (const Block& block : function_.blocks) {
        for (const kernel::Value parameter : block.parameters) {
          if (!may_be_known_[parameter.id] &&
              std::ranges::any_of(incoming_[parameter.id],
                                  [&](const Operand& one) { return may_be_known(one); }))
            learn(parameter);
        }
        for (const Instruction& instruction : block.instructions) {
          if (!instruction.results.empty() && !may_be_known_[instruction.results[0].id] &&
              evaluates(instruction))
            std::ranges::for_each(instruction.results, learn);
        }
      }
    }
    return !changed;
  }

  [[nodiscard]] const ArgumentAccess* watched_access(const Instruction& instruction) const {
    const ArgumentAccess* const access = kernel_.access_of(instruction);
    return access != nullptr && (!request_.watched || access->goes_to(*request_.watched)) ? access
                                                                                          : nullptr;
  }

  void find_what_is_needed() {
    for (std::uint32_t id = 0; request_.is_whole && id < registers_.size(); ++id)
      registers_[id] = fresh_register();
    std::vector<Operand> open;
    for (const Block& block : function_.blocks) open.push_back(block.end.condition);
    for (const ArgumentAccess& access : kernel_.accesses) {
      if (watched_access(*access.instruction) != nullptr)
        open.push_back(access.instruction->inputs[0]);
    }
    while (!open.empty()) {
      const Operand next = open.back();
      open.pop_back();
      if (!next.is_value() || !may_be_known_[next.index] ||
          registers_[next.index] != unknown_register)
        continue;
      registers_[next.index] = fresh_register();
      const Instruction* const definition = definitions_[next.index];
      if (const auto shifted = definition != nullptr && is_arithmetic(*definition)
                                   ? as_shifted_product(*definition)
                                   : std::nullopt) {
        open.push_back(shifted->number);
        continue;
      }
      const std::vector<Operand>& inputs =
          definition != nullptr ? definition->inputs : incoming_[next.index];
      open.insert(open.end(), inputs.begin(), inputs.end());
    }
  }

  Register fresh_register() { return static_cast<Register>(slice_.registers++); }

  [[nodiscard]] Input input_for(const Operand& operand) const {
    if (operand.is_value()) return {registers_[operand.index], operand.bits};
    if (operand.kind == Operand::Kind::shape) return {operand.index, operand.bits};
    return {may_be_known(operand) ? zero_register : unknown_register, operand.bits};
  }

  [[nodiscard]] bool may_be_in_watched(const Operand& address) const {
    return std::ranges::any_of(
        kernel_.pointers.list(kernel_.pointers.of(address).bases), [&](const Root& root) {
          return root.kind == Root::Kind::argument && root.parameter == request_.watched;
        });
  }

  /// For one of several that `result` may become.
  [[nodiscard]] Input choice_for(kernel::Value result, const Operand& choice) const {
    const bool is_elsewhere = request_.watched && kernel_.pointers.of(result).is_traced() &&
                              may_be_in_watched(result) && !may_be_in_watched(choice);
    return is_elsewhere ? Input{elsewhere_register} : input_for(choice);
  }

  Step& add_step(Step step) {
    step.cost = std::exchange(cost_, 0);
    step.stall = std::exchange(stall_, 0);
    return slice_.steps.emplace_back(std::move(step));
  }

  void add_shifted_product(const Instruction& shift, const ShiftedProduct& product) {
    const Register result = registers_[shift.results[0].id];
    const auto compute = [&](const char* opcode, std::vector<Input> inputs) {
      add_step(
          {Kind::computes, &shift, kernel::arithmetic_of(opcode), std::move(inputs), {result}});
    };
    compute(product.is_signed ? "cvt.s64.s32" : "cvt.u64.u32", {input_for(product.number)});
    compute("mul.lo.s64", {{result}, {zero_register, product.factor}});
    compute(shift.opcode.arithmetic.type.is_signed ? "shr.s64" : "shr.u64",
            {{result}, {zero_register, 32 + shift.inputs[1].bits}});
  }

  void add_access(Step step, const ArgumentAccess& access) {
    const Instruction& instruction = *access.instruction;
    step.kind = Kind::accesses;
    step.bytes = instruction.opcode.bytes();
    step.spare_bytes = request_.is_for_checking ? spare_bytes_of(instruction, kernel_.uses) : 0;
    step.writes = instruction.opcode.writes;
    step.is_ambiguous = access.is_ambiguous;
    if (!request_.is_whole) step.inputs.resize(1);
    if (access.is_ambiguous && !request_.watched) step.inputs[0] = {unknown_register};
    for (const std::size_t argument : access.arguments) {
      if (request_.watched.value_or(argument) == argument) add_step(step).argument = argument;
    }
  }

  void add(const Instruction& instruction) {
    cost_ += cost_of(function_, instruction);
    stall_ += std::ranges::binary_search(kernel_.stalls, &instruction) ? trip_to_memory : 0;
    const kernel::Symbol* const callee = function_.callee_of(instruction);
    if (callee != nullptr && kernel::is_failed_assertion(callee->name))
      return void(add_step({Kind::traps}));
    if (may_end_thread(function_, instruction))
      add_step({.kind = Kind::ends, .guard = Input{unknown_register}});

    Step step{Kind::other, &instruction, instruction.opcode.arithmetic};
    for (const Operand& input : instruction.inputs) step.inputs.push_back(input_for(input));
    for (const kernel::Value result : instruction.results)
      step.results.push_back(registers_[result.id]);
    if (const ArgumentAccess* access = watched_access(instruction))
      return add_access(std::move(step), *access);
    if (!request_.watched && is_block_barrier(instruction)) step.kind = Kind::meets_block;
    if (!request_.watched && instruction.opcode.effect == kernel::Effect::warp)
      step.kind = Kind::meets_warp;
    if (step.kind == Kind::other && !request_.is_whole &&
        std::ranges::count(step.results, unknown_register) == std::ssize(step.results))
      return;
    if (!evaluates(instruction)) return void(add_step(std::move(step)));

    if (instruction.opcode.loads_parameter()) {
      step.kind = Kind::loads_parameter;
      step.argument = only_root_of(instruction.inputs[0])->parameter;
      slice_.uses_value[step.argument] = true;
    } else if (const auto product = as_shifted_product(instruction)) {
      return add_shifted_product(instruction, *product);
    } else {
      step.kind = Kind::computes;
      for (std::size_t i = 0; step.arithmetic.verb == Verb::select && i < 2; ++i)
        step.inputs[i] = choice_for(instruction.results[0], instruction.inputs[i]);
    }
    add_step(std::move(step));
  }

  void add_edge(const kernel::Edge& edge, std::optional<Input> guard, bool is_negated,
                BlockId next) {
    Step step{.kind = Kind::branches, .guard = guard, .is_negated = is_negated, .target = edge.to};
    for (std::size_t i = 0; i < edge.arguments.size(); ++i) {
      const kernel::Value parameter = function_.blocks[edge.to].parameters[i];
      if (registers_[parameter.id] == unknown_register) continue;
      step.inputs.push_back(choice_for(parameter, edge.arguments[i]));
      step.results.push_back(registers_[parameter.id]);
    }
    if (guard || edge.to != next || !step.results.empty()) add_step(std::move(step));
  }

  void add_end(BlockId id) {
    using End = kernel::Terminator::Kind;
    const kernel::Terminator& end = function_.blocks[id].end;
    cost_ += function_.is_end_written(id) ? 1U : 0U;
    if (end.edges.empty())
      return void(add_step({end.kind == End::trap ? Kind::traps : Kind::ends}));
    std::size_t last = end.edges.size() - 1;
    if (end.kind == End::branch) {  // the edge that closes a loop gets the guard
      const bool is_negated = end.edges[1].to <= id || end.edges[0].to == id + 1;
      add_edge(end.edges[is_negated ? 1 : 0], input_for(end.condition), is_negated, id + 1);
      slice_.steps.back().fork = id;
      last = is_negated ? 0 : 1;
    }
    for (std::size_t i = 0; end.kind == End::table && i < last; ++i) {
      if (i == 0) is_chosen_ = fresh_register();
      add_step({Kind::computes,
                nullptr,
                kernel::arithmetic_of("setp.eq.u32"),
                {input_for(end.condition), {zero_register, i}},
                {is_chosen_}});
      add_edge(end.edges[i], Input{is_chosen_}, false, id + 1);
    }
    add_edge(end.edges[last], std::nullopt, false, id + 1);
  }

  const KernelInfo& kernel_;
  const Function& function_;
  std::span<const Argument> arguments_;
  SliceRequest request_;
  std::vector<const Instruction*> definitions_;
  std::vector<std::vector<Operand>> incoming_;  // to each block's parameter
  std::vector<bool> may_be_known_;
  std::vector<Register> registers_;  // of each value
  Register is_chosen_ = 0;
  std::size_t cost_ = 0, stall_ = 0;  // since the last step
  Slice slice_;
};

}  // namespace

std::optional<Slice> slice_of(const KernelInfo& kernel, std::span<const Argument> arguments,
                              const SliceRequest& request) {
  if (kernel.size > most_instructions) return std::nullopt;
  return Slicer(kernel, arguments, request).run();
}

}  // namespace holdfast::detail::analysis
