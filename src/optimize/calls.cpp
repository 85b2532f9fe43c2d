#include "optimize/calls.hpp"

#include <gsl/narrow>

#include <algorithm>

#include "compile/builtin.hpp"
#include "ir/values.hpp"
#include "optimize/passes.hpp"

namespace holdfast::detail::optimize {
namespace {

constexpr std::size_t most_assigned = 1U << 14U;

void add_to_key(std::string& key, const auto&... values) {
  // NOLINTNEXTLINE(bugprone-sizeof-expression): some keys hold an address
  (key.append(reinterpret_cast<const char*>(&values), sizeof values), ...);
}

template <class T>
Value constant(T value) {
  return {type_of<T>, std::make_shared<const T>(value)};
}

/// Whether only the number of blocks in x varies, and there is one in y and z.
bool has_just_a_length(const ir::StatedShape& shape) {
  const auto is_one = [&](std::size_t axis) {
    return shape.extents.at(axis).value <=
               (shape.covers ? shape.extents.at(ir::StatedShape::block + axis).value : 1) &&
           shape.extents.at(axis).value > 0;
  };
  return std::all_of(shape.extents.begin() + 1, shape.extents.end(),
                     [](const auto& extent) { return extent.operand == ir::none; }) &&
         is_one(1) && is_one(2);
}

bool reads_grid_length(const ptx::Listing& listing) {
  return std::ranges::any_of(listing.operations, [](const ptx::Operation& operation) {
    return std::ranges::count(operation.inputs, ptx::nctaid, &ptx::Input::from) > 0;
  });
}

}  // namespace

Calls::Calls(const ir::Recording& recording, code::Architecture gpu)
    : recording_(recording), gpu_(gpu) {
  for (ir::Id node = 0; node < recording.nodes.size(); ++node) {
    for (const ir::Reached& reached : recording.nodes[node].reached) {
      if (reached.argument == ir::none || reached.begin < 0) continue;
      auto& view = std::get<ir::View>(widened_.try_emplace(node, recording.operation(node).operands)
                                          .first->second[reached.argument]);
      view.bytes = std::max(view.bytes, gsl::narrow<std::size_t>(reached.end));
    }
  }
}

std::string Calls::key_of(const Call& call, std::string key, const ptx::Slice* slice) {
  add_to_key(key, call.grid);
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    const ptx::Argument& argument = call.arguments[i];
    if (slice != nullptr && !slice->uses_value[i]) continue;
    add_to_key(key, argument.buffer_bytes.value_or(~std::size_t{0}), argument.value.size());
    key += argument.value;
  }
  return key;
}

void Calls::follow(const ir::Plan& plan) {
  homes_ = plan.homes;
  for (const Schedule& steps : plan.schedules) {
    for (const Step& step : steps) {
      const auto* fused = std::get_if<Step::Fused>(&step.form);
      if (fused == nullptr) continue;
      const ir::Fusion& fusion = *fused->fusion;
      constexpr std::uint64_t all_enabled = ~std::uint64_t{0};
      auto& [own, operands, types] = transforms_[step.members[0]] = {
          &fusion,
          {constant(fusion.count), constant(true), constant(all_enabled), constant(all_enabled),
           constant(0U)},
          {}};
      for (std::size_t i = 0; i < fusion.arrays.size(); ++i) {
        if (fusion.program.arrays[i].is_in_memory()) operands.emplace_back(fusion.arrays[i]);
      }
      for (const ir::Operand& operand : operands) types.push_back(&recording_.type_of(operand));
      for (const auto& [operation, index] : fusion.scalars)
        operands.push_back(operation->operands[index]);
      types.insert(types.end(), fusion.program.scalars.begin(), fusion.program.scalars.end());
    }
  }
}

const std::vector<ir::Operand>& Calls::operands(ir::Id node) const {
  if (const auto generated = transforms_.find(node); generated != transforms_.end())
    return generated->second.operands;
  const auto widened = widened_.find(node);
  return widened != widened_.end() ? widened->second : recording_.operation(node).operands;
}

ir::Access Calls::access(const ir::View& view) const {
  ir::Access found = access_of(recording_, view);
  if (recording_.buffers[found.buffer].storage == ir::Storage::scratch && !homes_.empty())
    found.space = homes_[found.buffer];
  return found;
}

ir::Access Calls::access(ir::Id node, const Call& call, std::size_t argument) const {
  ir::Access found = access(view(node, argument));
  found.writes = call.callee->origins.writes[argument];
  return found;
}

const ptx::Symbols& Calls::symbols_of(const code::Code& code) {
  const auto known = modules_.find(&code);
  return (known != modules_.end()
              ? known
              : modules_.try_emplace(&code, ptx::read(code.binary(gpu_).ptx)).first)
      ->second.symbols;
}

