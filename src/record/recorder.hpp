#pragma once

#include <gsl/span>

#include <exception>

#include "ir/handles.hpp"
#include "record/vocabulary.hpp"

namespace holdfast::detail::record {

/// A recording while it grows: turns handles into indices, and takes back what a failed call added.
class Recorder {
 public:
  explicit Recorder(Order order);
  /// Goes on with a copy of another's recording, whose handles do not lead here.
  explicit Recorder(Recording recording);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  /// The recorder that made a handle. Throws if it is gone.
  static Recorder& of(const detail::Handle& handle, std::string_view noun, Where where);

  /// Undoes all additions since it was made, if it is destroyed by an exception.
  class Transaction {
   public:
    explicit Transaction(Recorder& recorder);
    Transaction(const Transaction&) = delete;
    Transaction& operator=(const Transaction&) = delete;
    ~Transaction();

   private:
    Recorder& recorder_;
    int exceptions_ = std::uncaught_exceptions();
    std::size_t buffers_, aliases_, params_, nodes_, scopes_, sequence_, deferred_, deferred_nodes_,
        depth_;
  };

  /// Sends new nodes to a new scope while it lives.
  class Body {
   public:
    Body(Recorder& recorder, Where where);
    Body(const Body&) = delete;
    Body& operator=(const Body&) = delete;
    ~Body();

   private:
    Recorder& recorder_;
    Id outer_scope_;
    std::uint32_t outer_body_;
    std::size_t outer_first_node_;
  };

  [[nodiscard]] const Recording& recording() const { return recording_; }
  [[nodiscard]] Id scope() const { return scope_; }
  /// A number that no other body of this recorder has had; 0 at the top.
  [[nodiscard]] std::uint32_t body() const { return body_; }

  // Handles to indices. Memory and globals become buffers when they are first seen.
  View view(const detail::Region& region, Use use, Where where);
  Operand operand(const detail::Argument& argument, Where where);

  // Indices to handles.
  [[nodiscard]] detail::Region region(Id buffer) const;
  [[nodiscard]] detail::Handle handle(Id index) const;

  Id add_buffer(Buffer buffer);
  /// Makes the first `count` elements all that handles of a new buffer give.
  void give_window(Id buffer, const Narrowing& step, Operand count);
  void give_shape(Id buffer, std::vector<std::size_t> shape) {
    recording_.buffers[buffer].shape = std::move(shape);
  }
  void add_alias(Alias alias);
  Id add_param(Param param, Value initial);
  Id add_scope(Scope scope, Where where);
  /// Adds a node, but to no scope's sequence.
  Id add_node(Node node);
  Id add_node(Operation operation);  // in the current scope
  /// Adds a node at the end of the open scope.
  Id append(Operation operation);

  void note_subgraph_depth(std::size_t depth, Where where);
  void defer(ir::DeferredSubgraph subgraph, std::size_t nodes);
  /// Gives the subgraph that ends at `end` its nodes. `sequence` has those of its own scope.
  void fill_subgraph(Id end, Node::Range nodes, const std::vector<Id>& sequence);
  /// Ends the recorder's use.
  Recording take() && { return std::move(recording_); }
  void require_room(std::size_t nodes, Where where) const;

  void name_buffer(const View& view, std::string_view name);
  void name_param(Id param, std::string_view name);
  /// A node that may be changed now. Throws for one outside the open body.
  Id changeable(const detail::Handle& node, Where where) const;
  void name_node(Id node, std::string_view name);
  void set_priority(Id node, int priority) { recording_.nodes[node].priority = priority; }
  void memoize(Id node, std::size_t most, Where where);
  void keep(Id node, Owner owner);
  void order_after(Id node, gsl::span<const Id> earlier, Where where);
  void declare(Id node, gsl::span<const View> views);

 private:
  using ExternalKey = std::tuple<const detail::Origin*, std::size_t, std::size_t, bool>;
  static ExternalKey key_of(const Buffer& buffer);

  ir::Conversion conversion(Where where);
  View extent(const detail::Region& region, Where where);

  Recording recording_;
  std::shared_ptr<Origin> identity_;  // unless it is another's
  std::map<ExternalKey, Id> externals_;
  std::map<std::tuple<const char*, unsigned, Space>, std::uint32_t> buffers_made_;  // by each line
  Id scope_ = 0;
  std::uint32_t body_ = 0;
  std::uint32_t bodies_ = 0;
  std::size_t first_node_of_body_ = 0;
  std::uint32_t serial_ = 0;
};

}  // namespace holdfast::detail::record
