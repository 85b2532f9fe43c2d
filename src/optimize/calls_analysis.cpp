// What the analysis says of a call.
#include <algorithm>

#include "compile/weld.hpp"
#include "optimize/calls.hpp"
#include "ptx/rounding.hpp"

namespace holdfast::detail::optimize {
namespace {

constexpr std::int64_t steps_for_a_sample = 1U << 16U;
constexpr std::int64_t steps_for_a_launch = 1U << 24U;
constexpr std::int64_t box_steps_for_a_launch = 1U << 22U;
constexpr std::int64_t box_steps_for_a_time = 1U << 15U;

using Pool = Findings::Pool;

}  // namespace

const ptx::Slice* Calls::slice_of(Call& call, std::optional<std::size_t> watched) {
  const auto [entry, fresh] = call.callee->slices.try_emplace(watched);
  if (fresh) entry->second = slice(call.listing(), call.callee->origins, call.arguments, watched);
  return entry->second ? &*entry->second : nullptr;
}

std::size_t Calls::cost_of(Call& call) {
  if (!call.listing().has_loop) return std::max<std::size_t>(call.listing().cost, 1);
  const ptx::Slice* slice = slice_of(call, std::nullopt);
  const auto work = [&](std::int64_t& budget) {
    return slice != nullptr ? cost_of_thread(*slice, call.grid, call.arguments, budget)
                            : std::nullopt;
  };
  const std::string job = key_of(call, "cost " + call.callee->name, nullptr);
  return std::max<std::size_t>(
      findings().spend(job, Pool::threads, steps_for_a_sample, work).value_or(Call::unbounded), 1);
}

std::size_t Calls::time_of(Call& call) {
  if (call.time) return *call.time;
  std::size_t time = 0;
  if (call.listing().has_loop) {
    const ptx::Slice* slice = slice_of(call, std::nullopt);
    const std::string job = key_of(call, "time " + call.callee->name, nullptr);
    time = std::stoul(findings().answer(job, [&] {
      return std::to_string(findings()
                                .spend(job, Pool::boxes, box_steps_for_a_time,
                                       [&](std::int64_t& budget) {
                                         return slice != nullptr
                                                    ? time_of_slowest(*slice, call.grid,
                                                                      call.arguments, budget)
                                                    : std::nullopt;
                                       })
                                .value_or(Call::unbounded));
    }));
  } else {
    for (const ptx::Operation& operation : call.listing().operations)
      time += operation.cost + operation.stall;
  }
  return call.time.emplace(std::max(time - std::min(time, ptx::trip_to_memory),
                                    call.cost * (1 + call.grid.threads() / (1U << 15U))));
}

const ptx::Footprint& Calls::footprint_of(Pattern& pattern) {
  if (pattern.footprint) {
    findings().rely_on(pattern.name);
    return *pattern.footprint;
  }
  Call& call = *pattern.call;
  const ptx::Slice* slice = slice_of(call, pattern.argument);
  return pattern.footprint.emplace(
      findings().spend(pattern.name, Pool::threads, steps_for_a_launch, [&](std::int64_t& budget) {
        return slice != nullptr
                   ? ptx::footprint_of(*slice, call.grid, call.arguments, pattern.argument, budget)
                   : ptx::Footprint{"it does too much to follow"};
      }));
}

std::string Calls::name_of_pattern(Call& call, std::size_t argument) {
  return key_of(call,
                core::cat("pattern ", call.callee->name, argument, ' ',
                          *call.arguments[argument].buffer_bytes, ' '),
                slice_of(call, argument));
}

Pattern& Calls::pattern(Call& call, std::size_t argument) {
  if (call.patterns[argument] != nullptr) return *call.patterns[argument];
  std::string name = name_of_pattern(call, argument);
  const auto [entry, fresh] = patterns_.try_emplace(name, Pattern{&call, argument, name});
  Pattern& pattern = *(call.patterns[argument] = &entry->second);
  if (!fresh) return pattern;
  const std::string_view answer = findings().answer(std::move(name), [&] {
    const ptx::Footprint& footprint = footprint_of(pattern);
    return core::cat(footprint.most_accesses > 4 ? 'y' : 'n', footprint.is_coalesced ? 'y' : 'n',
                     footprint.problem);
  });
  pattern.has_many_accesses = answer.at(0) == 'y';
  pattern.is_coalesced = answer.at(1) == 'y';
  pattern.problem = answer.substr(2);
  return pattern;
}

ptx::Sharing Calls::sharing(Dealt a, Dealt b, std::int64_t distance, std::uint64_t block) {
  const auto [entry, fresh] = sharings_.try_emplace({a, b, distance, block});
  if (!fresh) return entry->second;
  std::string question =
      core::cat("sharing ", distance, ' ', block, ' ', a.second, ' ', b.second, ' ');
  for (const Pattern* one : {a.first, b.first}) compile::extend_key(question, one->name);
  const auto work = [&] {
    const ptx::Footprint& x = footprint_of(*a.first);
    const ptx::Footprint& y = footprint_of(*b.first);
    const auto pay = [&](std::int64_t& budget) {
      return (budget -= std::min(std::ssize(x.granules), std::ssize(y.granules)) / 2) > 0;
    };
    const bool are_known = x.problem.empty() && y.problem.empty() &&
                           findings().spend(question, Pool::threads, steps_for_a_launch, pay);
    return std::string(
        1, static_cast<char>(
               are_known ? ptx::sharing_between({&x, a.second}, {&y, b.second}, distance, block)
                         : ptx::Sharing::several_blocks));
  };
  return entry->second = static_cast<ptx::Sharing>(findings().answer(question, work).at(0));
}

bool Calls::is_one_to_one(const std::vector<Dealt>& patterns) {
  std::string question = "one to one ";
  for (const auto& [one, stride] : patterns)
    compile::extend_key(question, core::cat(stride, ' ', one->name));
  return findings().answer(std::move(question), [&] {
    std::vector<ptx::Dealt> footprints;
    footprints.reserve(patterns.size());
    for (const auto& [one, stride] : patterns) footprints.push_back({&footprint_of(*one), stride});
    return ptx::is_one_to_one(footprints) ? "y" : "n";
  }) == "y";
}

const ptx::Regions& Calls::regions(Call& call, std::size_t argument) {
  const auto [entry, fresh] = regions_.try_emplace("regions " + name_of_pattern(call, argument));
  if (!fresh) {
    findings().rely_on(entry->first);
    return entry->second;
  }
  const ptx::Slice* slice = slice_of(call, argument);
  return entry->second = findings().spend(
             entry->first, Pool::boxes, box_steps_for_a_launch, [&](std::int64_t& budget) {
               return slice != nullptr ? regions_of(*slice, call.grid, call.arguments, budget)
                                       : ptx::Regions{"it does too much to follow"};
             });
}

bool Calls::depends_on(Call& call, std::size_t watched, std::size_t argument) {
  const ptx::Slice* slice = slice_of(call, watched);
  return slice == nullptr || slice->uses_value[argument];
}

bool Calls::can_be_followed(Call& call) {
  if (!call.listing().synchronises) return true;
  if (call.ends_together) return *call.ends_together;
  const ptx::Slice* slice = slice_of(call, std::nullopt);
  const auto work = [&](std::int64_t& budget) {
    return slice != nullptr && ends_together(*slice, call.grid, call.arguments, budget) ? "y" : "n";
  };
  const std::string job = key_of(call, "ends together " + call.callee->name, slice);
  return call.ends_together.emplace(findings().answer(job, [&] {
    return findings().spend(job, Pool::threads, steps_for_a_launch, work);
  }) == "y");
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
