#include "import/pointers.hpp"

#include <algorithm>

#include "analysis/effects.hpp"
#include "code/bytes.hpp"
#include "code/lifted.hpp"
#include "compile/signature.hpp"
#include "core/error.hpp"
#include "rewrite/inline.hpp"

namespace holdfast::detail::import {
namespace {

using analysis::Bounds;
using rewrite::ParameterWord;
using rewrite::PointerField;

constexpr std::int64_t steps_for_a_pointer = 1U << 16U;
/// What a library's kernel may have been chosen for.
constexpr std::size_t alignment_without_ptx = 128;
constexpr std::size_t alignment_of_allocations = 256;

bool could_be_address(Address value) { return value >> 20U != 0 && value >> 57U == 0; }

bool is_whole(const code::Kernel& kernel, const PointerField& field) {
  return !field.has_bias && kernel.parameters[field.parameter].type.size == sizeof(void*);
}

/// The kernel with what its symbol says of its parameters.
code::Kernel with_signature(code::Kernel kernel) {
  const std::vector<Parameter> sizes = kernel.parameters;
  if (kernel.code) compile::read_signature(kernel);
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    Type& type = kernel.parameters[i].type;
    const std::size_t size = sizes[i].type.size;
    if (type.kind != Kind::nothing && type.size == size) continue;
    const bool is_float =
        kernel.code && kernel.code->summary().kernels.at(kernel.symbol).parameters[i].sort ==
                           analysis::ParameterSummary::Sort::floating;
    type = is_float ? *(size == sizeof(float) ? type_of<float> : type_of<double>)
                    : Type{.kind = Kind::record, .size = size, .name = "bytes"};
  }
  kernel.spellings.resize(sizes.size(), "?");
  kernel.is_typed = true;
  return kernel;
}

/// Whether all that the kernel does through an argument is among its accesses.
bool is_followed(const analysis::KernelInfo& info, std::size_t argument) {
  const auto is_it = [&](const analysis::Roots& roots) {
    return std::ranges::any_of(info.pointers.list(roots), [&](const analysis::Root& root) {
      return root.kind == analysis::Root::Kind::argument && root.parameter == argument;
    });
  };
  bool is_all = !is_it(info.pointers.escaped());
  for_each_instruction(*info.function, [&](const kernel::Instruction& one) {
    for (const std::size_t i : one.addresses()) {
      if (one.opcode.may_address_global() && info.access_of(one) == nullptr &&
          is_it(info.pointers.with_equals(info.pointers.of(one.inputs[i]).bases)))
        is_all = false;
    }
  });
  return is_all;
}

}  // namespace

/// A kernel, for one choice of which words are pointers.
struct PointerFinder::Analysis {
  std::vector<std::size_t> places{};  // of each pointer among the parameters
  std::vector<bool> are_pointers{};
  std::optional<analysis::KernelInfo> info{};
  analysis::MemoryEffects effects{};
  std::vector<std::optional<analysis::Slice>> slices{};  // of each pointer, if it is followed
  std::size_t widest_access = 1;
  bool signals = false;
};

std::vector<std::string> PointerFinder::needed_arguments(const RawKernel& node) const {
  std::vector<std::string> arguments = node.arguments;
  const auto known = loaded_.find(node.kernel.get());
  for (std::size_t i = 0; known != loaded_.end() && i < arguments.size(); ++i) {
    const rewrite::LoadedBytes& loads = known->second[i];
    if (!loads || arguments[i].size() < sizeof(Address)) continue;
    std::ranges::fill(arguments[i], '\0');
    for (const auto& [begin, end] : *loads) {
      for (std::uint64_t at = begin; at < std::min(end, arguments[i].size()); ++at)
        arguments[i][at] = node.arguments[i][at];
    }
  }
  return arguments;
}

code::KernelPointer PointerFinder::typed(const code::KernelPointer& kernel,
                                         std::vector<PointerField> pointers) {
  const auto [known, is_new] = typed_.try_emplace({kernel.get(), std::move(pointers)});
  if (!is_new) return known->second;
  code::Kernel made = with_signature(*kernel);
  for (Parameter& parameter : made.parameters) {
    if (parameter.type.kind == Kind::pointer) parameter.type = *type_of<std::uint64_t>;
    parameter.pointee.alignment = 1;  // it has run as it is
  }
  for (const PointerField& field : known->first.second) {
    if (is_whole(*kernel, field)) {
      made.parameters[field.parameter].type = *type_of<void*>;
      continue;
    }
    made.fields.push_back(field);
    made.parameters.push_back({*type_of<void*>, made.parameters[field.parameter].pointee});
    if (field.has_bias) made.parameters.push_back({*type_of<std::int64_t>});
  }
  return known->second = std::make_shared<const code::Kernel>(std::move(made));
}

