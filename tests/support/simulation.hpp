// Runs a plan's kernels in the interpreter, with no GPU. What runs is the PTX that was assembled.
#pragma once

#include <cstring>

#include "analysis/interpreter/interpreter.hpp"
#include "ir/rewrite.hpp"
#include "ir/values.hpp"
#include "support/plans.hpp"

namespace test {

/// Memory in allocations of their own, far apart.
class SimulatedMemory : public hf::detail::analysis::GlobalMemory {
 public:
  using Bytes = hf::detail::analysis::Bytes;
  using Word = hf::detail::analysis::Word;

  std::uint64_t allocate(Bytes contents);
  Bytes& allocation_at(std::uint64_t address);
  static std::uint64_t offset_of(std::uint64_t address) { return address & 0xFFFFFFFF; }
  std::uint64_t address_of(const hf::detail::ptx::Symbol& variable);

  Word load(std::uint64_t address, const hf::detail::kernel::Opcode& opcode,
            std::uint64_t thread) override;
  void store(std::uint64_t address, const hf::detail::kernel::Opcode& opcode, std::uint64_t thread,
             Word word) override;
  Word address_of(const hf::detail::kernel::Symbol& variable) override {
    return address_of(*variable.in_module);
  }

 private:
  std::vector<Bytes> allocations_;
  std::map<const hf::detail::ptx::Symbol*, std::uint64_t> variables_;
};

template <class T>
hf::detail::analysis::Bytes bytes_of(const T& value) {
  return hf::detail::analysis::Bytes(
      std::string_view(reinterpret_cast<const char*>(&value), sizeof value));
}

/// With its rounding pinned, if it can be: the machine code has shown that to be the same kernel.
/// Throws `Stopped`.
void simulate(const hf::detail::code::Kernel& kernel, const hf::detail::ir::Geometry& shape,
              std::vector<hf::detail::analysis::Bytes> arguments, SimulatedMemory& memory,
              unsigned seed = 0, int gpu = 90);

/// It knows kernels, transforms, fills, copies and `repeat`.
class Simulation {
  using Id = hf::detail::ir::Id;
  using Arguments = std::vector<hf::detail::analysis::Bytes>;

 public:
  /// `seed` decides the order of steps, blocks and threads. `memory` is an imported graph's.
  Simulation(hf::detail::ir::Plan plan, unsigned seed, int gpu = 90, SimulatedMemory memory = {});

  /// Returns why a kernel stopped, or nothing.
  std::string run();

  template <class T>
  void set(const hf::Param<T>& param, T value) {
    state_.params[hf::detail::Internals::inside(param).index] = {hf::detail::type_of<T>,
                                                                 std::make_shared<const T>(value)};
  }
  void turn_off(const hf::Node& node) {
    state_.disabled[hf::detail::Internals::inside(node).index] = true;
  }
  [[nodiscard]] const hf::detail::ir::State& state() const { return state_; }
  SimulatedMemory& memory() { return memory_; }
  /// Of all buffers but scratch.
  [[nodiscard]] std::vector<hf::detail::analysis::Bytes> contents();
  /// Fails the test if a byte is unknown.
  template <class T>
  std::vector<T> read(const hf::DeviceBuffer<T>& buffer) {
    const std::string bytes = read(recording_.find_buffer(hf::detail::region_of(buffer), {}));
    std::vector<T> values(bytes.size() / sizeof(T));
    std::memcpy(values.data(), bytes.data(), bytes.size());
    return values;
  }

 private:
  [[nodiscard]] std::uint64_t address_of(const hf::detail::ir::View& view) const;
  std::string read(const hf::detail::ir::View& view);
  hf::detail::analysis::Bytes argument(const hf::detail::ir::Operand& operand,
                                       const hf::detail::Type& type);
  [[nodiscard]] hf::detail::ir::Geometry shape_of(Id node) const;
  void add_slots(Arguments& arguments, std::span<const hf::detail::ir::Slot> slots);
  [[nodiscard]] bool holds(const hf::detail::ir::Rewrite& rewrite);
  void launch(const hf::detail::code::Kernel& kernel, const hf::detail::ir::Geometry& shape,
              Arguments arguments);

  bool run_specialised(const hf::detail::ir::Step& step, const hf::detail::ir::Geometry& stated,
                       Arguments arguments);
  void run_scope(Id scope);
  void run_step(const hf::detail::ir::Step& step);
  void run_node(Id node, const hf::detail::code::KernelPointer& late);
  void run_transforms(const hf::detail::ir::Fusion& fusion,
                      const hf::detail::code::KernelPointer& late);
  void run_tiling(const hf::detail::ir::Tiling& tiling, Id node);

  hf::detail::ir::Plan plan_;
  const hf::detail::ir::Recording& recording_;
  unsigned seed_;
  int gpu_;
  hf::detail::ir::State state_;
  SimulatedMemory memory_;
};

/// Runs a graph as written, optimised, and with each alternative. Returns how they differ, or
/// nothing. `change` is then given each, and they run again.
std::string difference_in(const hf::Graph& graph, const hf::detail::ir::Plan& optimised,
                          unsigned seed = 0, int gpu = 90,
                          const std::function<void(Simulation&)>& change = {});

}  // namespace test
