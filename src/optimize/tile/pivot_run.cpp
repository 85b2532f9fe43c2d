// The first round suggests a form. Only `fits` is relied on: it proves each access of each round.
#include "optimize/tile/pivot_run.hpp"

#include <algorithm>
#include <ranges>
#include <sstream>

#include "optimize/tile/runs.hpp"

namespace holdfast::detail::optimize {
namespace {

using Target = rewrite::PivotTiles::Target;

constexpr std::size_t most_fields = 6;
constexpr std::int64_t most_cells = 1 << 28U;
constexpr std::int64_t unknown = -1;

bool can_be_moved(const Call& call) {
  if (!obstacle_to_tiling(call).empty() || call.kernel->may_trap) return false;
  const std::vector<kernel::Block>& blocks = call.kernel->function->blocks;
  for (kernel::BlockId id = 0; id < blocks.size(); ++id) {
    if (std::ranges::any_of(blocks[id].end.edges, [&](const auto& edge) { return edge.to <= id; }))
      return false;
  }
  return true;
}

/// A thread would miss its own store in a pivot, which is passed on before the thread runs.
bool loads_pivot_after_store(const rewrite::PivotTiles::Part& part) {
  std::set<std::size_t> stored;
  for (std::size_t i = 0; i < part.targets.size(); ++i) {
    const analysis::ArgumentAccess& access = part.kernel->accesses[i];
    const std::optional<std::size_t> field = part.fields[access.arguments[0]];
    if (field && part.targets[i] != Target{} && stored.contains(*field)) return true;
    if (field && access.instruction->opcode.writes) stored.insert(*field);
  }
  return false;
}

}  // namespace

bool PivotRun::find_fields(const Round& round) {
  for (const auto& [node, call, origin] : round) {
    for (const analysis::ArgumentAccess& access : call->kernel->accesses) {
      if (!access.instruction->opcode.writes) continue;
      const std::optional<ir::View> view = calls_->view(node, access.arguments[0]);
      const std::size_t bytes = access.instruction->opcode.bytes();
      if (!view || (bytes != 4 && bytes != 8) ||
          std::cmp_greater(view->bytes / bytes, most_cells) ||
          calls_->recording().buffers[view->buffer].space != Space::device)
        return false;
      if (std::ranges::any_of(fields_, [&](const ir::View& known) {
            return calls_->access(known).overlaps(calls_->access(*view));
          }))
        continue;
      fields_.push_back(*view);
      form_.fields.push_back({bytes, static_cast<std::int64_t>(view->bytes / bytes)});
    }
  }
  return !fields_.empty() && fields_.size() <= most_fields;
}

std::optional<std::vector<std::optional<std::size_t>>> PivotRun::fields_of(
    const Launch& launch) const {
  const Call& call = *launch.call;
  std::vector<std::optional<std::size_t>> fields(call.arguments.size());
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (!call.touches(i)) continue;
    const ir::Access access = calls_->access(launch.node, call, i);
    const std::optional<ir::View> view = calls_->view(launch.node, i);
    for (std::size_t field = 0; field < fields_.size(); ++field) {
      if (!calls_->access(fields_[field]).overlaps(access)) continue;
      if (!view || view->window || !calls_->access(fields_[field]).same_range(access))
        return std::nullopt;
      fields[i] = field;
    }
    if (call.kernel->writes[i] && !fields[i]) return std::nullopt;
  }
  for (const auto& [instruction, arguments, is_ambiguous] : call.kernel->accesses) {
    for (const std::size_t i : arguments) {
      if (fields[i] && (is_ambiguous || instruction->opcode.elements() != 1 ||
                        instruction->opcode.bytes() != form_.fields[*fields[i]].element_bytes))
        return std::nullopt;
    }
  }
  return fields;
}

std::optional<std::vector<PivotRun::Touch>> PivotRun::touches_of(const Launch& launch,
                                                                 std::size_t part) const {
  std::vector<Touch> touches;
  const analysis::KernelInfo& info = *launch.call->kernel;
  for (std::size_t i = 0; i < launch.call->arguments.size(); ++i) {
    const std::optional<std::size_t> field = form_.parts[part].fields[i];
    if (!field) continue;
    const analysis::Regions& regions = calls_->regions(*launch.call, i);
    if (!regions.problem.empty()) return std::nullopt;
    for (const analysis::Region& region : regions.all) {
      for (const analysis::BoxAccess& access : region.accesses) {
        const std::optional<analysis::Affine> index = index_of(access, launch.call->grid);
        if (!index || !problem_with(access, region.box, *launch.call).empty()) return std::nullopt;
        const auto place = info.access_of(*access.instruction) - info.accesses.data();
        touches.push_back(
            {static_cast<std::size_t>(place), *field, access.writes, region.box, *index});
      }
    }
  }
  std::ranges::stable_sort(touches, std::greater{},
                           [](const Touch& touch) { return touch.box.volume(); });
  return touches;
}