const PointerFinder::Analysis& PointerFinder::analysis_of(const RawKernel& node,
                                                          const std::vector<Pointer>& pointers) {
  std::vector<PointerField> fields;
  for (const Pointer& pointer : pointers) fields.push_back(pointer.field);
  std::shared_ptr<const Analysis>& known = analyses_[{node.kernel.get(), fields}];
  if (known) return *known;
  const code::KernelPointer kernel = typed(node.kernel, fields);
  const auto made = std::make_shared<Analysis>();
  known = made;
  made->are_pointers.resize(kernel->parameters.size());
  for (std::size_t next = node.arguments.size(); const PointerField& field : fields) {
    made->places.push_back(is_whole(*node.kernel, field) ? field.parameter : next++);
    made->are_pointers[made->places.back()] = true;
  }
  const kernel::FunctionPointer function = code::lifted(*kernel, gpu_);
  if (!function->problem.empty()) return *made;
  made->effects = analysis::memory_effects(*function, made->are_pointers);
  const analysis::KernelInfo& info =
      made->info.emplace(rewrite::with_calls_inlined(function), made->are_pointers);
  std::vector<analysis::Argument> arguments;
  for (const bool is_pointer : made->are_pointers)
    arguments.push_back(is_pointer ? analysis::Argument{1} : analysis::Argument{{}, "known"});
  for (const std::size_t place : made->places)
    made->slices.push_back(is_followed(info, place) ? slice_of(info, arguments, {place, true})
                                                    : std::nullopt);
  for (const kernel::Function* reached : functions_reached_from(*function)) {
    for_each_instruction(*reached, [&](const kernel::Instruction& one) {
      made->signals = made->signals || info.may_take_turns ||
                      one.opcode.spelling().find(".sys") != std::string::npos;
      if (one.opcode.may_address_global() && !one.addresses().empty())
        made->widest_access =
            std::max(made->widest_access,
                     one.opcode.is_access() ? one.opcode.bytes() : alignment_without_ptx);
    });
  }
  return *made;
}

Bounds PointerFinder::bounds_of(const RawKernel& node, const Analysis& analysis,
                                std::size_t pointer) {
  const std::optional<analysis::Slice>& slice = analysis.slices[pointer];
  if (!slice) return {};
  analysis::Launch launch{&*analysis.info, {node.shape.grid, node.shape.block}};
  std::string values;
  for (std::size_t i = 0; i < analysis.are_pointers.size(); ++i) {
    launch.arguments.push_back(analysis.are_pointers[i]
                                   ? analysis::Argument{1}
                                   : analysis::Argument{{}, node.arguments[i]});
    if (slice->uses_value[i]) values += launch.arguments.back().value;
  }
  const auto [known, is_new] = bounds_.try_emplace({&slice, launch.grid, std::move(values)});
  if (!is_new) return known->second;
  const std::int64_t share = std::clamp<std::int64_t>(steps_left_, 1U << 10U, steps_for_a_pointer);
  std::int64_t budget = share;
  known->second = analysis::bounds_of(*slice, std::move(launch), budget);
  steps_left_ -= share - budget;
  return known->second;
}

/// A pointer may be the end of its array, or a little before the start, to count from 1.
Area* PointerFinder::area_near(Address address) {
  for (const Address near :
       {address, address - 1, Address{core::round_up(address, alignment_of_allocations)}}) {
    if (Area* area = areas_.at(near)) return area;
  }
  return nullptr;
}

KernelUse PointerFinder::find_by_value(const RawKernel& node, std::string_view why) {
  KernelUse use{.stays = why, .follows_loaded_pointers = true};
  for (std::size_t i = 0; i < node.arguments.size(); ++i) {
    for (std::size_t at = 0; at + sizeof(Address) <= node.arguments[i].size(); ++at) {
      const auto value = code::field_at<Address>(node.arguments[i], at);
      if (!could_be_address(value)) continue;
      // In a packed struct, only what is known to be in use is taken for an address.
      Area* area = at % sizeof(Address) == 0 ? areas_.at(value) : areas_.known_at(value);
      if (area == nullptr) area = areas_.known_at(value - 1);
      // A library passes bytes that nothing sets, and workspaces of its own, so nothing is refused.
      if (area == nullptr) continue;
      use.pointers.push_back({{i, at}, value, area});
      at += sizeof(Address) - 1;
    }
  }
  for (const Pointer& pointer : use.pointers) {
    areas_.use(*pointer.area, pointer.value, true);
    pointer.area->imported.alignment = alignment_without_ptx;
    Area* const before = areas_.known_at(pointer.value - 1);
    if (before != pointer.area && !pointer.area->imported.is_tied &&
        std::ranges::count(use.pointers, before, &Pointer::area) > 0)
      before->imported.stays =
          "a kernel without PTX has a pointer that is its end, or else the start of the memory "
          "after it; tie that memory too";
  }
  return use;
}

