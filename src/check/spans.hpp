#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <string>

#include "analysis/affine.hpp"

namespace holdfast::detail::check {

/// A set of bytes. Ends are not included.
class Spans {
  using Wide = analysis::Wide;

 public:
  void add(Wide begin, Wide end) {
    if (begin >= end) return;
    auto at = begins_.lower_bound(begin);
    for (; at != begins_.end() && at->second <= end; at = begins_.erase(at)) {
      begin = std::min(begin, at->second);
      end = std::max(end, at->first);
    }
    begins_.emplace_hint(at, end, begin);
  }
  /// Each of the other's is first widened to whole `units`.
  void add(const Spans& other, Wide unit, Wide shift) {
    for (const auto& [end, begin] : other.begins_)
      add(analysis::floor_divided(begin, unit) * unit + shift,
          analysis::floor_divided(end + unit - 1, unit) * unit + shift);
  }

  [[nodiscard]] bool covers(Wide begin, Wide end) const {
    const auto at = begins_.lower_bound(end);
    return at != begins_.end() && at->second <= begin;
  }
  [[nodiscard]] bool meets(Wide begin, Wide end) const {
    const auto at = begins_.upper_bound(begin);
    return at != begins_.end() && at->second < end;
  }
  /// The first byte from `from` on that it lacks.
  [[nodiscard]] Wide gap_from(Wide from) const {
    return meets(from, from + 1) ? begins_.upper_bound(from)->first : from;
  }

  /// For a key.
  void append_to(std::string& key) const {
    for (const auto& [end, begin] : begins_) {
      const std::array ends{begin, end};
      key.append(reinterpret_cast<const char*>(ends.data()), sizeof ends);
    }
  }

  auto operator<=>(const Spans&) const = default;

 private:
  std::map<Wide, Wide> begins_;  // by end
};

}  // namespace holdfast::detail::check
