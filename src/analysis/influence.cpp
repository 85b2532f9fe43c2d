#include "analysis/influence.hpp"

#include <set>
#include <utility>

#include "analysis/evaluator.hpp"

namespace holdfast::detail::analysis {
namespace {

/// What the threads of the load's block have in common.
struct ThreadBlock {
  const Launch& launch;
  const Slice& slice;
  const Load& load;
  Evaluator evaluator;
  /// With one shared variable and no other on the chip, offsets tell its bytes apart.
  bool follows_shared_memory;
  std::set<std::uint64_t> marked_bytes{};
  bool has_reached = false;
};

/// Runs one thread, with the integers that are known and a mark on all that the load is sure to
/// have touched. At an unknown guard it goes both ways, and joins them where they meet.
class InfluenceTracer {
  using Step = Slice::Step;
  using Kind = Step::Kind;

 public:
  InfluenceTracer(ThreadBlock& block, const Digits& thread)
      : block_(block), is_loader_(thread == block.load.thread) {
    ways_[0] = {block.evaluator.first_registers(thread), std::vector<bool>(block.slice.registers)};
  }

  /// Returns whether it has stopped at a barrier.
  bool run(std::int64_t& budget) {
    while (!ways_.empty() && !block_.has_reached && budget > 0) {
      budget -= 1 + (ways_.size() > 1 ? static_cast<std::int64_t>(block_.slice.registers / 64) : 0);
      auto way = ways_.extract(ways_.begin());
      if (ways_.empty() && !way.mapped().has_outlived) way.mapped().is_steered = false;
      const bool meets = block_.slice.steps[way.key()].kind == Kind::meets_block;
      if (advance(way.key(), way.mapped())) go_on(way.key(), std::move(way.mapped()));
      if (meets) return true;
    }
    return false;
  }

 private:
  struct Way {
    Registers registers{};
    std::vector<bool> marks{};
    bool is_steered = false;    // by a marked guard
    bool has_outlived = false;  // a way that such a guard ended
  };

  /// Unless the load has chosen between them, other data has.
  void go_on(std::size_t at, Way way) {
    const auto [place, is_new] = ways_.try_emplace(at);
    Way& there = place->second;
    if (is_new) return void(there = std::move(way));
    there.is_steered = there.is_steered && way.is_steered;
    there.has_outlived = there.has_outlived && way.has_outlived;
    for (std::size_t i = 0; i < way.registers.size(); ++i) {
      there.registers[i] = Evaluator::joined(there.registers[i], way.registers[i], {});
      there.marks[i] =
          there.is_steered ? there.marks[i] || way.marks[i] : there.marks[i] && way.marks[i];
    }
  }

  static bool has_marked_input(const Step& step, const Way& way) {
    return std::ranges::any_of(step.inputs,
                               [&](const Input& input) { return way.marks[input.from]; });
  }

  static std::optional<std::uint64_t> number_in(const Step& step, std::size_t input,
                                                const Way& way) {
    const Abstract value = Evaluator::value_of(step.inputs[input], way.registers);
    return value.is_known() ? std::optional(value.bits) : std::nullopt;
  }

  [[nodiscard]] bool is_shared(const Opcode& opcode) const {
    return block_.follows_shared_memory && opcode.is_access() &&
           opcode.space == kernel::Space::shared;
  }

  [[nodiscard]] bool is_the_load(const Step& step, const Way& way) const {
    const Load& load = block_.load;
    return is_loader_ && step.kind == Kind::accesses &&
           (load.instruction != nullptr ? step.instruction == load.instruction
                                        : !step.writes && step.argument == load.argument) &&
           number_in(step, 0, way) == buffer_start + static_cast<std::uint64_t>(load.offset);
  }

  [[nodiscard]] bool is_marked(const Step& step, std::size_t element, const Abstract& result,
                               const Way& way) const {
    if (step.instruction == nullptr) return has_marked_input(step, way);
    const Opcode& opcode = step.instruction->opcode;
    if (opcode.op == Op::selp && step.inputs.size() == 3) {
      const auto mark = [&](std::size_t i) { return way.marks[step.inputs[i].from]; };
      const std::optional<std::uint64_t> choice = number_in(step, 2, way);
      return choice ? mark((*choice & 1U) != 0 ? 0 : 1) : (mark(0) && mark(1)) || mark(2);
    }
    if (result.is_known() && step.arithmetic.type.bits == 1)
      return false;  // one input has settled it
    const std::size_t offset = element * opcode.bytes() / step.results.size();
    const std::optional<std::uint64_t> address =
        is_shared(opcode) ? number_in(step, 0, way) : std::nullopt;
    return has_marked_input(step, way) ||
           (address ? block_.marked_bytes.contains(*address + offset)
                    : offset >= block_.load.ignored_bytes && is_the_load(step, way));
  }

