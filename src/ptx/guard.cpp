// An access gets predicates and no branch, so loads still overlap, and the assembler sees the same
// straight runs of arithmetic. A thread keeps its first bad access in registers until it returns.
#include "ptx/guard.hpp"

#include <algorithm>
#include <utility>

#include "core/text.hpp"
#include "ptx/fault.hpp"
#include "ptx/flow.hpp"
#include "ptx/lanes.hpp"
#include "ptx/opcodes.hpp"
#include "ptx/report.hpp"

namespace holdfast::detail::ptx {
namespace {

using core::cat;

/// With no more than this for each thread, a multiprocessor holds as many as it ever can.
constexpr std::size_t registers_for_full_occupancy = 32;

Declaration table_declaration(const Sites& sites, std::string name) {
  return {.space = ".param",
          .qualifiers = {".align 8", ".b8"},
          .variables = {{std::move(name), cat('[', 8 * Table::words(sites.ranges.size()), ']')}}};
}

bool is_directive(const Statement& statement, std::initializer_list<std::string_view> names) {
  const auto* directive = std::get_if<Directive>(&statement);
  return directive != nullptr && std::ranges::count(names, directive->name) > 0;
}

void limit_registers(Function& kernel, std::size_t most) {
  const auto drop = [&](std::initializer_list<std::string_view> names) {
    std::erase_if(kernel.attributes,
                  [&](const Statement& one) { return is_directive(one, names); });
  };
  const auto bounds_block = [](const Statement& one) {
    return is_directive(one, {".maxntid", ".reqntid"});
  };
  if (most == 0 ||
      (most > registers_for_full_occupancy && std::ranges::any_of(kernel.attributes, bounds_block)))
    return;
  drop({".maxnreg", ".maxntid", ".minnctapersm"});
  kernel.attributes.emplace_back(Directive{".maxnreg", {cat(most)}});
}

class FunctionGuard {
 public:
  /// `takers` are the functions that take the table.
  FunctionGuard(const Function& function, const Sites& sites,
                const std::set<std::string_view>& takers)
      : function_(function), sites_(sites), takers_(takers) {
    for (const Site& site : sites.all) {
      if (site.function == &function) own_[site.statement] = &site;
    }
    counts_ = !own_.empty() && has_loop(*flow_of(*function.body));
  }

  std::vector<Statement> run() && {
    if (takers_.contains(function_.name)) line(start_of_guarded_function());
    for (std::size_t i = 0; i < function_.body->size(); ++i) {
      const Statement& statement = (*function_.body)[i];
      if (const auto* declaration = std::get_if<Declaration>(&statement)) declare(*declaration);
      if (const auto* label = std::get_if<Label>(&statement)) passed_labels_.insert(label->name);
      if (std::holds_alternative<ScopeStart>(statement)) sizes_.emplace_back();
      if (std::holds_alternative<ScopeEnd>(statement)) sizes_.pop_back();
      if (const auto* instruction = std::get_if<Instruction>(&statement)) {
        add(*instruction, own_.contains(i) ? own_[i] : nullptr);
      } else if (!is_directive(statement, {".loc"}) && !used_bytes_in(statement)) {
        body_.push_back(statement);
      }
    }
    const bool returns = std::ranges::none_of(function_.attributes, [](const Statement& one) {
      return is_directive(one, {".noreturn"});
    });
    if (!own_.empty())
      line(end_of_guarded_function(Table::words(sites_.ranges.size()), returns,
                                   function_.is_kernel));
    return std::move(body_);
  }

 private:
  void line(const auto&... parts) { body_.emplace_back(Opaque{{cat(parts...)}}); }

  void declare(const Declaration& declaration) {
    for (const Variable& variable : declaration.variables)
      sizes_.back()[variable.name] = {size_of(declaration.qualifiers.back()),
                                      family_size(variable)};
  }

  /// Of a register; 0 for a predicate.
  [[nodiscard]] std::size_t size_of_register(std::string_view name) const {
    const std::optional<FamilyMember> member = as_family_member(name);
    for (auto scope = sizes_.rbegin(); scope != sizes_.rend(); ++scope) {
      if (const auto own = scope->find(name); own != scope->end() && !own->second.members)
        return own->second.bytes;
      const auto family = member ? scope->find(member->family) : scope->end();
      if (family != scope->end() && family->second.members > member->number)
        return family->second.bytes;
    }
    return 0;
  }

  void take_from_table(Operand& operand) {
    for (Operand& part : operand.parts) take_from_table(part);
    const auto found = std::ranges::find(sites_.variables, operand.text, &Symbol::name);
    if (operand.form != Operand::Form::name || found == sites_.variables.end() ||
        std::ranges::any_of(sizes_,
                            [&](const auto& scope) { return scope.contains(operand.text); }))
      return;
    const auto later = static_cast<std::size_t>(sites_.variables.end() - found);
    line(load_from_table("%hf_variable", Table::start(sites_.ranges.size() - later)));
    if (!operand.parts.empty())
      line("add.s64 %hf_variable, %hf_variable, ", operand.parts[0].text, ';');
    operand = {.text = "%hf_variable"};
  }

