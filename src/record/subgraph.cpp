#include "record/subgraph.hpp"

#include <gsl/narrow>

#include <algorithm>
#include <utility>

#include "core/overloaded.hpp"
#include "ir/describe.hpp"
#include "ir/names.hpp"
#include "record/operations.hpp"

namespace holdfast::detail::record {
namespace {

constexpr std::size_t most_nested_nodes_copied = 1U << 14U;

/// Turns ties into what each of the inner graph's buffers and params stands for.
class TieResolver {
 public:
  TieResolver(Recorder& recorder, const Recording& inner, Where where)
      : recorder_(recorder), outer_(recorder.recording()), inner_(inner), where_(where) {}

  ir::DeferredSubgraph tied;

  void tie(const Tie& pair) {
    const auto& [inner, outer] = detail::Internals::inside(pair);
    const auto* name = std::get_if<std::string>(&inner);
    if (const auto* param = std::get_if<detail::ParamHandle>(&inner)) {
      tie_param(inner_.find_param(param->handle, where_), outer);
    } else if (name == nullptr) {
      const auto extent = [&](const detail::Region& region, Where at) {
        return inner_.find_buffer(region, at);
      };
      tie_buffer(ir::Conversion(inner_, extent, where_).view(std::get<detail::Region>(inner)),
                 outer);
    } else if (std::holds_alternative<detail::Region>(outer)) {
      tie_buffer(buffer_named(inner_, *name, where_), outer);
    } else {
      tie_param(param_named(inner_, *name, where_), outer);
    }
  }

 private:
  void tie_buffer(const View& view, const detail::Argument& argument) {
    const Buffer& buffer = inner_.buffers[view.buffer];
    const auto* region = std::get_if<detail::Region>(&argument);
    const Operand other = region != nullptr ? recorder_.view(*region, Use::reads, where_)
                                            : recorder_.operand(argument, where_);
    const auto refuse = [&](const auto&... why) {
      core::fail(where_, "subgraph: cannot tie ", describe(inner_, view), "\n  to ",
                 describe(outer_, other), ": ", why...);
    };
    if (region == nullptr) return refuse("a buffer is tied to a buffer or to memory");
    if (tied.buffers.contains(view.buffer)) refuse("it is tied twice");
    if (!inner_.is_as_given(view) || (buffer.origin && !buffer.is_tied()))
      refuse("only a whole buffer can be tied");
    if (region->space != buffer.space) refuse("one is on the host and one on the device");
    if (!core::same_type(*region->element, *buffer.element))
      core::fail<core::WrongType>(where_, "subgraph: cannot tie ", describe(inner_, view),
                                  "\n  to ", describe(outer_, other), ": the element types differ");
    if (region->count != inner_.count(view) && !view.window) {
      refuse("the sizes differ (", inner_.count(view), " and ", region->count, " elements)");
    }
    if (access_of(outer_, std::get<View>(other)).begin % buffer.alignment != 0)
      refuse("its kernels may rely on an alignment of ", buffer.alignment);
    if (buffer.is_tied()) {
      const std::string why =
          ir::why_it_stays(inner_, view.buffer, access_of(outer_, std::get<View>(other)).begin);
      if (!why.empty()) refuse(why);
    }
    View& target = tied.buffers[view.buffer] = std::get<View>(other);
    target.use = region->read_only ? Use::reads : Use::writes;
  }

  void tie_param(Id param, const detail::Argument& argument) {
    const Type& type = *inner_.initial_values[param].type;
    const auto what = [&] {
      return core::cat("subgraph: cannot tie ", describe(inner_, ParamUse{param}));
    };
    if (tied.params.contains(param)) core::fail(where_, what(), ": it is tied twice");
    Operand other = recorder_.operand(argument, where_);
    if (const auto* value = std::get_if<Value>(&other))
      other = core::converted(*value, type, what, where_);
    if (std::holds_alternative<View>(other) || !core::same_type(outer_.type_of(other), type)) {
      core::fail<core::WrongType>(where_, what(), "\n  to ", describe(outer_, other),
                                  ": the types differ");
    }
    tied.params[param] = std::move(other);
  }

