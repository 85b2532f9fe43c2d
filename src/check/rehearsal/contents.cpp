#include "check/rehearsal/contents.hpp"

#include <vector>

namespace holdfast::detail::check {

void Contents::put(Range range, Owner data, std::size_t period) {
  if (range.begin == range.end) return;
  forget(range);
  pieces_.emplace(range.end, Piece{range.begin, range.begin, std::move(data), period});
}

void Contents::put(std::uint64_t address, std::string bytes) {
  const auto kept = std::make_shared<const std::string>(std::move(bytes));
  put({address, address + kept->size()}, {kept, kept->data()}, kept->size());
}

void Contents::copy(Range to, std::uint64_t from) {
  const std::uint64_t shift = to.begin - from, end = to.end - shift;
  std::vector<std::pair<std::uint64_t, Piece>> moved;
  for (auto at = pieces_.upper_bound(from); at != pieces_.end() && at->second.begin < end; ++at) {
    Piece& piece = moved.emplace_back(std::min(at->first, end) + shift, at->second).second;
    piece.begin = std::max(piece.begin, from) + shift;
    piece.origin += shift;
  }
  forget(to);
  pieces_.insert(moved.begin(), moved.end());
}

void Contents::forget(Range range) {
  for (auto at = pieces_.upper_bound(range.begin);
       at != pieces_.end() && at->second.begin < range.end;) {
    if (at->second.begin < range.begin) pieces_.emplace(range.begin, at->second);
    at->second.begin = range.end;
    at = at->first > range.end ? std::next(at) : pieces_.erase(at);
  }
}

std::optional<std::uint8_t> Contents::at(std::uint64_t address) const {
  const auto found = pieces_.upper_bound(address);
  if (found == pieces_.end() || address < found->second.begin) return std::nullopt;
  const Piece& piece = found->second;
  return static_cast<const std::uint8_t*>(
      piece.data.get())[(address - piece.origin) % piece.period];
}

bool Contents::knows_any(Range range) const {
  const auto found = pieces_.upper_bound(range.begin);
  return found != pieces_.end() && found->second.begin < range.end;
}

}  // namespace holdfast::detail::check
