#include "check/refusals.hpp"

#include <algorithm>
#include <limits>

#include "core/trace_range.hpp"

namespace holdfast::detail::check {
namespace {

constexpr std::int64_t most_steps_at_launch = 1U << 17U;
constexpr std::int64_t least_work_counted = 1U << 11U;

std::string error_for(const ir::Recording& recording, Modules& modules, const Mistake& mistake) {
  const ir::Access whole = whole_of(recording, mistake.view.buffer);
  const analysis::Wide end =
      analysis::Wide{access_of(recording, mistake.view).begin} + mistake.offset + mistake.bytes;
  const bool is_in_buffer =
      !mistake.view.window && end - mistake.bytes >= whole.begin && end <= whole.end;
  return core::cat(finding_for(recording, modules, mistake).message, ".\n  ",
                   mistake.kind == Mistake::Kind::unwritten
                       ? "Write it first, or make it with device_buffer to keep it between launches"
                   : is_in_buffer ? "That is outside its slice, so other nodes do not wait for it; "
                                    "pass all that the kernel touches"
                                  : "Make the buffer larger, or keep the kernel inside it",
                   ". To run the graph as it is, instantiate it with .refuse_mistakes = false");
}

std::vector<bool> telling_params(const ir::Recording& recording) {
  std::vector<bool> are_telling(recording.params.size());
  for (const ir::Node& node : recording.nodes) {
    const ir::Operation& operation = *node.operation;
    bool has_scratch = false;
    ir::for_each<ir::View>(operation.operands, [&](const ir::View& view) {
      has_scratch = has_scratch ||
                    (view.window && recording.buffers[view.buffer].storage == ir::Storage::scratch);
    });
    if (!node.effects && !has_scratch && !operation.means<ir::Repetition>()) continue;
    ir::for_each<ir::ParamUse>(operation.operands, [&](ir::ParamUse use) {
      const Type& type = *recording.initial_values[use.param].type;
      if (type.trivial && type.kind != Kind::floating) are_telling[use.param] = true;
    });
  }
  return are_telling;
}

/// The node whose body it is in, or `none`.
Id loop_around(const ir::Recording& recording, Id node) {
  const Id scope = recording.nodes[node].scope;
  for (Id other = 0; scope != 0 && other < recording.nodes.size(); ++other) {
    if (std::ranges::count(recording.operation(other).bodies, scope, &ir::Body::scope) > 0)
      return other;
  }
  return ir::none;
}

std::optional<analysis::Wide> whole_number_in(const Value& value) {
  return core::is_integer(*value.type) ? std::optional(core::whole_number(value)) : std::nullopt;
}

/// The nearest that an integer type holds.
analysis::Wide clamped(analysis::Wide number, const Type& type) {
  const bool is_signed = type.kind == Kind::signed_integer;
  const analysis::Wide limit =
      type.kind == Kind::boolean ? 2 : analysis::Wide{1} << (8 * type.size - (is_signed ? 1 : 0));
  return std::clamp(number, is_signed ? -limit : 0, limit - 1);
}

}  // namespace

Refusals find_refusals(const ir::Recording& recording, code::Architecture gpu) {
  const core::TraceRange range("check");
  Modules modules(gpu);
  Refusals refusals{.are_telling = telling_params(recording)};
  const bool has_params = std::ranges::count(refusals.are_telling, true) > 0;
  std::vector<Mistake> mistakes =
      prove(recording, modules, {Moment::Known::params}, Aim::refusals).mistakes;
  if (has_params && !mistakes.empty())
    refusals.at_first = std::exchange(
        mistakes, prove(recording, modules, {Moment::Known::constants}, Aim::refusals).mistakes);
  if (!mistakes.empty()) refusals.always = error_for(recording, modules, mistakes[0]);
  return refusals;
}

LaunchJudge::LaunchJudge(const ir::Recording& recording, const Refusals& refusals,
                         code::Architecture gpu)
    : recording_(recording),
      refusals_(refusals),
      modules_(gpu),
      mistakes_(refusals.at_first),
      are_changed_(recording.params.size()) {
  // The first values need not be any that make sense.
  for (Id param = 0; param < recording.params.size(); ++param) note_param(param);
  has_changed_ = false;
}

void LaunchJudge::note_param(Id param) {
  if (!refusals_.are_telling[param]) return;
  has_changed_ = true;
  if (!are_changed_[param]) changed_.push_back(param);
  are_changed_[param] = true;
}

void LaunchJudge::note_binding(Id port, std::size_t bytes) {
  if (std::exchange(bound_[port], bytes) != bytes) has_changed_ = true;
}

Proofs LaunchJudge::prove_for(std::span<const Value> params) {
  Proofs proofs = prove(recording_, modules_, {Moment::Known::params, params, bound_},
                        Aim::refusals, most_steps_at_launch);
  work_left_ -= std::max(proofs.work, least_work_counted);
  return proofs;
}

void LaunchJudge::run_check(const ir::State& state) {
  const auto is_in_range = [&](Id param) {
    const std::optional<analysis::Wide> value = whole_number_in(state.params[param]);
    const auto range = ranges_.find(param);
    return !value || (range != ranges_.end() && range->second[0].right <= *value &&
                      *value <= range->second[1].right);
  };
  const auto is_long_enough = [&](const auto& port) {
    const auto least = least_bound_.find(port.first);
    return least != least_bound_.end() && port.second >= least->second;
  };
  const bool is_thrifty = work_left_ <= 0;
  const bool is_mix = is_thrifty && mixes_left_ > 0 && is_new_mix(state.params);
  mixes_left_ -= is_mix ? 1 : 0;
  if (!is_thrifty || is_mix || !mistakes_.empty() || !std::ranges::all_of(changed_, is_in_range) ||
      !std::ranges::all_of(bound_, is_long_enough)) {
    Proofs proofs = prove_for(state.params);
    mistakes_ = std::move(proofs.mistakes);
    has_changed_ = false;
    if (!mistakes_.empty() || proofs.has_bad_size) return;
    widen(state.params, is_thrifty);
    note_mix(state.params);
  }
  has_changed_ = false;
  for (const Id param : changed_) are_changed_[param] = false;
  changed_.clear();
}

bool LaunchJudge::is_new_mix(std::span<const Value> params) const {
  return varied_.size() > 1 && std::ranges::none_of(peaks_, [&](const auto& peak) {
           return std::ranges::all_of(
               varied_, [&](Id param) { return whole_number_in(params[param]) <= peak[param]; });
         });
}

void LaunchJudge::note_mix(std::span<const Value> params) {
  if (mixes_left_ == 0) return;
  std::vector<analysis::Wide> mix;
  for (const Value& value : params) mix.push_back(whole_number_in(value).value_or(0));
  std::erase_if(peaks_,
                [&](const auto& peak) { return std::ranges::equal(peak, mix, std::less_equal{}); });
  peaks_.push_back(std::move(mix));
}

void LaunchJudge::widen(std::span<const Value> params, bool looks_ahead) {
  for (const auto& [port, bytes] : bound_) {
    std::size_t& least = least_bound_.try_emplace(port, bytes).first->second;
    least = std::min(least, bytes);
  }
  std::vector<Value> ahead(params.begin(), params.end());
  std::vector<std::pair<End*, analysis::Wide>> tried;
  for (const Id param : changed_) {
    const std::optional<analysis::Wide> value = whole_number_in(params[param]);
    if (!value) continue;
    Range& range = ranges_.try_emplace(param, Range{End{*value}, End{*value}}).first->second;
    if (range[0].right <= *value && *value <= range[1].right) continue;
    if (range[0].right == range[1].right) varied_.push_back(param);
    const bool rises = *value > range[1].right;
    End& end = range.at(rises ? 1 : 0);
    if (end.wrong && (rises ? *value >= *end.wrong : *value <= *end.wrong)) end.wrong.reset();
    end.right = *value;
    const analysis::Wide next =
        end.wrong ? *value + (*end.wrong - *value) / 2
                  : clamped(2 * *value - range.at(rises ? 0 : 1).right, *params[param].type);
    if (next == *value) continue;
    tried.emplace_back(&end, next);
    ahead[param].object = std::make_shared<const analysis::Wide>(next);  // its low bytes come first
  }
  if (!looks_ahead || tried.empty()) return;
  const Proofs proofs = prove_for(ahead);
  if (proofs.mistakes.empty() && !proofs.has_bad_size) note_mix(ahead);
  for (const auto& [end, value] : tried) {
    proofs.mistakes.empty() && !proofs.has_bad_size ? void(end->right = value)
                                                    : void(end->wrong = value);
  }
}

void LaunchJudge::refuse(const ir::State& state) {
  const auto runs = [&](const Mistake& mistake) {
    for (Id node = mistake.node; node != ir::none; node = loop_around(recording_, node)) {
      if (!ir::is_enabled(recording_, state, node)) return false;
    }
    return true;
  };
  const auto first = std::ranges::find_if(mistakes_, runs);
  if (first != mistakes_.end()) throw GraphError(error_for(recording_, modules_, *first));
}

}  // namespace holdfast::detail::check
