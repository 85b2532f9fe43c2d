#include "check/effects.hpp"

#include <gsl/narrow>

#include <algorithm>
#include <cstring>
#include <set>

#include "check/reach.hpp"
#include "ir/describe.hpp"
#include "order/accesses.hpp"

namespace holdfast::detail::check {
namespace {

using Stores = analysis::MemoryEffects::Stores;

class EffectFinder {
 public:
  EffectFinder(ir::Recording& recording, code::Architecture gpu)
      : recording_(recording),
        modules_(gpu),
        checks_(recording, modules_, {}, Aim::findings),
        reaches_(recording, modules_, checks_) {
    for (Id id = 0; id < recording.buffers.size(); ++id) {
      if (recording.buffers[id].storage != ir::Storage::memory) continue;
      const ir::Access whole = whole_of(recording, id);
      allocations_.try_emplace({whole.begin, whole.end}, id);
      longest_allocation_ = std::max(longest_allocation_, whole.end - whole.begin);
    }
  }

  void run() && {
    std::vector<std::pair<Id, const LaunchChecks::Case*>> declaring;
    for (Id node = 0; node < recording_.nodes.size(); ++node) {
      const ir::Operation& operation = recording_.operation(node);
      const auto launch = operation.means<ir::Launch>();
      const auto& effects = recording_.nodes[node].effects =
          launch ? effects_of(*launch, operation) : nullptr;
      if (operation.runs_users_code() &&
          (!effects || effects->reads_elsewhere || effects->writes_elsewhere))
        follow_values(node);
      if (!effects) continue;
      add_stores_through_const(node);
      for (const Overreach& overreach : reaches_.of(node, *launch)) add(node, overreach);
      if (!recording_.nodes[node].declared.empty())
        declaring.emplace_back(node, checks_.add(node, *launch).shared);
    }
    checks_.run_all();
    for (const auto& [node, known] : declaring)
      test_declarations(node, known != nullptr ? &known->second : nullptr);
  }

 private:
  std::shared_ptr<const analysis::MemoryEffects> effects_of(const ir::Launch& launch,
                                                            const ir::Operation& operation) {
    const code::Kernel& kernel = launch.kernel;
    std::string sorts;
    for (std::size_t i = 0; i < kernel.parameters.size(); ++i)
      sorts += order::is_known_address(recording_, operation.operands[i]) ? 'a' : '-';
    const auto [known, fresh] = effects_.try_emplace({&kernel, sorts});
    if (!fresh || !has_ptx(kernel)) return known->second;
    std::vector<bool> are_addresses;
    for (const char sort : sorts) are_addresses.push_back(sort == 'a');
    return known->second = kernel.code->derived(
               core::cat("effects ", kernel.key(), ' ', modules_.gpu(), ' ', sorts), [&] {
                 return std::make_shared<const analysis::MemoryEffects>(analysis::memory_effects(
                     *code::lifted(kernel, modules_.gpu()), are_addresses));
               });
  }

  /// A source that does not compile for this GPU may be meant for another.
  [[nodiscard]] bool has_ptx(const code::Kernel& kernel) const try {
    return modules_.problem_with(kernel).empty();
  } catch (const CompileError&) {
    return false;
  }

  /// Bytes of the space that `buffer` is in. Each slice of memory is a buffer of its own.
  ir::View view_of(Id buffer, std::uint64_t begin, std::uint64_t end, bool writes) {
    const ir::Use use = writes ? ir::Use::writes : ir::Use::reads;
    const ir::Access own = access_of(recording_, recording_.whole(buffer));
    if (!recording_.buffers[buffer].origin ||
        (recording_.buffers[buffer].imported && own.begin <= begin && end <= own.end))
      return {buffer, use, begin - own.begin, end - begin};
    const auto [known, fresh] =
        slices_.try_emplace({recording_.buffers[buffer].origin.get(), begin, end},
                            gsl::narrow<Id>(recording_.buffers.size()));
    if (fresh) {
      ir::Buffer slice = recording_.buffers[buffer];
      slice.serial = ir::no_handle;
      slice.imported = nullptr;
      slice.origin_offset = begin - whole_of(recording_, buffer).begin;
      slice.bytes = end - begin;
      recording_.buffers.push_back(std::move(slice));
    }
    return recording_.whole(known->second, use);
  }

  void add_whole(Id node, Id buffer, bool writes) {
    const ir::Access whole = whole_of(recording_, buffer);
    if (whole.end > whole.begin)
      recording_.nodes[node].reached.push_back({view_of(buffer, whole.begin, whole.end, writes)});
  }

  void add(Id node, const Overreach& overreach) {
    const ir::View view = recording_.operation(node).view(overreach.argument);
    const ir::Access whole = whole_of(recording_, view.buffer);
    const analysis::Wide first = access_of(recording_, view).begin;
    const analysis::Wide last = first + (ir::moves(view.window.get()) ? view.window->extent : 0);
    const analysis::Wide begin = std::max<analysis::Wide>(first + overreach.begin, whole.begin);
    const analysis::Wide end = std::min<analysis::Wide>(last + overreach.end, whole.end);
    if (begin >= end) return;
    recording_.nodes[node].reached.push_back(
        {view_of(view.buffer, static_cast<std::uint64_t>(begin), static_cast<std::uint64_t>(end),
                 overreach.writes),
         overreach.is_certain && !view.window, overreach.argument, overreach.begin, overreach.end});
  }

