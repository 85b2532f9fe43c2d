#include "import/import.hpp"

#include <algorithm>
#include <bit>

#include "code/bytes.hpp"
#include "import/operations.hpp"
#include "import/strands.hpp"
#include "order/build.hpp"
#include "order/races.hpp"

namespace holdfast::detail::import {
namespace {

void keep_in_place(ir::Node& node, std::string_view why) {
  ir::Operation changed = *node.operation;
  if (changed.stays.empty()) changed.stays = why;
  node.operation = std::make_shared<const ir::Operation>(std::move(changed));
}

/// The optimiser takes two nodes that use the same bytes to be in order. Branches that only seem to
/// share some are not.
void leave_rivals_alone(ir::Recording& recording, Where where) {
  const ir::Plan plan = order::build(recording, where);
  const ir::Schedule& steps = plan.schedules[0];
  std::vector<bool> are_shared(recording.buffers.size());
  for (const auto& [first, second] : order::find_races(*plan.recording, steps)) {
    for (const Id step : {first, second})
      ir::for_each<ir::View>(recording.operation(steps[step].members[0]).operands,
                             [&](const ir::View& view) { are_shared[view.buffer] = true; });
  }
  for (ir::Node& node : recording.nodes) {
    bool shares = false;
    ir::for_each<ir::View>(node.operation->operands, [&](const ir::View& view) {
      shares = shares || are_shared[view.buffer];
    });
    if (shares) keep_in_place(node, "nodes on two branches may use its memory at once");
  }
}

class Importer {
 public:
  Importer(const RawGraph& raw, std::span<const TiedMemory> ties, code::Architecture gpu,
           Where where)
      : raw_(raw),
        where_(where),
        areas_(raw, ties, where),
        finder_(areas_, gpu, where),
        uses_(raw.nodes.size()),
        successors_(raw.nodes.size()) {
    for (const TiedMemory& tie : ties) kept_.push_back(tie.memory.handle.origin);
    kept_.push_back(raw.owner);
  }

  ir::Recording run() && {
    recorder_.require_room(raw_.nodes.size(), where_);
    for (Id node = 0; node < raw_.nodes.size(); ++node) note(node);
    for (KernelUse& use : uses_) {
      for (Pointer& pointer : use.pointers) find_rivals(pointer);
    }
    if (!raw_.problem.empty()) return as_one_node(raw_.problem);
    if (areas_.has_scratch() && may_hide_addresses())
      return as_one_node(
          "it allocates memory, and may keep that address where Holdfast cannot follow it");
    if (can_move_temporaries()) areas_.move_temporaries();
    areas_.add_buffers(recorder_);
    std::vector<ir::Scope::Strand> strands;
    for (const Strand& strand : strands_of(raw_)) {
      since_signal_.clear();
      for (std::size_t i = 0; i < strand.nodes.size(); ++i) add(strand.nodes, i);
      strands.push_back({recorder_.recording().nodes.size(), strand.after});
    }
    ir::Recording recording = finish();
    if (strands.size() > 1 && strands.back().end > 0) {
      recording.scopes[0].strands = std::move(strands);
      leave_rivals_alone(recording, where_);
    }
    return recording;
  }

 private:
  void note(Id node) {
    for (const Id earlier : raw_.nodes[node].after) ++successors_[earlier];
    note_uses(raw_.nodes[node], areas_, where_);
    const auto* kernel = std::get_if<RawKernel>(&raw_.nodes[node].is);
    if (kernel == nullptr) return;
    for (const Pointer& pointer : (uses_[node] = finder_.find(*kernel)).pointers) {
      if (pointer.area->has(pointer.value)) pointer.area->pointers.insert(pointer.value);
      if (!pointer.reach) continue;
      auto& [begin, end] =
          reaches_.try_emplace({pointer.area, pointer.value}, *pointer.reach).first->second;
      std::tie(begin, end) =
          std::pair(std::min(begin, pointer.reach->first), std::max(end, pointer.reach->second));
    }
  }

