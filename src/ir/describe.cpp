#include "ir/describe.hpp"

#include "core/overloaded.hpp"
#include "ir/operation.hpp"

namespace holdfast::detail::ir {
namespace {

using core::cat;

std::string tag(const Recording& recording, const Named& entry, Where where) {
  const std::string name = path(recording, entry);
  return cat('(', name.empty() ? "" : core::in_quotes(name) + ", ", core::place(where), ')');
}

/// `n`, `(n + 1) * 4`.
std::string formula(const Recording& recording, const Operand& operand, bool is_inside = false) {
  if (const auto* value = std::get_if<Value>(&operand)) return core::show(*value);
  if (const auto* use = std::get_if<ParamUse>(&operand)) {
    const Param& param = recording.params[use->param];
    return param.name.empty() ? cat("param@", core::place(param.where))
                              : core::printable(path(recording, param));
  }
  if (!is_simple_arithmetic(operand)) return "a derived value";
  const Derived& derived = *std::get<DerivedPointer>(operand);
  const std::string text =
      cat(formula(recording, derived.operands[0], true), ' ', derived.operation, ' ',
          formula(recording, derived.operands[1], true));
  return is_inside ? cat('(', text, ')') : text;
}

}  // namespace

std::string path(const Recording& recording, const Named& entry) {
  if (entry.name.empty()) return {};
  std::string text = entry.name;
  for (Id group = entry.subgraph; group != none; group = recording.nodes[group].subgraph) {
    const std::string& name = recording.nodes[group].name;
    if (!name.empty()) text.insert(0, name + '/');
  }
  return text;
}

std::string describe_node(const Recording& recording, Id node) {
  const Operation& operation = recording.operation(node);
  return cat(operation.title(), ' ', tag(recording, recording.nodes[node], operation.where));
}

std::string describe(const Recording& recording, const Operand& operand) {
  const std::string type = core::spell(recording.type_of(operand));
  return core::match(
      operand,
      [&](const Value& value) {
        const std::string shown = core::show(value);
        return shown == type ? cat("a value of type ", type) : cat(type, ' ', shown);
      },
      [&](const View& view) {
        const Buffer& buffer = recording.buffers[view.buffer];
        const std::string_view space = buffer.space == Space::device ? "device" : "host";
        return cat(
            buffer.storage == Storage::memory ? cat(space, " memory") : cat("a ", space, " buffer"),
            " of ", buffer.read_only ? "const " : "", type, ' ',
            tag(recording, buffer, buffer.where));
      },
      [&](ParamUse use) {
        const Param& param = recording.params[use.param];
        return cat("a param of ", type, ' ', tag(recording, param, param.where));
      },
      [&](const DerivedPointer&) { return cat("a derived ", type); });
}

std::string value_text(const Recording& recording, const Operand& operand) {
  if (const auto* value = std::get_if<Value>(&operand)) return core::show(*value);
  const auto* use = std::get_if<ParamUse>(&operand);
  if (use == nullptr)
    return is_simple_arithmetic(operand) ? formula(recording, operand) : "a derived value";
  const std::string name = core::printable(path(recording, recording.params[use->param]));
  return cat(name.empty() ? "a param" : name, " = ",
             core::show(recording.initial_values[use->param]));
}

std::string brief(const Recording& recording, const View& view) {
  const Buffer& buffer = recording.buffers[view.buffer];
  std::string text = core::printable(path(recording, buffer));
  if (text.empty()) {
    text = cat(buffer.storage == Storage::memory ? "memory"
               : buffer.space == Space::host     ? "host buffer"
                                                 : "buffer",
               '@', core::place(buffer.where),
               buffer.namesakes > 0 ? cat('#', buffer.namesakes + 1) : "");
  }
  const std::size_t size = recording.element(view).size;
  if (const std::size_t bytes = extent_of(view).bytes; bytes != buffer.bytes)
    text += cat('[', view.offset / size, ':', (view.offset + bytes) / size, ']');
  for (std::size_t i = 0; view.window && i < view.window->steps.size(); ++i) {
    const std::string offset = formula(recording, view.window->numbers[2 * i]);
    const std::string count = formula(recording, view.window->numbers[2 * i + 1]);
    if (!view.window->steps[i].is_cast)
      text += offset == "0" ? cat(".first(", count, ')') : cat(".slice(", offset, ", ", count, ')');
  }
  return text;
}

}  // namespace holdfast::detail::ir
