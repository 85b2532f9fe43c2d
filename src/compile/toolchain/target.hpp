// What to ask NVRTC for, so that the code runs on a GPU.
#pragma once

#include <span>
#include <string>

#include "code/code.hpp"
#include "core/error.hpp"

namespace holdfast::detail::compile {

using code::Architecture;

struct Target {
  Architecture number = 0;
  std::string suffix{};  // "a" for this GPU's own features, "f" for its family's
  bool is_ptx = false;   // for the driver to assemble

  /// "sm_90a", "compute_120".
  [[nodiscard]] std::string name() const {
    return core::cat(is_ptx ? "compute_" : "sm_", number, suffix);
  }
  [[nodiscard]] bool runs_on(Architecture gpu) const {
    return suffix == "a" ? number == gpu
                         : number <= gpu && ((is_ptx && suffix.empty()) || number / 10 == gpu / 10);
  }
};

/// Throws `CompileError` unless `name` is such as "sm_90a". "compute_90" gives machine code too,
/// because the driver refuses PTX from a newer compiler.
Target parse_target(std::string_view name, Where where);

/// Machine code for `gpu`, with `suffix` if the GPU has such a thing. For a GPU that is not among
/// those `known`, PTX for the nearest below it.
Target target_for(Architecture gpu, std::string_view suffix, std::span<const int> known);

/// The same with no suffix, for the NVRTC in use.
Target target_for(Architecture gpu);

}  // namespace holdfast::detail::compile
