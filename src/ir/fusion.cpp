#include "ir/fusion.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace holdfast::detail::ir {
namespace {

// Below this there are too few threads to fill a GPU even at one element each.
constexpr std::size_t least_for_vectors = 1U << 17U;
// A thread loads all its elements first. More than this would crowd its registers.
constexpr std::size_t most_bytes_for_vectors = 64;

std::size_t array_for(const Recording& recording, Fusion& fusion, const View& view, bool is_input) {
  const Access access = access_of(recording, view);
  const Type* element = &recording.element(view);
  const bool broadcast =
      is_input && !view.window && recording.count(view) == 1 && fusion.count != 1;
  auto& arrays = fusion.program.arrays;
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    if (access_of(recording, fusion.arrays[i]).same_range(access) &&
        core::same_type(*arrays[i].element, *element) && arrays[i].broadcast == broadcast) {
      return i;
    }
  }
  fusion.arrays.push_back(view);
  arrays.push_back({element, is_input, false, broadcast});
  return arrays.size() - 1;
}

std::size_t scalar_for(Fusion& fusion, Fusion::Scalar scalar, const Type& type) {
  for (std::size_t i = 0; i < fusion.scalars.size(); ++i) {
    const Fusion::Scalar& known = fusion.scalars[i];
    if (fusion.program.scalars[i] == &type &&
        same_value(known.operation->operands[known.operand],
                   scalar.operation->operands[scalar.operand])) {
      return i;
    }
  }
  fusion.scalars.push_back(scalar);
  fusion.program.scalars.push_back(&type);
  return fusion.scalars.size() - 1;
}

}  // namespace

Fusion fuse(const Recording& recording, gsl::span<const Operation* const> operations,
            const std::function<bool(const View&)>& is_private) {
  using From = compile::Elementwise::Input::From;
  Fusion fusion{.out = operations[0]->view(0), .count = recording.count(operations[0]->view(0))};
  auto& program = fusion.program;
  for (const Operation* operation : operations) {
    const auto formula = operation->means<Formula>();
    auto& statement = program.statements.emplace_back();
    if (formula) statement.lambda = formula->lambda;
    for (std::size_t i = 1; i < operation->operands.size(); ++i) {
      if (const auto* view = std::get_if<View>(&operation->operands[i])) {
        statement.inputs.push_back({From::array, array_for(recording, fusion, *view, true)});
      } else if (core::same_type(recording.type_of(operation->operands[i]),
                                 *type_of<ElementIndex>)) {
        statement.inputs.push_back({From::index});
      } else {
        const Type& type = recording.type_of(operation->operands[formula ? i : 0]);
        statement.inputs.push_back({From::scalar, scalar_for(fusion, {operation, i}, type)});
      }
    }
    statement.out = array_for(recording, fusion, operation->view(0), false);
    auto& out = program.arrays[statement.out];
    out.stored = out.loaded || !is_private(operation->view(0));
  }
  const auto packs = [](const compile::Elementwise::Array& array) {
    return array.broadcast ||
           (std::has_single_bit(array.element->size) && array.element->size <= 16);
  };
  std::size_t bytes = 0;
  for (const auto& array : program.arrays) {
    if (!array.broadcast && array.is_in_memory()) bytes += array.element->size;
  }
  if (fusion.count >= least_for_vectors && bytes <= most_bytes_for_vectors &&
      std::ranges::all_of(program.arrays, packs)) {
    program.lanes = 4;
  }
  return fusion;
}

}  // namespace holdfast::detail::ir
