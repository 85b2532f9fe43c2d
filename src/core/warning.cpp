#include "core/warning.hpp"

#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <unordered_set>

#include "core/immortal.hpp"

namespace holdfast::detail::core {
namespace {

struct Printed {
  std::mutex mutex;
  std::unordered_set<std::size_t> hashes;
};

}  // namespace

std::string warn(Where where, std::string_view text) {
  std::string line = cat(place(where), ": ", text);
  const char* const setting = std::getenv("HOLDFAST_WARNINGS");
  const std::string_view mode = setting != nullptr ? setting : "";
  if (mode == "error") throw GraphError(line);
  if (mode == "off") return line;
  auto& printed = immortal<Printed>();
  const std::lock_guard lock(printed.mutex);
  if (printed.hashes.insert(std::hash<std::string>{}(line)).second) {
    std::fprintf(stderr, "holdfast: warning: %s\n", line.c_str());
  }
  return line;
}

}  // namespace holdfast::detail::core
