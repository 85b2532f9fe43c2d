#include "optimize/reshape.hpp"

#include <gsl/narrow>

#include <algorithm>
#include <set>

namespace holdfast::detail::optimize {
namespace {

// With fewer, any shape takes the time of a launch.
constexpr std::uint64_t least_threads_reshaped = 1U << 14U;

/// A thread's number in this order.
ptx::Affine numbering(const ptx::Grid& grid, const ptx::DigitOrder& order) {
  ptx::Affine number;
  std::int64_t weight = 1;
  for (const std::size_t digit : order) {
    number.factors.at(digit) = weight;
    weight *= grid.radices().at(digit);
  }
  return number;
}

struct Traffic {
  ptx::Affine offset;
  ptx::Wide threads;
};

/// About how many 32-byte sectors all warps touch, going by the first.
ptx::Wide sectors(const ptx::Grid& grid, const ptx::DigitOrder& order,
                  std::span<const Traffic> accesses) {
  const ptx::Affine number = numbering(grid, order);
  ptx::Wide total = 0;
  for (const auto& [offset, threads] : accesses) {
    std::set<ptx::Wide> touched;
    for (std::int64_t lane = 0; lane < 32; ++lane) {
      ptx::Digits thread{};
      for (const std::size_t i : order)
        thread.at(i) = lane / number.factors.at(i) % grid.radices().at(i);
      touched.insert((offset.at(thread) - offset.constant) / 32);
    }
    total += threads * std::ssize(touched);
  }
  return total;
}

/// Sorts the digits by how far each moves the first store.
ptx::DigitOrder address_order(Calls& calls, Call& call) {
  std::vector<Traffic> accesses;
  std::optional<ptx::Affine> store;
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    if (!call.touches(i)) continue;
    const ptx::Regions& regions = calls.regions(call, i);
    if (regions.all.empty()) return ptx::usual_order;
    const auto volume = [](const ptx::Region& region) { return region.box.volume(); };
    const ptx::Region& largest = *std::ranges::max_element(regions.all, {}, volume);
    for (const ptx::Region::Access& access : largest.accesses) {
      if (!access.offset) return ptx::usual_order;
      accesses.push_back({*access.offset, volume(largest)});
      if (access.writes && !store) store = access.offset;
    }
  }
  ptx::DigitOrder order = ptx::usual_order;
  if (!store) return order;
  std::ranges::stable_sort(order, {}, [&](std::size_t digit) {
    const ptx::Wide factor = store->factors.at(digit);
    return std::pair(factor == 0, factor < 0 ? -factor : factor);
  });
  const bool pays =
      2 * sectors(call.grid, order, accesses) <= sectors(call.grid, ptx::usual_order, accesses);
  return pays ? order : ptx::usual_order;
}

std::uint64_t busy_threads(Calls& calls, Call& call, const ptx::DigitOrder& order) {
  ptx::Wide last = 0;
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    if (!call.callee->origins.writes[i]) continue;
    const ptx::Regions& regions = calls.regions(call, i);
    if (!regions.problem.empty()) return call.grid.threads();
    for (const ptx::Region& region : regions.all) {
      if (std::ranges::any_of(region.accesses, &ptx::Region::Access::writes))
        last = std::max(last, numbering(call.grid, order).at(region.box.high));
    }
  }
  return static_cast<std::uint64_t>(last) + 1;
}

}  // namespace

Reshaping reshaping_of(Calls& calls, Call& call) {
  const std::uint64_t threads = call.grid.threads();
  const std::uint64_t blocks = threads / call.grid.block_size();
  if (call.is_assignment || !call.listing().may_be_reshaped || call.fit == Call::Fit::at_most ||
      (threads < least_threads_reshaped && blocks < 1024))
    return {};
  Reshaping found;
  const std::string& answer = calls.remembered("reshaping ", call, [&] {
    const ptx::DigitOrder order = address_order(calls, call);
    return core::cat(std::string(order.begin(), order.end()), busy_threads(calls, call, order));
  });
  std::copy_n(answer.begin(), found.order.size(), found.order.begin());
  found.threads = gsl::narrow<std::uint32_t>(std::stoul(answer.substr(found.order.size())));
  found.pays = (call.grid.block_size() <= 32 && blocks >= 1024) ||
               found.order != ptx::usual_order ||
               (blocks >= 256 && 2 * std::uint64_t{found.threads} <= threads);
  return found;
}

}  // namespace holdfast::detail::optimize
