// A recording with its nodes put in order. Passes rewrite the order, never the recording, so
// handles and messages mean the same before and after them.
#pragma once

#include "core/warning.hpp"
#include "plan/recording.hpp"

namespace holdfast::plan {

struct Fusion;

/// What becomes one node of the CUDA graph.
struct Step {
  enum class Form : std::uint8_t {
    node,      ///< its one member, as written
    join,      ///< no member: a meeting point for edges
    transfer,  ///< independent copies and fills, in one kernel
    fusion,    ///< transforms and fills in sequence, in one generated kernel
    host,      ///< host nodes in sequence, in one callback
  };

  static constexpr std::size_t most_transfers = 120;  // what fits in 4 KiB of arguments

  Form form = Form::node;
  /// Whether a host step goes through the polling thread.
  bool polled = false;
  /// Whether the edge from its one predecessor is programmatic.
  bool overlaps = false;
  /// Whether it is at either end of such an edge.
  bool chained = false;
  ptx::Prologue prologue = ptx::Prologue::none;
  std::vector<Id> members{};  // nodes
  std::vector<Id> after{};    // earlier steps, ascending
  std::shared_ptr<const Fusion> fusion{};
};

/// The steps of one scope. Each comes after those that it waits for.
using Schedule = std::vector<Step>;

/// Where an exec keeps its own buffers: in one arena on the device and one on the host.
struct Layout {
  static constexpr std::size_t nowhere = ~std::size_t{0};
  std::vector<std::size_t> offsets{};  // one for each buffer
  std::size_t device_bytes = 0;
  std::size_t host_bytes = 0;
};

struct Plan {
  std::shared_ptr<const Recording> recording{};
  std::vector<Schedule> schedules{};  // one for each scope
  /// For each buffer, the buffer whose storage it uses: itself, other scratch, or `none`.
  std::vector<Id> homes{};
  Layout layout{};
  /// What each pass did, for `explain`.
  std::vector<std::string> notes{};
  std::shared_ptr<core::WarningLog> warnings = std::make_shared<core::WarningLog>();
};

/// Orders a recording. Throws for a cycle and, in manual order, for a race.
Plan build(Recording recording, Where where);

/// For each buffer, whether any node reads or writes it, and whether any writes it.
struct Usage {
  bool used = false;
  bool written = false;
};
std::vector<Usage> usage_of_buffers(const Recording& recording);

}  // namespace holdfast::plan