  void pass_table(Instruction call) {
    line('{');
    body_.emplace_back(table_declaration(sites_, "hf_passed"));
    for (std::size_t word = 0; word < Table::words(sites_.ranges.size()); ++word)
      line(load_from_table("%hf_a", word), "st.param.u64 [hf_passed+", 8 * word, "], %hf_a;");
    if (call.operands.back().form != Operand::Form::list)
      call.operands.push_back({Operand::Form::list});
    call.operands.back().parts.push_back({.text = "hf_passed"});
    body_.emplace_back(std::move(call));
    line('}');
  }

  /// Sets `result` to whether one of the ranges holds the bytes of the access from `first` up to
  /// `end`.
  void find_in(std::span<const std::size_t> ranges, const char* result, const std::string& first,
               const std::string& end) {
    line("mov.pred ", result, ", 0;");
    for (const std::size_t range : ranges) {
      line(load_from_table("%hf_a", Table::start(range)),
           load_from_table("%hf_b", Table::bytes(range)),
           "sub.s64 %hf_a, %hf_at, %hf_a; sub.s64 %hf_b, %hf_b, ", end, ";\n",
           "add.s64 %hf_b, %hf_b, ", first, "; add.s64 %hf_a, %hf_a, ", first, ";\n",
           "setp.ge.s64 %hf_p, %hf_a, 0; setp.le.and.s64 %hf_p, %hf_a, %hf_b, %hf_p;\n", "or.pred ",
           result, ", ", result, ", %hf_p;");
    }
  }

  /// Sets %hf_good.
  void judge(const Site& site, const Operand& address, const std::string& bytes) {
    const Operand& base = address.parts.at(0);
    line("mov.u64 %hf_at, ", base.text, ';');
    if (!base.parts.empty()) line("add.s64 %hf_at, %hf_at, ", base.parts[0].text, ';');
    std::vector<std::size_t> ranges = site.ranges;
    std::erase_if(ranges, [&](std::size_t range) {
      return sites_.ranges[range] < (site.writes ? Bounds::Right::write : Bounds::Right::read);
    });
    if (site.may_be_rounded_down) {  // its last byte is not before the range, nor its first after
      find_in(ranges, "%hf_good", cat(site.bytes - 1), "1");
    } else if (ranges.size() > 1 && site.bytes > 1) {  // two may adjoin
      find_in(ranges, "%hf_good", "0", "1");
      line("sub.s64 %hf_last, ", bytes, ", 1;");
      find_in(ranges, "%hf_bad", "%hf_last", bytes);
      line("and.pred %hf_good, %hf_good, %hf_bad;");
    } else {
      find_in(ranges, "%hf_good", "0", bytes);
    }
    if (site.bytes > 1) {
      line("cvt.u32.u64 %hf_n, %hf_at; and.b32 %hf_n, %hf_n, ", site.bytes - 1,
           "; setp.eq.and.u32 %hf_good, %hf_n, 0, %hf_good;");
    }
    if (site.may_be_on_chip) {
      line(
          "isspacep.global %hf_p, %hf_at; not.pred %hf_p, %hf_p; or.pred %hf_good, %hf_good, "
          "%hf_p;");
    }
  }

  /// Sets %hf_bad, and clears %hf_good where the instruction would not have run.
  void note(const Site& site, const std::optional<Operand>& guard) {
    line("not.pred %hf_bad, %hf_good;");
    if (guard) {
      line(guard->negated ? "not" : "mov", ".pred %hf_p, ", guard->text,
           "; and.pred %hf_bad, %hf_bad, %hf_p; and.pred %hf_good, %hf_good, %hf_p;");
    }
    line("setp.eq.and.u32 %hf_p, %hf_site, 0, %hf_bad;\n@%hf_p mov.u32 %hf_site, ",
         &site - sites_.all.data() + 1, "; @%hf_p mov.u64 %hf_address, %hf_at;");
    if (counts_) line("@%hf_bad add.u32 %hf_count, %hf_count, 1;");
  }

  void add_access(Instruction access, const Site& site) {
    const auto address = std::ranges::find(access.operands, Operand::Form::address, &Operand::form);
    judge(site, *address, cat(site.bytes - site.spare_bytes));
    note(site, access.guard);
    // Before the access, or the move would wait for the load.
    if (address != access.operands.begin()) {
      access.operands[0].for_each_name([&](std::string_view result) {
        if (const std::size_t bytes = size_of_register(result); bytes == 16) {
          line("mov.u64 %hf_a, 0; @%hf_bad mov.b128 ", result, ", {%hf_a, %hf_a};");
        } else if (bytes > 0) {
          line("@%hf_bad mov.b", 8 * bytes, ' ', result, ", 0;");
        }
      });
    }
    access.guard = Operand{.text = "%hf_good"};
    body_.emplace_back(std::move(access));
  }

