#include "support/planted.hpp"

#include <random>

#include "exec/built_graph.hpp"
#include "support/plans.hpp"

namespace test {
namespace {

namespace ir = hf::detail::ir;

void swap_two(const ir::Recording& recording, std::span<ir::Operand> arguments,
              std::mt19937& random) {
  std::vector<std::pair<ir::Operand*, ir::Operand*>> pairs;
  for (ir::Operand& a : arguments) {
    for (ir::Operand& b : arguments) {
      if (&a < &b && std::holds_alternative<ir::View>(a) == std::holds_alternative<ir::View>(b) &&
          hf::detail::core::same_layout(recording.type_of(a), recording.type_of(b)))
        pairs.emplace_back(&a, &b);
    }
  }
  if (pairs.empty()) return;
  const auto [a, b] = pairs[random() % pairs.size()];
  std::swap(*a, *b);
  if (auto* view = std::get_if<ir::View>(a)) std::swap(view->use, std::get<ir::View>(*b).use);
}

/// A number grows, or a buffer shrinks.
void miscount(const ir::Recording& recording, std::span<ir::Operand> arguments,
              std::mt19937& random) {
  ir::Operand& argument = arguments[random() % arguments.size()];
  const auto* value = ir::known_value(argument, recording.initial_values);
  if (auto* view = std::get_if<ir::View>(&argument)) {
    view->bytes -= recording.element(*view).size;
  } else if (int number = 0;
             value != nullptr && hf::detail::core::is_integer(*value->type) &&
             hf::detail::core::convert(*value, *hf::detail::type_of<int>, &number)) {
    argument = hf::detail::value_of(number + 1);
  }
}

}  // namespace

std::string without_guards(std::string source) {
  using hf::detail::core::replace_all;
  for (const char* guard : {"if (i < n) ", "if (i >= n) return;", "if (i >= nx * ny * nz) return;",
                            "if (x >= nx || y >= ny || z >= nz) return;", "if (INSIDE) out"})
    replace_all(source, guard, std::string_view(guard).ends_with("out") ? "out" : "");
  replace_all(source, "min(n, (i *= 2) + 2)", "(i *= 2) + 2");
  replace_all(source, "; i < n; ", "; i <= n; ");
  return source;
}

hf::Graph planted(const hf::Graph& graph, Plant plant, const hf::Module& unguarded, unsigned seed) {
  std::mt19937 random(seed);
  ir::Recording recording = *written(graph).recording;
  std::vector<ir::Node*> launches;
  for (ir::Node& node : recording.nodes) {
    if (node.operation->means<ir::Launch>()) launches.push_back(&node);
  }
  if (launches.empty()) return graph;
  ir::Node& victim = *launches[random() % launches.size()];
  ir::Operation operation = *victim.operation;
  auto& kernel = std::get<ir::KernelLaunch>(operation.kind).kernel;
  const auto arguments = std::span(operation.operands).first(kernel->parameters.size());
  if (plant == Plant::dropped_guard)
    kernel = hf::detail::Internals::inside(unguarded.kernel(kernel->name));
  if (plant == Plant::off_by_one) miscount(recording, arguments, random);
  if (plant == Plant::swapped_arguments) swap_two(recording, arguments, random);
  victim.operation = std::make_shared<const ir::Operation>(std::move(operation));
  return hf::detail::Internals::make<hf::Graph>(
      std::make_shared<const hf::detail::exec::BuiltGraph>(
          std::move(recording), hf::detail::code::Architecture{90}, hf::detail::Where::current()));
}

}  // namespace test