  Recorder& recorder_;
  const Recording& outer_;
  const Recording& inner_;
  Where where_;
};

/// Copies a subgraph's nodes, and all that they use, between its markers.
class Inliner {
 public:
  Inliner(Recorder& recorder, const Recording& inner, const ir::DeferredSubgraph& tied)
      : recorder_(recorder),
        outer_(recorder.recording()),
        inner_(inner),
        where_(outer_.operation(tied.end).where),
        buffers_(inner.buffers.size()),
        params_(inner.params.size()),
        end_(tied.end),
        scope_(outer_.nodes[tied.end].scope),
        first_node_(gsl::narrow<Id>(outer_.nodes.size())),
        first_scope_(gsl::narrow<Id>(outer_.scopes.size())) {
    const std::vector<ir::Usage> usage = usage_of_buffers(inner);
    for (const auto& [buffer, view] : tied.buffers) {
      if (view.use == Use::reads && usage[buffer].written)
        core::fail(where_, "subgraph: cannot tie ", describe(inner_, inner_.whole(buffer)),
                   "\n  to ", describe(outer_, view),
                   ": it is read-only, and the subgraph writes it");
      buffers_[buffer] = view;
    }
    for (const auto& [param, operand] : tied.params) params_[param] = operand;
  }

  void run() && {
    copy_params();
    copy_buffers();
    copy_aliases();
    for (std::size_t i = 1; i < inner_.scopes.size(); ++i) {
      recorder_.add_scope({Order::inferred, node_ids(inner_.scopes[i].sequence),
                           inner_.scopes[i].depth + outer_.scopes[scope_].depth},
                          where_);
    }
    for (Id node = 0; node < inner_.nodes.size(); ++node) copy_node(node);
    recorder_.fill_subgraph(end_, {first_node_, gsl::narrow<Id>(inner_.nodes.size())},
                            node_ids(inner_.scopes[0].sequence));
  }

 private:
  [[nodiscard]] Id node_id(Id inner) const { return first_node_ + inner; }
  [[nodiscard]] std::vector<Id> node_ids(std::vector<Id> inner) const {
    for (Id& node : inner) node = node_id(node);
    return inner;
  }
  [[nodiscard]] Id scope_id(Id inner) const {
    return inner == 0 ? scope_ : first_scope_ + inner - 1;
  }

  template <class Item>
  [[nodiscard]] Item adopted(Item item) const {
    item.subgraph = item.subgraph == none ? end_ : node_id(item.subgraph);
    return item;
  }

  /// Of a view whose window has the outer graph's params already.
  [[nodiscard]] View placed(const View& view) const {
    View result =
        ir::placed(view, inner_.buffers[view.buffer].bytes, buffers_[view.buffer], where_);
    if (view.element != nullptr && !view.window && !result.window &&
        access_of(outer_, result).begin % view.element->alignment != 0)
      core::fail(where_, "subgraph: with these ties, ", brief(outer_, result),
                 " is not aligned for ", core::spell(*view.element));
    return result;
  }

  [[nodiscard]] std::vector<Operand> moved(std::vector<Operand> operands) const {
    return ir::rewritten(std::move(operands),
                         core::Overloaded{[&](const View& view) { return placed(view); },
                                          [&](ParamUse use) { return replacement(use); }});
  }
  [[nodiscard]] View moved(const View& view) const {
    return std::get<View>(moved(std::vector<Operand>{view})[0]);
  }

  void copy_buffers() {
    for (Id id = 0; id < inner_.buffers.size(); ++id) {
      const Buffer& buffer = inner_.buffers[id];
      if (buffers_[id].buffer != none) {
        if (!buffer.name.empty())
          recorder_.add_alias({adopted<Named>(buffer), moved(inner_.as_given(id))});
        continue;
      }
      Buffer copy = buffer.origin && !buffer.is_tied() ? buffer : adopted(buffer);
      if (copy.source) copy.source = moved(*copy.source);
      if (copy.window) {
        copy.window = std::make_shared<const ir::Window>(
            ir::Window{copy.bytes, copy.window->steps, moved(copy.window->numbers)});
      }
      const std::size_t before = outer_.buffers.size();
      buffers_[id] = outer_.whole(recorder_.add_buffer(std::move(copy)));
      if (outer_.buffers.size() > before || !buffer.is_tied()) continue;
      // The outer graph has this memory already.
      if (!core::same_type(outer_.element(buffers_[id]), *buffer.element))
        buffers_[id].element = buffer.element;
      if (!buffer.name.empty()) recorder_.add_alias({adopted<Named>(buffer), buffers_[id]});
    }
  }

  void add_alias(const Named& entry, const Operand& target) {
    const auto* use = std::get_if<ParamUse>(&target);
    if (use != nullptr && !entry.name.empty()) recorder_.add_alias({adopted(entry), *use});
  }

