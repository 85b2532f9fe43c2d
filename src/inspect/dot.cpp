#include "core/overloaded.hpp"
#include "inspect/facts.hpp"
#include "inspect/inspect.hpp"
#include "plan/describe.hpp"

namespace holdfast::inspect {
namespace {

using core::cat;
using plan::Id;

/// A quoted label, with a line for each part that is not empty. Nothing in a part is markup.
std::string label(std::initializer_list<std::string> lines) {
  std::string text;
  for (const std::string& line : lines) {
    if (line.empty()) continue;
    if (!text.empty()) text += "\\n";
    const std::string literal = core::string_literal(core::printable(line));
    for (const char c : std::string_view(literal).substr(1, literal.size() - 2)) {
      text += c == '&' ? "&amp;" : std::string(1, c);
    }
  }
  return cat('"', text, '"');
}

std::string_view look(const plan::Operation& operation) {
  constexpr std::string_view moves = "fillcolor=\"#dbe9f8\"";
  constexpr std::string_view computes = "fillcolor=\"#dff0d4\"";
  return core::match(
      operation.kind, [&](const plan::KernelLaunch&) { return computes; },
      [&](const plan::Transform&) { return computes; },
      [](const plan::HostCall&) -> std::string_view { return "fillcolor=\"#fdebc8\""; },
      [](const plan::Capture&) -> std::string_view { return "fillcolor=\"#e9def5\""; },
      [](const plan::Control&) -> std::string_view {
        return "fillcolor=\"#f9dcdc\", shape=hexagon, style=filled";
      },
      [&](const auto&) { return moves; });
}

class Painter {
 public:
  explicit Painter(const plan::Plan& plan)
      : recording_(*plan.recording), schedules_(essential_schedules(plan)), reasons_(recording_) {}

  std::string paint() && {
    text_ =
        "digraph holdfast {\n  compound=true;\n  fontname=\"Helvetica\";\n  fontsize=10;\n"
        "  node [shape=box, style=\"rounded,filled\", fontname=\"Helvetica\", fontsize=11];\n"
        "  edge [fontname=\"Helvetica\", fontsize=10];\n";
    paint_scope(0, "  ");
    return text_ + "}\n";
  }

 private:
  static std::string vertex(Id scope, Id step) { return cat('n', scope, '_', step); }

  void paint_scope(Id scope, const std::string& indent) {
    const plan::Schedule& steps = schedules_[scope];
    if (steps.empty() && scope != 0) text_ += cat(indent, vertex(scope, 0), " [shape=point];\n");
    for (Id i = 0; i < steps.size(); ++i) {
      if (steps[i].members.empty()) {
        text_ += cat(indent, vertex(scope, i), " [shape=point];\n");
      } else {
        paint_node(steps[i].members[0], vertex(scope, i), indent);
      }
      for (const Id earlier : steps[i].after) {
        const std::string reason = reasons_.why(steps[earlier], steps[i]).brief;
        text_ += cat(indent, vertex(scope, earlier), " -> ", vertex(scope, i),
                     " [label=", label({" " + reason}), "];\n");
      }
    }
  }

  void paint_node(Id node, const std::string& name, const std::string& indent) {
    const plan::Operation& operation = recording_.operation(node);
    text_ +=
        cat(indent, name, " [label=",
            label({title(recording_, operation), path(recording_, recording_.nodes[node]),
                   details(recording_, node)}),
            ", tooltip=", label({core::place(operation.where)}), ", ", look(operation), "];\n");
    const auto* control = operation.as<plan::Control>();
    for (std::size_t i = 0; control != nullptr && i < control->bodies.size(); ++i) {
      const Id body = control->bodies[i];
      text_ += cat(indent, "subgraph cluster_", body, " {\n", indent,
                   "  label=", label({role_of_body(*control, i)}),
                   "; labeljust=l; style=\"rounded,dashed\";\n");
      paint_scope(body, indent + "  ");
      text_ += cat(indent, "}\n", indent, name, " -> ", vertex(body, 0),
                   " [style=dashed, minlen=2, lhead=cluster_", body, "];\n");
    }
  }

  const plan::Recording& recording_;
  std::vector<plan::Schedule> schedules_;
  Reasons reasons_;
  std::string text_;
};

}  // namespace

std::string to_dot(const plan::Plan& written) { return Painter(written).paint(); }

}  // namespace holdfast::inspect
