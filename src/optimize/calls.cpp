#include "optimize/calls.hpp"

#include <gsl/narrow>

#include <algorithm>

#include "compile/builtin.hpp"
#include "compile/weld.hpp"
#include "ir/operation.hpp"
#include "ir/values.hpp"
#include "optimize/passes.hpp"
#include "ptx/rounding.hpp"

namespace holdfast::detail::optimize {
namespace {

// Beyond these a launch takes longer than launching it does, and fusing could only cost.
constexpr std::uint64_t most_threads = 1U << 18U;
constexpr std::size_t most_cost = 1500;
constexpr std::size_t most_assigned = 1U << 14U;

constexpr std::int64_t steps_for_a_sample = 1U << 16U;
constexpr std::int64_t steps_for_a_launch = 1U << 24U;

void add_to_key(std::string& key, const auto&... values) {
  // NOLINTNEXTLINE(bugprone-sizeof-expression): some keys hold an address
  (key.append(reinterpret_cast<const char*>(&values), sizeof values), ...);
}

/// With only the values that `slice` uses, if there is one.
std::string key_of(const Call& call, std::string key, const ptx::Slice* slice) {
  add_to_key(key, call.grid);
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    const ptx::Argument& argument = call.arguments[i];
    if (slice != nullptr && !slice->uses_value[i]) continue;
    add_to_key(key, argument.buffer_bytes.value_or(~std::size_t{0}), argument.value.size());
    key += argument.value;
  }
  return key;
}

}  // namespace

template <class Work>
auto Calls::within_budget(std::int64_t most, const Work& work) {
  std::int64_t budget = std::clamp<std::int64_t>(steps_left_, 0, most);
  steps_left_ -= budget;
  auto result = work(budget);
  steps_left_ += std::max<std::int64_t>(budget, 0);
  return result;
}

const ptx::Symbols& Calls::symbols_of(const code::Code& code) {
  return modules_.try_emplace(&code, code.binary(gpu_).ptx).first->second.symbols;
}

Callee& Calls::callee_for(const code::Kernel& kernel, const std::vector<ptx::Argument>& arguments) {
  std::string sorts;
  for (const ptx::Argument& argument : arguments)
    sorts += argument.buffer_bytes ? 'b' : argument.value.empty() ? '?' : 'v';
  const auto [entry, fresh] = callees_.try_emplace({kernel.code.get(), kernel.symbol, sorts});
  Callee& callee = entry->second;
  if (!fresh) return callee;
  callee.kernel = &kernel;
  callee.name = findings_.name_of(kernel) + sorts + ' ';
  const ptx::KernelSummary* summary = code::summary_of(kernel, gpu_);
  if (summary == nullptr || kernel.code->binary(gpu_).ptx.empty() ||
      summary->parameters.size() != arguments.size()) {
    callee.problem = "Holdfast does not have its PTX";
  } else if (!kernel.code->binary(gpu_).obstacle.empty() ||
             (!summary->can_lead && !summary->obstacle.empty())) {
    callee.problem =
        summary->obstacle.empty() ? kernel.code->binary(gpu_).obstacle : summary->obstacle;
  } else {
    const ptx::Symbols& symbols = symbols_of(*kernel.code);
    callee.listing = list(*symbols.find(kernel.symbol)->function, symbols);
    for (const char sort : sorts) callee.are_buffers.push_back(sort == 'b');
    if (callee.listing.problem.empty())
      callee.origins = trace_origins(callee.listing, callee.are_buffers);
    callee.problem = callee.listing.problem + callee.origins.problem;
    return callee;
  }
  Ensures(!callee.problem.empty());
  return callee;
}

const ptx::Slice* Calls::slice_of(Call& call, std::optional<std::size_t> watched) {
  const auto [entry, fresh] = call.callee->slices.try_emplace(watched);
  if (fresh) entry->second = slice(call.listing(), call.callee->origins, call.arguments, watched);
  return entry->second ? &*entry->second : nullptr;
}

