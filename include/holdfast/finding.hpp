#pragma once

#include <string>

namespace holdfast {

/// A mistake that `Graph::check` has proved.
struct Finding {
  /// Starts with the file and line of the node. The text is for people; its wording may change.
  std::string message{};
};

}  // namespace holdfast
