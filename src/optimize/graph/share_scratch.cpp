// Two scratch buffers may share storage if every step that uses one comes before every step that
// uses the other. No edge is ever added to make that so.
#include <algorithm>

#include "optimize/passes.hpp"
#include "order/accesses.hpp"
#include "order/reachability.hpp"

namespace holdfast::detail::optimize {
namespace {

constexpr std::size_t most_ends = 16;
constexpr std::size_t most_homes_tried = 32;
constexpr std::size_t most_edges_searched = 256;

/// For each buffer, whether its address may be kept where a node that does not name it finds it.
std::vector<bool> find_escapes(const ir::Recording& recording, code::Architecture gpu) {
  std::vector<bool> escapes(recording.buffers.size());
  const auto mark = [&](const ir::View& view) { escapes[view.buffer] = true; };
  for (const ir::Node& node : recording.nodes) {
    const ir::Operation& operation = *node.operation;
    std::ranges::for_each(node.declared, mark);
    const auto launch = operation.means<ir::Launch>();
    for (std::size_t i = 0; i < operation.operands.size(); ++i) {
      const ir::Operand& operand = operation.operands[i];
      if (const auto* derived = std::get_if<ir::DerivedPointer>(&operand))
        ir::for_each<ir::View>((*derived)->operands, mark);
      const auto* view = std::get_if<ir::View>(&operand);
      if (view == nullptr || !operation.runs_users_code() ||
          recording.buffers[view->buffer].storage != ir::Storage::scratch) {
        continue;
      }
      const analysis::KernelSummary* kernel =
          launch ? code::summary_of(launch->kernel, gpu) : nullptr;
      const std::size_t own = kernel != nullptr ? launch->kernel.source_of(i) : i;
      if (kernel == nullptr || own >= kernel->parameters.size() ||
          kernel->parameters[own].may_escape)
        mark(*view);
    }
  }
  return escapes;
}

struct Life {
  Id buffer = ir::none;
  std::vector<Id> users{};  // top-level steps, ascending; a body counts as its branch or loop
};

std::vector<Life> lives_of_scratch(const Plan& plan, code::Architecture gpu) {
  const ir::Recording& recording = *plan.recording;
  std::vector<Life> lives(recording.buffers.size());
  std::vector<ir::Access> accesses;
  for (Id step = 0; step < plan.schedules[0].size(); ++step) {
    accesses.clear();
    for (const Id node : plan.schedules[0][step].members)
      order::add_accesses(recording, node, accesses);
    for (const ir::Access& access : accesses) {
      if (access.buffer == ir::none ||
          recording.buffers[access.buffer].storage != ir::Storage::scratch)
        continue;
      Life& life = lives[access.buffer];
      life.buffer = access.buffer;
      if (life.users.empty() || life.users.back() != step) life.users.push_back(step);
    }
  }
  const std::vector<bool> escapes = find_escapes(recording, gpu);
  std::erase_if(lives, [&](const Life& life) {
    return life.users.empty() || escapes[life.buffer] || plan.homes[life.buffer] == ir::none;
  });
  std::ranges::stable_sort(lives, {}, [](const Life& life) { return life.users.front(); });
  return lives;
}

struct Home {
  Id buffer;
  std::size_t bytes;
  std::vector<Id> last_users;  // of its latest tenant
};

}  // namespace

Plan share_scratch(Plan plan, code::Architecture gpu) {
  const ir::Recording& recording = *plan.recording;
  if (std::ranges::count(recording.buffers, ir::Storage::scratch, &ir::Buffer::storage) < 2)
    return plan;

  order::Reachability order(plan.schedules[0]);
  const auto reaches = [&](Id from, Id to) { return order.reaches(from, to, most_edges_searched); };
  std::vector<Home> homes;  // the most recently used last
  std::size_t sharing = 0;
  for (const Life& life : lives_of_scratch(plan, gpu)) {
    std::vector<Id> first = life.users;
    std::vector<Id> last = life.users;
    std::erase_if(first, [&](Id user) { return reaches(life.users.front(), user); });
    std::erase_if(last, [&](Id user) { return reaches(user, life.users.back()); });
    if (first.size() > most_ends || last.size() > most_ends) continue;

    const std::size_t bytes = recording.buffers[life.buffer].bytes;
    const auto is_free = [&](const Home& home) {
      return std::ranges::all_of(home.last_users, [&](Id before) {
        return std::ranges::all_of(first, [&](Id after) { return reaches(before, after); });
      });
    };
    const auto misfit = [&](const Home& home) {
      return std::max(home.bytes, bytes) - std::min(home.bytes, bytes);
    };
    auto best = homes.end();
    for (auto home = homes.begin(); home != homes.end(); ++home) {
      if ((best == homes.end() || misfit(*home) < misfit(*best)) && is_free(*home)) best = home;
    }
    Home taken{life.buffer, bytes, std::move(last)};
    if (best != homes.end()) {
      taken.buffer = plan.homes[life.buffer] = best->buffer;
      taken.bytes = std::max(bytes, best->bytes);
      homes.erase(best);
      ++sharing;
    }
    homes.push_back(std::move(taken));
    if (homes.size() > most_homes_tried) homes.erase(homes.begin());
  }
  plan.notes.push_back(core::cat("share scratch: ", core::counted(sharing, "buffer"),
                                 " moved into storage that is free by then"));
  return plan;
}

}  // namespace holdfast::detail::optimize
