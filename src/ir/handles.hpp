// Between what users hold and what a recording has.
#pragma once

#include <functional>

#include "ir/recording.hpp"

namespace holdfast::detail::ir {

/// Turns arguments into operands. One that several share is converted once.
class Conversion {
 public:
  /// Gives a region as a plain view; of a window, its extent.
  using Extents = std::function<View(const Region&, Where)>;

  Conversion(const Recording& recording, Extents extents, Where where)
      : recording_(recording), extents_(std::move(extents)), where_(where) {}

  /// A buffer counts as written unless it is read-only.
  Operand operand(const Argument& argument) { return convert(argument, 0).operand; }
  View view(const Region& region) { return view(region, 0); }

 private:
  struct Converted {
    Operand operand{};
    std::size_t height = 0;  // how deep derived arguments nest in it, itself included
  };
  Converted convert(const Argument& argument, std::size_t depth);
  Converted convert(const Derivation* derivation, std::size_t depth);
  View view(const Region& region, std::size_t depth);

  const Recording& recording_;
  Extents extents_;
  Where where_;
  std::map<const Derivation*, Converted> done_;
};

/// The other way, for a buffer that is found by name.
Region region_for(const Recording& recording, const View& view);

}  // namespace holdfast::detail::ir