  void store(const Step& step, const Way& way, bool marks) {
    const Opcode& opcode = step.instruction->opcode;
    const Pointers& pointers = block_.launch.kernel->pointers;
    const Pointer& to = pointers.of(step.instruction->inputs[0]);
    if (opcode.may_address_global() && (to.may_be_number || to.sources.any()))
      return void(block_.has_reached = marks);
    const std::optional<std::uint64_t> address =
        is_shared(opcode) ? number_in(step, 0, way) : std::nullopt;
    if (!address) return block_.marked_bytes.clear();
    for (std::uint64_t byte = *address; byte < *address + opcode.bytes(); ++byte)
      marks ? void(block_.marked_bytes.insert(byte)) : void(block_.marked_bytes.erase(byte));
  }

  void take_edge(const Step& step, Way& way) {
    const std::vector<bool> marks = way.marks;
    block_.evaluator.run(step, way.registers, {});
    for (std::size_t i = 0; i < step.results.size(); ++i)
      way.marks[step.results[i]] = marks[step.inputs[i].from] || way.is_steered;
  }

  bool leave(const Step& step, std::size_t& at, Way& way) {
    const Abstract guard = Evaluator::guard_of(step, way.registers);
    if (guard.is_known() && guard.bits == 0) return true;
    // The load decides only if no other data has had a say.
    way.is_steered = step.guard && way.marks[step.guard->from] ? ways_.empty() || way.is_steered
                                                               : way.is_steered && guard.is_known();
    if (step.kind != Kind::branches) {
      way.has_outlived = way.is_steered;
      has_lost_a_way_ = has_lost_a_way_ || !way.is_steered;
      return !guard.is_known();
    }
    if (guard.is_known()) {
      take_edge(step, way);
      at = step.target;
      return true;
    }
    Way taken = way;
    take_edge(step, taken);
    go_on(step.target, std::move(taken));
    return true;
  }

  /// Returns whether the way goes on.
  bool advance(std::size_t& at, Way& way) {
    const Step& step = block_.slice.steps[at++];
    if (step.leaves()) return leave(step, at, way);
    if (step.instruction != nullptr && step.instruction->opcode.is_access() &&
        step.instruction->opcode.writes)
      store(step, way,
            !has_lost_a_way_ &&
                (way.is_steered ||
                 (ways_.empty() && (is_the_load(step, way) || has_marked_input(step, way)))));
    for (std::size_t i = 0; i < step.results.size(); ++i) {
      const Abstract result = block_.evaluator.result_of(step, i, way.registers, {});
      way.marks[step.results[i]] = is_marked(step, i, result, way) || way.is_steered;
      way.registers[step.results[i]] = result;
    }
    return true;
  }

  ThreadBlock& block_;
  bool is_loader_;
  std::map<std::size_t, Way> ways_;  // by their next step; the earliest goes first
  bool has_lost_a_way_ = false;      // to other data
};

}  // namespace

bool can_reach_store(const Launch& launch, const Load& load, std::int64_t& budget) {
  const KernelInfo& kernel = *launch.kernel;
  const std::optional<Slice> slice =
      slice_of(kernel, launch.arguments, {.is_for_checking = true, .is_whole = true});
  if (!slice) return false;
  budget -= std::ssize(slice->steps);
  const bool has_one_variable =
      kernel.local_bytes == 0 && std::ranges::count(kernel.function->symbols, kernel::Space::shared,
                                                    &kernel::Symbol::space) == 1;
  ThreadBlock block{launch, *slice, load, {*slice, launch}, has_one_variable};
  std::vector<InfluenceTracer> threads;
  for (std::uint64_t i = 0; i < (has_one_variable ? launch.grid.block_size() : 1); ++i) {
    Digits thread = load.thread;
    if (has_one_variable)
      std::copy_n(launch.grid.thread(i).begin(), first_block_axis, thread.begin());
    threads.emplace_back(block, thread);
    budget -= static_cast<std::int64_t>(slice->registers / 64);
  }
  for (bool goes_on = true; std::exchange(goes_on, false);) {
    for (InfluenceTracer& one : threads) goes_on = one.run(budget) || goes_on;
  }
  return block.has_reached;
}

}  // namespace holdfast::detail::analysis
