#include "rewrite/late_wait.hpp"

#include "rewrite/moving.hpp"

namespace holdfast::detail::rewrite {
namespace {

// For each thread. Each byte stays in a register until after the wait.
constexpr std::size_t most_bytes_early = 128;

class WaitSinker {
  using End = kernel::Terminator::Kind;

 public:
  WaitSinker(const KernelInfo& kernel, const std::vector<bool>& are_settled)
      : kernel_(kernel),
        source_(*kernel.function),
        are_settled_(are_settled),
        out_(source_),
        copier_(out_, source_),
        early_exit_(out_.label()),
        is_late_(source_.types.size()) {}

  /// Goes along the way that every thread takes, unless it ends.
  std::optional<Function> run(bool releases) && {
    if (releases) out_.add({"griddepcontrol.launch_dependents"});
    BlockId block = 0;
    for (std::optional<BlockId> next = 0; next; next = pass_end(block)) {
      block = *next;
      for (const Instruction& instruction : source_.blocks[block].instructions) sort(instruction);
    }
    if (bytes_ == 0) return std::nullopt;

    add_wait();
    for (const auto& [instruction, head] : late_)
      add(head ? copier_.copy_predicated_end(*head) : copier_.copy_of(*instruction), false);
    out_.end(copier_.copy_end(block));
    copier_.copy_all([&](Copier::Copy copy) { add(std::move(copy), false); }, {}, block + 1);
    // A thread that ends early waits too, or the kernel might end before its predecessor.
    out_.place(early_exit_);
    add_wait();
    return std::move(out_).finish();
  }

 private:
  void add_wait() { out_.add({"griddepcontrol.wait"}); }

  [[nodiscard]] bool is_settled_load(const Instruction& instruction) const {
    const analysis::ArgumentAccess* const access = kernel_.access_of(instruction);
    return access != nullptr && !instruction.opcode.writes && !access->is_ambiguous &&
           are_settled_[access->arguments[0]];
  }

  void add(Copier::Copy copy, bool is_early) {
    // The assembler may move a read-only load either way past the wait.
    if (is_early || !is_settled_load(copy.original)) drop_read_only_mark(copy.instruction);
    copier_.add(std::move(copy));
  }

  /// Adds it now, or keeps it for after the wait. With a `head`, it is that block's predicated end.
  void sort(const Instruction& instruction, std::optional<BlockId> head = {}) {
    const bool loads =
        is_settled_load(instruction) && bytes_ + instruction.opcode.bytes() <= most_bytes_early;
    bool is_early = loads || instruction.opcode.is_pure();
    const auto need = [&](const Operand& input) {
      is_early = is_early && !(input.is_value() && is_late_[input.index]);
    };
    std::ranges::for_each(instruction.inputs, need);
    if (head) for_each_input(source_.blocks[*head].end, need);
    if (is_early) {
      bytes_ += loads ? instruction.opcode.bytes() : 0;
      return add(head ? copier_.copy_predicated_end(*head) : copier_.copy_of(instruction), true);
    }
    late_.emplace_back(&instruction, head);
    for (const kernel::Value result :
         head ? source_.blocks[*head + 2].parameters : instruction.results)
      is_late_[result.id] = true;
  }

  [[nodiscard]] bool just_ends(BlockId block) const {
    for (; source_.blocks[block].instructions.empty();
         block = source_.blocks[block].end.edges[0].to) {
      const kernel::Terminator& end = source_.blocks[block].end;
      if (end.kind != End::jump || end.edges[0].to <= block)
        return end.kind == End::ret || end.kind == End::exit;
    }
    return false;
  }

  /// The block in which the way goes on, if it does. It is the next that other ways do not need.
  std::optional<BlockId> pass_end(BlockId block) {
    const kernel::Terminator& end = source_.blocks[block].end;
    if (copier_.has_predicated_end(block)) {
      sort(source_.blocks[block + 1].instructions[0], block);
      return block + 2;
    }
    const auto is_alone = [&](BlockId next) {
      return copier_.is_one_way_into(next) && source_.blocks[next].parameters.empty();
    };
    if (end.kind == End::jump && end.edges[0].to == block + 1 && is_alone(block + 1))
      return block + 1;
    for (std::size_t out = 0; end.kind == End::branch && late_.empty() && out < 2; ++out) {
      const BlockId exit = end.edges[out].to, next = end.edges[1 - out].to;
      const bool is_next =
          next == block + 1 || (next == block + 2 && exit == block + 1 && is_alone(exit));
      if (!is_next || !is_alone(next) || !just_ends(exit)) continue;
      out_.jump_if({copier_(end.condition), out == 1}, early_exit_);
      return next;
    }
    return std::nullopt;
  }

  const KernelInfo& kernel_;
  const Function& source_;
  const std::vector<bool>& are_settled_;
  Builder out_;
  Copier copier_;
  Builder::Label early_exit_;
  std::vector<bool> is_late_;  // of each value
  std::vector<std::pair<const Instruction*, std::optional<BlockId>>> late_;
  std::size_t bytes_ = 0;  // that are loaded early
};

}  // namespace

std::optional<Function> with_late_wait(const KernelInfo& kernel,
                                       const std::vector<bool>& are_settled, bool releases) {
  return WaitSinker(kernel, are_settled).run(releases);
}

}  // namespace holdfast::detail::rewrite
