// All that a builder was told, as plain data.
#pragma once

#include <holdfast/options.hpp>

#include <functional>
#include <map>
#include <optional>
#include <tuple>

#include "analysis/effects.hpp"
#include "code/kernel.hpp"
#include "ir/operand.hpp"

namespace holdfast::detail::record {
class Recorder;
}

namespace holdfast::detail::ir {

struct Operation;
struct NameIndex;
struct Recording;

/// Real memory, behind a `DeviceMemory` or a `HostMemory`.
struct Allocation {
  std::byte* data = nullptr;
  std::size_t bytes = 0;
  Owner owner{};  // null if borrowed
  Where where{};
};

using Global = std::shared_ptr<const code::Variable>;

}  // namespace holdfast::detail::ir

/// A handle to a builder's entry does not keep the builder alive: the pointer turns null, and the
/// origin's address still tells which graphs the handle belongs to.
struct holdfast::detail::Origin {
  std::variant<record::Recorder*, ir::Allocation, ir::Global> is;
};

namespace holdfast::detail::ir {

/// The serial of what is added after `build`, so that no handle of the builder can match it.
inline constexpr std::uint32_t no_handle = ~std::uint32_t{0};

/// What buffers, params and nodes have in common.
struct Named {
  std::string name{};
  Id subgraph = none;  // the subgraph that brought it in
  std::uint32_t serial = 0;
};

enum class Storage : std::uint8_t { owned, scratch, port, memory, global };

/// What is known of memory that a graph of somebody else's uses.
struct Imported {
  /// The driver's number for the allocation at an address.
  struct Watch {
    const std::byte* address;
    std::uint64_t allocation;
  };
  std::vector<Watch> watches{};  // unless the graph owns it
  bool is_tied = false;          // so that it can be bound, or tied again
  std::string_view stays{};      // why it cannot after all
  /// It may move by multiples of this.
  std::size_t alignment = 1;
  bool may_be_variable = false;
};

struct Buffer : Named {
  Storage storage = Storage::owned;
  Space space = Space::device;
  const Type* element = nullptr;
  std::size_t bytes = 0;
  Where where{};

  /// For an owned buffer, its first contents; null means zeros.
  std::shared_ptr<const void> initial{};
  /// For an uploaded buffer, what is uploaded.
  std::optional<View> source{};
  /// For memory and globals: which, and from what byte. Each slice is a buffer of its own.
  std::shared_ptr<detail::Origin> origin{};
  std::size_t origin_offset = 0;
  bool read_only = false;
  /// For a port of varying size, or the upload or download of a window: what its handles are.
  std::shared_ptr<const Window> window{};
  /// How many like it the same line made before.
  std::uint32_t namesakes = 0;
  std::shared_ptr<const Imported> imported{};
  /// Its elements as an array of several dimensions, for languages that have those; or empty.
  std::vector<std::size_t> shape{};
  /// That its memory needs, beyond what its elements and its uses show.
  std::size_t alignment = 1;

  /// If so it may be `__constant__`, which no kernel should write.
  [[nodiscard]] bool may_be_variable() const {
    return storage == Storage::global || (imported && imported->may_be_variable);
  }
  [[nodiscard]] bool is_tied() const { return imported && imported->is_tied; }
};

/// A name for a slice, or for what an inner graph's buffer or param was tied to.
struct Alias : Named {
  std::variant<View, ParamUse> target;
};

struct Param : Named {
  Where where{};
};

/// Memory that a node's code may touch, beside what the node states.
struct Reached {
  View view{};
  /// Only what is certain makes a race in manual order, or a binding wrong.
  bool is_certain = false;
  // If it is where an argument goes outside its slice: how far, in bytes from that one's start.
  Id argument = none;
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

struct Node : Named {
  std::shared_ptr<const Operation> operation{};
  Id scope = 0;
  std::vector<Id> after{};  // `build` sorts them
  std::vector<View> declared{};
  std::vector<Owner> kept{};
  /// A subgraph is a marker for its start and, next, one for its end. The end stands for the whole,
  /// and says here which nodes it has.
  struct Range {
    Id first = 0;
    Id count = 0;
  };
  std::optional<Range> inlined{};
  std::optional<int> priority{};  // `build` hands it down to what is inside
  std::size_t memoized = 0;       // how many captures an exec keeps
  // `build` reads these from the code.
  std::shared_ptr<const analysis::MemoryEffects> effects{};  // null unless it is a kernel with PTX
  std::vector<Reached> reached{};
};

/// The top of the graph, which is scope 0, or one body.
struct Scope {
  Order order = Order::inferred;
  std::vector<Id> sequence{};  // nodes as written; `build` sorts them if the order is manual
  std::size_t depth = 0;
  /// Of an imported graph: runs of the sequence that were each a chain. Order is inferred inside
  /// each, and is as it was between them.
  struct Strand {
    std::size_t end = 0;
    std::vector<Id> after{};  // earlier strands
  };
  std::vector<Strand> strands{};
};

/// A large subgraph whose nodes are counted, but not yet copied.
struct DeferredSubgraph {
  Id end = none;
  std::function<const Recording&()> inner{};
  std::map<Id, View> buffers{};  // what the inner ones are tied to
  std::map<Id, Operand> params{};
};

struct Recording {
  std::shared_ptr<detail::Origin> identity;
  std::vector<Buffer> buffers;
  std::vector<Alias> aliases;
  std::vector<Param> params;
  std::vector<Value> initial_values;  // one for each param
  std::vector<Node> nodes;
  std::vector<Scope> scopes;
  std::size_t subgraph_depth = 0;
  std::vector<DeferredSubgraph> deferred;
  std::size_t deferred_nodes = 0;
  std::shared_ptr<NameIndex> names;  // null until `build`

  [[nodiscard]] const Operation& operation(Id node) const { return *nodes[node].operation; }
  [[nodiscard]] const Type& element(const View& view) const {
    return *(view.element != nullptr ? view.element : buffers[view.buffer].element);
  }
  [[nodiscard]] std::size_t count(const View& view) const {
    return view.bytes / element(view).size;
  }
  [[nodiscard]] View whole(Id buffer, Use use = Use::reads) const {
    return {buffer, use, 0, buffers[buffer].bytes};
  }

  /// The whole of it, through its own window if it has one.
  [[nodiscard]] View as_given(Id buffer, Use use = Use::reads) const {
    return {buffer, use, 0, buffers[buffer].bytes, nullptr, buffers[buffer].window};
  }
  [[nodiscard]] bool is_as_given(const View& view) const;

  /// The type of an operand's value, or of its elements.
  [[nodiscard]] const Type& type_of(const Operand& operand) const;

  /// What a handle stands for here. Each throws if it is empty or belongs to another graph. Of a
  /// window, the first gives the extent.
  [[nodiscard]] View find_buffer(const detail::Region& region, Where where) const;
  [[nodiscard]] Id find_param(const detail::Handle& handle, Where where) const;
  [[nodiscard]] Id find_node(const detail::Handle& handle, Where where) const;
};

/// For each buffer, whether any node reads or writes it, and whether any writes it.
struct Usage {
  bool used = false;
  bool written = false;
  std::size_t alignment = 1;  // that its start needs
};
std::vector<Usage> usage_of_buffers(const Recording& recording);

/// Whether a region is memory or a module's variable, and so belongs to no one graph.
bool is_external(const detail::Region& region);

}  // namespace holdfast::detail::ir
