#pragma once

#include <holdfast/node.hpp>

#include <string>

namespace holdfast {

/// A mistake that `check` has proved.
struct Finding {
  enum class Kind : std::uint8_t { out_of_bounds, read_only, misaligned, unwritten, race, barrier };

  /// Starts with the file and line of the node. The text is for people; its wording may change.
  std::string message{};
  Kind kind = Kind::out_of_bounds;
  Node node{};
  /// In the kernel's source. Empty and 0 where that is not known.
  std::string file{};
  int line = 0;
};

}  // namespace holdfast
