#include "order/loops.hpp"

#include <algorithm>

#include "ir/describe.hpp"
#include "order/accesses.hpp"

namespace holdfast::detail::order {
namespace {

bool may_write(const Recording& recording, Id id, const Access& flag) {
  const Node& node = recording.nodes[id];
  const auto writes_it = [&](const View& view) {
    return view.use == Use::writes && access_of(recording, view).overlaps(flag);
  };
  if (node.effects && node.effects->writes_elsewhere && node.declared.empty()) return true;
  if (std::ranges::any_of(node.declared, writes_it) ||
      std::ranges::any_of(node.reached, writes_it, &ir::Reached::view))
    return true;
  bool is_stored = false;
  for (std::size_t i = 0; node.effects && i < node.effects->stores.size(); ++i) {
    if (node.effects->stores[i] == analysis::MemoryEffects::Stores::never) continue;
    ir::for_each<View>({node.operation->operands[i]},
                       [&](const View& view) { is_stored = is_stored || writes_it(view); });
  }
  std::vector<Access> accesses;
  add_own_accesses(recording, id, accesses);
  // Where the code is known, only its variables are left to ask about.
  return is_stored || std::ranges::any_of(accesses, [&](const Access& access) {
           return access.writes &&
                  (node.effects ? access.buffer == none && access.overlaps(flag)
                                : access.space == Access::anything || access.overlaps(flag));
         });
}

bool is_written_inside(const Recording& recording, Id node, const Access& flag,
                       const ir::State* state) {
  if (state != nullptr && !ir::is_enabled(recording, *state, node)) return false;
  return may_write(recording, node, flag) ||
         std::ranges::any_of(recording.operation(node).bodies, [&](const ir::Body& body) {
           return std::ranges::any_of(recording.scopes[body.scope].sequence, [&](Id inner) {
             return is_written_inside(recording, inner, flag, state);
           });
         });
}

}  // namespace

std::vector<Id> loops_with_flags(const Recording& recording) {
  std::vector<Id> loops;
  for (Id node = 0; node < recording.nodes.size(); ++node) {
    if (std::ranges::any_of(recording.operation(node).bodies, &ir::Body::ends_by_flag))
      loops.push_back(node);
  }
  return loops;
}

void refuse_if_endless(const Recording& recording, Id loop, const ir::State* state) {
  const Operation& operation = recording.operation(loop);
  if ((state != nullptr && !ir::is_enabled(recording, *state, loop)) ||
      is_written_inside(recording, loop, access_of(recording, operation.view(0)), state))
    return;
  core::fail(
      operation.where,
      "while_loop: ", state != nullptr ? "no node of its body that is on" : "its body never",
      " writes its flag, ", brief(recording, operation.view(0)),
      ", so once entered it could not end; ",
      state != nullptr
          ? "turn one on, or the loop off"
          : "write the flag in the body or, if other work does, add .writes(flag) to the loop");
}

}  // namespace holdfast::detail::order