Call* Calls::intern(const code::Kernel& kernel, Call made) {
  std::string key = key_of(made, {}, nullptr);
  add_to_key(key, &kernel, made.shared_bytes);
  if (made.is_assignment) add_to_key(key, made.types[0]);
  const auto [entry, fresh] = calls_.try_emplace(std::move(key), std::move(made));
  Call& call = entry->second;
  if (!fresh) return &call;
  call.callee = &callee_for(kernel, call.arguments);
  call.patterns.resize(call.arguments.size());
  call.problem = call.callee->problem;
  if (!call.problem.empty()) return &call;
  std::optional<std::size_t> cost = call.listing().cost;
  if (call.listing().has_loop) {
    const ptx::Slice* slice = slice_of(call, std::nullopt);
    cost = within_budget(steps_for_a_sample, [&](std::int64_t& budget) {
      return slice != nullptr ? cost_of_thread(*slice, call.grid, call.arguments, budget)
                              : std::nullopt;
    });
  }
  call.cost = std::max<std::size_t>(cost.value_or(0), 1);
  if (!cost || *cost > most_cost)
    call.problem = "its threads may run for longer than a launch takes";
  return &call;
}

ir::Access Calls::access(ir::Id node, std::size_t argument) const {
  ir::Access found = access_of(recording_, recording_.operation(node).view(argument));
  if (recording_.buffers[found.buffer].storage == ir::Storage::scratch)
    found.space = homes_[found.buffer];
  return found;
}

Call* Calls::of(ir::Id node) {
  const auto refused = [&](std::string_view why) {
    return &refused_.try_emplace(why, Call{.problem = why}).first->second;
  };
  const ir::Operation& operation = recording_.operation(node);
  const code::Kernel* kernel = nullptr;
  Call call;
  if (const auto launch = operation.means<ir::Launch>()) {
    const ir::Geometry& shape = launch->shape.constant;
    if (launch->shape.varying) return refused("its shape can change");
    if (shape.cooperative || launch->shape.may_have_clusters())
      return refused("it is cooperative, or runs in clusters");
    call = {.grid = {shape.grid, shape.block}, .shared_bytes = shape.shared_bytes};
    if (shape.empty() || ir::Geometry::volume(shape.grid) > most_threads / call.grid.block_size())
      return refused("it has no threads, or too many to gain");
    if (!recording_.nodes[node].declared.empty()) return refused("it has declared reads or writes");
    kernel = &launch->kernel;
    for (const Parameter& parameter : kernel->parameters) call.types.push_back(&parameter.type);
  } else if (operation.means<ir::Assignment>() && recording_.nodes[node].declared.empty()) {
    using enum compile::Builtin;
    const ir::View& to = operation.view(0);
    const Type& element = recording_.element(to);
    if ((element.size != 4 && element.size != 8) || element.alignment != element.size ||
        to.bytes == 0 || recording_.count(to) > most_assigned ||
        recording_.buffers[to.buffer].storage == ir::Storage::global ||
        recording_.buffers[operation.view(is_copy(operation) ? 1 : 0).buffer].space !=
            Space::device) {
      return nullptr;
    }
    kernel = &builtin(is_copy(operation) ? (element.size == 4 ? copy_4 : copy_8)
                                         : (element.size == 4 ? fill_4 : fill_8),
                      gpu_);
    call = {.grid = {.blocks = {gsl::narrow<unsigned>(recording_.count(to)), 1, 1}},
            .types = {&element, &element},
            .is_assignment = true};
  } else {
    return nullptr;
  }

  for (std::size_t i = 0; i < call.types.size(); ++i) {
    ptx::Argument& argument = call.arguments.emplace_back();
    const Type& type = *call.types[i];
    if (const auto* view = std::get_if<ir::View>(&operation.operands[i]))
      argument.buffer_bytes = view->bytes;
    const auto* value = std::get_if<Value>(&operation.operands[i]);
    if (value == nullptr || type.kind == Kind::floating || call.is_assignment) continue;
    argument.value.resize(type.size);
    const bool fits = core::convert(*value, type, argument.value.data());
    Ensures(fits);
  }
  return intern(*kernel, std::move(call));
}

const ptx::Footprint& Calls::footprint_of(Pattern& pattern) {
  if (pattern.footprint) return *pattern.footprint;
  Call& call = *pattern.call;
  const ptx::Slice* slice = slice_of(call, pattern.argument);
  return pattern.footprint.emplace(within_budget(steps_for_a_launch, [&](std::int64_t& budget) {
    return slice != nullptr
               ? ptx::footprint_of(*slice, call.grid, call.arguments, pattern.argument, budget)
               : ptx::Footprint{"it does too much to follow"};
  }));
}