PivotRun::Place PivotRun::origin_of(std::size_t part, const Touch& home) const {
  const auto element = static_cast<std::int64_t>(home.index.at(home.box.low));
  Place origin{element / form_.matrix[1], element % form_.matrix[1]};
  for (const std::size_t side : {0U, 1U})
    origin.at(side) -= static_cast<std::int64_t>(
        analysis::Affine{0, form_.parts[part].factors.at(side)}.at(home.box.low));
  return origin;
}

bool PivotRun::fits(std::size_t part, const Touch& touch, Target target, Fit& fit) const {
  const rewrite::PivotTiles::Field& field = form_.fields[touch.field];
  const auto element = static_cast<std::int64_t>(touch.index.at(touch.box.low));
  const Place seen = field.is_matrix() ? Place{element / form_.matrix[1], element % form_.matrix[1]}
                                       : Place{element, element};
  analysis::Affine expected;
  for (const std::size_t side : {0U, 1U}) {
    const analysis::Affine own{fit.origin.at(side), form_.parts[part].factors.at(side)};
    const auto [low, high] = own.over(touch.box);
    if (low < 0 || high >= form_.matrix.at(side)) return false;
    std::optional<std::int64_t>& pivot = fit.pivot.at(side);
    if (!field.has_side.at(side)) {
      if (touch.writes && !pivot) pivot = static_cast<std::int64_t>(low);
      if (target.at(side) || (touch.writes && (low != *pivot || high != *pivot))) return false;
      continue;
    }
    if (target.at(side) && !pivot) pivot = seen.at(side);
    if (target.at(side) && (touch.writes || *pivot >= form_.matrix.at(side))) return false;
    expected = expected * form_.matrix[1] + (target.at(side) ? analysis::Affine{*pivot} : own);
  }
  return (touch.index - expected).fixed_over(touch.box) == 0;
}

bool PivotRun::find_form(const Round& round, const std::vector<std::vector<Touch>>& touches,
                         std::int64_t pitch) {
  form_.matrix = {0, pitch};
  for (const rewrite::PivotTiles::Field& field : form_.fields)
    form_.matrix[0] = std::max(form_.matrix[0], (field.count + pitch - 1) / pitch);
  homes_.clear();
  std::vector<bool> has_sides(fields_.size());
  Fit fit;
  for (std::size_t part = 0; part < round.size(); ++part) {
    const Touch& home = *std::ranges::max_element(touches[part], {}, [&](const Touch& touch) {
      return std::tuple(form_.fields[touch.field].count, touch.writes,
                        -std::ranges::count(touch.index.factors, 0));
    });
    homes_.push_back(home.place);
    rewrite::PivotTiles::Part& own = form_.parts[part];
    own.factors = {};
    for (std::size_t digit = 0; digit < analysis::axes; ++digit) {
      const std::int64_t factor = home.index.factors.at(digit);
      (factor % pitch == 0 ? own.factors[0] : own.factors[1]).at(digit) =
          factor % pitch == 0 ? factor / pitch : factor;
    }
    fit.origin = origin_of(part, home);

    own.targets.assign(own.kernel->accesses.size(), {});
    std::vector<bool> has_target(own.targets.size());
    const auto try_to_fit = [&](const Touch& touch) {
      Fit tried = fit;
      const bool does = fits(part, touch, own.targets[touch.place], tried);
      if (does) fit = tried;
      return does;
    };
    for (const Touch& touch : touches[part]) {
      auto& has_side = form_.fields[touch.field].has_side;
      if (has_target[touch.place]) continue;
      // A field that is small beside a matrix runs along the side where its stores fit.
      const bool is_vector = form_.fields[touch.field].count * 2 <= form_.matrix[0] * pitch;
      if (!has_sides[touch.field]) has_side = {true, !is_vector};
      if (!has_sides[touch.field] && is_vector && touch.writes && !try_to_fit(touch))
        has_side = {false, true};
      has_sides[touch.field] = has_sides[touch.field] || touch.writes;
      for (const Target target : {Target{}, {false, true}, {true, false}, {true, true}}) {
        own.targets[touch.place] = target;
        has_target[touch.place] = try_to_fit(touch);
        if (has_target[touch.place]) break;
      }
      if (!has_target[touch.place]) return false;
    }
    if (loads_pivot_after_store(own)) return false;
  }
  for (const std::size_t side : {0U, 1U}) {
    form_.pivots.at(side) = fit.pivot.at(side) ? 1 : 0;
    const auto has_it = [&](const auto& field) { return field.has_side.at(side); };
    if (!fit.pivot.at(side) && !std::ranges::all_of(form_.fields, has_it)) return false;
  }
  return form_.pivots != Place{};
}

