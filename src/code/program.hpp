// The fatbins that nvcc has compiled into this process.
#pragma once

#include <holdfast/detail/owner.hpp>

#include <span>
#include <string>
#include <vector>

namespace holdfast::detail::code {

/// They last as long as their program or library stays loaded.
struct CompiledIn {
  std::string_view fatbin{};
  /// With separate compilation, those that it was linked from. Only they have PTX.
  std::vector<std::string_view> parts{};
};

/// The program, or a shared library.
struct LoadedObject {
  struct Segment {
    std::string_view bytes;
    bool may_have_wrappers;  // it is writable, and comes from the file
  };
  std::string path{};  // empty for the program
  std::vector<Segment> segments{};
  std::uintptr_t base = 0;
  Owner owner{};  // keeps it loaded

  [[nodiscard]] bool has(const void* address) const;
  /// Trusts no pointer that leads out of the segments.
  [[nodiscard]] std::vector<CompiledIn> fatbins() const;
};

struct LoadedObjects {
  std::vector<LoadedObject> all{};
  /// How many the process has unloaded. Addresses may mean something else after each.
  unsigned long long unloaded = 0;
};
LoadedObjects loaded_objects();

/// The symbol of the function at `address`; empty if its file is stripped.
std::string symbol_at(const void* address);

}  // namespace holdfast::detail::code
