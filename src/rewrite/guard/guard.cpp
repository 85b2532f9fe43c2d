// An access gets predicates and no branch, so loads still overlap, and the assembler sees the same
// straight runs of arithmetic. A thread keeps its first bad access in registers until it returns.
#include "rewrite/guard/guard.hpp"

#include "core/text.hpp"
#include "rewrite/addresses.hpp"
#include "rewrite/guard/fault.hpp"
#include "rewrite/guard/report.hpp"

namespace holdfast::detail::rewrite {
namespace {

using kernel::Type;
using kernel::Value;
using Guarded = std::map<const Function*, FunctionPointer>;  // null for one that stays as it is

/// With no more than this for each thread, a multiprocessor holds as many as it ever can.
constexpr std::size_t registers_for_full_occupancy = 32;

bool is_directive(const ptx::Statement& statement, std::initializer_list<std::string_view> names) {
  const auto* directive = std::get_if<ptx::Directive>(&statement);
  return directive != nullptr && std::ranges::count(names, directive->name) > 0;
}

void limit_registers(Function& kernel, std::size_t most) {
  const auto bounds_block = [](const ptx::Statement& one) {
    return is_directive(one, {".maxntid", ".reqntid"});
  };
  if (most == 0 ||
      (most > registers_for_full_occupancy && std::ranges::any_of(kernel.attributes, bounds_block)))
    return;
  std::erase_if(kernel.attributes, [](const ptx::Statement& one) {
    return is_directive(one, {".maxnreg", ".maxntid", ".minnctapersm"});
  });
  kernel.attributes.emplace_back(ptx::Directive{".maxnreg", {core::cat(most)}});
}

class FunctionGuard {
 public:
  /// `guarded` has the functions that it calls.
  FunctionGuard(const Function& source, const Sites& sites, const Guarded& guarded)
      : source_(source),
        sites_(sites),
        guarded_(guarded),
        out_(source),
        words_(Table::words(sites.ranges.size())),
        table_(out_.add_parameter("hf_table", 8 * words_, 8)),
        mover_(out_, source, places_of_variables()),
        first_{out_.compute("mov.u32", {0}), out_.compute("mov.u64", {0}),
               out_.compute("mov.pred", {0})},
        count_(out_.compute("mov.u32", {0})) {
    for (const Site& site : sites.all) {
      if (site.function == &source) own_[site.instruction] = &site;
    }
    counts_ = !own_.empty() && has_loop(source);
    for (kernel::Symbol& symbol : out_.function().symbols) {
      if (symbol.body && guarded.at(symbol.body.get())) symbol.body = guarded.at(symbol.body.get());
    }
  }

  Function run() && {
    using enum kernel::Terminator::Kind;
    const Builder::Label exits = out_.label(), returns = out_.label();
    Copier(out_, source_)
        .copy_all(
            [&](Copier::Copy copy) { add(std::move(copy)); },
            [&](kernel::Terminator end, BlockId block) {
              const auto goes_back = [&](const kernel::Edge& edge) { return edge.to <= block; };
              if (counts_ && std::ranges::any_of(source_.blocks[block].end.edges, goes_back))
                out_.jump_if({out_.compute("setp.gt.u32", {count_, most_bad_accesses})}, exits);
              !own_.empty() && (end.kind == ret || end.kind == exit)
                  ? out_.jump(end.kind == ret ? returns : exits)
                  : out_.end(std::move(end));
            });
    out_.place(exits);
    out_.assign(first_.exits, 1);
    out_.place(returns);
    write_report(out_, first_, table_, words_);
    const bool may_return = std::ranges::none_of(source_.attributes, [](const ptx::Statement& one) {
      return is_directive(one, {".noreturn"});
    });
    may_return ? out_.end_if({first_.exits}, exit) : out_.end({exit});
    return std::move(out_).finish();
  }

 private:
  [[nodiscard]] std::map<const ptx::Symbol*, Operand> places_of_variables() const {
    std::map<const ptx::Symbol*, Operand> places;
    for (std::size_t range = sites_.ranges.size() - sites_.variables.size();
         const ptx::Symbol* variable : sites_.variables)
      places[variable] = table_.plus(8 * Table::start(range++));
    return places;
  }

  void pass_table(Instruction& call) {
    kernel::CallShape shape = *call.call;
    for (std::size_t word = 0; word < words_; ++word) {
      shape.passed.push_back(
          {static_cast<std::uint32_t>(shape.parameters.size()), 8 * word, ".u64"});
      call.inputs.emplace_back(load_word(out_, table_, word));
    }
    shape.parameters.push_back(*out_.function().symbols[table_.index].declaration);
    call.call = std::make_shared<const kernel::CallShape>(std::move(shape));
  }

