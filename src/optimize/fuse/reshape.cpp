#include "optimize/fuse/reshape.hpp"

#include <gsl/narrow>

#include <algorithm>
#include <set>

namespace holdfast::detail::optimize {
namespace {

struct Traffic {
  analysis::Affine offset;
  analysis::Wide threads;
};

/// About how many 32-byte sectors all warps touch, going by the first.
analysis::Wide sectors(const analysis::Grid& grid, const analysis::DigitOrder& order,
                       std::span<const Traffic> accesses) {
  const analysis::Affine number = analysis::Box().thread_number(grid, order);
  analysis::Wide total = 0;
  for (const auto& [offset, threads] : accesses) {
    std::set<analysis::Wide> touched;
    for (std::int64_t lane = 0; lane < 32; ++lane) {
      analysis::Digits thread{};
      for (const std::size_t i : order)
        thread.at(i) = lane / number.factors.at(i) % grid.radices().at(i);
      touched.insert((offset.at(thread) - offset.constant) / 32);
    }
    total += threads * std::ssize(touched);
  }
  return total;
}

/// Sorts the digits by how far each moves the first store.
analysis::DigitOrder address_order(Calls& calls, Call& call) {
  std::vector<Traffic> accesses;
  std::optional<analysis::Affine> store;
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    if (!call.touches(i)) continue;
    const analysis::Regions& regions = calls.regions(call, i);
    if (regions.all.empty()) return analysis::usual_order;
    const auto volume = [](const analysis::Region& region) { return region.box.volume(); };
    const analysis::Region& largest = *std::ranges::max_element(regions.all, {}, volume);
    for (const analysis::BoxAccess& access : largest.accesses) {
      if (!access.offset) return analysis::usual_order;
      accesses.push_back({*access.offset, volume(largest)});
      if (access.writes && !store) store = access.offset;
    }
  }
  analysis::DigitOrder order = analysis::usual_order;
  if (!store) return order;
  std::ranges::stable_sort(order, {}, [&](std::size_t digit) {
    const analysis::Wide factor = store->factors.at(digit);
    return std::pair(factor == 0, factor < 0 ? -factor : factor);
  });
  const bool pays = 2 * sectors(call.grid, order, accesses) <=
                    sectors(call.grid, analysis::usual_order, accesses);
  return pays ? order : analysis::usual_order;
}

std::uint64_t busy_threads(Calls& calls, Call& call, const analysis::DigitOrder& order) {
  analysis::Wide last = 0;
  if (std::ranges::count(call.kernel->writes, true) == 0 && call.kernel->may_trap)
    return call.grid.threads();
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    if (!call.kernel->writes[i]) continue;
    const analysis::Regions& regions = calls.regions(call, i);
    if (!regions.problem.empty()) return call.grid.threads();
    for (const analysis::Region& region : regions.all) {
      if (region.may_trap || std::ranges::any_of(region.accesses, &analysis::BoxAccess::writes))
        last = std::max(last, region.box.thread_number(call.grid, order).at(region.box.high));
    }
  }
  return static_cast<std::uint64_t>(last) + 1;
}

}  // namespace

Reshaping reshaping_of(Calls& calls, Call& call) {
  const std::uint64_t threads = call.grid.threads();
  const std::uint64_t blocks = threads / call.grid.block_size();
  if (call.is_assignment || !call.kernel->may_be_reshaped || call.fit == Call::Fit::at_most ||
      (threads < cost::least_threads_reshaped && blocks < 1024))
    return {};
  Reshaping found;
  const std::string& answer = calls.remembered("reshaping ", call, [&] {
    const analysis::DigitOrder order = address_order(calls, call);
    return core::cat(std::string(order.begin(), order.end()), busy_threads(calls, call, order));
  });
  std::copy_n(answer.begin(), found.order.size(), found.order.begin());
  found.threads = gsl::narrow<std::uint32_t>(std::stoul(answer.substr(found.order.size())));
  found.pays = (call.grid.block_size() <= 32 && blocks >= 1024) ||
               found.order != analysis::usual_order ||
               (blocks >= 256 && 2 * std::uint64_t{found.threads} <= threads);
  return found;
}

}  // namespace holdfast::detail::optimize
