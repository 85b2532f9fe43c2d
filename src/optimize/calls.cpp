#include "optimize/calls.hpp"

#include <gsl/narrow>

#include <algorithm>

#include "code/lifted.hpp"
#include "compile/builtin.hpp"
#include "ir/values.hpp"
#include "optimize/passes.hpp"
#include "optimize/struct_pointers.hpp"

namespace holdfast::detail::optimize {
namespace {

constexpr std::uint64_t most_threads = (1U << 31U) - 1024;  // their numbers have 32 bits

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

bool reads_grid_length(const Callee& callee) {
  const auto length =
      kernel::Operand::shape(kernel::first_size_register + analysis::first_block_axis);
  bool reads = false;
  if (!callee.info) return reads;
  for_each_instruction(*callee.info->function, [&](const kernel::Instruction& one) {
    reads = reads || std::ranges::count(one.inputs, length) > 0;
  });
  return reads;
}

}  // namespace

Calls::Calls(const ir::Recording& recording, code::Architecture gpu)
    : recording_(recording), gpu_(gpu) {
  for (ir::Id node = 0; node < recording.nodes.size(); ++node) {
    for (const ir::Reached& reached : recording.nodes[node].reached) {
      if (reached.argument == ir::none || reached.begin < 0) continue;
      auto& view =
          std::get<ir::View>(own_operands_.try_emplace(node, recording.operation(node).operands)
                                 .first->second[reached.argument]);
      view.bytes = std::max(view.bytes, gsl::narrow<std::size_t>(reached.end));
    }
  }
}

std::string Calls::key_of(const Call& call, std::string key, const analysis::Slice* slice) {
  add_to_key(key, call.grid);
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    const analysis::Argument& argument = call.arguments[i];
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
      const auto* fused = std::get_if<Step::Elementwise>(&step.form);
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
  const auto own = own_operands_.find(node);
  return own != own_operands_.end() ? own->second : recording_.operation(node).operands;
}

std::optional<ir::View> Calls::view(ir::Id node, std::size_t argument) const {
  const auto* own = std::get_if<ir::View>(&operands(node)[argument]);
  return own != nullptr ? std::optional(*own) : std::nullopt;
}

ir::Access Calls::access(const ir::View& view) const {
  ir::Access found = access_of(recording_, view);
  if (recording_.buffers[found.buffer].storage == ir::Storage::scratch && !homes_.empty())
    found.space = homes_[found.buffer];
  return found;
}

ir::Access Calls::access(ir::Id node, const Call& call, std::size_t argument) const {
  const ptx::Symbol* const variable = call.variable(argument);
  const code::Code& code = *call.callee->kernel->code;
  ir::Access found = variable != nullptr
                         ? ir::access_of(code, {code.number_of(std::string(variable->name))})
                         : access(*view(node, argument));
  found.writes = call.kernel->writes[argument];
  return found;
}

Callee& Calls::callee_for(const code::Kernel& kernel,
                          const std::vector<analysis::Argument>& arguments,
                          FurtherArguments further) {
  std::string sorts;
  for (const analysis::Argument& argument : arguments)
    sorts += argument.buffer_bytes ? 'b' : argument.value.empty() ? '?' : 'v';
  for (const rewrite::PointerField& field : further.fields)
    sorts += core::cat(' ', field.parameter, '+', field.offset);
  const auto [entry, fresh] =
      callees_.try_emplace({kernel.code.get(), kernel.key(), sorts, further});
  if (!fresh) return entry->second;
  entry->second = make_callee(kernel, gpu_, arguments, std::move(further));
  if (entry->second.info) entry->second.name = findings().name_of(kernel) + sorts + ' ';
  return entry->second;
}

Call* Calls::refused(std::string_view why) {
  Call& call = refused_[why];
  call.problem = why;
  return &call;
}

Call* Calls::intern(Callee& callee, Call made) {
  std::string key = key_of(made, {}, nullptr);
  add_to_key(key, &callee, made.shared_bytes, made.fit);
  for (const Type* type : made.types) add_to_key(key, type->kind, type->size);
  if (made.is_assignment) add_to_key(key, made.types[0]);
  const auto [entry, fresh] = calls_.try_emplace(std::move(key), std::move(made));
  Call& call = entry->second;
  if (!fresh) return &call;
  call.callee = &callee;
  call.kernel = callee.info.get();
  call.patterns.resize(call.arguments.size());
  call.problem = callee.problem;
  if (!call.problem.empty()) return &call;
  call.cost = cost_of(call);
  const std::uint64_t threads = call.grid.threads();
  if (call.cost > cost::most_fused) {
    call.problem = "its threads may run for longer than a launch takes";
  } else if (threads > (call.is_assignment ? cost::most_assigned : most_threads)) {
    call.problem = "it has too many threads to gain";
  } else if (threads * (callee.constant_loads * call.cost /
                        std::max<std::size_t>(call.kernel->cost, 1)) >
                 cost::most_constant_loads &&
             !callee.further.variables.empty() && callee.constant_loads > 4) {
    call.problem = "it reads __constant__ memory too often to gain; pass those values as arguments";
  }
  return &call;
}

FurtherArguments Calls::further_arguments(ir::Id node, const code::Kernel& kernel) {
  FurtherArguments further;
  std::vector<ir::Operand> added;
  for (const auto& [field, view] : struct_pointers_of(recording_, node, gpu_)) {
    further.fields.push_back(field);
    added.emplace_back(view);
  }
  if (!kernel.variables.empty() && code::has_ptx(kernel, gpu_))
    further.variables = rewrite::variables_named_by(*code::lifted(kernel, gpu_));
  // One that only this GPU's code has, or that is another module's, is left to be an obstacle.
  std::erase_if(further.variables, [&](const ptx::Symbol* variable) {
    return !kernel.code->summary().variables.contains(variable->name) ||
           variable->declaration->linkage == ".extern";
  });
  added.resize(further.size(), constant<void*>(nullptr));
  const std::vector<ir::Operand>& stated = recording_.operation(node).operands;
  if (added.empty() || operands(node).size() > stated.size()) return further;
  std::vector<ir::Operand>& own = own_operands_.try_emplace(node, stated).first->second;
  own.insert(own.begin() + std::ssize(kernel.parameters), added.begin(), added.end());
  return further;
}

/// A pointer into the middle of a buffer may be indexed backwards. So may one that was found by its
/// value: the end of one allocation can be the start of the next.
bool Calls::stays_in_structs_buffers(ir::Id node, Call& call) {
  for (std::size_t i = call.callee->stated(); call.is_understood() && i < call.arguments.size();
       ++i) {
    const std::optional<ir::View> own = view(node, i);
    if (own && call.touches(i) && (own->offset > 0 || !recording_.nodes[node].declared.empty()) &&
        !pattern(call, i).problem.empty())
      return false;
  }
  return true;
}

void Calls::add_arguments(Call& call, ir::Id node, Params params) const {
  const std::vector<ir::Operand>& list = operands(node);
  call.arguments.resize(call.types.size());
  for (std::size_t i = 0; i < call.types.size(); ++i) {
    analysis::Argument& argument = call.arguments[i];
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
  if (const std::string_view why = recording_.operation(node).stays; !why.empty())
    return refused(why);
  if (recording_.operation(node).is_imported && !recording_.nodes[node].declared.empty())
    return refused(ir::may_reach_neighbour);
  if (launch.shape.constant.cooperative || launch.shape.may_have_clusters())
    return refused("it is cooperative, or runs in clusters");
  const auto is_spoken_for = [](const ir::Operand& operand) {
    const auto* view = std::get_if<ir::View>(&operand);
    return view != nullptr && view->use == ir::Use::declared;
  };
  FurtherArguments further = further_arguments(node, launch.kernel);
  if (!recording_.nodes[node].declared.empty() &&
      (further.fields.empty() ||
       std::ranges::any_of(recording_.operation(node).operands, is_spoken_for)))
    return refused("it has declared reads or writes; drop them if its arguments say all");
  if (std::ranges::any_of(recording_.nodes[node].reached, [&](const ir::Reached& reached) {
        return reached.argument != ir::none &&
               (reached.begin < 0 || recording_.operation(node).view(reached.argument).window);
      }))
    return refused(
        "it goes before the start of a slice, or outside a window; pass all that it touches");
  Call call;
  for (const Parameter& parameter : launch.kernel.parameters) call.types.push_back(&parameter.type);
  call.types.resize(call.types.size() + further.size(), type_of<void*>);
  add_arguments(call, node, params);
  for (std::size_t i = call.types.size() - further.variables.size();
       const ptx::Symbol* variable : further.variables)
    call.arguments[i++] = {size_of(*variable->declaration, *variable->variable)};
  Callee& callee = callee_for(launch.kernel, call.arguments, std::move(further));
  std::optional<ir::Geometry> shape = launch.shape.given(
      launch.kernel, recording_.operation(node).in(recording_), recording_.initial_values);
  if (launch.shape.varying) call.fit = Call::Fit::at_first;

  if (launch.shape.varying && params == Params::unknown &&
      has_just_a_length(*launch.shape.varying) && !reads_grid_length(callee)) {
    // What is proved of more blocks holds of fewer, so take enough for the largest buffer.
    ir::StatedShape one_block = *launch.shape.varying;
    one_block.extents[0] = {};
    if (!shape)
      shape = constant_geometry(one_block, false, launch.kernel, recording_.operation(node).where);
    const std::uint64_t block = ir::Geometry::volume(shape->block);
    const std::uint64_t most = cost::fills_the_gpu(block * shape->grid[0])
                                   ? most_threads - 1024
                                   : cost::most_threads_unfilled - 1024;
    std::uint64_t threads = 1;
    ir::for_each<ir::View>(operands(node), [&](const ir::View& buffer) {
      threads = std::clamp<std::uint64_t>(recording_.count(buffer), threads, most);
    });
    shape->grid = {std::max(shape->grid[0], gsl::narrow<unsigned>((threads + block - 1) / block)),
                   1, 1};
    call.fit = Call::Fit::at_most;
  }
  if (!shape) return refused("its shape is derived");
  if (shape->empty() || ir::Geometry::volume(shape->grid) >> 32U != 0)
    return refused("it has no threads, or too many to gain");
  call.grid = {shape->grid, shape->block};
  call.shared_bytes = shape->shared_bytes;
  Call* const known = intern(callee, std::move(call));
  return stays_in_structs_buffers(node, *known)
             ? known
             : refused("a pointer in its struct may go outside its buffer");
}

Call* Calls::of_assignment(ir::Id node) {
  using enum compile::Builtin;
  const ir::Operation& operation = recording_.operation(node);
  const ir::View& to = operation.view(0);
  const Type& element = recording_.element(to);
  if ((element.size != 4 && element.size != 8) || element.alignment != element.size ||
      to.bytes == 0 || ir::has_window(operation.operands) || recording_.count(to) >> 31U != 0 ||
      !recording_.nodes[node].declared.empty() || !operation.stays.empty() ||
      recording_.buffers[to.buffer].may_be_variable() ||
      recording_.buffers[operation.view(is_copy(operation) ? 1 : 0).buffer].space !=
          Space::device) {
    return nullptr;
  }
  Call call;
  call.grid.blocks[0] = gsl::narrow<unsigned>(recording_.count(to));
  call.types = {&element, &element};
  call.is_assignment = true;
  add_arguments(call, node, Params::unknown);
  const compile::Builtin which = is_copy(operation) ? (element.size == 4 ? copy_4 : copy_8)
                                                    : (element.size == 4 ? fill_4 : fill_8);
  Callee& callee = callee_for(builtin(which, gpu_), call.arguments);
  return intern(callee, std::move(call));
}

std::array<Call*, 2> Calls::halves_of(Call& call) {
  if (!call.callee->halves) split(*call.callee);
  std::array<Call*, 2> halves{};
  for (std::size_t i = 0; Callee & half : *call.callee->halves)
    halves.at(i++) =
        intern(half, {analysis::Launch(call), nullptr, call.fit, call.shared_bytes, call.types});
  return halves;
}

void Calls::leave_alone(ir::Id node) { left_alone_.insert(node); }

Call* Calls::of(ir::Id node, Params params) {
  if (left_alone_.contains(node)) return nullptr;
  calls_of_nodes_.resize(recording_.nodes.size());
  Call* made = nullptr;
  Call*& call = params == Params::unknown ? calls_of_nodes_[node] : made;
  if (call != nullptr) return call;
  const ir::Operation& operation = recording_.operation(node);
  if (const auto generated = transforms_.find(node); generated != transforms_.end()) {
    const ir::Fusion& fusion = *generated->second.fusion;
    if (!fusion.kernel || fusion.out.window || fusion.program.lanes > 1 ||
        !recording_.nodes[node].declared.empty())
      return nullptr;
    Call own;
    own.grid = {{gsl::narrow<unsigned>(fusion.blocks(fusion.count)), 1, 1},
                {ir::Fusion::block, 1, 1}};
    own.types = generated->second.types;
    add_arguments(own, node, params);
    Callee& callee = callee_for(*fusion.kernel, own.arguments);
    return call = intern(callee, std::move(own));
  }
  if (operation.may_signal) return call = refused("the host may be watching for what it stores");
  if (const auto launch = operation.means<ir::Launch>())
    return call = of_launch(node, *launch, params);
  return call = operation.means<ir::Assignment>() ? of_assignment(node) : nullptr;
}

Call* Calls::of(const Step& step, Params params) {
  return step.is<Step::Single>() || step.is<Step::Elementwise>() ? of(step.members[0], params)
                                                                 : nullptr;
}

}  // namespace holdfast::detail::optimize
