#include "order/footprint.hpp"

#include <algorithm>

namespace holdfast::detail::order {

Footprint::Footprint(const Recording& recording, Id node) {
  add_accesses(recording, node, accesses_);
  for (Id i = 0; i < accesses_.size(); ++i) starts_.push_back({i});
  std::ranges::sort(starts_, {}, [&](const Start& start) {
    return std::tuple{accesses_[start.access].space, accesses_[start.access].begin, start.access};
  });
  Start running;
  for (Start& start : starts_) {
    const Access& access = accesses_[start.access];
    if (running.access != none && accesses_[running.access].space != access.space) running = {};
    const auto extend = [&](Id& furthest) {
      if (furthest == none || accesses_[furthest].end < access.end) furthest = start.access;
    };
    running.access = start.access;
    extend(running.furthest);
    if (access.writes) extend(running.furthest_writer);
    start = running;
  }
}

const Access* Footprint::conflicting(const Access& other) const {
  const auto beyond =
      std::ranges::lower_bound(starts_, std::pair{other.space, other.end}, {}, [&](const Start& s) {
        return std::pair{accesses_[s.access].space, accesses_[s.access].begin};
      });
  if (beyond == starts_.begin()) return nullptr;
  const Start& last = *std::prev(beyond);
  for (const Id id : {last.furthest_writer, other.writes ? last.furthest : none}) {
    if (id != none && accesses_[id].overlaps(other)) return &accesses_[id];
  }
  return nullptr;
}

std::optional<Conflict> conflict_between(const Recording& recording, const Footprint& earlier,
                                         const Footprint& later) {
  constexpr std::size_t few = 32;
  const bool forwards = earlier.accesses().size() <= std::max(few, later.accesses().size());
  std::optional<Conflict> hidden;
  for (const Access& one : (forwards ? earlier : later).accesses()) {
    const Access* other = (forwards ? later : earlier).conflicting(one);
    if (other == nullptr) continue;
    Conflict conflict{forwards ? one : *other, forwards ? *other : one, {}};
    const Id id = std::min(one.buffer, other->buffer);
    if (id == none) {
      hidden = conflict;
      continue;
    }
    const Buffer& buffer = recording.buffers[id];
    const std::uint64_t begin = std::max(one.begin, other->begin) - base_of(buffer);
    const std::uint64_t end =
        std::min(std::min(one.end, other->end) - base_of(buffer), buffer.bytes);
    conflict.shared = {id, Use::writes, begin, end - begin};
    return conflict;
  }
  return hidden;
}

}  // namespace holdfast::detail::order
