#include "import/areas.hpp"

#include <holdfast/memory.hpp>

#include <algorithm>
#include <bit>

#include "core/error.hpp"

namespace holdfast::detail::import {
namespace {

Address begin_of(const TiedMemory& tie) {
  return reinterpret_cast<Address>(address_of(tie.memory));
}
std::size_t bytes_of(const TiedMemory& tie) { return tie.memory.count * tie.memory.element->size; }

}  // namespace

Areas::Areas(const RawGraph& raw, std::span<const TiedMemory> ties, Where where)
    : raw_(raw), where_(where) {
  std::vector<const TiedMemory*> longest_first;
  for (const TiedMemory& tie : ties) longest_first.push_back(&tie);
  std::ranges::stable_sort(longest_first, std::greater{},
                           [](const auto* tie) { return bytes_of(*tie); });
  for (const TiedMemory* tie : longest_first) add_tie(*tie);
  for (const RawNode& node : raw.nodes) {
    if (const auto* allocation = std::get_if<RawAllocation>(&node.is)) add_scratch(*allocation);
  }
}

void Areas::add_tie(const TiedMemory& tie) {
  const Address begin = begin_of(tie), end = begin + bytes_of(tie);
  Area* const around = known_at(begin);
  if (begin == end || (around != nullptr && end <= around->end)) return inner_ties_.push_back(&tie);
  if (const Area* other = around != nullptr ? around : known_at(end - 1)) {
    core::fail(where_, "the ties ", core::in_quotes(other->buffer.name), " and ",
               core::in_quotes(tie.name), " overlap in part; tie memory that has both");
  }
  Area& area = areas_[begin] = {begin, end};
  area.buffer = {{tie.name},         ir::Storage::memory, tie.memory.space,
                 tie.memory.element, end - begin,         where_};
  area.buffer.origin = tie.memory.handle.origin;
  area.buffer.origin_offset = tie.memory.offset;
  area.buffer.read_only = tie.memory.read_only;
  area.buffer.shape = tie.shape;
  area.imported.is_tied = true;
  const std::optional<Mapping> mapping = raw_.mapping_at(begin);
  if (!mapping) return;
  area.is_piece = mapping->is_piece || mapping->bytes > end - begin;
  area.uncut = {mapping->begin, mapping->begin + mapping->bytes};
  area.imported.may_be_variable = mapping->may_be_variable;
  if (!std::get<ir::Allocation>(area.buffer.origin->is).owner)  // it is only borrowed
    area.imported.watches.push_back({std::bit_cast<const std::byte*>(begin), mapping->allocation});
}

/// CUDA gives an address out again once it is freed, so those that overlap become one buffer. So do
/// those that touch, since a pointer to where they meet could belong to either.
void Areas::add_scratch(const RawAllocation& allocation) {
  Address begin = allocation.address, end = begin + allocation.bytes;
  std::erase_if(areas_, [&](const auto& entry) {
    const Area& other = entry.second;
    if (!other.is_scratch() || other.end < begin || end < other.begin) return false;
    std::tie(begin, end) = std::pair(std::min(begin, other.begin), std::max(end, other.end));
    return true;
  });
  Area area{begin, end};
  area.buffer = {{}, ir::Storage::scratch, Space::device, type_of<std::byte>, end - begin, where_};
  areas_.emplace(begin, std::move(area));
}

Area* Areas::known_at(Address address) {
  const auto next = areas_.upper_bound(address);
  return next != areas_.begin() && std::prev(next)->second.has(address) ? &std::prev(next)->second
                                                                        : nullptr;
}

Area* Areas::at(Address address) {
  if (Area* known = known_at(address)) return known;
  std::optional<Mapping> mapping = raw_.mapping_at(address);
  if (!mapping) return nullptr;
  Area area{mapping->begin, mapping->begin + mapping->bytes};
  const auto next = areas_.upper_bound(address);
  if (next != areas_.end()) area.end = std::min(area.end, next->second.begin);
  if (next != areas_.begin()) area.begin = std::max(area.begin, std::prev(next)->second.end);
  const std::size_t bytes = area.end - area.begin;
  area.is_piece = mapping->is_piece || bytes < mapping->bytes;
  area.uncut = {mapping->begin, mapping->begin + mapping->bytes};
  area.problem = std::move(mapping->problem);
  area.lifetime = mapping->lifetime;
  area.imported.may_be_variable = mapping->may_be_variable;
  area.buffer = {{}, ir::Storage::memory, mapping->space, type_of<std::byte>, bytes, where_};
  area.buffer.origin = std::make_shared<Origin>(Origin{ir::Allocation{
      std::bit_cast<std::byte*>(area.begin), bytes, std::move(mapping->owner), where_}});
  return &areas_.emplace(area.begin, std::move(area)).first->second;
}

Area& Areas::certainly_at(Address address, std::string_view user) {
  Area* const area = at(address);
  if (area == nullptr || !area->problem.empty()) refuse(address, user);
  return *area;
}

void Areas::refuse(Address address, std::string_view user) {
  const Area* const area = at(address);
  core::fail(where_, user, " uses the memory at ",
             core::address_text(std::bit_cast<const void*>(address)), ", which ",
             area != nullptr ? area->problem
                             : "is pageable, or has been freed. A graph keeps only its address, so "
                               "it could die before a launch",
             ".\n  ", raw_.advice);
}

std::vector<Area*> Areas::siblings_of(const Area& area) {
  std::vector<Area*> found;
  for (auto one = areas_.lower_bound(area.uncut.first);
       one != areas_.end() && one->first < area.uncut.second; ++one) {
    if (&one->second != &area) found.push_back(&one->second);
  }
  return found;
}

void Areas::use(Area& area, Address address, bool writes) {
  area.is_used = true;
  area.is_written = area.is_written || writes;
  if (area.imported.is_tied || area.is_scratch() ||
      std::get<ir::Allocation>(area.buffer.origin->is).owner)
    return;
  address = std::clamp(address, area.begin, area.end - 1);
  std::vector<ir::Imported::Watch>& watches = area.imported.watches;
  const std::optional<Mapping> mapping = raw_.mapping_at(address);
  if (mapping &&
      std::ranges::count(watches, mapping->allocation, &ir::Imported::Watch::allocation) == 0)
    watches.push_back({std::bit_cast<const std::byte*>(address), mapping->allocation});
}

bool Areas::has_scratch() const {
  return std::ranges::any_of(areas_, [](const auto& entry) { return entry.second.is_scratch(); });
}

bool Areas::uses_unknown_lifetime() const {
  return std::ranges::any_of(areas_, [](const auto& entry) {
    return entry.second.is_used && entry.second.lifetime == Lifetime::unknown;
  });
}

void Areas::move_temporaries() {
  for (auto& [begin, area] : areas_) {
    if (area.lifetime != Lifetime::inside) continue;
    area.buffer.storage = ir::Storage::scratch;
    area.buffer.origin = nullptr;
  }
}

void Areas::keep_all_addresses() {
  std::erase_if(areas_, [](const auto& entry) { return entry.second.is_scratch(); });
  for (auto& [begin, area] : areas_) area.imported.stays = "its graph runs as it is";
}

void Areas::add_buffers(record::Recorder& recorder) {
  for (const TiedMemory* tie : inner_ties_) {
    Area* const around = bytes_of(*tie) > 0 ? known_at(begin_of(*tie)) : nullptr;
    if (around != nullptr && !tie->name.empty())
      around->imported.stays = "another tie is inside it";
  }
  for (auto& [begin, area] : areas_) {
    if (!area.is_used && !area.imported.is_tied) continue;
    if (!area.is_scratch())
      area.buffer.imported = std::make_shared<const ir::Imported>(area.imported);
    area.id = recorder.add_buffer(area.buffer);
  }
  for (const TiedMemory* tie : inner_ties_) {
    const Area* const around = bytes_of(*tie) > 0 ? known_at(begin_of(*tie)) : nullptr;
    if (tie->name.empty()) continue;
    ir::View view = around != nullptr
                        ? ir::View{around->id, ir::Use::reads, begin_of(*tie) - around->begin,
                                   bytes_of(*tie), tie->memory.element}
                        : recorder.view(tie->memory, ir::Use::reads, where_);
    recorder.add_alias({{tie->name}, std::move(view)});
  }
}

ir::View view_of(const Area& area, Address begin, Address end, bool writes, const Type* element) {
  const bool fits = element != nullptr && (area.begin | begin | end) % element->size == 0 &&
                    !core::same_type(*element, *area.buffer.element);
  return {area.id, writes && !area.buffer.read_only ? ir::Use::writes : ir::Use::reads,
          begin - area.begin, end - begin, fits ? element : nullptr};
}

}  // namespace holdfast::detail::import
