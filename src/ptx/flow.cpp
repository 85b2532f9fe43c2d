#include "ptx/flow.hpp"

#include <algorithm>
#include <unordered_map>

namespace holdfast::detail::ptx {
namespace {

bool is_branch(const Instruction& instruction) {
  return instruction.root() == "bra" || instruction.root() == "brx";
}

bool ends_block(const Statement& statement) {
  const auto* instruction = std::get_if<Instruction>(&statement);
  return instruction != nullptr && (is_branch(*instruction) || instruction->root() == "ret" ||
                                    instruction->root() == "exit" || instruction->root() == "trap");
}

Flow cut_into_blocks(const std::vector<Statement>& body) {
  Flow flow(1);
  for (std::size_t i = 0; i < body.size(); ++i) {
    if (i > 0 && (std::holds_alternative<Label>(body[i]) || ends_block(body[i - 1]))) {
      flow.push_back({i});
    }
    flow.back().end = i + 1;
  }
  return flow;
}

/// The labels in sight while a body is walked. Inline assembly repeats a label in many scopes.
class Labels {
 public:
  Labels(const std::vector<Statement>& body, const Flow& flow) {
    std::vector<std::size_t> open{0};
    for (std::size_t block = 0; block < flow.size(); ++block) {
      for (std::size_t i = flow[block].begin; i < flow[block].end; ++i) {
        if (const auto* label = std::get_if<Label>(&body[i])) {
          scopes_[open.back()].emplace_back(label->name, block);
        } else if (std::holds_alternative<ScopeStart>(body[i])) {
          open.push_back(scopes_.size());
          scopes_.emplace_back();
        } else if (std::holds_alternative<ScopeEnd>(body[i])) {
          open.pop_back();
        }
      }
    }
    enter();
  }

  void enter() {
    open_.push_back(entered_++);
    for (const auto& [name, block] : scopes_[open_.back()]) in_sight_[name].push_back(block);
  }

  void leave() {
    for (const auto& [name, block] : scopes_[open_.back()]) in_sight_[name].pop_back();
    open_.pop_back();
  }

  std::optional<std::size_t> block_of(std::string_view name) {
    const std::vector<std::size_t>& blocks = in_sight_[name];
    return blocks.empty() ? std::nullopt : std::optional(blocks.back());
  }

 private:
  std::vector<std::vector<std::pair<std::string_view, std::size_t>>> scopes_{1};
  std::vector<std::size_t> open_;
  std::size_t entered_ = 0;
  std::unordered_map<std::string_view, std::vector<std::size_t>> in_sight_;
};

/// Adds the blocks that a branch may go to. False if one is unknown.
bool add_targets(const Instruction& branch, const std::vector<Statement>& body, const Flow& flow,
                 Labels& labels, std::vector<std::size_t>& targets) {
  const auto block =
      branch.operands.empty() ? std::nullopt : labels.block_of(branch.operands.back().text);
  if (!block) return false;
  if (branch.root() == "bra") {
    targets.push_back(*block);
    return true;
  }
  const std::size_t after_label = flow[*block].begin + 1;
  const auto* list =
      after_label < body.size() ? std::get_if<Directive>(&body[after_label]) : nullptr;
  return list != nullptr && list->name == ".branchtargets" &&
         std::ranges::all_of(list->arguments.names, [&](const std::string& name) {
           const auto target = labels.block_of(name);
           if (target) targets.push_back(*target);
           return target.has_value();
         });
}

}  // namespace

std::optional<Flow> flow_of(const std::vector<Statement>& body) {
  Flow flow = cut_into_blocks(body);
  Labels labels(body, flow);
  for (std::size_t index = 0; index < flow.size(); ++index) {
    Block& block = flow[index];
    bool falls_through = index + 1 < flow.size();
    for (std::size_t i = block.begin; i < block.end; ++i) {
      if (std::holds_alternative<Opaque>(body[i])) return std::nullopt;
      if (std::holds_alternative<ScopeStart>(body[i])) labels.enter();
      if (std::holds_alternative<ScopeEnd>(body[i])) labels.leave();
      if (!ends_block(body[i])) continue;
      const auto& last = std::get<Instruction>(body[i]);
      falls_through = falls_through && last.guard.has_value();
      if (is_branch(last) && !add_targets(last, body, flow, labels, block.successors)) {
        return std::nullopt;
      }
    }
    if (falls_through) block.successors.push_back(index + 1);
  }
  return flow;
}

// The compiler also jumps backwards just to share code, so look for a real cycle: take away blocks
// that nothing leads to, and see whether any is left.
bool has_loop(const Flow& flow) {
  std::vector<std::size_t> ways_in(flow.size());
  for (const Block& block : flow) {
    for (const std::size_t next : block.successors) ++ways_in[next];
  }
  std::vector<std::size_t> taken;
  for (std::size_t block = 0; block < flow.size(); ++block) {
    if (ways_in[block] == 0) taken.push_back(block);
  }
  for (std::size_t i = 0; i < taken.size(); ++i) {
    for (const std::size_t next : flow[taken[i]].successors) {
      if (--ways_in[next] == 0) taken.push_back(next);
    }
  }
  return taken.size() < flow.size();
}

}  // namespace holdfast::detail::ptx