  void copy_params() {
    for (Id id = 0; id < inner_.params.size(); ++id) {
      if (const auto& tied = params_[id]) {
        add_alias(inner_.params[id], *tied);
      } else {
        params_[id] =
            ParamUse{recorder_.add_param(adopted(inner_.params[id]), inner_.initial_values[id])};
      }
    }
  }

  void copy_aliases() {
    for (const Alias& alias : inner_.aliases) {
      core::match(
          alias.target,
          [&](const View& view) { recorder_.add_alias({adopted<Named>(alias), moved(view)}); },
          [&](ParamUse use) { add_alias(alias, replacement(use)); });
    }
  }

  [[nodiscard]] Operand replacement(ParamUse use) const { return params_[use.param].value_or(use); }

  void copy_node(Id id) {
    Node node = adopted(inner_.nodes[id]);
    Operation operation = *node.operation;
    refuse_in_body(scope_, operation, [&] { return describe_node(inner_, id); }, where_);
    operation.operands = moved(std::move(operation.operands));
    for (ir::Body& body : operation.bodies) body.scope = scope_id(body.scope);
    try {
      operation.check(outer_);
    } catch (const GraphError& error) {
      core::fail(where_, "subgraph: with these ties, ", error.what());
    }
    node.operation = std::make_shared<const Operation>(std::move(operation));
    node.scope = scope_id(node.scope);
    node.after = node_ids(std::move(node.after));
    if (node.inlined) node.inlined->first = node_id(node.inlined->first);
    node.reached.clear();  // it depends on the ties
    for (View& view : node.declared) view = ir::extent_of(moved(view));
    recorder_.add_node(std::move(node));
  }

  Recorder& recorder_;
  const Recording& outer_;
  const Recording& inner_;
  Where where_;

  std::vector<View> buffers_;  // what each inner one becomes
  std::vector<std::optional<Operand>> params_;
  Id end_;
  Id scope_;
  Id first_node_;
  Id first_scope_;
};

/// Whether each name is that of one of the graph's own buffers or params.
bool needs_only_outline(const Recording& outline, gsl::span<const Tie> ties) {
  return std::ranges::all_of(ties, [&](const Tie& tie) {
    const auto& [inner, outer] = detail::Internals::inside(tie);
    const auto* name = std::get_if<std::string>(&inner);
    const auto is_it = [&](const Named& entry) {
      return entry.subgraph == none && entry.name == *name;
    };
    if (name != nullptr)
      return std::holds_alternative<Region>(outer) ? std::ranges::any_of(outline.buffers, is_it)
                                                   : std::ranges::any_of(outline.params, is_it);
    const auto* param = std::get_if<ParamHandle>(&inner);
    return param != nullptr ? param->handle.index < outline.params.size()
                            : std::get<Region>(inner).handle.index < outline.buffers.size();
  });
}

}  // namespace

Id add_subgraph(Recorder& recorder, const Inner& inner, gsl::span<const Tie> ties, Where where) {
  if (const ir::WholeGraph* whole = whole_graph_in(inner.outline))
    core::fail(where, "subgraph: CUDA cannot nest this graph, because ", whole->why);
  const std::size_t nodes = inner.outline.nodes.size() + inner.outline.deferred_nodes;
  recorder.require_room(nodes + 2, where);
  recorder.note_subgraph_depth(inner.outline.subgraph_depth + 1, where);
  const bool is_deferred = nodes > most_nested_nodes_copied && inner.outline.subgraph_depth > 0;
  TieResolver resolver(
      recorder,
      is_deferred && needs_only_outline(inner.outline, ties) ? inner.outline : inner.whole(),
      where);
  for (const Tie& tie : ties) resolver.tie(tie);
  recorder.append({ir::Marker{}, {}, where});
  const Id end = resolver.tied.end = recorder.append({ir::Marker{}, {}, where});
  recorder.fill_subgraph(end, {}, {});
  if (is_deferred) {
    resolver.tied.inner = inner.whole;
    recorder.defer(std::move(resolver.tied), nodes);
  } else {
    Inliner(recorder, inner.whole(), resolver.tied).run();
  }
  return end;
}

Recording with_all_subgraphs(Recording outline) {
  const std::vector<ir::DeferredSubgraph> deferred = std::exchange(outline.deferred, {});
  if (deferred.empty()) return outline;
  outline.deferred_nodes = 0;
  Recorder recorder(std::move(outline));
  for (const ir::DeferredSubgraph& subgraph : deferred)
    Inliner(recorder, subgraph.inner(), subgraph).run();
  return std::move(recorder).take();
}

}  // namespace holdfast::detail::record
