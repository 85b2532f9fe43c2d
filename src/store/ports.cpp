#include "store/ports.hpp"

#include <gsl/narrow>

#include <algorithm>
#include <bit>

#include "compile/names.hpp"
#include "ir/operation.hpp"
#include "store/file.hpp"

namespace holdfast::detail::store {
namespace {

using ir::Id;

/// What is only `reached` counts for memory: a port must have all that a kernel touches.
std::vector<bool> mentioned_buffers(const ir::Recording& recording) {
  std::vector<bool> are_mentioned;
  for (const ir::Buffer& buffer : recording.buffers)
    are_mentioned.push_back(!buffer.origin || buffer.is_tied());
  const auto note = [&](const ir::View& view) { are_mentioned[view.buffer] = true; };
  for (const ir::Node& node : recording.nodes) {
    ir::for_each<ir::View>(node.operation->operands, note);
    std::ranges::for_each(node.declared, note);
    for (const ir::Reached& reached : node.reached) {
      if (recording.buffers[reached.view.buffer].storage == ir::Storage::memory) note(reached.view);
    }
  }
  for (const ir::Alias& alias : recording.aliases) {
    if (const auto* view = std::get_if<ir::View>(&alias.target)) note(*view);
  }
  return are_mentioned;
}

/// For each buffer, the one type that kernels take it for; or bytes.
std::vector<const Type*> types_taken(const ir::Recording& recording) {
  std::vector<const Type*> types(recording.buffers.size());
  for (const ir::Node& node : recording.nodes) {
    if (!node.operation->means<ir::Launch>()) continue;
    ir::for_each<ir::View>(node.operation->operands, [&](const ir::View& view) {
      const Type*& known = types[view.buffer];
      const Type* const own = &recording.element(view);
      known = known == nullptr || core::same_type(*known, *own) ? own : type_of<std::byte>;
    });
  }
  return types;
}

/// To a captured graph they are memory like any other, but they need no port.
void forget_variables(const ir::Recording& recording, const code::Code& code,
                      std::vector<bool>& are_mentioned) {
  if (!code.is_loaded_by_others()) return;
  for (const std::string& symbol : code.summary().used_variables) {
    const std::span<const std::byte> memory = code.memory_of(code.number_of(symbol));
    const auto begin = reinterpret_cast<std::uint64_t>(memory.data());
    for (Id id = 0; id < recording.buffers.size() && !memory.empty(); ++id) {
      const ir::Buffer& buffer = recording.buffers[id];
      if (buffer.storage == ir::Storage::memory && buffer.bytes > 0 && base_of(buffer) >= begin &&
          base_of(buffer) + buffer.bytes <= begin + memory.size())
        are_mentioned[id] = false;
    }
  }
}

}  // namespace

Ports::Ports(const ir::Recording& recording)
    : recording_(recording),
      usage_(usage_of_buffers(recording)),
      ids_(recording.buffers.size(), ir::none) {
  std::vector<std::shared_ptr<const code::Code>> codes;
  std::set<const code::Code*> seen;
  for (const ir::Node& node : recording.nodes) {
    const auto* launch = std::get_if<ir::KernelLaunch>(&node.operation->kind);
    if (launch != nullptr && seen.insert(launch->kernel->code.get()).second)
      codes.push_back(launch->kernel->code);
  }
  std::vector<bool> are_mentioned = mentioned_buffers(recording);
  for (const auto& code : codes) forget_variables(recording, *code, are_mentioned);
  std::vector<Id> memory;
  for (Id id = 0; id < recording.buffers.size(); ++id) {
    if (!are_mentioned[id]) continue;
    names_.insert(recording.buffers[id].name);
    if (recording.buffers[id].storage == ir::Storage::memory) memory.push_back(id);
  }
  for (const ir::Alias& alias : recording.aliases) names_.insert(alias.name);
  find_spans(memory);

  const std::vector<const Type*> taken_as =
      memory.empty() ? std::vector<const Type*>() : types_taken(recording);
  for (Id id = 0; id < recording.buffers.size(); ++id) {
    if (!are_mentioned[id]) continue;
    ids_[id] = gsl::narrow<Id>(buffers_.size());
    const auto span = span_of_.find(id);
    if (span == span_of_.end()) {
      buffers_.push_back(recording.buffers[id]);
    } else if (Span& own = spans_[span->second]; own.buffer == ir::none) {
      own.buffer = ids_[id];
      buffers_.push_back(port_for(own, taken_as));
    }
  }
  for (const auto& code : codes) add_variables(code);
}

/// Slices of one memory are one port, as are those that overlap. A tie has its own otherwise.
void Ports::find_spans(const std::vector<Id>& memory) {
  std::vector<Span> all;
  std::map<const Origin*, std::size_t> of_origin;
  for (const Id id : memory) {
    const ir::Buffer& buffer = recording_.buffers[id];
    const Address begin = base_of(buffer), end = begin + buffer.bytes;
    const std::size_t at =
        buffer.is_tied() ? all.size()
                         : of_origin.try_emplace(buffer.origin.get(), all.size()).first->second;
    Span& span = at < all.size() ? all[at] : all.emplace_back(Span{begin, end});
    const std::size_t alignment =
        std::max(usage_[id].alignment, buffer.imported ? buffer.imported->alignment : 1);
    span.begin = std::min(span.begin, begin - begin % alignment);
    span.end = std::max(span.end, end);
    span.members.push_back(id);
  }
  std::ranges::stable_sort(all, {}, &Span::begin);
  for (const Span& span : all) {
    if (spans_.empty() || spans_.back().end <= span.begin) spans_.push_back({span.begin});
    spans_.back().end = std::max(spans_.back().end, span.end);
    for (const Id id : span.members) {
      spans_.back().members.push_back(id);
      span_of_[id] = spans_.size() - 1;
    }
  }
  for (Span& span : spans_) std::ranges::sort(span.members);
}

std::string Ports::unused_name() {
  std::string name;
  do name = core::cat("memory", nameless_++);
  while (names_.contains(name));
  return name;
}

ir::Buffer Ports::port_for(const Span& span, const std::vector<const Type*>& taken_as) {
  const auto is_all = [&](Id id) {
    const ir::Buffer& buffer = recording_.buffers[id];
    return !buffer.name.empty() && buffer.bytes == span.end - span.begin;
  };
  const auto whole = std::ranges::find_if(span.members, is_all);
  const Id model = whole != span.members.end() ? *whole : span.members[0];
  const ir::Buffer& like = recording_.buffers[model];
  ir::Buffer port{like,         ir::Storage::port,     like.space,
                  like.element, span.end - span.begin, like.where};
  port.read_only = true;
  if (whole != span.members.end()) port.shape = like.shape;
  if (whole == span.members.end()) static_cast<ir::Named&>(port) = {unused_name()};
  if (like.imported && !like.is_tied() && taken_as[model] != nullptr)
    port.element = taken_as[model];
  for (const Id id : span.members) {
    const ir::Buffer& member = recording_.buffers[id];
    if (member.imported && !member.imported->stays.empty() && usage_[id].used)
      refuse_file(member.is_tied()
                      ? describe(recording_, recording_.whole(id))
                      : core::cat("the ", core::byte_size(member.bytes), " at ",
                                  core::address_text(std::bit_cast<const void*>(base_of(member)))),
                  " cannot be replaced by other memory, because ", member.imported->stays);
    port.read_only = port.read_only && member.read_only;
    if (member.imported) port.alignment = std::max(port.alignment, member.imported->alignment);
    if ((base_of(member) - span.begin) % port.element->size != 0 ||
        port.bytes % port.element->size != 0)
      port.element = type_of<std::byte>;
    if (member.is_tied() && !member.name.empty() && !(id == model && is_all(id)))
      aliases_.push_back({member, recording_.whole(id)});
  }
  return port;
}

/// There is no module to ask after opening, so each variable gets its name.
void Ports::add_variables(const std::shared_ptr<const code::Code>& shared) {
  const code::Code& code = *shared;
  for (const std::string& symbol : code.summary().used_variables) {
    const std::size_t bytes = code.summary().variables.at(symbol).bytes;
    const std::string name = compile::source_name(symbol);
    const bool is_named = !names_.insert(name).second;
    const auto memory = code.is_loaded_by_others() ? code.memory_of(code.number_of(symbol))
                                                   : std::span<const std::byte>();
    if (bytes == 0 || (code.is_loaded_by_others() ? memory.empty() : is_named)) continue;
    const auto begin = reinterpret_cast<Address>(memory.data());
    if (!memory.empty())
      variables_[begin + bytes] = {begin, begin + bytes, {}, gsl::narrow<Id>(buffers_.size())};
    ir::Buffer buffer{
        {is_named ? "" : name}, ir::Storage::global, Space::device, type_of<std::byte>, bytes};
    buffer.origin = std::make_shared<Origin>(Origin{std::make_shared<const code::Variable>(
        code::Variable{name, shared, symbol, {}, false, bytes, {}, code.number_of(symbol)})});
    buffers_.push_back(std::move(buffer));
  }
}

ir::View Ports::moved(ir::View view) const {
  const ir::Buffer& buffer = recording_.buffers[view.buffer];
  if (buffer.storage != ir::Storage::memory) {
    view.buffer = ids_[view.buffer];
    return view;
  }
  const Address begin = base_of(buffer) + view.offset, end = begin + extent_of(view).bytes;
  const auto variable = variables_.upper_bound(begin);
  const bool is_variable = variable != variables_.end() && variable->second.begin < end;
  const Span& span = is_variable ? variable->second : spans_[span_of_.at(view.buffer)];
  if (begin < span.begin || end > span.end)
    refuse_file(describe(recording_, view), " is partly a module's variable");
  const Type* const element = &recording_.element(view);
  view.element = core::same_type(*element, *buffers_[span.buffer].element) ? nullptr : element;
  view.buffer = span.buffer;
  view.offset = begin - span.begin;
  return view;
}

bool Ports::has(std::uint64_t address) const {
  const auto span = std::ranges::upper_bound(spans_, address, {}, &Span::end);
  return span != spans_.end() && span->begin <= address;
}

}  // namespace holdfast::detail::store
