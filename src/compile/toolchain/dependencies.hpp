// The files that a compiler read by itself. A cached result holds only while they stay the same.
#pragma once

#include <chrono>
#include <optional>

#include "compile/source.hpp"

namespace holdfast::detail::compile {

/// Paths that were read, and those at which a new file would be read instead.
using Dependencies = std::vector<std::string>;

/// NVRTC does not say, so this follows every `#include`, whatever `#if` is around it. `flags` are
/// all that it was given. Nothing if a header of the user's computes its includes.
std::optional<Dependencies> dependencies_of_nvrtc(const Source& source,
                                                  const std::vector<std::string>& flags);

/// Adds the paths that `CPATH` and its kin would put before the headers that were read.
Dependencies with_search_paths(Dependencies read);

/// Stands for their contents.
std::string fingerprint(const Dependencies& files);

/// Whether one has changed since `time`.
bool has_changed_since(const Dependencies& files, std::chrono::system_clock::time_point time);

}  // namespace holdfast::detail::compile