Callee& Calls::callee_for(const code::Kernel& kernel, const std::vector<ptx::Argument>& arguments) {
  std::string sorts;
  for (const ptx::Argument& argument : arguments)
    sorts += argument.buffer_bytes ? 'b' : argument.value.empty() ? '?' : 'v';
  const auto [entry, fresh] = callees_.try_emplace({kernel.code.get(), kernel.symbol, sorts});
  Callee& callee = entry->second;
  if (!fresh) return callee;
  callee.kernel = &kernel;
  const ptx::KernelSummary* summary = code::summary_of(kernel, gpu_);
  if (summary == nullptr || kernel.code->binary(gpu_).ptx.empty() ||
      summary->parameters.size() != arguments.size()) {
    callee.problem = "Holdfast does not have its PTX";
  } else if (!kernel.code->binary(gpu_).obstacle.empty() ||
             (!summary->can_lead && !summary->obstacle.empty())) {
    callee.problem =
        summary->obstacle.empty() ? kernel.code->binary(gpu_).obstacle : summary->obstacle;
  } else {
    callee.name = findings().name_of(kernel) + sorts + ' ';
    const ptx::Symbols& symbols = symbols_of(*kernel.code);
    callee.listing = list(*symbols.find(kernel.symbol)->function, symbols);
    for (const char sort : sorts) callee.are_buffers.push_back(sort == 'b');
    if (callee.listing.problem.empty())
      callee.origins = trace_origins(callee.listing, callee.are_buffers);
    callee.problem = callee.listing.has_reserved_names
                         ? "it has a register whose name starts with %hf"
                         : callee.listing.problem + callee.origins.problem;
    return callee;
  }
  Ensures(!callee.problem.empty());
  return callee;
}

Callee& Calls::callee_of(const code::Kernel& kernel, const std::vector<bool>& are_buffers) {
  const auto [entry, fresh] = callees_.try_emplace({kernel.code.get(), kernel.symbol, ""});
  Callee& callee = entry->second;
  if (!fresh) return callee;
  if (!modules_.contains(kernel.code.get()))
    modules_.try_emplace(kernel.code.get(),
                         without_prologues(ptx::read(kernel.code->binary(gpu_).ptx)));
  const ptx::Symbols& symbols = symbols_of(*kernel.code);
  callee = {.kernel = &kernel,
            .listing = list(*symbols.find(kernel.symbol)->function, symbols),
            .are_buffers = are_buffers};
  if (callee.listing.problem.empty()) callee.origins = trace_origins(callee.listing, are_buffers);
  callee.problem = callee.listing.problem + callee.origins.problem;
  return callee;
}

Call* Calls::refused(std::string_view why) {
  return &refused_.try_emplace(why, Call{.problem = why}).first->second;
}

Call* Calls::intern(const code::Kernel& kernel, Call made) {
  std::string key = key_of(made, {}, nullptr);
  add_to_key(key, &kernel, made.shared_bytes, made.fit);
  if (made.is_assignment) add_to_key(key, made.types[0]);
  const auto [entry, fresh] = calls_.try_emplace(std::move(key), std::move(made));
  Call& call = entry->second;
  if (!fresh) return &call;
  call.callee = &callee_for(kernel, call.arguments);
  call.patterns.resize(call.arguments.size());
  call.problem = call.callee->problem;
  if (!call.problem.empty()) return &call;
  call.cost = cost_of(call);
  if (call.cost > most_cost_fused)
    call.problem = "its threads may run for longer than a launch takes";
  if (call.grid.threads() > (call.is_assignment ? most_assigned : most_threads_fused))
    call.problem = "it has too many threads to gain";
  return &call;
}

void Calls::add_arguments(Call& call, ir::Id node, Params params) const {
  const std::vector<ir::Operand>& list = operands(node);
  call.arguments.resize(call.types.size());
  for (std::size_t i = 0; i < call.types.size(); ++i) {
    ptx::Argument& argument = call.arguments[i];
    const Type& type = *call.types[i];
    if (const auto* buffer = std::get_if<ir::View>(&list[i])) argument.buffer_bytes = buffer->bytes;
    const Value* value = params == Params::unknown
                             ? std::get_if<Value>(&list[i])
                             : ir::known_value(list[i], recording_.initial_values);
    if (value == nullptr || type.kind == Kind::floating || call.is_assignment) continue;
    argument.value.resize(type.size);
    const bool fits = core::convert(*value, type, argument.value.data());
    Ensures(fits);
  }
}

