#include "rewrite/reduction/tails.hpp"

namespace holdfast::detail::rewrite {
namespace {

class TailWriter {
 public:
  explicit TailWriter(const Tails& tails)
      : tails_(tails),
        source_(*tails.kernel->function),
        out_(new_kernel(tails.grid.block_size())),
        zero_(out_.compute("ld.param.u32", {out_.add_parameter("hf_zero", 4, 4)})),
        slots_(add_slots(out_, tails.slots)),
        handover_(out_.add_parameter("hf_handover", 8, 8)),
        start_(out_.variable(kernel::Type::b64)),
        copier_(out_, source_) {}

  Function run() && {
    constexpr std::size_t z = analysis::axes - 1;
    const unsigned depth = tails_.grid.blocks[2];
    const Operand place = out_.compute("mov.u32", {Operand::shape(z)});
    // With the zero, the assembler knows no more of the shape than it did.
    copier_.replace(Operand::shape(z),
                    out_.compute("add.u32", {out_.compute("rem.u32", {place, depth}), zero_}));
    copier_.replace(Operand::shape(kernel::first_size_register + z),
                    out_.compute("add.u32", {zero_, depth}));
    const Operand thread = thread_number();

    share_arguments();
    const Builder::Label body = out_.label();
    choose_step(out_.compute("div.u32", {place, depth}), 0, tails_.steps.size(), body);
    out_.place(body);
    if (tails_.waits) out_.add({"griddepcontrol.wait"});
    copier_.copy_all([&](Copier::Copy copy) {
      if (std::ranges::count(varying_, &copy.original) > 0) return;
      drop_read_only_mark(copy.instruction);
      if (copy.original.opcode.space == kernel::Space::local)
        copy.instruction =
            in_handover(out_, std::move(copy.instruction), start_, thread, tails_.grid);
      copier_.add(std::move(copy));
    });
    return std::move(out_).finish();
  }

 private:
  Operand thread_number() {
    Operand number = 0;
    for (std::size_t axis = analysis::axes; axis-- > 0;)
      number =
          out_.compute("mad.lo.u32", {number, tails_.grid.radices().at(axis),
                                      out_.compute("mov.u32", {copier_(Operand::shape(axis))})});
    return number;
  }

  /// Finds the loads of those that differ from step to step.
  void share_arguments() {
    for_each_instruction(source_, [&](const Instruction& one) {
      for (const Operand& input : one.inputs) {
        const std::optional<std::size_t> parameter = source_.parameter_in(input);
        if (!parameter) continue;
        const std::size_t slot = *tails_.steps[0].slots[*parameter];
        copier_.replace(input, slots_[slot]);
        const auto differs = [&](const Tails::Step& step) {
          return step.slots[*parameter] != slot;
        };
        if (std::ranges::none_of(tails_.steps, differs)) continue;
        if (!one.opcode.loads_parameter()) throw kernel::Unsupported{"it indexes an argument"};
        varying_.push_back(&one);
      }
    });
  }

  /// By halving, among those from `first` up to `end`.
  void choose_step(const Operand& number, std::size_t first, std::size_t end, Builder::Label body) {
    if (end - first == 1) {
      load_arguments(tails_.steps[first]);
      return out_.jump(body);
    }
    const std::size_t middle = (first + end) / 2;
    const Builder::Label later = out_.label();
    out_.jump_if({out_.compute("setp.ge.u32", {number, middle})}, later, true);
    choose_step(number, first, middle, body);
    out_.place(later);
    choose_step(number, middle, end, body);
  }

  void load_arguments(const Tails::Step& step) {
    const Operand all =
        out_.compute("cvta.to.global.u64", {out_.compute("ld.param.u64", {handover_})});
    out_.set(start_, "add.s64", {all, step.handover});
    for (const Instruction* const load : varying_) {
      Instruction own = copier_.copy_of(*load).instruction;
      const Operand& address = load->inputs[0];
      own.inputs[0] = slots_[*step.slots[*source_.parameter_in(address)]].plus(address.bits);
      out_.add(std::move(own));
    }
  }

  const Tails& tails_;
  const Function& source_;
  Builder out_;
  Operand zero_;
  std::vector<Operand> slots_;
  Operand handover_;
  kernel::Value start_;  // of what this step's head left
  Copier copier_;
  std::vector<const Instruction*> varying_;
};

}  // namespace

Instruction in_handover(Builder& out, Instruction access, const Operand& start,
                        const Operand& thread, const analysis::Grid& grid) {
  const Operand element =
      out.compute("mad.wide.u32", {thread, access.opcode.bytes(), start.plus(0 - start.bits)});
  access.inputs[0] =
      element.plus(start.bits + access.inputs[0].bits * handover_pitch(grid.threads()));
  access.opcode = access.opcode.with("local", ".global");
  return access;
}

Function side_by_side(const Tails& tails) { return TailWriter(tails).run(); }

}  // namespace holdfast::detail::rewrite
