// CUDA 13 gave the plain names to the calls that take edge data; CUDA 12 has them with a suffix.
#pragma once

#include <cuda_runtime_api.h>

namespace holdfast::detail::cuda {

#if CUDART_VERSION >= 13000
inline constexpr auto graph_add_node = cudaGraphAddNode;
inline constexpr auto graph_get_edges = cudaGraphGetEdges;
inline constexpr auto stream_get_capture_info = cudaStreamGetCaptureInfo;
inline constexpr auto stream_update_capture_dependencies = cudaStreamUpdateCaptureDependencies;
#else
inline constexpr auto graph_add_node = cudaGraphAddNode_v2;
inline constexpr auto graph_get_edges = cudaGraphGetEdges_v2;
inline constexpr auto stream_get_capture_info = cudaStreamGetCaptureInfo_v3;
inline constexpr auto stream_update_capture_dependencies = cudaStreamUpdateCaptureDependencies_v2;
#endif

}  // namespace holdfast::detail::cuda
