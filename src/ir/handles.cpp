#include "ir/handles.hpp"

#include <algorithm>

#include "core/limits.hpp"
#include "core/overloaded.hpp"
#include "ir/window.hpp"

namespace holdfast::detail::ir {

Conversion::Converted Conversion::convert(const Argument& argument, std::size_t depth) {
  return core::match(
      argument,
      [&](const Value& value) {
        core::refuse_raw_pointer(value, where_);
        return Converted{value};
      },
      [&](const Region& region) {
        View found = view(region, depth);
        found.use = region.read_only ? Use::reads : Use::writes;
        return Converted{std::move(found)};
      },
      [&](const ParamHandle& param) {
        return Converted{ParamUse{recording_.find_param(param.handle, where_)}};
      },
      [&](const std::shared_ptr<const Derivation>& derivation) {
        return convert(derivation.get(), depth);
      });
}

Conversion::Converted Conversion::convert(const Derivation* derivation, std::size_t depth) {
  if (derivation == nullptr) core::fail(where_, "this derived argument is empty");
  Converted& result = done_[derivation];
  if (depth + std::max<std::size_t>(result.height, 1) > core::limits::derive_nesting)
    core::fail(where_, "derived arguments nest deeper than the limit of ",
               core::limits::derive_nesting);
  if (result.height > 0) return result;
  Derived derived{derivation->result,
                  derivation->closure,
                  {},
                  derivation->operation != 0 ? derivation->where : where_,
                  derivation->operation};
  std::size_t below = 0;
  for (const Argument& argument : derivation->arguments) {
    Converted converted = convert(argument, depth + 1);
    below = std::max(below, converted.height);
    derived.operands.push_back(std::move(converted.operand));
  }
  return result = {std::make_shared<const Derived>(std::move(derived)), below + 1};
}

View Conversion::view(const Region& region, std::size_t depth) {
  View found = extents_(region, where_);
  if (!region.window) return found;
  Window window{found.bytes, region.window->steps};
  for (const Argument& number : region.window->numbers)
    window.numbers.push_back(convert(number, depth).operand);
  found.bytes = region.count * region.element->size;
  found.window = std::make_shared<const Window>(std::move(window));
  return found;
}

Region region_for(const Recording& recording, const View& view) {
  const Buffer& buffer = recording.buffers[view.buffer];
  Region region{{recording.identity, view.buffer, buffer.serial},
                view.offset,
                recording.count(view),
                &recording.element(view),
                buffer.space,
                buffer.read_only,
                view.element != nullptr};
  if (!view.window) return region;
  std::map<const Derived*, Argument> derivations;
  const auto arguments_from = [&](const std::vector<Operand>& operands) {
    std::vector<Argument> arguments;
    arguments.reserve(operands.size());
    for (const Operand& operand : operands) {
      arguments.push_back(core::match(
          operand, [](const Value& value) { return Argument(value); },
          [&](const View& inner) { return Argument(region_for(recording, inner)); },
          [&](ParamUse use) {
            return Argument(
                ParamHandle{{recording.identity, use.param, recording.params[use.param].serial}});
          },
          [&](const DerivedPointer& derived) { return derivations.at(derived.get()); }));
    }
    return arguments;
  };
  for (const Derived* derived : derived_in(view.window->numbers)) {
    derivations[derived] = std::make_shared<const Derivation>(
        Derivation{derived->result, derived->closure, arguments_from(derived->operands),
                   derived->operation, derived->where});
  }
  region.window = std::make_shared<const Windowing>(
      Windowing{view.window->extent, view.window->steps, arguments_from(view.window->numbers)});
  return region;
}

}  // namespace holdfast::detail::ir