  /// An asynchronous copy reads as many bytes as its fourth operand says, and fills up with zeros.
  void add_copy(Instruction copy, const Site& site) {
    const Operand size = copy.operands.back();
    if (size.form == Operand::Form::name && size_of_register(size.text) == 0) {
      line("selp.u32 %hf_size, ",
           size.negated ? cat(site.bytes, ", 0, ") : cat("0, ", site.bytes, ", "), size.text, ';');
    } else {
      line("mov.u32 %hf_size, ", size.text, ';');
    }
    line("cvt.u64.u32 %hf_wide, %hf_size;");
    judge(site, copy.operands[1], "%hf_wide");
    line("setp.eq.or.u32 %hf_good, %hf_size, 0, %hf_good;");
    note(site, copy.guard);
    line("@%hf_bad mov.u32 %hf_size, 0; @%hf_bad ", load_from_table("%hf_at", Table::fault));
    copy.operands.resize(3);
    copy.operands[1].parts = {{.text = "%hf_at"}};
    copy.operands.push_back({.text = "%hf_size"});
    body_.emplace_back(std::move(copy));
  }

  void add(const Instruction& original, const Site* site) {
    Instruction instruction = original;
    const std::string_view root = original.root();
    for (Operand& operand : instruction.operands) take_from_table(operand);
    if (const auto at = instruction.find(".const");
        sites_.moves_constants && at != std::string::npos)
      instruction.opcode.replace(at, 6, ".global");
    if (site != nullptr)
      return root == "cp" ? add_copy(std::move(instruction), *site)
                          : add_access(std::move(instruction), *site);
    if (const Operand* callee = root == "call" ? callee_in(original) : nullptr;
        callee != nullptr && takers_.contains(callee->text))
      return pass_table(std::move(instruction));
    if (counts_ && root == "bra" && passed_labels_.contains(original.operands.at(0).text))
      line("setp.gt.u32 %hf_p, %hf_count, ", most_bad_accesses, "; @%hf_p bra ", exit_label, ';');
    if (!own_.empty() && (root == "ret" || root == "exit"))
      instruction = {original.guard, "bra", {{.text = root == "ret" ? return_label : exit_label}}};
    body_.emplace_back(std::move(instruction));
  }

  const Function& function_;
  const Sites& sites_;
  const std::set<std::string_view>& takers_;
  std::map<std::size_t, const Site*> own_;  // by statement
  bool counts_ = false;
  std::set<std::string_view> passed_labels_;
  struct Declared {
    std::size_t bytes;
    std::optional<std::uint64_t> members;  // of a family
  };
  std::vector<std::map<std::string, Declared, std::less<>>> sizes_{1};  // in each open scope
  std::vector<Statement> body_;
};

/// The kernel, the functions that have a site or name a variable, and those that call such.
std::set<std::string_view> takers_of_table(std::span<const Symbol* const> reached,
                                           const Sites& sites) {
  std::set<std::string_view> takers{reached[0]->name};
  for (const Site& site : sites.all) takers.insert(site.function->name);
  const auto needs_it = [&](const Symbol* used) {
    return takers.contains(used->name) || std::ranges::count(sites.variables, used) > 0;
  };
  for (std::size_t known = 0; std::exchange(known, takers.size()) < takers.size();) {
    for (const Symbol* symbol : reached) {
      if (symbol->function != nullptr && std::ranges::any_of(symbol->uses, needs_it))
        takers.insert(symbol->name);
    }
  }
  return takers;
}

}  // namespace

Module with_guards(const Module& module, std::span<const Symbol* const> reached, const Sites& sites,
                   std::size_t most_registers) {
  const std::set<std::string_view> takers = takers_of_table(reached, sites);
  std::map<std::string_view, const Symbol*> needed;
  for (const Symbol* symbol : reached) needed[symbol->name] = symbol;
  for (const Symbol* variable : sites.variables) needed.erase(variable->name);
  Module copy;
  for (const Item& item : module.items) {
    if (const auto* declaration = std::get_if<Declaration>(&item)) {
      Declaration kept = *declaration;
      std::erase_if(kept.variables,
                    [&](const Variable& one) { return !needed.contains(one.name); });
      if (sites.moves_constants && kept.space == ".const") kept.space = ".global";
      if (!kept.variables.empty()) copy.items.emplace_back(std::move(kept));
    }
    const auto* stated = std::get_if<Function>(&item);
    if (stated == nullptr || !needed.contains(stated->name)) continue;
    const Function& source = stated->body ? *needed[stated->name]->function : *stated;
    Function function = source;
    if (source.body) function.body = FunctionGuard(source, sites, takers).run();
    if (takers.contains(function.name)) {
      if (!function.parameters) function.parameters.emplace();
      function.parameters->push_back(table_declaration(sites, table_name));
    }
    if (function.is_kernel) limit_registers(function, most_registers);
    copy.items.emplace_back(std::move(function));
  }
  return copy;
}

}  // namespace holdfast::detail::ptx
