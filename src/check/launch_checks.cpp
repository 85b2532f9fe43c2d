#include "check/launch_checks.hpp"

#include "check/allowed_ranges.hpp"
#include "compile/embedded.hpp"
#include "compile/toolchain/carried.hpp"
#include "ir/operation.hpp"
#include "order/accesses.hpp"

namespace holdfast::detail::check {
namespace {

constexpr std::int64_t least_steps_for_a_launch = 1U << 9U;
/// No access is wider, and an exec's own buffers start at multiples of it.
constexpr std::size_t widest_access = 32;

}  // namespace

LaunchChecks::LaunchChecks(const ir::Recording& recording, Modules& modules, const Moment& moment,
                           Aim aim)
    : recording_(recording),
      modules_(modules),
      moment_(moment),
      aim_(aim),
      state_{.params = recording.initial_values, .recording = &recording} {
  std::ranges::copy(moment.params, state_.params.begin());
  // At a launch the params are new each time.
  if (aim == Aim::refusals && moment.params.empty() && moment.bound.empty())
    key_ = core::cat("clean ", compile::analysis_digest(), ' ', modules.gpu());
}

bool LaunchChecks::is_known(std::span<const ir::Operand> operands) const {
  if (moment_.known == Moment::Known::constants) {
    return std::ranges::all_of(operands, [](const ir::Operand& operand) {
      return std::holds_alternative<Value>(operand);
    });
  }
  return std::ranges::all_of(ir::derived_in(operands), [&](const ir::Derived* derived) {
    return (moment_.known == Moment::Known::derived || !derived->closure) &&
           std::ranges::none_of(derived->operands, [](const ir::Operand& operand) {
             return std::holds_alternative<ir::View>(operand);
           });
  });
}

std::optional<Value> LaunchChecks::value_now(const ir::Operand& operand) const try {
  if (!is_known({&operand, 1})) return std::nullopt;
  return ir::evaluate(recording_, state_, operand);
} catch (const ir::OutOfRange&) {
  has_met_bad_size_ = true;
  return std::nullopt;
}

std::optional<ir::View> LaunchChecks::view_now(const ir::View& view) const try {
  if (view.window && !is_known(view.window->numbers)) return std::nullopt;
  return state_.now(view);
} catch (const ir::OutOfRange&) {
  has_met_bad_size_ = true;
  return std::nullopt;
}

Spans LaunchChecks::ordered_part(const ir::View& now, std::span<const ir::Access> accesses) const {
  ir::Access whole = whole_of(recording_, now.buffer);
  if (const auto bound = moment_.bound.find(now.buffer); bound != moment_.bound.end())
    whole.end = std::min<std::uint64_t>(whole.end, bound->second);
  const analysis::Wide start = access_of(recording_, now).begin;
  Spans part;
  for (const ir::Access& access : accesses) {
    if (access.space == ir::Access::anything && access.writes)
      part.add(whole.begin - start, whole.end - start);
    if (access.space == whole.space)
      part.add(std::max(access.begin, whole.begin) - start,
               std::min(access.end, whole.end) - start);
  }
  return part;
}

std::vector<Rights> LaunchChecks::rights_of(Id node, std::size_t arguments) const {
  const std::vector<ir::AllowedRange> allowed = allowed_ranges(recording_, node);
  std::vector<Rights> all(arguments);
  std::vector<ir::Access> accesses;
  if (aim_ == Aim::refusals) order::add_own_accesses(recording_, node, accesses);
  std::map<std::uint64_t, std::pair<Id, std::uint64_t>> first_in_space;
  for (std::size_t i = 0; i < allowed.size() && allowed[i].argument != ir::none; ++i) {
    Rights& rights = all[allowed[i].argument];
    const ir::Buffer& buffer = recording_.buffers[allowed[i].view.buffer];
    const ir::Access own = access_of(recording_, state_.now(allowed[i].view));
    rights.is_scratch = buffer.storage == ir::Storage::scratch;
    if (aim_ == Aim::refusals) {
      rights.ordered = ordered_part(state_.now(allowed[i].view), accesses);
      continue;
    }
    for (const std::size_t other : ranges_through(recording_, node, allowed, i)) {
      const ir::View view = state_.now(allowed[other].view);
      const analysis::Wide begin = analysis::Wide{access_of(recording_, view).begin} - own.begin;
      if (view.use != ir::Use::declared) rights.readable.add(begin, begin + view.bytes);
      if (view.use == ir::Use::writes) rights.writable.add(begin, begin + view.bytes);
    }
    const bool is_placed = buffer.storage != ir::Storage::port &&
                           buffer.storage != ir::Storage::global && !buffer.is_tied();
    rights.alignment = is_placed ? widest_access : 1;
    rights.residue = own.begin % rights.alignment;
    const auto [neighbour, begin] =
        first_in_space.try_emplace(own.space, allowed[i].argument, own.begin).first->second;
    rights.neighbour = neighbour;
    rights.distance = static_cast<std::int64_t>(own.begin - begin);
  }
  return all;
}

LaunchChecks::Given LaunchChecks::given_to(Id node, const ir::Launch& launch) const try {
  const ir::Operation& operation = recording_.operation(node);
  const std::size_t count = launch.kernel.parameters.size();
  if (std::string problem = modules_.problem_with(launch.kernel); !problem.empty())
    return {std::move(problem)};
  if (!is_known(std::span(operation.operands).subspan(count))) return {"its shape is derived"};
  const ir::Geometry shape = launch.shape.now(launch.kernel, operation.in(recording_), state_);

  std::vector<analysis::Argument> arguments(count);
  for (std::size_t i = 0; i < count; ++i) {
    const Type& type = launch.kernel.parameters[i].type;
    if (const auto* view = std::get_if<ir::View>(&operation.operands[i])) {
      if (view->window && !is_known(view->window->numbers))
        return {"the size of an argument is derived"};
      arguments[i].buffer_bytes = state_.now(*view).bytes;
    } else if (const std::optional<Value> value = value_now(operation.operands[i])) {
      arguments[i].value.resize(type.size);
      if (!core::convert(*value, type, arguments[i].value.data())) arguments[i].value.clear();
    }
  }
  return {{}, {shape.grid, shape.block}, std::move(arguments), shape.shared_bytes};
} catch (const GraphError&) {
  has_met_bad_size_ = true;
  return {"the params' first values put a size out of range"};
}

LaunchChecks::Entry LaunchChecks::add(Id node, const ir::Launch& launch) {
  auto [problem, grid, arguments, shared_bytes] = given_to(node, launch);
  if (!problem.empty() || grid.threads() == 0) return {std::move(problem)};
  const CheckedKernel& checked = modules_.checked_kernel(launch.kernel, arguments);
  if (!checked.problem.empty()) return {checked.problem};
  const std::size_t count = arguments.size();
  LaunchCheck check{{&*checked.info, grid, arguments}, &checked, rights_of(node, count), aim_};
  std::vector<std::string> values(count);
  for (std::size_t i = 0; i < count; ++i) {
    if (checked.slice.uses_value[i]) values[i] = arguments[i].value;
  }
  const auto [entry, fresh] = cases_.try_emplace({&checked, check.grid, check.rights, values});
  if (fresh) add_to_key(launch.kernel, check, values);
  if (fresh) in_order_.push_back(&(entry->second = {std::move(check), CheckResult{}}));
  return {{}, &entry->second, std::move(arguments), shared_bytes};
}

void LaunchChecks::add_to_key(const code::Kernel& kernel, const LaunchCheck& check,
                              std::span<const std::string> values) {
  if (std::ranges::any_of(check.rights, &Rights::is_scratch)) key_.reset();
  if (!key_) return;
  const auto [digest, is_new] = digests_.try_emplace(kernel.code.get());
  if (is_new) digest->second = compile::long_digest(kernel.code->binary(modules_.gpu()).ptx);
  compile::extend_key(*key_, digest->second + kernel.key());
  key_->append(reinterpret_cast<const char*>(&check.grid), sizeof check.grid);
  for (std::size_t i = 0; i < values.size(); ++i) {
    std::string argument = core::cat(check.arguments[i].buffer_bytes.value_or(~std::size_t{0}), ' ',
                                     check.arguments[i].value.size(), ' ');
    check.rights[i].ordered.append_to(argument);
    compile::extend_key(*key_, argument);
    compile::extend_key(*key_, values[i]);
  }
}

std::int64_t LaunchChecks::run_all(std::int64_t steps) {
  constexpr std::int64_t least_worth_a_file = 1U << 12U;
  if (!key_ || in_order_.empty()) return run_in_shares(steps);
  const std::string key = core::cat("clean ", steps, ' ', compile::long_digest(*key_));
  if (compile::recall(key)) return 0;
  const std::int64_t spent = run_in_shares(steps);
  const auto is_clean = [](const Case* one) { return one->second.mistakes.empty(); };
  if (spent >= least_worth_a_file && std::ranges::all_of(in_order_, is_clean))
    compile::remember(key, {});
  return spent;
}

std::int64_t LaunchChecks::run_in_shares(std::int64_t steps) {
  std::vector<Case*> open = in_order_;
  std::int64_t left = steps;
  // Most need little. Those that run out start again with what the others have left.
  for (std::int64_t last_share = 0; !open.empty();) {
    const std::int64_t share = std::max(left / std::ssize(open), least_steps_for_a_launch);
    if (share <= 2 * std::exchange(last_share, share)) break;
    std::erase_if(open, [&](Case* one) {
      std::int64_t budget = share;
      one->second = run_check(one->first, budget);
      left -= share - budget;
      return !one->second.unknowns.is_cut_short;
    });
  }
  return steps - left;
}

}  // namespace holdfast::detail::check