std::optional<PivotRun::Fit> PivotRun::fit_of(const Launch& launch, std::size_t part) const {
  const rewrite::PivotTiles::Part& own = form_.parts[part];
  const analysis::Box all = analysis::Box::of(launch.call->grid);
  for (const std::size_t side : {0U, 1U}) {
    analysis::Box along = all;  // without the digits of the other side
    for (std::size_t digit = 0; digit < analysis::axes; ++digit) {
      if (own.factors.at(1 - side).at(digit) != 0) along.high.at(digit) = 0;
    }
    const analysis::Affine place{0, own.factors.at(side)};
    if (!can_invert(place, along) || place.over(along).high > most_cells) return std::nullopt;
  }
  const std::optional<std::vector<Touch>> touches = touches_of(launch, part);
  if (!touches) return std::nullopt;
  const auto home = std::ranges::find(*touches, homes_[part], &Touch::place);
  if (home == touches->end()) return std::nullopt;
  Fit fit{origin_of(part, *home)};
  const bool all_fit = std::ranges::all_of(*touches, [&](const Touch& touch) {
    return fits(part, touch, own.targets[touch.place], fit);
  });
  return all_fit ? std::optional(fit) : std::nullopt;
}

std::optional<PivotRun> PivotRun::starting_with(Calls& calls, Round round) {
  PivotRun run(calls);
  if (!std::ranges::all_of(round, [](const Launch& one) { return can_be_moved(*one.call); }) ||
      !run.find_fields(round))
    return std::nullopt;
  std::vector<std::vector<Touch>> touches;
  std::set<std::int64_t, std::greater<>> pitches;
  for (const Launch& launch : round) {
    auto fields = run.fields_of(launch);
    if (!fields) return std::nullopt;
    run.callees_.push_back(launch.call->callee);
    run.form_.parts.push_back({launch.call->kernel, launch.call->grid.block, {}, *fields});
    auto own = run.touches_of(launch, touches.size());
    if (!own || own->empty()) return std::nullopt;
    for (const Touch& touch : touches.emplace_back(std::move(*own))) {
      pitches.insert(touch.index.factors.begin(), touch.index.factors.end());
      pitches.insert(run.form_.fields[touch.field].count);  // if all fields are one row
    }
  }
  for (const std::int64_t pitch : pitches) {
    if (pitch < 2 || pitch > most_cells || !run.find_form(round, touches, pitch)) continue;
    const auto add_to_name = [&](const auto& numbers) {
      for (const auto number : numbers) run.name_ += core::cat(+number, ' ');
    };
    run.name_ = "pivots ";
    add_to_name(run.form_.matrix);
    add_to_name(run.homes_);
    for (const rewrite::PivotTiles::Field& field : run.form_.fields) add_to_name(field.has_side);
    for (const rewrite::PivotTiles::Part& part : run.form_.parts) {
      add_to_name(part.factors | std::views::join);
      add_to_name(part.targets | std::views::join);
      for (const auto field : part.fields) add_to_name(std::array{field.value_or(most_fields)});
    }
    run.name_ = compile::digest(run.name_);
    if (run.add(round)) return run;
  }
  return std::nullopt;
}

bool PivotRun::add(Round round) {
  Place pivot{unknown, unknown};
  for (std::size_t part = 0; part < round.size(); ++part) {
    Launch& launch = round[part];
    if (launch.call->callee != callees_[part] || !obstacle_to_tiling(*launch.call).empty() ||
        launch.call->grid.block != form_.parts[part].block ||
        fields_of(launch) != form_.parts[part].fields)
      return false;
    std::istringstream answer(calls_->remembered(core::cat(name_, part, ' '), *launch.call, [&] {
      const std::optional<Fit> fit = fit_of(launch, part);
      return fit ? core::cat(fit->origin[0], ' ', fit->pivot[0].value_or(unknown), ' ',
                             fit->origin[1], ' ', fit->pivot[1].value_or(unknown))
                 : "";
    }));
    for (const std::size_t side : {0U, 1U}) {
      std::int64_t own = unknown;
      if (!(answer >> launch.origin.at(side) >> own)) return false;
      if (own == unknown) continue;
      if (form_.pivots.at(side) == 0 || (pivot.at(side) != unknown && pivot.at(side) != own))
        return false;
      pivot.at(side) = own;
    }
  }
  for (const std::size_t side : {0U, 1U}) {
    if (form_.pivots.at(side) == 0) continue;
    if (rounds_.empty()) first_pivot_.at(side) = pivot.at(side);
    if (rounds_.size() == 1) form_.stride.at(side) = pivot.at(side) - first_pivot_.at(side);
    if (pivot.at(side) == unknown || pivot.at(side) != this->pivot(rounds_.size()).at(side))
      return false;
  }
  rounds_.push_back(std::move(round));
  return true;
}

PivotRun::Place PivotRun::pivot(std::size_t round) const {
  const auto rounds = static_cast<std::int64_t>(round);
  return {first_pivot_[0] + form_.stride[0] * rounds, first_pivot_[1] + form_.stride[1] * rounds};
}

}  // namespace holdfast::detail::optimize