  /// Whether one of the ranges holds the bytes of the access from `first` up to `end`.
  Value lies_in(std::span<const std::size_t> ranges, Value at, const Operand& first,
                const Operand& end) {
    Value found = out_.compute("mov.pred", {0});
    for (const std::size_t range : ranges) {
      const Value offset = out_.compute(
          "add.s64",
          {out_.compute("sub.s64", {at, load_word(out_, table_, Table::start(range))}), first});
      const Value last = out_.compute(
          "add.s64",
          {out_.compute("sub.s64", {load_word(out_, table_, Table::bytes(range)), end}), first});
      found = out_.compute(
          "or.pred",
          {found, out_.compute("setp.le.and.s64",
                               {offset, last, out_.compute("setp.ge.s64", {offset, 0})})});
    }
    return found;
  }

  Value is_good(const Site& site, Value at, const Operand& bytes) {
    std::vector<std::size_t> ranges = site.ranges;
    std::erase_if(ranges, [&](std::size_t range) {
      return sites_.ranges[range] < (site.writes ? Bounds::Right::write : Bounds::Right::read);
    });
    Value good;
    if (site.may_be_rounded_down) {  // its last byte is not before the range, nor its first after
      good = lies_in(ranges, at, site.bytes - 1, 1);
    } else if (ranges.size() > 1 && site.bytes > 1) {  // two may adjoin
      good = out_.compute("and.pred",
                          {lies_in(ranges, at, 0, 1),
                           lies_in(ranges, at, out_.compute("sub.s64", {bytes, 1}), bytes)});
    } else {
      good = lies_in(ranges, at, 0, bytes);
    }
    if (site.bytes > 1)
      good = out_.compute(
          "setp.eq.and.u32",
          {out_.compute("and.b32", {out_.compute("cvt.u32.u64", {at}), site.bytes - 1}), 0, good});
    if (site.may_be_on_chip)
      good = out_.compute(
          "or.pred", {good, out_.compute("not.pred", {out_.compute("isspacep.global", {at})})});
    return good;
  }

  Value address_in(const Operand& address) {
    const Value base = out_.compute("mov.u64", {address.plus(0 - address.bits)});
    return address.bits != 0 ? out_.compute("add.s64", {base, address.bits}) : base;
  }

  Value where_it_runs(Value test, const std::optional<Condition>& predicate) {
    if (!predicate) return test;
    return out_.compute("and.pred",
                        {test, predicate->is_negated ? out_.compute("not.pred", {predicate->value})
                                                     : predicate->value});
  }

  /// Returns whether the access is bad.
  Condition note(const Site& site, Value at, Value good,
                 const std::optional<Condition>& predicate) {
    const Condition bad{where_it_runs(out_.compute("not.pred", {good}), predicate)};
    const Condition is_first{out_.compute("setp.eq.and.u32", {first_.site, 0, bad.value})};
    out_.assign(first_.site, &site - sites_.all.data() + 1, is_first);
    out_.assign(first_.address, at, is_first);
    if (counts_) out_.set(count_, "add.u32", {count_, 1}, bad);
    return bad;
  }

  /// Of the address, from the start of a shared or local array.
  Value offset_in(kernel::SymbolId array, const Instruction& access) {
    const Operand& address = access.inputs[0];
    const bool is_narrow = address.is_value() && out_.type_of({address.index}) == Type::b32;
    const Value at =
        is_narrow ? out_.compute("add.s64", {out_.compute("cvt.u64.u32", {Value{address.index}}),
                                             address.bits})
                  : address_in(address);
    const bool is_shared = source_.symbols[array].space == kernel::Space::shared;
    Value start = out_.compute("mov.u64", {Operand::symbol(array)});
    if (access.opcode.space == kernel::Space::generic)
      start = out_.compute(is_shared ? "cvta.shared.u64" : "cvta.local.u64", {start});
    const Value offset = out_.compute("sub.s64", {at, start});
    // Such an address wraps round.
    return is_narrow ? out_.compute("cvt.s64.s32", {out_.compute("cvt.u32.u64", {offset})})
                     : offset;
  }

  Value bytes_of(kernel::SymbolId array) {
    if (const std::size_t bytes = source_.symbols[array].bytes(); bytes > 0)
      return out_.compute("mov.u64", {bytes});
    if (!dynamic_bytes_) dynamic_bytes_ = out_.add_symbol({.name = "%dynamic_smem_size"});
    return out_.compute("cvt.u64.u32", {out_.compute("mov.u32", {*dynamic_bytes_})});
  }

  /// An `ArrayFault`, and whether the access is good.
  std::pair<Value, Value> judge_on_chip(const Site& site, const Instruction& access) {
    const Value nearest = out_.compute("mov.u64", {0});
    const Value least = out_.compute("mov.u64", {INT64_MAX});
    for (std::uint64_t number = 0; const kernel::SymbolId array : site.arrays) {
      const Value offset = offset_in(array, access), bytes = bytes_of(array);
      const Value end = out_.compute("add.s64", {offset, site.bytes - site.spare_bytes});
      const Value excess = out_.compute(
          "max.s64", {out_.compute("sub.s64", {0, offset}), out_.compute("sub.s64", {end, bytes})});
      const Value fault = out_.compute(
          "or.b64",
          {out_.compute("and.b64", {offset, UINT32_MAX}),
           out_.compute("or.b64", {out_.compute("shl.b64", {bytes, ArrayFault::bytes_shift}),
                                   number++ << ArrayFault::array_shift})});
      out_.set(nearest, "selp.b64", {fault, nearest, out_.compute("setp.lt.s64", {excess, least})});
      out_.set(least, "min.s64", {least, excess});
    }
    return {nearest, out_.compute("setp.le.s64", {least, 0})};
  }

