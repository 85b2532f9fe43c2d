#include "ir/window.hpp"

#include <algorithm>

namespace holdfast::detail::ir {
namespace {

bool is_zero(const Operand& operand) {
  const auto* value = std::get_if<Value>(&operand);
  std::uint64_t number = 1;
  return value != nullptr && core::convert(*value, *type_of<std::uint64_t>, &number) && number == 0;
}

/// The offsets that are not 0, each with the size of its elements.
std::vector<std::pair<const Operand*, std::size_t>> offsets_of(const Window* window) {
  std::vector<std::pair<const Operand*, std::size_t>> offsets;
  for (std::size_t i = 0; window != nullptr && i < window->steps.size(); ++i) {
    if (!is_zero(window->numbers[2 * i]))
      offsets.emplace_back(&window->numbers[2 * i], window->steps[i].element->size);
  }
  return offsets;
}

void narrow(Window& window, std::size_t offset, std::size_t bytes, Where where) {
  window.steps.push_back({type_of<std::byte>, false, where});
  window.numbers.insert(window.numbers.end(), {value_of(offset), value_of(bytes)});
}

}  // namespace

bool moves(const Window* window) { return !offsets_of(window).empty(); }

bool same_start(const Window* a, const Window* b) {
  return a == b ||
         std::ranges::equal(offsets_of(a), offsets_of(b), [](const auto& x, const auto& y) {
           return x.second == y.second && same_value(*x.first, *y.first);
         });
}

bool same_size(const Window* a, const Window* b) {
  return a == b || (a != nullptr && b != nullptr &&
                    a->steps.back().element->size == b->steps.back().element->size &&
                    same_value(a->numbers.back(), b->numbers.back()));
}

bool has_window(std::span<const Operand> operands) {
  return std::ranges::any_of(operands, [](const Operand& operand) {
    const auto* view = std::get_if<View>(&operand);
    return view != nullptr && view->window;
  });
}

View extent_of(View view) {
  if (view.window) view.bytes = view.window->extent;
  view.window = nullptr;
  return view;
}

View placed(View part, std::size_t whole_bytes, const View& place, Where where) {
  const std::size_t extent = extent_of(part).bytes;
  const bool is_whole = extent == whole_bytes;
  const std::size_t offset = part.offset;
  part.buffer = place.buffer;
  part.offset = place.offset + (place.window ? 0 : offset);
  part.bytes = std::min(part.bytes, place.bytes);
  if (part.element == nullptr) part.element = place.element;
  if (!place.window && !part.window) return part;

  Window window = place.window ? *place.window : Window{is_whole ? place.bytes : extent};
  if (place.window && !is_whole) narrow(window, offset, extent, where);
  if (part.window) {
    window.steps.insert(window.steps.end(), part.window->steps.begin(), part.window->steps.end());
    window.numbers.insert(window.numbers.end(), part.window->numbers.begin(),
                          part.window->numbers.end());
  }
  part.window = std::make_shared<const Window>(std::move(window));
  return part;
}

View shortened(View view, std::size_t bytes, Where where) {
  view.bytes = bytes;
  if (!view.window) return view;
  Window window = *view.window;
  narrow(window, 0, bytes, where);
  view.window = std::make_shared<const Window>(std::move(window));
  return view;
}

}  // namespace holdfast::detail::ir