Pattern& Calls::pattern(Call& call, std::size_t argument) {
  if (call.patterns[argument] != nullptr) return *call.patterns[argument];
  std::string name = key_of(call,
                            core::cat("pattern ", call.callee->name, argument, ' ',
                                      *call.arguments[argument].buffer_bytes, ' '),
                            slice_of(call, argument));
  const auto [entry, fresh] = patterns_.try_emplace(name, Pattern{&call, argument, name});
  Pattern& pattern = *(call.patterns[argument] = &entry->second);
  if (!fresh) return pattern;
  const std::string_view answer = findings_.answer(std::move(name), [&] {
    const ptx::Footprint& footprint = footprint_of(pattern);
    return core::cat(footprint.most_accesses > 4 ? 'y' : 'n', footprint.is_coalesced ? 'y' : 'n',
                     footprint.problem);
  });
  pattern.has_many_accesses = answer.at(0) == 'y';
  pattern.is_coalesced = answer.at(1) == 'y';
  pattern.problem = answer.substr(2);
  return pattern;
}

ptx::Sharing Calls::sharing(Pattern& a, Pattern& b, std::int64_t distance, std::uint64_t block) {
  const auto [entry, fresh] = sharings_.try_emplace({&a, &b, distance, block});
  if (!fresh) return entry->second;
  std::string question = core::cat("sharing ", distance, ' ', block, ' ');
  for (const Pattern* one : {&a, &b}) compile::extend_key(question, one->name);
  return entry->second = static_cast<ptx::Sharing>(
             findings_
                 .answer(
                     std::move(question),
                     [&] {
                       const ptx::Footprint& x = footprint_of(a);
                       const ptx::Footprint& y = footprint_of(b);
                       steps_left_ -= std::min(std::ssize(x.granules), std::ssize(y.granules)) / 2;
                       const bool are_known =
                           x.problem.empty() && y.problem.empty() && steps_left_ > 0;
                       return std::string(
                           1, static_cast<char>(are_known ? sharing_between(x, y, distance, block)
                                                          : ptx::Sharing::several_blocks));
                     })
                 .at(0));
}

bool Calls::is_one_to_one(const std::vector<Pattern*>& patterns) {
  std::string question = "one to one ";
  for (const Pattern* one : patterns) compile::extend_key(question, one->name);
  return findings_.answer(std::move(question), [&] {
    std::set<const ptx::Footprint*> footprints;
    for (Pattern* one : patterns) footprints.insert(&footprint_of(*one));
    return ptx::is_one_to_one(footprints) ? "y" : "n";
  }) == "y";
}

bool Calls::can_be_followed(Call& call) {
  if (!call.listing().synchronises) return true;
  if (call.ends_together) return *call.ends_together;
  const ptx::Slice* slice = slice_of(call, std::nullopt);
  const auto work = [&](std::int64_t& budget) {
    return slice != nullptr && ends_together(*slice, call.grid, call.arguments, budget) ? "y" : "n";
  };
  return call.ends_together.emplace(
      findings_.answer(key_of(call, "ends together " + call.callee->name, slice),
                       [&] { return within_budget(steps_for_a_launch, work); }) == "y");
}

const Callee::Pinned* Calls::pin(Callee& callee) {
  if (callee.pinned) return callee.pinned->get();
  callee.pinned.emplace();
  if (may_be_contracted(callee.listing) && trials_left_-- <= 0) return nullptr;
  std::optional<ptx::Function> kernel =
      compile::pin_rounding(callee.listing, *callee.kernel->code, gpu_);
  if (!kernel) return nullptr;
  auto pinned = std::make_unique<Callee::Pinned>(Callee::Pinned{std::move(*kernel)});
  pinned->listing = list(pinned->kernel, symbols_of(*callee.kernel->code));
  if (!pinned->listing.problem.empty()) return nullptr;
  pinned->origins = trace_origins(pinned->listing, callee.are_buffers);
  if (pinned->origins.problem.empty()) callee.pinned = std::move(pinned);
  return callee.pinned->get();
}

}  // namespace holdfast::detail::optimize
