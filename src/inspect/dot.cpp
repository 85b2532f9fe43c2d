#include "inspect/facts.hpp"
#include "inspect/inspect.hpp"
#include "ir/describe.hpp"

namespace holdfast::detail::inspect {
namespace {

using core::cat;
using ir::Id;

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

std::string_view look(ir::Work work) {
  switch (work) {
    case ir::Work::computes:
      return "fillcolor=\"#dff0d4\"";
    case ir::Work::calls_host:
      return "fillcolor=\"#fdebc8\"";
    case ir::Work::replays:
      return "fillcolor=\"#e9def5\"";
    case ir::Work::steers:
      return "fillcolor=\"#f9dcdc\", shape=hexagon, style=filled";
    case ir::Work::meets:
      return "fillcolor=\"#eeeeee\"";
    case ir::Work::moves:
    case ir::Work::marks:
      break;
  }
  return "fillcolor=\"#dbe9f8\"";
}

class Painter {
 public:
  explicit Painter(const ir::Plan& plan)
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
    const ir::Schedule& steps = schedules_[scope];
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
    const ir::Operation& operation = recording_.operation(node);
    text_ += cat(indent, name, " [label=",
                 label({operation.title(), path(recording_, recording_.nodes[node]),
                        details_of(recording_, node)}),
                 ", tooltip=", label({core::place(operation.where)}), ", ",
                 look(operation.traits().work), "];\n");
    for (const auto& [body, role, ends_by_flag] : operation.bodies) {
      text_ += cat(indent, "subgraph cluster_", body, " {\n", indent, "  label=", label({role}),
                   "; labeljust=l; style=\"rounded,dashed\";\n");
      paint_scope(body, indent + "  ");
      text_ += cat(indent, "}\n", indent, name, " -> ", vertex(body, 0),
                   " [style=dashed, minlen=2, lhead=cluster_", body, "];\n");
    }
  }

  const ir::Recording& recording_;
  std::vector<ir::Schedule> schedules_;
  Reasons reasons_;
  std::string text_;
};

}  // namespace

std::string to_dot(const ir::Plan& written) { return Painter(written).paint(); }

}  // namespace holdfast::detail::inspect