void PointerFinder::place(const RawKernel& node, Pointer& pointer, const Bounds& bounds,
                          KernelUse& use) {
  const auto at = [&](analysis::Wide offset) {
    return pointer.value + static_cast<Address>(offset);
  };
  const auto holds = [&](const Area* area, analysis::Reach::Range range) {
    return range.begin == range.end || (area != nullptr && area->has(at(range.begin)) &&
                                        range.end - range.begin <= area->end - at(range.begin));
  };
  const bool is_known = bounds.are != Bounds::Are::unknown;
  if (is_known && bounds.possible.begin == bounds.possible.end) {
    // It is only compared, or is not used in this launch.
    Area* const before = areas_.known_at(pointer.value - 1);
    if (before != nullptr && before->end == pointer.value &&
        std::ranges::count(use.pointers, before, &Pointer::area) > 0)
      pointer.area = before;
    if (pointer.area == nullptr) return;
    const Address inside = std::clamp(pointer.value, pointer.area->begin, pointer.area->end);
    if (bounds.are == Bounds::Are::proved) pointer.reach = {inside, inside};
    return;
  }
  if (Area* const first = is_known ? areas_.at(at(bounds.possible.begin)) : nullptr;
      is_known && holds(first, bounds.possible))
    pointer.area = first;
  if (pointer.area == nullptr || !pointer.area->problem.empty())
    areas_.refuse(pointer.value, "kernel " + node.kernel->name);
  const Area& area = *pointer.area;
  if (is_known && holds(&area, bounds.possible)) {
    if (bounds.are == Bounds::Are::proved)
      pointer.reach = {at(bounds.possible.begin), at(bounds.possible.end)};
    return;
  }
  if (is_known && (area.is_piece || !holds(&area, bounds.certain)))
    use.stays = "it may go outside its memory";
  pointer.may_stray = true;
  pointer.may_go_back = !is_known || bounds.possible.begin < 0;
  // It may count from 1 into the next allocation.
  if (pointer.value > area.begin &&
      core::round_up(pointer.value, alignment_of_allocations) == area.end) {
    Area* const next = areas_.at(area.end);
    if (next == nullptr || !next->problem.empty()) return;
    areas_.use(*next, area.end, pointer.writes && !next->buffer.read_only);
    pointer.rivals.push_back(next);
  }
}

KernelUse PointerFinder::find(const RawKernel& node) try {
  if (!code::has_ptx(*node.kernel, gpu_))
    return find_by_value(node, "Holdfast does not have its PTX");
  const kernel::FunctionPointer written = code::lifted(*node.kernel, gpu_);
  if (!written->problem.empty()) return find_by_value(node, written->problem);
  const auto [words, is_new] = words_.try_emplace(node.kernel.get());
  if (is_new) {
    const code::Kernel declared = with_signature(*node.kernel);
    loaded_[node.kernel.get()] = rewrite::bytes_loaded_by(*written);
    words->second = rewrite::words_of(*written);
    std::erase_if(words->second, [&](const ParameterWord& word) {
      const Kind kind = declared.parameters[word.field.parameter].type.kind;
      return word.use == ParameterWord::Use::handed_on && kind != Kind::pointer &&
             kind != Kind::record;
    });
    for (auto& [field, sort] : words->second) {
      if (sort == ParameterWord::Use::in_address &&
          declared.parameters[field.parameter].type.kind == Kind::pointer)
        sort = ParameterWord::Use::pointer;
    }
  }

  KernelUse use;
  for (const auto& [field, sort] : words->second) {
    const auto value = code::field_at<Address>(node.arguments[field.parameter], field.offset);
    Area* const area = could_be_address(value) ? area_near(value) : nullptr;
    if (area != nullptr || (could_be_address(value) && sort == ParameterWord::Use::pointer))
      use.pointers.push_back({field, value, area});
  }
  const Analysis& analysis = analysis_of(node, use.pointers);
  // Where a struct is read by an index, its words cannot be told apart.
  if (!analysis.info || (analysis.effects.reads_elsewhere + analysis.effects.writes_elsewhere > 0 &&
                         find_by_value(node, {}).pointers.size() > use.pointers.size())) {
    return find_by_value(node, "its use of the pointers in a struct cannot be followed");
  }
  use.follows_loaded_pointers =
      analysis.effects.reads_elsewhere || analysis.effects.writes_elsewhere;
  if (analysis.signals) use.stays = "it may wait for other work, or let that go on";
  for (std::size_t i = 0; i < use.pointers.size(); ++i) {
    Pointer& pointer = use.pointers[i];
    const auto stores = analysis.effects.stores[analysis.places[i]];
    pointer.writes = stores != analysis::MemoryEffects::Stores::never;
    place(node, pointer, bounds_of(node, analysis, i), use);
    if (pointer.area == nullptr) continue;
    if (pointer.area->buffer.read_only && stores == analysis::MemoryEffects::Stores::plainly)
      core::fail(where_, "kernel ", node.kernel->name, " stores to ",
                 core::in_quotes(pointer.area->buffer.name), ", which is tied as const");
    areas_.use(*pointer.area, pointer.value, pointer.writes);
    pointer.area->imported.alignment =
        std::max(pointer.area->imported.alignment, analysis.widest_access);
  }
  std::erase_if(use.pointers, [](const Pointer& pointer) { return pointer.area == nullptr; });
  return use;
} catch (const kernel::Unsupported&) {
  return find_by_value(node, "it is too long");
}

}  // namespace holdfast::detail::import
