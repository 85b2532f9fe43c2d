#pragma once

#include <holdfast/detail/first_argument.hpp>

#include <initializer_list>
#include <span>
#include <string>
#include <vector>

namespace holdfast {

/// One operation of a graph. Its modifiers change the builder, so they throw `GraphError` once
/// that is gone, and do not affect graphs already built.
class Node {
  using Where = detail::Where;

 public:
  Node() = default;

  /// Runs this node after others of the same builder or body.
  template <class... More>
  Node after(detail::Located<Node> first, const More&... more) const {
    const Node all[] = {first.value, more...};
    return after(all, first.where);
  }
  Node after(std::span<const Node> nodes, Where where = Where::current()) const;

  /// Names the node for `find`, messages, pictures and profilers.
  Node named(std::string_view name, Where where = Where::current()) const;

  /// CUDA's priority for the node's kernels, those in a capture, subgraph or body included. Lower
  /// is sooner, and the GPU's range clamps it.
  Node priority(int priority, Where where = Where::current()) const;

  /// Promises that a capture node's function depends on its arguments alone. An exec then keeps
  /// what it recorded for the last `most` of those, and does not call it when they return.
  Node memoize(std::size_t most = 64, Where where = Where::current()) const;

  /// Keeps `owner` alive as long as any graph or launch has this node.
  template <class O>
  Node keep(O&& owner, Where where = Where::current()) const {
    check(where);
    return keep_owner(detail::own(std::forward<O>(owner)), where);
  }

  /// Declares that the node only reads these buffers, whatever was inferred for them, and keeps
  /// them alive. A node with a declaration is trusted to touch no buffer that it does not name.
  template <class... More>
  Node reads(detail::LocatedRegion first, const More&... more) const {
    return declare({first.region, detail::region_of(more)...}, false, first.where);
  }

  /// The same for buffers that the node writes, or reads and writes.
  template <class... More>
  Node writes(detail::LocatedRegion first, const More&... more) const {
    return declare({first.region, detail::region_of(more)...}, true, first.where);
  }

  /// Whether both stand for the same node.
  friend bool operator==(const Node& a, const Node& b) noexcept {
    return a.inside_.origin == b.inside_.origin && a.inside_.index == b.inside_.index &&
           a.inside_.serial == b.inside_.serial;
  }

 private:
  friend detail::Internals;
  explicit Node(detail::Handle handle) : inside_(std::move(handle)) {}
  void check(Where where) const;
  Node keep_owner(detail::Owner owner, Where where) const;
  Node declare(const std::vector<detail::Region>& regions, bool writes, Where where) const;
  detail::Handle inside_;
};

/// One entry of `Graph::nodes`.
struct NodeInfo {
  Node handle{};
  /// With the names of the subgraphs around it. A kernel node that has none has its kernel's.
  std::string name{};
  /// The builder's call that makes such a node: "kernel", "copy", "fill", "host" and so on.
  std::string kind{};
  /// The nodes that it waits for, without those that it waits for only through others.
  std::vector<Node> predecessors{};
};

}  // namespace holdfast
