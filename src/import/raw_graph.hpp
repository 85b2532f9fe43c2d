// Somebody else's graph as plain data: all that the driver tells of it.
#pragma once

#include "ir/operation.hpp"

namespace holdfast::detail::import {

using ir::Id;
using Address = std::uint64_t;

/// When memory lives, as against the function that was captured.
enum class Lifetime : std::uint8_t {
  longer,
  inside,   ///< so it may become scratch
  unknown,  ///< it is in a pool with such memory
};

/// An allocation that CUDA or a framework knows.
struct Mapping {
  Address begin = 0;
  std::size_t bytes = 0;
  Space space = Space::device;
  /// The driver's number for the part around the address that was asked about.
  std::uint64_t allocation = 0;
  bool may_be_variable = false;
  /// Whether it is a piece of a larger one.
  bool is_piece = false;
  Lifetime lifetime = Lifetime::longer;
  Owner owner{};  // null if it can only be watched
  /// Why it can be neither owned nor fully watched, or empty.
  std::string problem{};
};

struct RawKernel {
  code::KernelPointer kernel{};  // its parameters have only their sizes
  ir::Geometry shape{};
  std::vector<std::string> arguments{};
  int priority = 0;
  ir::LaunchExtras extras{};  // the edge only if it has just one
};
struct RawCopy {
  Address to = 0;
  Address from = 0;
  ir::Rectangle rectangle{};
};
struct RawFill {
  Address to = 0;
  std::size_t count = 0;
  std::size_t element_size = 1;
  std::uint32_t value = 0;
};
struct RawHostCall {
  cudaHostFn_t function = nullptr;
  void* data = nullptr;
};
/// Its memory is freed by a later node.
struct RawAllocation {
  Address address = 0;
  std::size_t bytes = 0;
};
/// What Holdfast has no node of its own for. It keeps its place.
struct RawOther {
  struct Span {
    Address begin;
    std::size_t bytes;
    bool writes;
  };
  ir::Native native;
  std::vector<Span> spans{};
};
/// Only its edges count.
struct RawEmpty {};

struct RawNode {
  std::variant<RawEmpty, RawKernel, RawCopy, RawFill, RawHostCall, RawAllocation, RawOther> is;
  std::vector<Id> after{};
};

struct RawGraph {
  std::vector<RawNode> nodes{};  // with those of child graphs, in any order
  /// Why these nodes cannot stand for it, such as "it has a branch or a loop"; or empty.
  std::string problem{};
  std::function<std::optional<Mapping>(Address)> mapping_at{};
  /// For memory that it does not know.
  std::string advice =
      "Have the graph own it with a tie: {{\"x\", hf::HostMemory<T>::adopt(std::move(container))}}";
  /// Keeps what the graph owns.
  Owner owner{};
  /// Gives a way to launch the graph itself.
  std::function<std::function<void(cudaStream_t)>()> instantiate{};
};

}  // namespace holdfast::detail::import
