#pragma once

#include "exec/checks.hpp"

namespace holdfast::detail::exec {

/// Some bytes of real memory, and what keeps them alive.
struct Backing {
  ir::Place place{};
  std::size_t bytes = 0;
  bool read_only = false;
  bool is_shared = true;  // whether anybody but the exec can see it
  Owner owner{};
  bool is_variable = false;  // of a module, so perhaps __constant__, which no kernel should write
};

/// Where memory or a module's variable is in `context`, which must be current. Throws if an adopted
/// or borrowed address is not in the space that it claims.
Backing backing_of_external(const cuda::Context& context, const detail::Region& region,
                            Where where);

/// One exec's buffers and params: two arenas, and whatever is bound in their place.
class Storage {
 public:
  struct Watched : ir::Imported::Watch {
    Id buffer;
  };

  /// Allocates, zeroes and fills on `stream`, and waits for that. The context must be current.
  /// Scratch goes in `scratch`, unless that is null.
  Storage(const IndexedPlan& indexed, const cuda::ContextPointer& context, cudaStream_t stream,
          std::shared_ptr<const cuda::Block> scratch);

  [[nodiscard]] ir::State& state() { return state_; }
  [[nodiscard]] const ir::State& state() const { return state_; }

  /// Throws for scratch, and for a port that is not bound.
  [[nodiscard]] Backing backing(const ir::View& view, Where where) const;
  /// Fewer than it has, for a port that is bound to less.
  [[nodiscard]] std::size_t bytes_behind(Id buffer) const;
  /// Whether a buffer is writable, and in the exec's pinned arena.
  [[nodiscard]] bool is_own_pinned(Id buffer) const;
  /// Where others can see a buffer or, failing that, what is uploaded to it.
  [[nodiscard]] std::optional<Space> shared_space(Id buffer) const;
  /// Notes that others can now see an arena.
  void share(Space space) { arena(space).is_shared = true; }
  /// Puts the scratch that is in an arena in `block` instead. Returns those buffers.
  std::vector<Id> move_scratch(std::shared_ptr<const cuda::Block> block);

  /// Backs a buffer with `memory`, and returns the owner of what was bound before.
  Owner bind(const ir::View& view, const detail::Region& memory, const cuda::Context& context,
             Where where);

  [[nodiscard]] bool has_unbound_port() const;
  /// Throws for a port that is unbound or too long for its memory, for bindings that make
  /// conflicting buffers overlap, and for watched memory that was freed.
  void check_bindings(Where where);

  /// All that a snapshot of this moment must keep.
  [[nodiscard]] std::vector<Owner> owners() const;

 private:
  struct Arena {
    std::shared_ptr<const cuda::Block> block;
    bool is_shared = false;
  };

  Arena& arena(Space space) { return arenas_.at(static_cast<std::size_t>(space)); }
  [[nodiscard]] const Arena& arena(Space space) const {
    return arenas_.at(static_cast<std::size_t>(space));
  }
  void fill(cudaStream_t stream, std::size_t device_bytes);
  /// Of the buffers that could overlap a bound one.
  [[nodiscard]] std::vector<Extent> extents() const;

  const IndexedPlan& indexed_;
  std::array<Arena, 2> arenas_;
  std::shared_ptr<const cuda::Block> scratch_;
  ir::State state_;
  std::map<Id, Backing> bound_;
  std::vector<Id> externals_;
  std::vector<Watched> watched_;
  std::vector<Id> ports_;          // those in use
  std::vector<Id> varying_ports_;  // likewise
  bool checked_ = false;
};

}  // namespace holdfast::detail::exec
