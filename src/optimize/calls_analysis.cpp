// What the analysis says of a call.
#include <algorithm>
#include <charconv>
#include <sstream>

#include "code/lifted.hpp"
#include "core/parallel.hpp"
#include "optimize/calls.hpp"
#include "rewrite/rounding.hpp"

namespace holdfast::detail::optimize {
namespace {

constexpr std::int64_t steps_for_a_sample = 1U << 16U;
constexpr std::int64_t steps_for_each_thread = 1U << 24U;
constexpr std::int64_t steps_for_a_stencil = 1U << 22U;
constexpr std::int64_t steps_for_a_time = 1U << 15U;
constexpr std::int64_t steps_for_turns = 1U << 12U;

/// Fewer where running each thread is another way.
std::int64_t steps_for_boxes(const Call& call) {
  return call.grid.threads() > analysis::most_threads_run ? 1U << 20U : 1U << 16U;
}

using Pool = Findings::Pool;

}  // namespace

const analysis::Slice* Calls::slice_of(Call& call, std::optional<std::size_t> watched) {
  const auto [entry, fresh] = call.callee->slices.try_emplace(watched);
  if (fresh) entry->second = analysis::slice_of(*call.kernel, call.arguments, {watched});
  return entry->second ? &*entry->second : nullptr;
}

std::size_t Calls::cost_of(Call& call) {
  if (!call.kernel->has_loop) return std::max<std::size_t>(call.kernel->cost, 1);
  const analysis::Slice* slice = slice_of(call, std::nullopt);
  const auto work = [&](std::int64_t& budget) {
    return slice != nullptr ? cost_of_thread(*slice, call, budget) : std::nullopt;
  };
  const std::string job = key_of(call, "cost " + call.callee->name, nullptr);
  return std::stoul(findings().answer(job, [&] {
    return std::to_string(std::max<std::size_t>(
        findings().spend(job, Pool::fusion, steps_for_a_sample, work).value_or(cost::unbounded),
        1));
  }));
}

std::size_t Calls::time_of_a_thread(Call& call) {
  if (call.time) return *call.time;
  std::size_t time = call.kernel->cost + call.kernel->stalls.size() * analysis::trip_to_memory;
  if (call.kernel->has_loop) {
    const analysis::Slice* slice = slice_of(call, std::nullopt);
    const auto work = [&](std::int64_t& budget) {
      return slice != nullptr ? time_of_slowest(*slice, call, budget) : std::nullopt;
    };
    const std::string job = key_of(call, "time " + call.callee->name, nullptr);
    time = std::stoul(findings().answer(job, [&] {
      return std::to_string(
          findings().spend(job, Pool::fusion, steps_for_a_time, work).value_or(cost::unbounded));
    }));
  }
  return call.time.emplace(time - std::min(time, analysis::trip_to_memory));
}

std::size_t Calls::time_of(Call& call) {
  return std::max(time_of_a_thread(call), cost::of_all_threads(call.cost, call.grid.threads()));
}

const analysis::Regions& Calls::boxes_of(Pattern& pattern) {
  const std::string job = "boxes " + pattern.name;
  if (pattern.regions) {
    findings().rely_on(job);
    return *pattern.regions;
  }
  Call& call = *pattern.call;
  const analysis::Slice* slice = slice_of(call, pattern.argument);
  return pattern.regions.emplace(
      findings().spend(job, Pool::fusion, steps_for_boxes(call), [&](std::int64_t& budget) {
        return slice != nullptr ? regions_of(*slice, call, analysis::Style::exact, budget)
                                : analysis::Regions{analysis::too_much_to_follow};
      }));
}

const analysis::Footprint& Calls::footprint_of(Pattern& pattern) {
  if (pattern.footprint) {
    findings().rely_on(pattern.name);
    return *pattern.footprint;
  }
  Call& call = *pattern.call;
  const analysis::Slice* slice = slice_of(call, pattern.argument);
  return pattern.footprint.emplace(findings().spend(
      pattern.name, Pool::fusion, steps_for_each_thread, [&](std::int64_t& budget) {
        return slice != nullptr ? analysis::footprint_of(*slice, call, pattern.argument, budget)
                                : analysis::Footprint{analysis::too_much_to_follow};
      }));
}

std::string_view Calls::counted(std::string_view answer) {
  slow_answers_ += answer.at(0) == 'y' ? 1U : 0U;
  return answer.substr(1);
}

std::string Calls::name_of_pattern(Call& call, std::size_t argument) {
  return key_of(call,
                core::cat("pattern ", call.callee->name, argument, ' ',
                          *call.arguments[argument].buffer_bytes, ' '),
                slice_of(call, argument));
}

Pattern& Calls::pattern(Call& call, std::size_t argument) {
  if (call.patterns[argument] != nullptr) return *call.patterns[argument];
  const std::string name = name_of_pattern(call, argument);
  const auto [entry, fresh] = patterns_.try_emplace(name, Pattern{&call, argument, name});
  Pattern& pattern = *(call.patterns[argument] = &entry->second);
  if (!fresh) return pattern;
  const std::string_view answer = counted(findings().answer(name, [&] {
    const analysis::Wide size = *call.arguments[argument].buffer_bytes;
    const auto written = [](char is_slow, std::size_t accesses, analysis::Affine::Range bytes,
                            std::string_view problem) {
      return core::cat(is_slow, accesses > 4 ? 'y' : 'n', static_cast<std::int64_t>(bytes.low), ' ',
                       static_cast<std::int64_t>(bytes.high), ';', problem);
    };
    const analysis::Regions& regions = boxes_of(pattern);
    if (!regions.problem.empty())
      return written('y', footprint_of(pattern).most_accesses, {0, size},
                     footprint_of(pattern).problem);
    std::size_t most = 0;
    analysis::Affine::Range bytes{size, 0};
    for (const analysis::Region& region : regions.all) {
      most = std::max(most, region.accesses.size());
      for (const analysis::BoxAccess& access : region.accesses) {
        if (const std::string_view problem = problem_with(access, region.box, call);
            !problem.empty())
          return written('n', 0, {0, size}, problem);
        const auto [low, high] = access.offset->over(region.box);
        bytes = {std::min(bytes.low, low), std::max(bytes.high, high + access.bytes)};
      }
    }
    return written('n', most, bytes, "");
  }));
  pattern.has_many_accesses = answer.at(0) == 'y';
  const char* const last = answer.data() + answer.size();
  const char* const space = std::from_chars(answer.data() + 1, last, pattern.begin).ptr;
  if (space != last) std::from_chars(space + 1, last, pattern.end);
  pattern.problem = answer.substr(answer.find(';') + 1);
  return pattern;
}

analysis::Dependence Calls::dependence(Placed a, Placed b, std::int64_t distance,
                                       std::uint64_t block) {
  using enum analysis::Dependence;
  if (a.first->problem.empty() && b.first->problem.empty() &&
      (a.first->end <= b.first->begin + distance || b.first->end + distance <= a.first->begin))
    return none;
  const auto [entry, fresh] = dependences_.try_emplace({a, b, distance, block});
  if (!fresh) return entry->second;
  std::string question =
      core::cat("dependence ", distance, ' ', block, ' ', a.second, ' ', b.second, ' ');
  for (const Pattern* one : {a.first, b.first}) compile::extend_key(question, one->name);
  const auto placed = [](const auto& accesses, Placed one) {
    return analysis::Placed{&accesses, one.first->call->grid, one.second};
  };
  const auto work = [&] {
    if (boxes_of(*a.first).problem.empty() && boxes_of(*b.first).problem.empty()) {
      const auto by_boxes = [&](std::int64_t& budget) {
        return analysis::dependence(placed(*a.first->regions, a), placed(*b.first->regions, b),
                                    distance, block, budget);
      };
      const analysis::Dependence found = findings().spend(
          "boxes " + question, Pool::fusion, 2 * steps_for_boxes(*b.first->call), by_boxes);
      if (found != unknown) return core::cat('n', static_cast<char>(found));
    }
    const analysis::Footprint& x = footprint_of(*a.first);
    const analysis::Footprint& y = footprint_of(*b.first);
    const auto by_threads = [&](std::int64_t& budget) {
      budget -= std::min(std::ssize(x.granules), std::ssize(y.granules)) / 2;
      return budget > 0 ? analysis::dependence(placed(x, a), placed(y, b), distance, block)
                        : unknown;
    };
    return core::cat('y', static_cast<char>(findings().spend(question, Pool::fusion,
                                                             steps_for_each_thread, by_threads)));
  };
  return entry->second =
             static_cast<analysis::Dependence>(counted(findings().answer(question, work)).at(0));
}

bool Calls::is_one_to_one(const std::vector<Placed>& patterns) {
  std::string question = "one to one ";
  for (const auto& [one, stride] : patterns)
    compile::extend_key(question, core::cat(stride, ' ', one->name));
  return findings().answer(question, [&] {
    std::vector<analysis::Placed<analysis::Regions>> boxes;
    for (const auto& [one, stride] : patterns) {
      if (!one->problem.empty()) return "n";
      if (boxes_of(*one).problem.empty())
        boxes.push_back({&*one->regions, one->call->grid, stride});
    }
    const auto by_boxes = [&](std::int64_t& budget) {
      return analysis::is_one_to_one(boxes, budget);
    };
    // It only saves loads, so it is not worth running each thread a second time.
    if (boxes.size() == patterns.size())
      return findings().spend(question, Pool::fusion, 2 * steps_for_boxes(*patterns[0].first->call),
                              by_boxes)
                 ? "y"
                 : "n";
    std::vector<analysis::Placed<analysis::Footprint>> footprints;
    for (const auto& [one, stride] : patterns)
      footprints.push_back({&footprint_of(*one), one->call->grid, stride});
    return analysis::is_one_to_one(footprints) ? "y" : "n";
  }) == "y";
}

bool Calls::is_coalesced(Pattern& pattern) {
  return findings().answer("coalesced " + pattern.name,
                           [&] { return footprint_of(pattern).is_coalesced() ? "y" : "n"; }) == "y";
}

const analysis::Regions& Calls::regions(Call& call, std::size_t argument) {
  const auto [entry, fresh] = regions_.try_emplace("regions " + name_of_pattern(call, argument));
  if (!fresh) {
    findings().rely_on(entry->first);
    return entry->second;
  }
  const analysis::Slice* slice = slice_of(call, argument);
  return entry->second = findings().spend(
             entry->first, Pool::tiling, steps_for_a_stencil, [&](std::int64_t& budget) {
               return slice != nullptr ? regions_of(*slice, call, analysis::Style::joined, budget)
                                       : analysis::Regions{analysis::too_much_to_follow};
             });
}

bool Calls::depends_on(Call& call, std::size_t watched, std::size_t argument) {
  const analysis::Slice* slice = slice_of(call, watched);
  return slice == nullptr || slice->uses_value[argument];
}

bool Calls::can_be_followed(Call& call) {
  if (!call.kernel->synchronises) return true;
  if (call.ends_together) return *call.ends_together;
  const analysis::Slice* slice = slice_of(call, std::nullopt);
  const auto work = [&](std::int64_t& budget) {
    return slice != nullptr && ends_together(*slice, call, budget) ? "y" : "n";
  };
  const std::string job = key_of(call, "ends together " + call.callee->name, slice);
  return call.ends_together.emplace(findings().answer(job, [&] {
    return findings().spend(job, Pool::fusion, steps_for_each_thread, work);
  }) == "y");
}

analysis::BusyThreads Calls::busy_threads(Call& call) {
  const analysis::KernelInfo* const kernel = pinned(*call.callee);
  auto& slice = call.callee->pinned_slice;
  if (!slice) slice = analysis::slice_of(*kernel, call.arguments, {});
  if (!*slice) return {call.grid.threads()};
  const std::string job = key_of(call, "busy " + call.callee->name, &**slice);
  std::istringstream answer(findings().answer(job, [&] {
    const auto [count, turns] =
        findings().spend(job, Pool::fusion, steps_for_turns, [&](std::int64_t& budget) {
          return analysis::busy_threads(**slice, {kernel, call.grid, call.arguments}, budget);
        });
    return core::cat(count, core::join(turns, "", [](analysis::Turn turn) {
                       return core::cat(' ', turn.block, ' ', turn.edge);
                     }));
  }));
  analysis::BusyThreads busy;
  answer >> busy.count;
  for (analysis::Turn turn; answer >> turn.block >> turn.edge;) busy.turns.push_back(turn);
  return busy;
}

void Calls::pin_all(const std::vector<Callee*>& callees) {
  std::vector<Callee*> wanted;
  for (Callee* const callee : callees) {
    if (callee->pinned) continue;
    callee->pinned.emplace();
    callee->is_one_too_many =
        rewrite::may_be_contracted(*code::lifted(*callee->kernel, gpu_)) && pins_left_-- <= 0;
    if (!callee->is_one_too_many) wanted.push_back(callee);
  }
  core::in_parallel(wanted.size(), [&](std::size_t i) { pin(*wanted[i], gpu_); });
}

const analysis::KernelInfo* Calls::pinned(Callee& callee) {
  if (!callee.pinned && callee.whole != nullptr) {
    pinned(*callee.whole);
    pin_halves(*callee.whole);
  }
  if (!callee.pinned) pin_all({&callee});
  return callee.pinned->get();
}

}  // namespace holdfast::detail::optimize
