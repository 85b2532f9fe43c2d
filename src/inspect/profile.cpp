#include <holdfast/profile.hpp>

#include <algorithm>
#include <cerrno>
#include <fstream>

#include "core/error.hpp"

namespace holdfast {
namespace {

namespace core = detail::core;
using core::cat;

std::string padded(std::string text, std::size_t width, bool left) {
  return text.insert(left ? text.size() : 0, width - std::min(width, text.size()), ' ');
}

std::string json(std::string_view text) { return core::string_literal(core::printable(text)); }

}  // namespace

std::string Profile::table() const {
  const auto row = [](const std::string& start, const std::string& time, const std::string& kind,
                      const std::string& name) {
    return cat(padded(start, 10, false), padded(time, 10, false), "  ",
               padded(core::printable(kind), 12, true), core::printable(name), '\n');
  };
  std::string text = row("start us", "time us", "kind", "node");
  for (const Entry& entry : entries) {
    text += row(core::fixed(entry.start_us, 1), core::fixed(entry.duration_us, 1), entry.kind,
                entry.name);
  }
  text += row("", core::fixed(total_us, 1), "total", "");
  for (const std::string& note : notes) text += cat("note: ", note, '\n');
  return text;
}

std::string Profile::trace() const {
  // Events on one track must nest, so those that overlap get tracks of their own.
  std::vector<double> track_ends;
  const auto event = [&](const Entry& entry) {
    auto track =
        std::ranges::find_if(track_ends, [&](double end) { return end <= entry.start_us; });
    if (track == track_ends.end()) track = track_ends.insert(track, 0);
    *track = entry.start_us + entry.duration_us;
    return cat(R"(  {"ph": "X", "pid": 1, "tid": )", track - track_ends.begin() + 1,
               R"(, "name": )", json(entry.name), R"(, "cat": )", json(entry.kind), R"(, "ts": )",
               core::fixed(entry.start_us, 3), R"(, "dur": )", core::fixed(entry.duration_us, 3),
               '}');
  };
  return cat("{\"displayTimeUnit\": \"ns\", \"traceEvents\": [\n",
             core::join(entries, ",\n", event), "\n], \"otherData\": {\"notes\": [",
             core::join(notes, ", ", json), "]}}\n");
}

void Profile::save_trace(const std::string& path, std::source_location where) const {
  std::ofstream file(path);
  file << trace() << std::flush;
  if (!file) {
    core::fail<Error>(where, "cannot write ", core::in_quotes(path), ": ",
                      std::generic_category().message(errno));
  }
}

}  // namespace holdfast
