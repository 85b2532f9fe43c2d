#include "ptx/late_wait.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "ptx/spelling.hpp"

namespace holdfast::detail::ptx {
namespace {

// For each thread. Each byte stays in a register until after the wait.
constexpr std::size_t most_bytes_early = 128;

class WaitSinker {
  using Kind = Operation::Kind;

 public:
  WaitSinker(const Listing& listing, const Origins& origins, const std::vector<bool>& are_settled)
      : listing_(listing),
        operations_(listing.operations),
        origins_(origins),
        are_settled_(are_settled),
        are_targets_(branch_targets(listing)),
        are_early_(operations_.size()) {}

  /// Goes along the way that every thread takes, unless it ends. Returns whether it found a load.
  bool choose_early_operations() {
    std::vector<bool> are_read(listing_.register_bytes.size());  // by what stays behind the wait
    std::vector<bool> are_set(are_read.size());
    const auto is_ready = [&](const Input& input) {
      return input.from == Input::constant || !are_set[input.from];
    };
    const auto is_free = [&](Register one) { return !are_read[one] && !are_set[one]; };
    std::size_t bytes = 0;
    bool has_passed_any = false;
    for (std::size_t i = 0; i < operations_.size() && !are_targets_[i]; ++i) {
      const Operation& operation = operations_[i];
      if (operation.kind == Kind::branches || operation.kind == Kind::ends) {
        if (has_passed_any || !is_guarded_exit(operation)) break;
        are_early_[i] = true;
        continue;
      }
      const bool loads = is_settled_load(operation) && bytes + operation.bytes <= most_bytes_early;
      are_early_[i] = (loads || is_pure(listing_, operation)) &&
                      std::ranges::all_of(operation.inputs, is_ready) &&
                      is_ready(operation.guard.value_or(Input{})) &&
                      std::ranges::all_of(operation.results, is_free);
      if (are_early_[i]) {
        bytes += loads ? operation.bytes : 0;
        continue;
      }
      has_passed_any = true;
      for (const Register result : operation.results) are_set[result] = true;
      for (const Input& input : operation.inputs) {
        if (input.from != Input::constant) are_read[input.from] = true;
      }
      if (operation.guard) are_read[operation.guard->from] = true;
    }
    return bytes > 0;
  }

  [[nodiscard]] Function written(bool releases) const {
    Function kernel = *listing_.kernel;
    std::vector<Statement>& body = *kernel.body;
    std::erase_if(body, [](const Statement& statement) {
      const auto* declaration = std::get_if<Declaration>(&statement);
      return declaration == nullptr || declaration->space == ".reg";
    });
    for (Register one = 0; one < listing_.register_bytes.size(); ++one) {
      if (listing_.is_declared(one))
        body.emplace_back(register_declaration(listing_.register_bytes[one], name_of(one)));
    }
    const Instruction wait{.opcode = "griddepcontrol.wait"};
    const Instruction end{.opcode = "ret"};
    if (releases) body.emplace_back(Instruction{.opcode = "griddepcontrol.launch_dependents"});
    for (std::size_t i = 0; i < operations_.size(); ++i) {
      if (are_early_[i]) add(body, i);
    }
    body.emplace_back(wait);
    for (std::size_t i = 0; i + 1 < operations_.size(); ++i) {
      if (!are_early_[i]) add(body, i);
    }
    // A thread that ends early waits too, or the kernel might end before its predecessor.
    body.insert(body.end(),
                {Label{label_of(operations_.size() - 1)}, end, Label{early_exit}, wait, end});
    return kernel;
  }

 private:
  static constexpr const char* early_exit = "$hf_exit";

  static std::string label_of(std::size_t operation) { return core::cat("$hf_at", operation); }
  [[nodiscard]] std::string name_of(Register one) const {
    return listing_.is_declared(one) ? core::cat("%hf_r", one) : "";
  }

  [[nodiscard]] bool is_guarded_exit(const Operation& operation) const {
    const Operation& target = operations_[operation.target];
    return operation.guard &&
           (operation.kind == Kind::ends || (target.kind == Kind::ends && !target.guard));
  }

  [[nodiscard]] bool is_settled_load(const Operation& operation) const {
    const auto argument = origins_.argument_of(operation);
    return argument && are_settled_[*argument] && !operation.writes;
  }

  void add(std::vector<Statement>& body, std::size_t i) const {
    const Operation& operation = operations_[i];
    if (are_targets_[i]) body.emplace_back(Label{label_of(i)});
    for (std::size_t at = i > 0 ? operations_[i - 1].statement : 0; at < operation.statement;
         ++at) {
      const auto* directive = std::get_if<Directive>(&(*listing_.kernel->body)[at]);
      if (directive != nullptr && directive->name == ".pragma") body.emplace_back(*directive);
    }
    const Naming naming = [&](Register one) { return name_of(one); };
    Instruction instruction = respelled(listing_, operation, naming, naming);
    if (operation.kind == Kind::branches || (operation.kind == Kind::ends && are_early_[i])) {
      instruction.opcode = "bra";
      instruction.operands = {{.text = are_early_[i] ? early_exit : label_of(operation.target)}};
    }
    // The assembler may move a read-only load either way past the wait.
    if (operation.kind == Kind::accesses && (are_early_[i] || !is_settled_load(operation)))
      drop_read_only_mark(instruction);
    body.emplace_back(std::move(instruction));
  }

  const Listing& listing_;
  const std::vector<Operation>& operations_;
  const Origins& origins_;
  const std::vector<bool>& are_settled_;
  std::vector<bool> are_targets_;
  std::vector<bool> are_early_;
};

}  // namespace

std::optional<Function> with_late_wait(const Listing& listing, const Origins& origins,
                                       const std::vector<bool>& are_settled, bool releases) {
  WaitSinker sinker(listing, origins, are_settled);
  if (!sinker.choose_early_operations()) return std::nullopt;
  return sinker.written(releases);
}

}  // namespace holdfast::detail::ptx
