// What a program would launch on a stream, written down with no GPU and imported like a capture.
#pragma once

#include <set>

#include "import/areas.hpp"
#include "support/simulation.hpp"

namespace test {

using hf::detail::import::Address;

class RawProgram {
 public:
  RawProgram() = default;
  /// The kernels, fills and copies of `graph`, in the order written. `place` gives each buffer's
  /// address for its first contents.
  RawProgram(const hf::Graph& graph, const std::function<Address(RawProgram&, std::string)>& place);

  /// Far from all others.
  Address allocate(const std::string& contents);
  /// Seeded floats between -1 and 1.
  Address floats(std::size_t count);
  void write(Address address, std::string_view bytes);
  /// Makes two allocations, with no gap, of the one that has `address`.
  void split_at(Address address);

  /// Each of these follows the last node.
  template <class... Arguments>
  void launch(const hf::Kernel& kernel, unsigned blocks, unsigned threads,
              const Arguments&... arguments) {
    add(hf::detail::import::RawKernel{
        loaded(*hf::detail::Internals::inside(kernel)),
        {{blocks, 1, 1}, {threads, 1, 1}},
        {std::string(reinterpret_cast<const char*>(&arguments), sizeof arguments)...}});
  }
  void copy(Address to, Address from, std::size_t bytes);
  void add(decltype(hf::detail::import::RawNode::is) node);

  [[nodiscard]] hf::Graph import(const std::vector<hf::detail::import::TiedMemory>& ties = {},
                                 hf::detail::Where where = hf::detail::Where::current()) const;

  /// Runs the nodes one by one, and the plan in some order that it allows. Returns how memory then
  /// differs, or nothing.
  [[nodiscard]] std::string difference_from(const hf::detail::ir::Plan& plan,
                                            unsigned seed = 0) const;

  hf::detail::import::RawGraph raw;
  std::set<Address> pinned;  // the allocations that are on the host

 private:
  /// With no more than the driver would tell.
  hf::detail::code::KernelPointer loaded(const hf::detail::code::Kernel& kernel);
  void add_scope(const hf::detail::ir::State& state, hf::detail::ir::Id scope);

  SimulatedMemory memory_;
  std::map<Address, std::size_t> allocations_;
  std::map<const hf::detail::code::Kernel*, hf::detail::code::KernelPointer> kernels_;
};

/// For a tie. It has no memory behind it.
template <class T>
hf::detail::import::TiedMemory tie(std::string name, Address address, std::size_t count) {
  return {std::move(name), hf::detail::region_of(hf::DeviceMemory<T>::adopt(
                               std::make_shared<int>(), std::bit_cast<T*>(address), count))};
}

}  // namespace test
