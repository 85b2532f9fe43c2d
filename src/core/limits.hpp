// What Holdfast refuses at once. docs/reference/guarantees.md states these.
#pragma once

#include <cstddef>

namespace holdfast::detail::core::limits {

inline constexpr std::size_t nodes = 4'000'000;
inline constexpr std::size_t body_nesting = 16;
inline constexpr std::size_t subgraph_nesting = 64;
inline constexpr std::size_t derive_nesting = 64;
inline constexpr std::size_t source_bytes = std::size_t{64} << 20U;
inline constexpr std::size_t argument_bytes = 32'764;  // CUDA's own
inline constexpr std::size_t buffer_bytes = std::size_t{1} << 40U;
// Of a saved graph.
inline constexpr std::size_t description_bytes = std::size_t{1} << 30U;
inline constexpr std::size_t carried_bytes = std::size_t{256} << 20U;

}  // namespace holdfast::detail::core::limits
