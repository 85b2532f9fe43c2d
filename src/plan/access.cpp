#include "plan/access.hpp"

#include <algorithm>

#include "core/limits.hpp"

namespace holdfast::plan {
namespace {

constexpr std::uint64_t real_memory = Access::print_order + 1;

std::uint64_t space_of(const jit::Image& image) {
  return std::uint64_t{1} << 63U | reinterpret_cast<std::uintptr_t>(&image);
}

/// A struct that holds a pointer is aligned like one, unless it is packed.
bool could_hide_pointer(const Type& type) {
  return type.kind == Kind::record && type.size >= sizeof(void*) &&
         (type.alignment >= alignof(void*) || type.alignment == 1);
}

/// What a value may carry: the address of a buffer that it was derived from, or of anything.
struct Addresses {
  bool named = false;
  bool hidden = false;
};

Addresses addresses_in(const Recording& recording, const std::vector<Operand>& operands) {
  std::map<const Derived*, Addresses> known;
  const auto in_all = [&](const std::vector<Operand>& list) {
    Addresses all;
    for (const Operand& operand : list) {
      const Type& type = recording.type_of(operand);
      const auto* derived = std::get_if<DerivedPointer>(&operand);
      const Addresses one = derived != nullptr ? known.at(derived->get())
                            : std::holds_alternative<View>(operand)
                                ? Addresses{true, type.kind == Kind::pointer}
                                : Addresses{false, could_hide_pointer(type)};
      all = {all.named || one.named, all.hidden || one.hidden};
    }
    return all;
  };
  for (const Derived* derived : derived_in(operands)) {
    Addresses made = in_all(derived->operands);
    const Type& type = *derived->result;
    if (!made.named) made.hidden = type.kind == Kind::pointer || could_hide_pointer(type);
    known[derived] = made;
  }
  return in_all(operands);
}

}  // namespace

std::uint64_t base_of(const Buffer& buffer) {
  if (!buffer.origin) return 0;
  if (const auto* allocation = std::get_if<Allocation>(&buffer.origin->is)) {
    return reinterpret_cast<std::uintptr_t>(allocation->data) + buffer.origin_offset;
  }
  return std::get<Global>(buffer.origin->is)->number * core::limits::buffer_bytes +
         buffer.origin_offset;
}

Access access_of(const Recording& recording, const View& view) {
  const Buffer& buffer = recording.buffers[view.buffer];
  const std::uint64_t begin = base_of(buffer) + view.offset;
  Access access{view.buffer, begin, begin + view.bytes, view.buffer, view.use == Use::writes};
  if (buffer.storage == Storage::memory) {
    access.space = real_memory;
  } else if (buffer.storage == Storage::global) {
    access.space = space_of(*std::get<Global>(buffer.origin->is)->image);
  } else if (view.bytes > 0 && access.end == buffer.bytes) {
    access.end = Access::all;  // spares the search for conflicts a boundary
  }
  return access;
}

bool hides_effects(const Recording& recording, Id node) {
  const Operation& operation = recording.operation(node);
  if (!operation.runs_users_code() || !recording.nodes[node].declared.empty()) return false;
  const Addresses addresses = addresses_in(recording, operation.operands);
  return !addresses.named || addresses.hidden;
}

void add_accesses(const Recording& recording, Id node, std::vector<Access>& accesses) {
  const Operation& operation = recording.operation(node);
  const std::vector<View>& declared = recording.nodes[node].declared;
  const auto add = [&](const View& view) {
    if (view.bytes > 0 && view.use != Use::declared) accesses.push_back(access_of(recording, view));
  };
  const auto write_all_of = [&](std::uint64_t space) {
    accesses.push_back({.space = space, .writes = true});
  };
  for_each<View>(operation.operands, add);
  std::ranges::for_each(declared, add);
  if (operation.is_marker()) return;

  accesses.push_back({.space = Access::anything, .writes = hides_effects(recording, node)});
  if (operation.as<HostCall>() != nullptr) write_all_of(Access::host_order);
  if (operation.as<Capture>() != nullptr) write_all_of(Access::capture_order);
  if (const auto* launch = operation.as<KernelLaunch>()) {
    if (launch->kernel->prints) write_all_of(Access::print_order);
    if (const auto& image = launch->kernel->image; image && image->has_globals()) {
      const auto names_a_global = [&](const View& view) {
        return access_of(recording, view).space == space_of(*image);
      };
      if (std::ranges::none_of(declared, names_a_global)) write_all_of(space_of(*image));
    }
  }
  if (const auto* control = operation.as<Control>()) {
    for (const Id body : control->bodies) {
      for (const Id inner : recording.scopes[body].sequence)
        add_accesses(recording, inner, accesses);
    }
  }
}

}  // namespace holdfast::plan
