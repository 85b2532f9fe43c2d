#include "support/raw_program.hpp"

#include <random>

#include "api/import.hpp"
#include "compile/foreign/compiled_in.hpp"
#include "core/overloaded.hpp"

namespace test {

using namespace hf::detail;

RawProgram::RawProgram(const hf::Graph& graph,
                       const std::function<Address(RawProgram&, std::string)>& place) {
  const ir::Recording& recording = *written(graph).recording;
  ir::State state{.params = recording.initial_values, .recording = &recording};
  for (const ir::Buffer& buffer : recording.buffers) {
    const auto* const initial = static_cast<const char*>(buffer.initial.get());
    state.places.push_back({std::bit_cast<std::byte*>(
        place(*this, initial != nullptr ? std::string(initial, buffer.bytes)
                                        : std::string(buffer.bytes, '\0')))});
    state.owners.emplace_back();
  }
  add_scope(state, 0);
}

void RawProgram::add_scope(const ir::State& state, ir::Id scope) {
  const ir::Recording& recording = *state.recording;
  const auto address = [&](const ir::View& view) {
    return std::bit_cast<Address>(state.place(view).address);
  };
  const auto bytes = [&](const ir::Operand& operand, const Type& type) {
    std::string made(type.size, '\0');
    if (const auto* view = std::get_if<ir::View>(&operand))
      return std::string(std::bit_cast<std::array<char, 8>>(address(*view)).data(), 8);
    REQUIRE(core::convert(evaluate(recording, state, operand), type, made.data()));
    return made;
  };
  for (const ir::Id node : recording.scopes[scope].sequence) {
    const ir::Operation& one = recording.operation(node);
    if (const auto* call = std::get_if<ir::KernelLaunch>(&one.kind)) {
      import::RawKernel kernel{loaded(*call->kernel),
                               call->shape.now(*call->kernel, one.in(recording), state)};
      for (const Parameter& parameter : call->kernel->parameters)
        kernel.arguments.push_back(bytes(one.operands[kernel.arguments.size()], parameter.type));
      add(std::move(kernel));
    } else if (std::holds_alternative<ir::Copy>(one.kind)) {
      copy(address(one.view(0)), address(one.view(1)), one.view(0).bytes);
    } else if (std::holds_alternative<ir::Fill>(one.kind)) {
      add(import::RawFill{address(one.view(0)), one.view(0).bytes / 4, 4, 0x3F000000});
    } else if (one.means<ir::Repetition>()) {
      for (int round = 0; round < 2; ++round) add_scope(state, one.bodies[0].scope);
    }
  }
}

Address RawProgram::allocate(const std::string& contents) {
  const std::size_t bytes = contents.size();
  return allocations_.emplace(memory_.allocate(analysis::Bytes(contents)), bytes).first->first;
}

Address RawProgram::floats(std::size_t count) {
  std::mt19937 random(static_cast<unsigned>(allocations_.size()));
  std::vector<float> values(count);
  for (float& value : values) value = std::uniform_real_distribution(-1.0F, 1.0F)(random);
  return allocate({reinterpret_cast<const char*>(values.data()), count * sizeof(float)});
}

void RawProgram::write(Address address, std::string_view bytes) {
  for (std::size_t at = SimulatedMemory::offset_of(address); const char byte : bytes)
    memory_.allocation_at(address).store(at++, 1, static_cast<unsigned char>(byte));
}

void RawProgram::split_at(Address address) {
  auto& [begin, bytes] = *std::prev(allocations_.upper_bound(address));
  allocations_[address] = std::exchange(bytes, address - begin) - (address - begin);
}

void RawProgram::copy(Address to, Address from, std::size_t bytes) {
  add(import::RawCopy{to, from, {bytes, 1, bytes, bytes}});
}

void RawProgram::add(decltype(import::RawNode::is) node) {
  const auto count = static_cast<ir::Id>(raw.nodes.size());
  raw.nodes.push_back({std::move(node), std::vector<ir::Id>(count > 0 ? 1 : 0, count - 1)});
}

code::KernelPointer RawProgram::loaded(const code::Kernel& kernel) {
  code::KernelPointer& known = kernels_[&kernel];
  if (known) return known;
  code::Kernel made{.name = kernel.name, .symbol = kernel.symbol};
  for (const Parameter& parameter : kernel.parameters)
    made.parameters.push_back({{.size = parameter.type.size}});
  compile::place_if_there(made, kernel.code);
  return known = std::make_shared<const code::Kernel>(std::move(made));
}

hf::Graph RawProgram::import(const std::vector<import::TiedMemory>& ties, Where where) const {
  import::RawGraph read = raw;
  read.mapping_at = [this](Address address) -> std::optional<import::Mapping> {
    auto found = allocations_.upper_bound(address);
    if (found == allocations_.begin()) return std::nullopt;
    --found;
    if (address - found->first >= found->second) return std::nullopt;
    return {{.begin = found->first,
             .bytes = found->second,
             .space = pinned.contains(found->first) ? Space::host : Space::device,
             .allocation = found->first}};
  };
  read.instantiate = [] { return [](cudaStream_t) {}; };
  return api::graph_of(read, ties, 90, where);
}

std::string RawProgram::difference_from(const ir::Plan& plan, unsigned seed) const {
  SimulatedMemory expected = memory_;
  const kernel::Opcode byte = "ld.global.u8";
  for (const import::RawNode& node : raw.nodes) {
    core::match(
        node.is,
        [&](const import::RawKernel& one) {
          simulate(*one.kernel, one.shape,
                   std::vector<analysis::Bytes>(one.arguments.begin(), one.arguments.end()),
                   expected);
        },
        [&](const import::RawCopy& one) {
          for (std::size_t i = 0; i < one.rectangle.width; ++i)
            expected.store(one.to + i, byte, 0, expected.load(one.from + i, byte, 0));
        },
        [&](const import::RawFill& one) {
          for (std::size_t i = 0; i < one.count * one.element_size; ++i)
            expected.store(one.to + i, byte, 0, one.value >> (i % one.element_size * 8) & 0xFFU);
        },
        [](const auto&) {});
  }
  Simulation simulation(plan, seed, 90, memory_);
  if (std::string stop = simulation.run(); !stop.empty()) return stop;
  for (const auto& [begin, bytes] : allocations_) {
    const bool is_temporary = std::ranges::any_of(raw.nodes, [&](const import::RawNode& node) {
      const auto* made = std::get_if<import::RawAllocation>(&node.is);
      return made != nullptr && made->address == begin;
    });
    for (Address at = begin; at < begin + bytes && !is_temporary; ++at) {
      const analysis::Word wanted = expected.load(at, byte, 0);
      if (!wanted || wanted != simulation.memory().load(at, byte, 0))
        return core::cat("byte ", at - begin, " of allocation ", begin >> 32U,
                         wanted ? " differs" : " is unknown");
    }
  }
  return {};
}

}  // namespace test
