// Which of a kernel's accesses are judged as it runs, and against which ranges of memory.
#pragma once

#include "analysis/pointers.hpp"

namespace holdfast::detail::rewrite {

/// What a launch may touch, but for the addresses and sizes, which come with each launch.
struct Bounds {
  enum class Right : std::uint8_t { none, read, write };
  std::vector<Right> ranges{};
  std::vector<analysis::Passed> arguments{};
  /// For each argument that is a buffer, its ranges.
  std::vector<std::vector<std::size_t>> ranges_of{};
  /// Whether it may be given pointers to memory beside its ranges.
  bool may_hide_pointers = false;
};

struct Site {
  const kernel::Function* function = nullptr;
  const kernel::Instruction* instruction = nullptr;
  std::size_t bytes = 0;
  std::size_t spare_bytes = 0;  // at its end
  bool writes = false;
  bool is_traced = true;
  bool may_be_on_chip = false;
  /// Whether it is enough that it overlaps a range.
  bool may_be_rounded_down = false;
  /// It must lie in those of these that have the right.
  std::vector<std::size_t> ranges{};
  /// Or, if there are any, in one of these shared or local arrays of its function.
  std::vector<kernel::SymbolId> arrays{};
};

struct Sites {
  /// Why the kernel cannot be guarded, or empty.
  std::string problem{};
  /// Why some accesses are not judged, or empty.
  std::string blind_spot{};
  std::vector<Site> all{};
  /// Those of the bounds, and then one for each variable.
  std::vector<Bounds::Right> ranges{};
  /// A guarded kernel is in a module of its own, so it is told where the original's are.
  std::vector<const ptx::Symbol*> variables{};
};

Sites find_sites(const kernel::Function& kernel, const Bounds& bounds);

}  // namespace holdfast::detail::rewrite