  /// Allocations often follow one another with no gap, so a pointer to one is also another's end.
  void find_rivals(Pointer& pointer) {
    if (!pointer.may_stray) return;
    std::ranges::copy(areas_.siblings_of(*pointer.area), std::back_inserter(pointer.rivals));
    if (Area* const before = areas_.known_at(pointer.value - 1);
        pointer.may_go_back && before != nullptr && before != pointer.area)
      pointer.rivals.push_back(before);
    std::erase_if(pointer.rivals,
                  [](const Area* rival) { return !rival->is_used && !rival->imported.is_tied; });
    for (Area* const rival : pointer.rivals) {
      if (!pointer.area->imported.is_tied)
        rival->imported.stays =
            "a kernel with an unknown index may reach it from the memory beside it; tie that "
            "memory too";
    }
  }

  /// Scratch has other addresses than the memory that it stands for, so none of those may be
  /// hidden.
  bool may_hide_addresses() {
    const auto calls_host = [](const RawNode& node) {
      return std::holds_alternative<RawHostCall>(node.is);
    };
    return std::ranges::any_of(uses_, &KernelUse::follows_loaded_pointers) ||
           std::ranges::any_of(raw_.nodes, calls_host) ||
           std::ranges::any_of(raw_.nodes,
                               [&](const RawNode& node) { return uploads_short_lived(node); });
  }

  /// Whether it copies such an address from the host, as in a table of pointers for a batch.
  bool uploads_short_lived(const RawNode& node) {
    const auto* copy = std::get_if<RawCopy>(&node.is);
    const Area* const from = copy != nullptr ? areas_.known_at(copy->from) : nullptr;
    if (from == nullptr || from->buffer.space != Space::host) return false;
    const std::string_view bytes(std::bit_cast<const char*>(copy->from),
                                 std::min(copy->rectangle.width, from->end - copy->from));
    for (std::size_t at = 0; at < bytes.size(); at += sizeof(Address)) {
      const Area* const area = areas_.known_at(code::field_at<Address>(bytes, at));
      if (area != nullptr && (area->is_scratch() || area->lifetime == Lifetime::inside))
        return true;
    }
    return false;
  }

  /// A framework may have allocated more than was seen, so each access must be proved inside one.
  bool can_move_temporaries() {
    bool has_any = false;
    for (const KernelUse& use : uses_) {
      for (const Pointer& pointer : use.pointers) {
        if (pointer.area->lifetime == Lifetime::longer) continue;
        if (!pointer.reach) return false;
        has_any = true;
      }
    }
    return has_any && !areas_.uses_unknown_lifetime() && !may_hide_addresses();
  }

  ir::Recording as_one_node(const std::string& problem) {
    ir::Operation whole{ir::WholeGraph{problem, raw_.instantiate()}};
    areas_.keep_all_addresses();
    areas_.add_buffers(recorder_);
    for (Id id = 0; id < recorder_.recording().buffers.size(); ++id) {
      const bool is_const = recorder_.recording().buffers[id].read_only;
      whole.operands.emplace_back(
          recorder_.recording().whole(id, is_const ? ir::Use::reads : ir::Use::writes));
    }
    for (const RawNode& node : raw_.nodes) {
      if (const auto* kernel = std::get_if<RawKernel>(&node.is)) kept_.push_back(kernel->kernel);
    }
    append(std::move(whole));
    return finish();
  }

  /// A few bytes, or one warp's, that go to the host may be a flag which says that the rest is
  /// done.
  [[nodiscard]] bool may_signal(const ir::Operation& operation) {
    constexpr std::size_t most_bytes = 64, most_threads = 32;
    const auto launch = operation.means<ir::Launch>();
    const bool is_lone = launch && ir::Geometry::volume(launch->shape.constant.grid) *
                                           ir::Geometry::volume(launch->shape.constant.block) <=
                                       most_threads;
    bool may = false;
    ir::for_each<ir::View>(operation.operands, [&](const ir::View& view) {
      may = may || (view.use == ir::Use::writes && (is_lone || view.bytes <= most_bytes) &&
                    recorder_.recording().buffers[view.buffer].space == Space::host);
    });
    return may;
  }

