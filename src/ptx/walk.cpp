#include "ptx/walk.hpp"

namespace holdfast::detail::ptx {

Walker::Value Walker::value_of(const Input& input) const {
  if (input.from == Input::constant) return input.bits;
  const Value& value = way_.registers[input.from];
  return value ? Value((*value ^ (input.negated ? 1U : 0U)) + input.bits) : std::nullopt;
}

Walker::Value Walker::computed(const Slice::Step& step) const {
  const Arithmetic& arithmetic = step.arithmetic;
  std::array<std::uint64_t, 4> inputs{};
  bool are_known = true;
  for (std::size_t i = 0; i < step.inputs.size(); ++i) {
    const Value value = value_of(step.inputs[i]);
    inputs[i] = value.value_or(0);
    are_known = are_known && value;
    if (!value || arithmetic.type.bits != 1) continue;
    // A constant predicate is true unless it is zero.
    inputs[i] = *value != 0 ? 1 : 0;
    if (arithmetic.verb == (inputs[i] != 0 ? Verb::either : Verb::both)) return inputs[i];
  }
  return are_known ? evaluate(arithmetic, inputs) : std::nullopt;
}

bool Walker::has_been_here(const std::vector<Register>& live) {
  std::string state;
  const auto note = [&](auto value) {
    state.append(reinterpret_cast<const char*>(&value), sizeof value);
  };
  note(way_.at);
  note(way_.meetings);
  for (const Register one : live) {
    note(way_.registers[one].has_value());
    note(way_.registers[one].value_or(0));
  }
  budget_ -= 8 + std::ssize(live);
  trail_.resize(way_.trail);
  const auto [seen, fresh] = seen_.try_emplace(std::move(state), way_.trail);
  if (!fresh && seen->second < trail_.size() && trail_[seen->second] == &seen->first)
    walk_.may_spin = true;
  trail_.push_back(&seen->first);
  ++way_.trail;
  return !fresh;
}

bool Walker::access(const Slice::Step& step, bool surely) {
  const Value address = value_of(step.inputs[0]);
  const std::size_t size = *arguments_[step.argument].buffer_bytes;
  if (!address) {
    if (slice_.watches_one) walk_.problem = "its index depends on data or on a param";
    return true;
  }
  if (*address >= buffer_start && step.bytes <= size &&
      *address - buffer_start <= size - step.bytes) {
    if (slice_.watches_one) walk_.accesses.push_back({*address - buffer_start, step.bytes});
    return true;
  }
  if (*address < buffer_start || (surely && way_.is_certain))
    walk_.problem = "it may go outside its slice";
  return !surely;
}

bool Walker::advance() {
  using Kind = Operation::Kind;
  const Slice::Step& step = slice_.steps[way_.at];
  if (step.live && step.kind != Kind::ends && !way_.is_certain && has_been_here(*step.live))
    return false;
  ++way_.at;
  walk_.cost += step.cost;
  const Value guard = step.guard ? value_of(*step.guard) : 1;
  if (guard && (*guard & 1U) == 0) return true;
  if (!guard && step.kind >= Kind::branches) {
    way_.is_certain = false;
    others_.push_back(way_);
    budget_ -= 4 + std::ssize(way_.registers) / 4;
  }
  if (step.kind == Kind::branches) way_.at = step.target;
  if (step.kind == Kind::meets_block) ++way_.meetings.of_block;
  if (step.kind == Kind::meets_warp) ++way_.meetings.of_warp;
  if (step.kind == Kind::ends) {
    walk_.meetings.push_back(way_.meetings);
    return false;
  }
  if (step.kind == Kind::accesses && !access(step, guard.has_value())) return false;
  for (std::size_t i = 0; i < step.results.size(); ++i) {
    const bool is_known = guard && step.evaluates && step.results[i] != other_number;
    way_.registers[step.results[i]] =
        !is_known                     ? std::nullopt
        : step.kind == Kind::computes ? computed(step)
                                      : parameter_of(step, arguments_, value_of(step.inputs[0]), i);
  }
  return true;
}

const Walk& Walker::walk(std::uint64_t thread) {
  walk_.accesses.clear();
  walk_.meetings.clear();
  walk_ = {{}, std::move(walk_.accesses), std::move(walk_.meetings)};
  others_.clear();
  if (!seen_.empty()) seen_.clear();
  way_ = {0, std::move(way_.registers)};
  way_.registers.assign(slice_.registers, std::nullopt);
  budget_ -= 4 + static_cast<std::int64_t>(slice_.registers / 8);
  for (const auto& [index, size, sides] :
       {std::tuple{tid, ntid, grid_.block}, {ctaid, nctaid, grid_.blocks}}) {
    for (Register axis = 0; axis < 3; thread /= sides[axis++]) {
      way_.registers[index + axis] = thread % sides[axis];
      way_.registers[size + axis] = sides[axis];
    }
  }
  std::fill_n(way_.registers.begin() + first_parameter, arguments_.size(), 0);

  while (walk_.problem.empty()) {
    if (--budget_ < 0) {
      walk_.problem = "it does too much to follow";
    } else if (!advance()) {
      if (others_.empty()) break;
      way_ = std::move(others_.back());
      others_.pop_back();
    }
  }
  return walk_;
}

}  // namespace holdfast::detail::ptx
