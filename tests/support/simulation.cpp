#include "support/simulation.hpp"

#include <bit>
#include <deque>
#include <random>
#include <utility>

#include "compile/rounding.hpp"
#include "ir/alternatives.hpp"
#include "ir/fused_kernel.hpp"
#include "ir/fusion.hpp"
#include "ir/specialised.hpp"
#include "ir/tiling.hpp"
#include "ptx/tokens.hpp"

namespace test {

using namespace hf::detail;
using analysis::Bytes;
using analysis::Stopped;

std::uint64_t SimulatedMemory::allocate(Bytes contents) {
  allocations_.push_back(std::move(contents));
  return allocations_.size() << 32U;
}

Bytes& SimulatedMemory::allocation_at(std::uint64_t address) {
  if ((address >> 32U) - 1 >= allocations_.size()) throw Stopped{"it accesses no allocation"};
  return allocations_[(address >> 32U) - 1];
}

analysis::Word SimulatedMemory::load(std::uint64_t address, const kernel::Opcode& opcode,
                                     std::uint64_t /*thread*/) {
  return allocation_at(address).load(offset_of(address), opcode.type.bytes);
}

void SimulatedMemory::store(std::uint64_t address, const kernel::Opcode& opcode,
                            std::uint64_t /*thread*/, Word word) {
  allocation_at(address).store(offset_of(address), opcode.type.bytes, word);
}

std::uint64_t SimulatedMemory::address_of(const ptx::Symbol& variable) {
  std::uint64_t& address = variables_[&variable];
  if (address != 0) return address;
  Bytes contents(std::string(size_of(*variable.declaration, *variable.variable), '\0'));
  const std::size_t bytes = ptx::size_of(variable.declaration->qualifiers.back());
  std::string_view rest = variable.variable->initialiser
                              ? std::string_view(variable.variable->initialiser->source)
                              : "";
  for (std::size_t at = 0; !rest.empty();) {
    const ptx::Token token = ptx::take_token(rest);
    if (token.kind != ptx::Token::Kind::number) continue;
    const bool is_float = token.text.find_first_of("fd") == 1;
    contents.store(std::exchange(at, at + bytes), bytes,
                   ptx::integer_in(is_float ? core::cat("0x", token.text.substr(2)) : token.text));
  }
  return address = allocate(std::move(contents));
}

void simulate(const code::Kernel& kernel, const ir::Geometry& shape, std::vector<Bytes> arguments,
              SimulatedMemory& memory, unsigned seed, int gpu) {
  const kernel::FunctionPointer function =
      kernel.code->derived(core::cat("simulated ", kernel.key(), ' ', gpu), [&] {
        const kernel::FunctionPointer pinned = compile::pin_rounding(kernel, gpu);
        return pinned ? pinned : code::lifted(kernel, gpu);
      });
  REQUIRE(arguments.size() == function->parameters.size());
  std::int64_t budget = std::int64_t{1} << 32U;
  const std::string stop = interpret(
      {function.get(), {shape.grid, shape.block}, std::move(arguments), shape.shared_bytes}, memory,
      seed, budget);
  if (!stop.empty()) throw Stopped{core::cat(kernel.name, ": ", stop)};
}

Simulation::Simulation(ir::Plan plan, unsigned seed, int gpu, SimulatedMemory memory)
    : plan_(std::move(plan)),
      recording_(*plan_.recording),
      seed_(seed),
      gpu_(gpu),
      state_{.params = recording_.initial_values,
             .disabled = std::vector<bool>(recording_.nodes.size()),
             .recording = &recording_},
      memory_(std::move(memory)) {
  std::map<Id, std::uint64_t> homes;
  for (Id id = 0; id < recording_.buffers.size(); ++id) {
    const ir::Buffer& buffer = recording_.buffers[id];
    std::uint64_t address = 0;
    if (buffer.storage == ir::Storage::global) {
      const code::Variable& variable = *std::get<ir::Global>(buffer.origin->is);
      address = buffer.origin_offset +
                memory_.address_of(
                    *code::parsed({.code = variable.code}, gpu).symbols.find(variable.symbol));
    } else if (buffer.imported) {
      address = buffer.origin_offset +
                std::bit_cast<std::uint64_t>(std::get<ir::Allocation>(buffer.origin->is).data);
    } else if (buffer.storage == ir::Storage::scratch) {
      const auto [home, is_new] = homes.try_emplace(plan_.homes[id]);
      address = home->second = is_new ? memory_.allocate(Bytes()) : home->second;
      memory_.allocation_at(address).grow_to(buffer.bytes);
    } else {
      address = memory_.allocate(Bytes(
          buffer.initial ? std::string(static_cast<const char*>(buffer.initial.get()), buffer.bytes)
                         : std::string(buffer.bytes, '\0')));
    }
    state_.places.push_back({std::bit_cast<std::byte*>(address)});
    state_.owners.emplace_back(buffer.origin);
  }
}

std::uint64_t Simulation::address_of(const ir::View& view) const {
  return std::bit_cast<std::uint64_t>(state_.places[view.buffer].address) + state_.now(view).offset;
}

std::vector<Bytes> Simulation::contents() {
  std::vector<Bytes> all;
  for (Id id = 0; id < recording_.buffers.size(); ++id) {
    if (recording_.buffers[id].storage != ir::Storage::scratch)
      all.push_back(memory_.allocation_at(address_of(recording_.whole(id))));
  }
  return all;
}

std::string Simulation::read(const ir::View& view) {
  std::string bytes;
  for (std::uint64_t at = address_of(view); bytes.size() < view.bytes; ++at) {
    const analysis::Word byte = memory_.allocation_at(at).load(SimulatedMemory::offset_of(at), 1);
    if (!byte) FAIL("byte ", bytes.size(), " is unknown");
    bytes += static_cast<char>(byte.value_or(0));
  }
  return bytes;
}

Bytes Simulation::argument(const ir::Operand& operand, const Type& type) {
  if (const auto* view = std::get_if<ir::View>(&operand)) return bytes_of(address_of(*view));
  std::string bytes(type.size, '\0');
  if (!core::convert(evaluate(recording_, state_, operand), type, bytes.data()))
    throw Stopped{"an argument does not fit"};
  return Bytes(bytes);
}

ir::Geometry Simulation::shape_of(Id node) const {
  const ir::Launch launch = *recording_.operation(node).means<ir::Launch>();
  return launch.shape.now(launch.kernel, recording_.operation(node).in(recording_), state_);
}

void Simulation::add_slots(Arguments& arguments, std::span<const ir::Slot> slots) {
  for (const ir::Slot& slot : slots) {
    if (slot.index == ir::Slot::threads) {
      arguments.push_back(bytes_of(static_cast<unsigned>(
          analysis::Grid{shape_of(slot.node).grid, shape_of(slot.node).block}.threads())));
    } else if (!slot.variable.empty()) {
      const code::Kernel& kernel = recording_.operation(slot.node).means<ir::Launch>()->kernel;
      arguments.push_back(
          bytes_of(memory_.address_of(*code::parsed(kernel, gpu_).symbols.find(slot.variable))));
    } else {
      arguments.push_back(argument(slot.operand, *slot.type));
    }
  }
}

bool Simulation::holds(const ir::Rewrite& rewrite) {
  return rewrite.is_on(recording_, state_) && rewrite.has_its_sizes(recording_, state_) &&
         rewrite.has_its_pointers(recording_, state_);
}

bool Simulation::run_specialised(const ir::Step& step, const ir::Geometry& stated,
                                 Arguments arguments) {
  if (!step.specialised || !step.specialised->suits(stated)) return false;
  for (const unsigned added : {0U, 1U, stated.grid[0], stated.grid[1], stated.grid[2]})
    arguments.push_back(bytes_of(added));
  launch(*step.specialised->kernel, step.specialised->shape_for(stated), std::move(arguments));
  return true;
}

void Simulation::launch(const code::Kernel& kernel, const ir::Geometry& shape,
                        Arguments arguments) {
  simulate(kernel, shape, std::move(arguments), memory_, ++seed_, gpu_);
}

void Simulation::run_node(Id node, const code::KernelPointer& late) {
  const ir::Operation& operation = recording_.operation(node);
  if (state_.disabled[node]) return;
  if (const auto call = operation.means<ir::Launch>()) {
    Arguments arguments;
    for (const Parameter& parameter : call->kernel.parameters)
      arguments.push_back(argument(operation.operands[arguments.size()], parameter.type));
    return launch(late ? *late : call->kernel, shape_of(node), std::move(arguments));
  }
  if (std::holds_alternative<ir::Marker>(operation.kind)) return;
  if (operation.means<ir::Repetition>()) {
    for (auto left = ir::count_of(evaluate(recording_, state_, operation.operands[1]), "", {});
         left > 0; --left)
      run_scope(operation.bodies[0].scope);
    return;
  }
  REQUIRE(operation.means<ir::Assignment>().has_value());
  const std::uint64_t to = address_of(operation.view(0));
  const auto* const copied = std::get_if<ir::View>(&operation.operands[1]);
  const Bytes from = copied != nullptr
                         ? memory_.allocation_at(address_of(*copied))
                         : argument(operation.operands[1], recording_.element(operation.view(0)));
  const std::uint64_t start =
      copied != nullptr ? SimulatedMemory::offset_of(address_of(*copied)) : 0;
  for (std::size_t i = 0; i < operation.view(0).bytes; ++i)
    memory_.allocation_at(to).store(SimulatedMemory::offset_of(to) + i, 1,
                                    from.load((start + i) % from.size(), 1));
}

void Simulation::run_transforms(const ir::Fusion& fusion, const code::KernelPointer& late) {
  Arguments arguments{bytes_of(fusion.count), bytes_of(fusion.program.lanes == 1), bytes_of(~0ULL),
                      bytes_of(~0ULL), bytes_of(0U)};
  for (std::size_t i = 0; i < fusion.arrays.size(); ++i) {
    if (fusion.program.arrays[i].is_in_memory())
      arguments.push_back(bytes_of(address_of(fusion.arrays[i])));
  }
  for (std::size_t i = 0; i < fusion.scalars.size(); ++i)
    arguments.push_back(argument(fusion.scalars[i].operation->operands[fusion.scalars[i].operand],
                                 *fusion.program.scalars[i]));
  launch(late ? *late : *fusion.kernel,
         {{static_cast<unsigned>(fusion.blocks(fusion.count)), 1, 1}, {ir::Fusion::block, 1, 1}},
         std::move(arguments));
}

void Simulation::run_tiling(const ir::Tiling& tiling, Id node) {
  std::vector<std::uint64_t> spares;
  for (const ir::Tiling::Field& field : tiling.fields)
    spares.push_back(memory_.allocate(Bytes(field.view.bytes)));
  const std::uint64_t handover =
      tiling.handover ? memory_.allocate(Bytes(plan_.spares[*tiling.handover])) : 0;
  const auto run = [&](const ir::Tiling::Kernel& one, Arguments arguments) {
    add_slots(arguments, one.slots);
    if (one.handover) arguments.push_back(bytes_of(handover + *one.handover));
    launch(*one.kernel, one.shape, std::move(arguments));
  };
  const std::uint64_t rounds =
      tiling.is_repeat
          ? ir::count_of(evaluate(recording_, state_, recording_.operation(node).operands[1]), "",
                         {})
          : 0;
  const std::size_t launches = tiling.is_repeat
                                   ? core::round_up((rounds + tiling.depth - 1) / tiling.depth, 2)
                                   : tiling.launches.size();
  for (std::size_t i = 0; i < launches; ++i) {
    const ir::Tiling::Launch& one = tiling.launches[tiling.is_repeat ? 0 : i];
    const std::uint64_t skipped =
        tiling.is_repeat ? tiling.depth - (rounds * (i + 1) / launches - rounds * i / launches) : 0;
    Arguments arguments{bytes_of(0U), bytes_of(static_cast<unsigned>(skipped)),
                        bytes_of(i + 1 == launches ? 1U : 0U)};
    for (const std::size_t field : one.fields) {
      const std::uint64_t own = address_of(tiling.fields[field].view);
      arguments.insert(arguments.end(), {bytes_of(own), bytes_of(i % 2 == 0 ? own : spares[field]),
                                         bytes_of(i % 2 == 0 ? spares[field] : own)});
    }
    run(one, std::move(arguments));
    for (const ir::Tiling::Kernel& tail : one.tails) run(tail, {bytes_of(0U)});
  }
}

void Simulation::run_step(const ir::Step& step) {
  const auto* const fused = std::get_if<ir::Step::Fused>(&step.form);
  const auto* const tiled = std::get_if<ir::Step::Tiled>(&step.form);
  if (const auto* transforms = std::get_if<ir::Step::Elementwise>(&step.form))
    return run_transforms(*transforms->fusion, step.late);
  if (fused != nullptr && holds(*fused->rewrite)) {
    Arguments arguments{bytes_of(0U), bytes_of(1U)};
    add_slots(arguments, fused->rewrite->slots);
    if (run_specialised(step, fused->rewrite->shape, arguments)) return;
    return launch(step.late ? *step.late : *fused->rewrite->kernel, fused->rewrite->shape,
                  std::move(arguments));
  }
  if (tiled != nullptr && holds(*tiled->tiling)) return run_tiling(*tiled->tiling, step.members[0]);
  if (fused != nullptr || (tiled != nullptr && !tiled->tiling->is_repeat)) {
    for (const ir::Step& part : fused != nullptr ? fused->rewrite->steps : tiled->tiling->steps)
      run_step(part);
    return;
  }
  if (step.call && holds(*step.call)) {
    Arguments arguments;
    add_slots(arguments, step.call->slots);
    if (run_specialised(step, shape_of(step.members[0]), std::move(arguments))) return;
  }
  for (const Id node : step.members)
    run_node(node, step.is<ir::Step::Single>() ? step.late : nullptr);
}

void Simulation::run_scope(Id scope) {
  const ir::Schedule& steps = plan_.schedules[scope];
  std::vector<bool> are_done(steps.size());
  std::mt19937 random(seed_);
  for (std::size_t left = steps.size(); left > 0;) {
    const std::size_t i = random() % steps.size();
    if (are_done[i] ||
        !std::ranges::all_of(steps[i].after, [&](Id one) -> bool { return are_done[one]; }))
      continue;
    run_step(steps[i]);
    are_done[i] = true;
    --left;
  }
}

std::string Simulation::run() try {
  run_scope(0);
  return {};
} catch (const Stopped& stopped) {
  return stopped.why;
}

namespace {

std::string difference_between(const std::vector<Bytes>& expected, const std::vector<Bytes>& got) {
  for (std::size_t i = 0; i < expected.size(); ++i) {
    for (std::size_t at = 0; at < expected[i].size(); ++at) {
      const analysis::Word wanted = expected[i].load(at, 1);
      if (!wanted || wanted != got[i].load(at, 1))
        return core::cat("byte ", at, " of buffer ", i, wanted ? " differs" : " is unknown");
    }
  }
  return {};
}

}  // namespace

std::string difference_in(const hf::Graph& graph, const ir::Plan& optimised, unsigned seed, int gpu,
                          const std::function<void(Simulation&)>& change) {
  Simulation plain(test::optimized(graph, {.level = optimize::Level::none, .gpu = gpu}), seed, gpu);
  std::deque<std::pair<std::string, Simulation>> others;
  others.emplace_back(std::piecewise_construct, std::tuple(""), std::tuple(optimised, ~seed, gpu));
  for (std::size_t i = 0; optimised.alternatives && i < optimised.alternatives->all.size(); ++i)
    others.emplace_back(std::piecewise_construct,
                        std::tuple(", as " + optimised.alternatives->all[i].name),
                        std::tuple(ir::chosen(optimised, {i}), ~seed, gpu));
  for (int round = 0; round < (change ? 2 : 1); ++round) {
    if (round > 0) change(plain);
    if (const std::string stop = plain.run(); !stop.empty()) return "plain " + stop;
    for (auto& [name, other] : others) {
      if (round > 0) change(other);
      std::string found = other.run();
      if (found.empty()) found = difference_between(plain.contents(), other.contents());
      if (!found.empty()) return core::cat(found, " in run ", round, name);
    }
  }
  return {};
}

}  // namespace test