  Id append(ir::Operation operation) {
    operation.where = where_;
    operation.is_imported = true;
    const bool signals = operation.may_signal = may_signal(operation);
    const Id added = recorder_.append(std::move(operation));
    if (signals) recorder_.order_after(added, std::exchange(since_signal_, {}), where_);
    since_signal_.push_back(added);
    return added;
  }

  /// Only in a chain can the edge be kept as it is, since it implies no other. Elsewhere it waits
  /// for all of the earlier node.
  [[nodiscard]] bool has_own_edge(std::span<const Id> strand, std::size_t i) const {
    const auto* kernel =
        i > 0 && i < strand.size() ? std::get_if<RawKernel>(&raw_.nodes[strand[i]].is) : nullptr;
    return kernel != nullptr && kernel->extras.edge && successors_[strand[i - 1]] == 1 &&
           std::holds_alternative<RawKernel>(raw_.nodes[strand[i - 1]].is);
  }

  void add(std::span<const Id> strand, std::size_t i) {
    const RawNode& node = raw_.nodes[strand[i]];
    for (ir::Operation& operation : operations_for(node, areas_)) append(std::move(operation));
    const auto* kernel = std::get_if<RawKernel>(&node.is);
    if (kernel == nullptr) return;
    ir::Operation operation = operation_for(*kernel, uses_[strand[i]], reaches_, finder_);
    if (!kernel->extras.attributes.empty() || has_own_edge(strand, i) ||
        has_own_edge(strand, i + 1)) {
      std::get<ir::KernelLaunch>(operation.kind).extras = std::make_shared<const ir::LaunchExtras>(
          ir::LaunchExtras{kernel->extras.attributes,
                           has_own_edge(strand, i) ? kernel->extras.edge : std::nullopt});
      operation.stays = "it has launch attributes, or a programmatic edge of its own";
    }
    std::vector<ir::View> reached;
    for (const Pointer& pointer : uses_[strand[i]].pointers) {
      for (const Area* area : pointer.rivals) {
        if (!area->is_written && !pointer.writes) continue;
        reached.push_back(view_of(*area, area->begin, area->end, pointer.writes));
        // A declaration would be taken to speak for those too.
        if (uses_[strand[i]].follows_loaded_pointers || area->imported.may_be_variable)
          operation.stays = ir::may_reach_neighbour;
      }
    }
    const Id added = append(std::move(operation));
    if (!reached.empty()) also_reached_.emplace_back(added, std::move(reached));
    if (kernel->priority != 0) recorder_.set_priority(added, kernel->priority);
  }

  /// Any node will do to keep them: each graph that has one has all.
  ir::Recording finish() {
    if (recorder_.recording().nodes.empty()) append({ir::Marker{"join"}});
    recorder_.keep(0, std::make_shared<const std::vector<Owner>>(std::move(kept_)));
    ir::Recording recording = std::move(recorder_).take();
    // These add to what the code shows, where a user's declarations would replace it.
    for (auto& [node, views] : also_reached_) recording.nodes[node].declared = std::move(views);
    return recording;
  }

  const RawGraph& raw_;
  Where where_;
  record::Recorder recorder_{Order::inferred};
  Areas areas_;
  PointerFinder finder_;
  std::vector<KernelUse> uses_;  // for each node
  std::vector<Id> successors_;   // likewise, their number
  Reaches reaches_;
  std::vector<Id> since_signal_;  // in the strand at hand, that one included
  std::vector<std::pair<Id, std::vector<ir::View>>> also_reached_;
  std::vector<Owner> kept_;
};

}  // namespace

ir::Recording recording_of(const RawGraph& raw, std::span<const TiedMemory> ties,
                           code::Architecture gpu, Where where) {
  return Importer(raw, ties, gpu, where).run();
}

}  // namespace holdfast::detail::import
