#include "optimize/roles.hpp"

#include <algorithm>

namespace holdfast::detail::optimize {
namespace {

constexpr std::size_t most_roles = 12;
constexpr std::size_t most_distances = 9;  // of one access: each costs a comparison
constexpr ptx::Wide most_elements = 1 << 28U;
constexpr std::string_view far_store = "its threads do not each store to a cell of their own";

/// In elements, and without the digits that are always 0.
std::optional<ptx::Affine> index_of(const ptx::Region::Access& access, const ptx::Grid& grid) {
  const auto bytes = static_cast<std::int64_t>(access.bytes);
  if (!access.offset || access.offset->constant % bytes != 0) return std::nullopt;
  ptx::Affine index{access.offset->constant / bytes};
  for (std::size_t i = 0; i < index.factors.size(); ++i) {
    if (grid.radices().at(i) == 1) continue;
    if (access.offset->factors.at(i) % bytes != 0) return std::nullopt;
    index.factors.at(i) = access.offset->factors.at(i) / bytes;
  }
  return index;
}

/// Whether dividing by the factors, the largest first, gives back the digits of each of these
/// threads.
bool can_invert(const ptx::Affine& home, const ptx::Box& box) {
  ptx::DigitOrder order = ptx::usual_order;
  std::ranges::stable_sort(order, std::greater{},
                           [&](std::size_t i) { return home.factors.at(i); });
  ptx::Wide lower = 0;
  for (auto digit = order.rbegin(); digit != order.rend(); ++digit) {
    const ptx::Wide factor = home.factors.at(*digit);
    if (factor == 0 ? box.high.at(*digit) != 0 : factor <= lower) return false;
    lower += factor * box.high.at(*digit);
  }
  return true;
}

/// Keeps the role's own stores, and the loads that they or the way to them depend on. All branches
/// go forwards.
void keep_what_is_needed(Role& role, const std::vector<const ptx::Operation*>& stores) {
  const ptx::Listing& listing = role.call->listing();
  std::vector<bool> are_needed(listing.register_bytes.size());
  std::set<const ptx::Operation*> kept(stores.begin(), stores.end());
  for (auto i = stores.back() - listing.operations.data(); i >= 0; --i) {
    const ptx::Operation& operation = listing.operations[static_cast<std::size_t>(i)];
    if (operation.kind >= ptx::Operation::Kind::branches ||
        std::ranges::any_of(operation.results, [&](ptx::Register one) { return are_needed[one]; }))
      kept.insert(&operation);
    if (!kept.contains(&operation)) continue;
    for (const ptx::Input& input : operation.inputs) {
      if (input.from != ptx::Input::constant) are_needed[input.from] = true;
    }
    if (operation.guard) are_needed[operation.guard->from] = true;
  }
  std::vector<std::size_t> loaded;
  for (Role::Access& access : role.accesses) {
    access.is_kept = kept.contains(access.operation);
    if (access.is_kept && !access.operation->writes) loaded.push_back(access.argument);
    if (!access.operation->writes || access.operation >= stores.front()) continue;
    for (const std::size_t argument : loaded) role.crossings.emplace(argument, access.argument);
  }
}

std::string_view obstacle_to_tiling(const Call& call) {
  if (!call.is_understood()) return call.problem;
  const ptx::Listing& listing = call.listing();
  if (!listing.may_be_reshaped) return "it uses shared memory, a barrier or its warp";
  if (call.cost > most_cost_fused) return "its threads do too much to be run twice";
  for (const ptx::Operation& operation : listing.operations) {
    if (operation.writes && listing.instruction_of(operation).root() != "st")
      return "it has an atomic";
  }
  return {};
}

bool can_be_parted(const ptx::Listing& listing) {
  return listing.local_bytes == 0 &&
         std::ranges::all_of(listing.operations, [&](const ptx::Operation& operation) {
           if (operation.kind == ptx::Operation::Kind::computes) return is_pure(listing, operation);
           return operation.kind != ptx::Operation::Kind::branches ||
                  &listing.operations[operation.target] > &operation;
         });
}

/// Where a store goes in the largest box that makes it; null if none does.
const ptx::Region::Access* usual_access(const ptx::Regions& regions, const ptx::Operation& store) {
  const ptx::Region::Access* usual = nullptr;
  ptx::Wide most = 0;
  for (const ptx::Region& region : regions.all) {
    const auto found =
        std::ranges::find(region.accesses, store.statement, &ptx::Region::Access::statement);
    if (found == region.accesses.end() || region.box.volume() <= most) continue;
    usual = &*found;
    most = region.box.volume();
  }
  return usual;
}

/// All the values of a form in a box; none if they are many, or large.
std::set<std::int64_t> values_of(const ptx::Affine& form, const ptx::Box& box) {
  const auto [low, high] = form.over(box);
  if (low < -most_elements || high > most_elements) return {};
  std::set values{static_cast<std::int64_t>(form.at(box.low))};
  for (std::size_t i = 0; i < form.factors.size(); ++i) {
    for (std::int64_t step = box.low.at(i); form.factors.at(i) != 0 && step < box.high.at(i);
         ++step) {
      for (const std::int64_t value : std::set(values)) values.insert(value + form.factors.at(i));
      if (values.size() > most_distances) return {};
    }
  }
  return values;
}

Role::Use use_in(const Role& role, const ptx::Regions& regions, std::size_t argument) {
  Role::Use use{regions.problem};
  std::map<std::size_t, std::size_t> places;  // by statement
  for (std::size_t i = 0; i < role.accesses.size(); ++i) {
    if (role.accesses[i].is_kept) places[role.accesses[i].operation->statement] = i;
  }
  const auto size = static_cast<ptx::Wide>(*role.call->arguments[argument].buffer_bytes);
  for (const auto& [box, accesses] : regions.all) {
    for (const ptx::Region::Access& access : accesses) {
      const auto place = places.find(access.statement);
      if (place == places.end()) continue;
      if (!access.offset) return {"its index depends on data"};
      if (use.element_bytes == 0) use.element_bytes = access.bytes;
      const auto index = index_of(access, role.call->grid);
      if (!index || access.bytes != use.element_bytes || access.bytes > 16)
        return {"its accesses differ in size"};
      const auto [low, high] = access.offset->over(box);
      if (access.is_certain && (low < 0 || high + access.bytes > size))
        return {"it goes outside its slice"};
      const std::set<std::int64_t> found = values_of(*index - role.home, box);
      if (access.writes && found.size() != 1) return {far_store};
      if (found.empty()) return {"it reads far from its own cell"};
      if (access.writes && !can_invert(role.home, box)) return {far_store};

      std::set<std::int64_t>& distances = use.distances[place->second];
      distances.insert(found.begin(), found.end());
      if (distances.size() > most_distances) return {"one of its accesses goes to too many cells"};
      (access.writes ? use.writes : use.reads) = true;
      if (access.writes) use.stores.push_back({box, *found.begin(), access.is_certain});
    }
  }
  return use;
}

}  // namespace

bool Role::touches(std::size_t argument) const {
  return std::ranges::any_of(accesses, [&](const Access& access) {
    return access.is_kept && access.argument == argument;
  });
}

const Role::Use& Role::use_of(Calls& calls, std::size_t argument) {
  const auto [entry, fresh] = uses.try_emplace(argument);
  if (fresh) entry->second = use_in(*this, calls.regions(*call, argument), argument);
  return entry->second;
}

Roles roles_of(Calls& calls, Call& call) {
  if (const std::string_view obstacle = obstacle_to_tiling(call); !obstacle.empty())
    return {obstacle};
  Role whole{&call};
  for (const ptx::Operation& operation : call.listing().operations) {
    if (const auto argument = call.callee->origins.argument_of(operation))
      whole.accesses.push_back({&operation, *argument, true});
  }

  Roles roles;
  std::vector<std::vector<const ptx::Operation*>> stores;  // of each role
  for (const Role::Access& access : whole.accesses) {
    if (!access.operation->writes) continue;
    const ptx::Regions& regions = calls.regions(call, access.argument);
    if (!regions.problem.empty()) return {regions.problem};
    const ptx::Region::Access* const usual = usual_access(regions, *access.operation);
    if (usual == nullptr) continue;
    const std::optional<ptx::Affine> index = index_of(*usual, call.grid);
    if (!index) return {"where it stores depends on data"};
    const auto [low, high] = index->over(ptx::Box::of(call.grid));
    if (low < -most_elements || high > most_elements) return {"it is too large"};
    const auto gap = roles.all.empty()
                         ? std::nullopt
                         : (*index - roles.all.back().home).fixed_over(ptx::Box::of(call.grid));
    if (!gap || *gap > 4 || *gap < -4) {
      roles.all.emplace_back(whole).home = *index;
      stores.emplace_back();
    }
    stores.back().push_back(access.operation);
  }
  if (roles.all.empty()) return {"it stores nothing"};
  if (roles.all.size() == 1) return roles;
  if (roles.all.size() > most_roles || !can_be_parted(call.listing())) return {far_store};
  for (std::size_t i = 0; i < stores.size(); ++i) keep_what_is_needed(roles.all[i], stores[i]);
  return roles;
}

}  // namespace holdfast::detail::optimize