  void add_stores_through_const(Id node) {
    ir::Node& own = recording_.nodes[node];
    for (std::size_t i = 0; i < own.effects->stores.size(); ++i) {
      if (own.effects->stores[i] == Stores::never) continue;
      const ir::Operand& argument = own.operation->operands[i];
      const auto add_write = [&](const ir::View& view) {
        if (view.use != ir::Use::reads || view.bytes == 0) return;
        own.reached.push_back(
            {ir::extent_of(view), own.effects->stores[i] == Stores::plainly &&
                                      std::holds_alternative<ir::View>(argument)});
        own.reached.back().view.use = ir::Use::writes;
      };
      const auto* view = std::get_if<ir::View>(&argument);
      view != nullptr ? add_write(*view) : ir::for_each<ir::View>({argument}, add_write);
    }
  }

  /// Any eight bytes of a value may be an address in memory that the graph names.
  void follow_values(Id node) {
    if (allocations_.empty()) return;
    const auto& effects = recording_.nodes[node].effects;
    std::set<Id> buffers;
    const auto follow = [&](const Value& value) {
      if (!value.type->trivial || value.type->kind == Kind::floating) return;
      for (std::size_t at = 0; at + sizeof(void*) <= value.type->size; ++at) {
        std::uint64_t address = 0;
        std::memcpy(&address, static_cast<const std::byte*>(value.object.get()) + at,
                    sizeof address);
        for (auto one =
                 allocations_.lower_bound({address - std::min(address, longest_allocation_), 0});
             one != allocations_.end() && one->first.first <= address; ++one) {
          if (address < one->first.second) buffers.insert(one->second);
        }
      }
    };
    const std::vector<ir::Operand>& operands = recording_.operation(node).operands;
    ir::for_each<Value>(operands, follow);
    ir::for_each<ir::ParamUse>(
        operands, [&](ir::ParamUse use) { follow(recording_.initial_values[use.param]); });
    for (const Id buffer : buffers) {
      const auto speaks_for_it = [&](const ir::View& view) {
        return access_of(recording_, view).overlaps(whole_of(recording_, buffer));
      };
      if (std::ranges::none_of(recording_.nodes[node].declared, speaks_for_it))
        add_whole(node, buffer, !effects || effects->writes_elsewhere);
    }
  }

  [[nodiscard]] bool declares_write(const ir::Node& node, const ir::View& view) const {
    return std::ranges::any_of(node.declared, [&](const ir::View& declared) {
      return declared.use == ir::Use::writes &&
             access_of(recording_, declared).space == access_of(recording_, view).space;
    });
  }

  /// It is not known which of its buffers a derived argument points into, so nothing is refused.
  void order_derived_stores(Id node, Id argument) {
    ir::Node& own = recording_.nodes[node];
    ir::for_each<ir::View>({own.operation->operands[argument]}, [&](const ir::View& view) {
      if (view.use != ir::Use::declared || declares_write(own, view)) return;
      own.reached.push_back({ir::extent_of(view)});
      own.reached.back().view.use = ir::Use::writes;
    });
  }

  /// A declaration may narrow what an argument touches, but not deny what the code does.
  void test_declarations(Id node, const CheckResult* result) {
    const ir::Node& own = recording_.nodes[node];
    for (Id i = 0; i < own.effects->stores.size(); ++i) {
      const auto* view = std::get_if<ir::View>(&own.operation->operands[i]);
      if (view == nullptr && own.effects->stores[i] != Stores::never) order_derived_stores(node, i);
      if (view == nullptr || view->use != ir::Use::declared) continue;
      bool is_stored = result == nullptr || result->unknowns.may_write[i];
      for (const Mistake& mistake :
           result != nullptr ? std::span(result->mistakes) : std::span<const Mistake>()) {
        if (mistake.argument != i || mistake.kind == Mistake::Kind::misaligned) continue;
        is_stored = is_stored || mistake.writes;
        add_whole(node, view->buffer, mistake.writes);
      }
      if (declares_write(own, *view) || own.effects->stores[i] == Stores::never) continue;
      if (is_stored && own.effects->stores[i] == Stores::plainly) {
        core::fail(own.operation->where,
                   ir::argument_text(own.operation->means<ir::Launch>()->kernel, i), ":\n  ",
                   brief(recording_, *view),
                   " is declared with .reads, but the kernel stores to it; declare what it stores "
                   "with .writes");
      }
      recording_.nodes[node].reached.push_back({ir::extent_of(*view)});
      recording_.nodes[node].reached.back().view.use = ir::Use::writes;
    }
  }

  ir::Recording& recording_;
  Modules modules_;
  LaunchChecks checks_;
  ReachFinder reaches_;
  std::map<std::pair<const code::Kernel*, std::string>,
           std::shared_ptr<const analysis::MemoryEffects>>
      effects_;
  std::map<std::pair<std::uint64_t, std::uint64_t>, Id> allocations_;  // a buffer in each
  std::uint64_t longest_allocation_ = 0;
  std::map<std::tuple<const Origin*, std::uint64_t, std::uint64_t>, Id> slices_;  // that were added
};

}  // namespace

ir::Recording with_effects(ir::Recording recording, code::Architecture gpu) {
  EffectFinder(recording, gpu).run();
  return recording;
}

}  // namespace holdfast::detail::check