  std::pair<Value, Value> judge(const Site& site, const Instruction& access) {
    if (!site.arrays.empty()) return judge_on_chip(site, access);
    const Value at = address_in(access.inputs[0]);
    return {at, is_good(site, at, site.bytes - site.spare_bytes)};
  }

  void add_access(Copier::Copy copy, const Site& site) {
    const auto [at, good] = judge(site, copy.instruction);
    const Condition bad = note(site, at, good, copy.predicate);
    // Before the access, or the move would wait for the load.
    for (const Value result : copy.instruction.results) {
      if (out_.type_of(result) == Type::b128) {
        const Value zero = out_.compute("mov.u64", {0});
        out_.add({"mov.b128", {result}, {zero, zero}, "r{ii}"}, bad);
      } else if (out_.type_of(result) > Type::b8) {
        out_.assign(result, 0, bad);
      }
    }
    out_.add(std::move(copy.instruction), Condition{where_it_runs(good, copy.predicate)});
  }

  /// An asynchronous copy reads as many bytes as its fourth operand says, and fills up with zeros.
  void add_copy(Copier::Copy copy, const Site& site) {
    std::vector<Operand>& in = copy.instruction.inputs;
    const bool is_flag = in.back().is_value() && out_.type_of({in.back().index}) == Type::predicate;
    const Value size = is_flag ? out_.compute("selp.u32", {0, site.bytes, in.back()})
                               : out_.compute("mov.u32", {in.back()});
    const Value at = address_in(in[1]);
    const Value good = out_.compute(
        "setp.eq.or.u32", {size, 0, is_good(site, at, out_.compute("cvt.u64.u32", {size}))});
    const Condition bad = note(site, at, good, copy.predicate);
    out_.assign(size, 0, bad);
    out_.set(at, "ld.param.u64", {table_.plus(8 * Table::fault)}, bad);
    in = {in[0], at, in[2], size};
    copy.instruction.layout = "[i][i]ii";
    out_.add(std::move(copy.instruction), copy.predicate);
  }

  void add(Copier::Copy copy) {
    mover_.rewrite(copy);
    copy.instruction.used_bytes = 0;
    if (const auto site = own_.find(&copy.original); site != own_.end())
      return copy.original.opcode.op == Op::cp ? add_copy(std::move(copy), *site->second)
                                               : add_access(std::move(copy), *site->second);
    const kernel::Symbol* const callee = source_.callee_of(copy.original);
    if (callee != nullptr && callee->body && guarded_.at(callee->body.get()))
      pass_table(copy.instruction);
    out_.add(std::move(copy.instruction), copy.predicate);
  }

  const Function& source_;
  const Sites& sites_;
  const Guarded& guarded_;
  Builder out_;
  std::size_t words_;
  Operand table_;
  VariableMover mover_;
  FirstFault first_;
  Value count_;  // of bad accesses
  bool counts_ = false;
  std::optional<Operand> dynamic_bytes_;
  std::map<const Instruction*, const Site*> own_;
};

/// Guards the functions that it calls. Returns whether it needs the table itself.
bool guard_callees(const Function& function, const Sites& sites, Guarded& guarded) {
  bool needs_table = std::ranges::count(sites.all, &function, &Site::function) > 0;
  // If constants move, all who read any must know.
  for_each_instruction(function, [&](const Instruction& one) {
    needs_table = needs_table || one.opcode.has("const");
  });
  for (const kernel::Symbol& symbol : function.symbols) {
    needs_table = needs_table || std::ranges::count(sites.variables, symbol.in_module) > 0;
    if (!symbol.body) continue;
    if (!guarded.contains(symbol.body.get())) {
      const bool is_needed = guard_callees(*symbol.body, sites, guarded);
      guarded[symbol.body.get()] =
          is_needed
              ? std::make_shared<const Function>(FunctionGuard(*symbol.body, sites, guarded).run())
              : nullptr;
    }
    needs_table = needs_table || guarded[symbol.body.get()];
  }
  return needs_table;
}

}  // namespace

FunctionPointer with_guards(const Function& kernel, const Sites& sites,
                            std::size_t most_registers) {
  Guarded guarded;
  guard_callees(kernel, sites, guarded);
  Function made = FunctionGuard(kernel, sites, guarded).run();
  limit_registers(made, most_registers);
  return std::make_shared<const Function>(std::move(made));
}

}  // namespace holdfast::detail::rewrite
