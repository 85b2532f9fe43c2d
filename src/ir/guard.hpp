// A kernel node that checks its accesses as it runs.
#pragma once

#include "ir/recording.hpp"

namespace holdfast::detail::ir {

/// Memory that a kernel node names.
struct AllowedRange {
  View view{};
  Id argument = none;  // if it is one as it stands
};

/// A kernel that takes a `rewrite::Table` after its own arguments. The table has a range for each
/// of the node's allowed ranges, and then one for each of these variables.
struct GuardedKernel {
  struct Variable {
    std::string symbol;
    std::size_t bytes;
  };
  struct Array {
    std::string name;  // empty for the local arrays, which are one
    bool is_dynamic;
  };
  struct Site {
    std::size_t bytes;
    std::size_t spare_bytes;
    bool writes;
    bool is_traced;
    std::vector<std::size_t> ranges;
    std::string place;
    std::vector<Array> arrays{};
  };
  code::KernelPointer kernel{};  // null if the original runs
  /// Why that is, or why some accesses are not judged; or empty.
  std::string doubt{};
  std::vector<Variable> variables{};
  std::vector<Site> sites{};
};

struct Guard {
  std::shared_ptr<const GuardedKernel> code{};
  std::vector<AllowedRange> allowed{};

  [[nodiscard]] std::size_t ranges() const { return allowed.size() + code->variables.size(); }
};

using Guards = std::map<Id, Guard>;  // by node

}  // namespace holdfast::detail::ir
