#include "compile/toolchain/target.hpp"

#include <algorithm>
#include <charconv>

#include "compile/toolchain/toolkit.hpp"

namespace holdfast::detail::compile {

Target parse_target(std::string_view name, Where where) {
  for (const std::string_view prefix : {"sm_", "compute_"}) {
    if (!name.starts_with(prefix)) continue;
    Target target;
    const char* const end = name.data() + name.size();
    const auto [rest, error] = std::from_chars(name.data() + prefix.size(), end, target.number);
    target.suffix.assign(rest, end);
    if (error == std::errc{}) return target;
  }
  core::fail<CompileError>(where, core::in_quotes(name),
                           " is not an architecture; write one such as \"sm_90\"");
}

Target target_for(Architecture gpu, std::string_view suffix, std::span<const int> known) {
  const auto above = std::ranges::upper_bound(known, gpu);
  // For a GPU older than all, NVRTC's refusal names it.
  const Architecture nearest = above == known.begin() ? gpu : *std::prev(above);
  const bool keeps_suffix =
      suffix == "a" ? gpu >= 90 && nearest == gpu : gpu >= 100 && nearest / 10 == gpu / 10;
  return {nearest, std::string(keeps_suffix ? suffix : ""), nearest != gpu};
}

Target target_for(Architecture gpu) { return target_for(gpu, "", toolkit().architectures); }

}  // namespace holdfast::detail::compile
