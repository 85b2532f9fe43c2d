// Sorts an imported graph's addresses into the pieces of memory that become its buffers.
#pragma once

#include <map>
#include <set>

#include "import/raw_graph.hpp"
#include "record/recorder.hpp"

namespace holdfast::detail::import {

/// Memory that the graph is to own. The name may be empty.
struct TiedMemory {
  std::string name;
  Region memory;
  std::vector<std::size_t> shape{};
};

/// A tie, the graph's own allocations, or what no tie covers of some other allocation.
struct Area {
  Address begin = 0;
  Address end = 0;
  ir::Buffer buffer{};
  ir::Imported imported{};
  /// Whether its allocation goes on outside it.
  bool is_piece = false;
  /// Before ties cut it.
  std::pair<Address, Address> uncut{};
  Lifetime lifetime = Lifetime::longer;
  std::string problem{};
  bool is_used = false;
  bool is_written = false;
  /// Where kernels' pointers lead. Arrays that were carved from it start at these.
  std::set<Address> pointers{};
  Id id = ir::none;  // of its buffer, once that is made

  [[nodiscard]] bool has(Address address) const { return begin <= address && address < end; }
  [[nodiscard]] bool is_scratch() const { return buffer.storage == ir::Storage::scratch; }
};

class Areas {
 public:
  /// Throws for ties that overlap in part.
  Areas(const RawGraph& raw, std::span<const TiedMemory> ties, Where where);

  /// Null for memory that nobody knows, such as pageable memory.
  Area* at(Address address);
  /// The same among ties, the graph's allocations, and what was asked about before.
  Area* known_at(Address address);
  /// The same as `at`, but throws for memory that cannot be kept safe. `user` names a node.
  Area& certainly_at(Address address, std::string_view user);
  [[noreturn]] void refuse(Address address, std::string_view user);

  /// The others that ties have cut from the same memory.
  std::vector<Area*> siblings_of(const Area& area);

  /// Notes that a node uses an area, at about this address.
  void use(Area& area, Address address, bool writes);
  [[nodiscard]] bool has_scratch() const;
  [[nodiscard]] bool uses_unknown_lifetime() const;
  /// Makes scratch of the areas that live only inside the capture.
  void move_temporaries();
  /// For a graph that runs as it is: it needs no scratch, and no tie can move.
  void keep_all_addresses();

  /// Once all uses are noted: makes a buffer of each tie, and of each other area that has one.
  void add_buffers(record::Recorder& recorder);

 private:
  void add_tie(const TiedMemory& tie);
  void add_scratch(const RawAllocation& allocation);

  const RawGraph& raw_;
  Where where_;
  std::map<Address, Area> areas_;
  std::vector<const TiedMemory*> inner_ties_;  // empty, or inside others
};

/// From `begin` to `end`, as elements of that type if they can be.
ir::View view_of(const Area& area, Address begin, Address end, bool writes,
                 const Type* element = nullptr);

}  // namespace holdfast::detail::import
