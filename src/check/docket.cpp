#include "check/docket.hpp"

#include "check/permits.hpp"
#include "ir/operation.hpp"

namespace holdfast::detail::check {
namespace {

constexpr std::int64_t steps_for_a_graph = 1'500'000;
constexpr std::int64_t least_steps_for_a_launch = 1U << 9U;
/// No access is wider, and an exec's own buffers start at multiples of it.
constexpr std::size_t widest_access = 32;

}  // namespace

Docket::Docket(const ir::Recording& recording, Modules& modules, Deriving deriving)
    : recording_(recording),
      modules_(modules),
      deriving_(deriving),
      state_{.params = recording.initial_values, .recording = &recording} {}

bool Docket::is_known(std::span<const ir::Operand> operands) const {
  return std::ranges::all_of(ir::derived_in(operands), [&](const ir::Derived* derived) {
    return (deriving_ == Deriving::yes || !derived->closure) &&
           std::ranges::none_of(derived->operands, [](const ir::Operand& operand) {
             return std::holds_alternative<ir::View>(operand);
           });
  });
}

std::optional<Value> Docket::first_value(const ir::Operand& operand) const try {
  if (!is_known({&operand, 1})) return std::nullopt;
  return ir::evaluate(recording_, state_, operand);
} catch (const ir::OutOfRange&) {
  return std::nullopt;
}

std::optional<ir::View> Docket::first_view(const ir::View& view) const try {
  if (view.window && !is_known(view.window->numbers)) return std::nullopt;
  return state_.now(view);
} catch (const ir::OutOfRange&) {
  return std::nullopt;
}

const Defendant& Docket::defendant_for(const code::Kernel& kernel,
                                       std::span<const ptx::Argument> arguments) {
  std::string sorts;
  std::vector<bool> are_buffers;
  for (const ptx::Argument& argument : arguments) {
    sorts += argument.buffer_bytes == 0U ? '0'
             : argument.buffer_bytes     ? 'b'
             : argument.value.empty()    ? '?'
                                         : 'v';
    are_buffers.push_back(argument.buffer_bytes.has_value());
  }
  const auto [entry, fresh] = defendants_.try_emplace({kernel.code.get(), kernel.symbol, sorts});
  Defendant& one = entry->second;
  if (!fresh) return one;
  one.listing =
      list(modules_.function_of(kernel), modules_.of(kernel).symbols, ptx::Purpose::checking);
  if (!one.listing.problem.empty()) return one = {one.listing.problem};
  one.origins = trace_origins(one.listing, are_buffers);
  if (one.origins.registers.empty()) return one = {one.origins.problem};
  std::optional<ptx::Slice> slice = ptx::slice(one.listing, one.origins, arguments, std::nullopt);
  if (!slice) return one = {"it does too much to follow"};
  one.slice = std::move(*slice);
  return one;
}

std::vector<Rights> Docket::rights_of(Id node, std::size_t arguments) const {
  const std::vector<ir::Permit> permits = permits_of(recording_, node);
  std::vector<Rights> all(arguments);
  std::map<std::uint64_t, std::pair<Id, std::uint64_t>> first_in_space;
  for (std::size_t i = 0; i < permits.size() && permits[i].argument != ir::none; ++i) {
    Rights& rights = all[permits[i].argument];
    const ir::Buffer& buffer = recording_.buffers[permits[i].view.buffer];
    const ir::Access own = access_of(recording_, state_.now(permits[i].view));
    for (const std::size_t other : permits_through(recording_, node, permits, i)) {
      const ir::View view = state_.now(permits[other].view);
      const ptx::Wide begin = ptx::Wide{access_of(recording_, view).begin} - own.begin;
      if (view.use != ir::Use::declared) rights.readable.add(begin, begin + view.bytes);
      if (view.use == ir::Use::writes) rights.writable.add(begin, begin + view.bytes);
    }
    const bool is_placed =
        buffer.storage != ir::Storage::port && buffer.storage != ir::Storage::global;
    rights.alignment = is_placed ? widest_access : 1;
    rights.residue = own.begin % rights.alignment;
    const auto [neighbour, begin] =
        first_in_space.try_emplace(own.space, permits[i].argument, own.begin).first->second;
    rights.neighbour = neighbour;
    rights.distance = static_cast<std::int64_t>(own.begin - begin);
    rights.is_scratch = buffer.storage == ir::Storage::scratch;
  }
  return all;
}

Docket::Entry Docket::enter(Id node, const ir::Launch& launch) {
  const ir::Operation& operation = recording_.operation(node);
  const std::size_t count = launch.kernel.parameters.size();
  if (std::string problem = modules_.problem_with(launch.kernel); !problem.empty())
    return {std::move(problem)};
  if (!is_known(std::span(operation.operands).subspan(count))) return {"its shape is derived"};
  const ir::Geometry shape = launch.shape.now(launch.kernel, operation.in(recording_), state_);
  if (shape.empty()) return {};

  std::vector<ptx::Argument> arguments(count);
  for (std::size_t i = 0; i < count; ++i) {
    const Type& type = launch.kernel.parameters[i].type;
    if (const auto* view = std::get_if<ir::View>(&operation.operands[i])) {
      if (view->window && !is_known(view->window->numbers))
        return {"the size of an argument is derived"};
      arguments[i].buffer_bytes = state_.now(*view).bytes;
    } else if (const std::optional<Value> value = first_value(operation.operands[i])) {
      arguments[i].value.resize(type.size);
      if (!core::convert(*value, type, arguments[i].value.data())) arguments[i].value.clear();
    }
  }
  const Defendant& defendant = defendant_for(launch.kernel, arguments);
  if (!defendant.problem.empty()) return {defendant.problem};

  Trial trial{&defendant, {shape.grid, shape.block}, arguments, rights_of(node, count)};
  std::vector<std::string> values(count);
  for (std::size_t i = 0; i < count; ++i) {
    if (defendant.slice.uses_value[i]) values[i] = arguments[i].value;
  }
  const auto [entry, fresh] =
      cases_.try_emplace({&defendant, trial.grid, trial.rights, std::move(values)});
  if (fresh) in_order_.push_back(&(entry->second = {std::move(trial), Verdict{}}));
  return {{}, &entry->second, std::move(arguments)};
}

Docket::Entry Docket::add(Id node, const ir::Launch& launch) try {
  return enter(node, launch);
} catch (const ir::OutOfRange&) {
  return {"the params' first values put a size out of range"};
}

void Docket::judge_all() {
  std::vector<Case*> open = in_order_;
  std::int64_t left = steps_for_a_graph;
  // Most need little. Those that run out start again with what the others have left.
  for (std::int64_t last_share = 0; !open.empty();) {
    const std::int64_t share = std::max(left / std::ssize(open), least_steps_for_a_launch);
    if (share <= 2 * std::exchange(last_share, share)) break;
    std::erase_if(open, [&](Case* one) {
      std::int64_t budget = share;
      one->second = judge(one->first, budget);
      left -= share - budget;
      return one->second.doubts.cause != ptx::Doubts::Cause::length;
    });
  }
}

}  // namespace holdfast::detail::check