Call* Calls::of_launch(ir::Id node, const ir::Launch& launch, Params params) {
  if (launch.shape.constant.cooperative || launch.shape.may_have_clusters())
    return refused("it is cooperative, or runs in clusters");
  if (!recording_.nodes[node].declared.empty()) return refused("it has declared reads or writes");
  if (std::ranges::any_of(recording_.nodes[node].reached, [&](const ir::Reached& reached) {
        return reached.argument != ir::none &&
               (reached.begin < 0 || recording_.operation(node).view(reached.argument).window);
      }))
    return refused(
        "it goes before the start of a slice, or outside a window; pass all that it touches");
  Call call;
  for (const Parameter& parameter : launch.kernel.parameters) call.types.push_back(&parameter.type);
  add_arguments(call, node, params);
  std::optional<ir::Geometry> shape = launch.shape.given(
      launch.kernel, recording_.operation(node).in(recording_), recording_.initial_values);
  if (launch.shape.varying) call.fit = Call::Fit::at_first;

  if (launch.shape.varying && params == Params::unknown &&
      has_just_a_length(*launch.shape.varying) &&
      !reads_grid_length(callee_for(launch.kernel, call.arguments).listing)) {
    // What is proved of more blocks holds of fewer, so take enough for the largest buffer.
    ir::StatedShape one_block = *launch.shape.varying;
    one_block.extents[0] = {};
    if (!shape)
      shape = constant_geometry(one_block, false, launch.kernel, recording_.operation(node).where);
    std::uint64_t threads = 1;
    ir::for_each<ir::View>(operands(node), [&](const ir::View& buffer) {
      threads =
          std::clamp<std::uint64_t>(recording_.count(buffer), threads, most_threads_fused - 1024);
    });
    const std::uint64_t block = ir::Geometry::volume(shape->block);
    shape->grid = {std::max(shape->grid[0], gsl::narrow<unsigned>((threads + block - 1) / block)),
                   1, 1};
    call.fit = Call::Fit::at_most;
  }
  if (!shape) return refused("its shape is derived");
  if (shape->empty() || ir::Geometry::volume(shape->grid) >> 32U != 0)
    return refused("it has no threads, or too many to gain");
  call.grid = {shape->grid, shape->block};
  call.shared_bytes = shape->shared_bytes;
  return intern(launch.kernel, std::move(call));
}

Call* Calls::of_assignment(ir::Id node) {
  using enum compile::Builtin;
  const ir::Operation& operation = recording_.operation(node);
  const ir::View& to = operation.view(0);
  const Type& element = recording_.element(to);
  if ((element.size != 4 && element.size != 8) || element.alignment != element.size ||
      to.bytes == 0 || ir::has_window(operation.operands) || recording_.count(to) >> 31U != 0 ||
      !recording_.nodes[node].declared.empty() ||
      recording_.buffers[to.buffer].storage == ir::Storage::global ||
      recording_.buffers[operation.view(is_copy(operation) ? 1 : 0).buffer].space !=
          Space::device) {
    return nullptr;
  }
  Call call{.grid = {.blocks = {gsl::narrow<unsigned>(recording_.count(to)), 1, 1}},
            .types = {&element, &element},
            .is_assignment = true};
  add_arguments(call, node, Params::unknown);
  return intern(builtin(is_copy(operation) ? (element.size == 4 ? copy_4 : copy_8)
                                           : (element.size == 4 ? fill_4 : fill_8),
                        gpu_),
                std::move(call));
}

Call* Calls::of(ir::Id node, Params params) {
  calls_of_nodes_.resize(recording_.nodes.size());
  Call* made = nullptr;
  Call*& call = params == Params::unknown ? calls_of_nodes_[node] : made;
  if (call != nullptr) return call;
  const ir::Operation& operation = recording_.operation(node);
  if (const auto generated = transforms_.find(node); generated != transforms_.end()) {
    const ir::Fusion& fusion = *generated->second.fusion;
    if (!fusion.kernel || fusion.out.window) return nullptr;
    Call own{.grid = {{gsl::narrow<unsigned>(fusion.blocks(fusion.count)), 1, 1},
                      {ir::Fusion::block, 1, 1}},
             .types = generated->second.types};
    add_arguments(own, node, params);
    return call = fusion.program.lanes > 1 || !recording_.nodes[node].declared.empty()
                      ? nullptr
                      : intern(*fusion.kernel, std::move(own));
  }
  if (const auto launch = operation.means<ir::Launch>())
    return call = of_launch(node, *launch, params);
  return call = operation.means<ir::Assignment>() ? of_assignment(node) : nullptr;
}

Call* Calls::of(const Step& step, Params params) {
  return step.is<Step::Single>() || step.is<Step::Fused>() ? of(step.members[0], params) : nullptr;
}

}  // namespace holdfast::detail::optimize
