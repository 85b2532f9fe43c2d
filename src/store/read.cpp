// Gives a description the checks that its builder made, and those that a builder needs none for.
#include <gsl/narrow>

#include <algorithm>
#include <bit>

#include "core/limits.hpp"
#include "cuda/driver.hpp"
#include "record/operations.hpp"
#include "store/description.hpp"
#include "store/tables.hpp"

namespace holdfast::detail::store {
namespace {

using ir::Id;

ir::Recording empty_recording() {
  ir::Recording made;
  made.identity = std::make_shared<Origin>(Origin{static_cast<record::Recorder*>(nullptr)});
  return made;
}

void check_rectangle(const ir::Operation& copy, const fb::Rectangle& rectangle) {
  const std::array pitches{rectangle.to_pitch(), rectangle.from_pitch()};
  for (std::size_t i = 0; i < pitches.size(); ++i) {
    const std::size_t bytes = copy.view(i).bytes, width = rectangle.width(),
                      rows = rectangle.height();
    require(width == 0 || rows == 0 ? bytes == 0
                                    : width <= bytes && width <= pitches.at(i) &&
                                          rows - 1 == (bytes - width) / pitches.at(i),
            "a rectangle does not fit in its buffer");
  }
}

/// Gives each node its scope, and each scope its depth.
void check_scopes(ir::Recording& recording) {
  require(!recording.scopes.empty(), "it has no nodes at its top");
  std::vector<bool> is_placed(recording.nodes.size()), is_reached(recording.scopes.size());
  std::vector<Id> open{0};
  is_reached[0] = true;
  for (std::size_t next = 0; next < open.size(); ++next) {
    const ir::Scope& scope = recording.scopes[open[next]];
    require(scope.depth <= core::limits::body_nesting, "its bodies nest too deeply");
    for (const Id id : scope.sequence) {
      ir::Node& node = entry_of(recording.nodes, id);
      require(!is_placed[id], "a node is in two places");
      is_placed[id] = true;
      node.scope = open[next];
      record::refuse_in_body(
          node.scope, *node.operation, [&] { return node.operation->title(); },
          node.operation->where);
      for (const ir::Body& body : node.operation->bodies) {
        entry_of(recording.scopes, body.scope).depth = scope.depth + 1;
        require(!is_reached[body.scope], "a body is in two places");
        is_reached[body.scope] = true;
        open.push_back(body.scope);
      }
    }
  }
  require(open.size() == recording.scopes.size() && std::ranges::count(is_placed, false) == 0,
          "a node or a body is nowhere");
}

void check_strands(const ir::Scope& scope) {
  std::size_t end = 0;
  for (Id i = 0; const ir::Scope::Strand& strand : scope.strands) {
    require(std::exchange(end, strand.end) <= strand.end &&
                std::ranges::all_of(strand.after, [&](Id earlier) { return earlier < i; }),
            "its branches are out of order");
    ++i;
  }
  require(scope.strands.empty() ||
              (end == scope.sequence.size() && scope.depth == 0 && scope.order == Order::inferred),
          "its branches are out of order");
}

void check_edges_and_subgraphs(ir::Recording& recording) {
  const std::vector<ir::Node>& nodes = recording.nodes;
  std::vector<std::size_t> depths(nodes.size());
  for (Id id = 0; id < nodes.size(); ++id) {
    const ir::Node& node = nodes[id];
    for (const Id earlier : node.after)
      require(earlier != id && entry_of(nodes, earlier).scope == node.scope,
              "an edge leaves its body");
    if (node.subgraph != ir::none) {
      const auto [first, count] = *nodes[node.subgraph].inlined;
      require(node.subgraph < id && id - first < count, "a node is outside its subgraph");
      depths[id] = depths[node.subgraph];
    }
    if (!node.inlined) continue;
    require(id > 0 && node.operation->is_marker() && nodes[id - 1].operation->is_marker() &&
                !nodes[id - 1].inlined && nodes[id - 1].scope == node.scope &&
                nodes[id - 1].subgraph == node.subgraph &&
                std::size_t{node.inlined->first} + node.inlined->count <= nodes.size(),
            "a subgraph has no start");
    recording.subgraph_depth = std::max(recording.subgraph_depth, ++depths[id]);
    require(depths[id] <= core::limits::subgraph_nesting, "its subgraphs nest too deeply");
  }
}

class Reader {
 public:
  Reader(const Contents& contents, Where where) : contents_(contents), in_(contents, where) {}

  std::pair<ir::Recording, code::Architecture> run() && {
    const fb::Graph& graph = in_.graph;
    if (graph.nodes()->size() > core::limits::nodes)
      refuse_file("it has more than the limit of ", core::limits::nodes, " nodes");
    if (graph.codes()->size() > 0) gpu_ = cuda::current_architecture();
    made_.params = in_.list(graph.params(), [&](const fb::Param* one) {
      made_.initial_values.push_back(in_.value(one->value()));
      core::refuse_raw_pointer(made_.initial_values.back(), in_.place(*one->place()));
      return ir::Param{in_.name(one->name()), in_.place(*one->place())};
    });
    made_.buffers = in_.list(graph.buffers(), [&](auto* one) { return buffer(*one); });
    views_ = in_.list(graph.views(), [&](auto* one) { return view(*one); });
    for (Id id = 0; id < made_.buffers.size(); ++id)
      add_source(id, graph.buffers()->Get(id)->source());
    made_.aliases = in_.list(graph.aliases(), [&](auto* one) { return alias(*one); });
    made_.nodes = in_.list(graph.nodes(), [&](auto* one) { return node(*one); });
    made_.scopes = in_.list(graph.scopes(), [&](auto* one) { return scope(*one); });
    check_scopes(made_);
    std::ranges::for_each(made_.scopes, check_strands);
    check_edges_and_subgraphs(made_);
    return {std::move(made_), gpu_};
  }

 private:
  std::shared_ptr<Origin> variable(const fb::Buffer& stored, const ir::Buffer& buffer) {
    const auto& code = in_.code(stored.code());
    const std::string symbol = in_.text(stored.symbol());
    const auto found = code->summary().variables.find(symbol);
    require(found != code->summary().variables.end() && stored.offset() <= found->second.bytes &&
                buffer.bytes <= found->second.bytes - stored.offset(),
            "a variable is not in its code");
    std::shared_ptr<Origin>& origin = variables_[{code.get(), symbol}];
    if (!origin)
      origin = std::make_shared<Origin>(Origin{std::make_shared<const code::Variable>(
          code::Variable{buffer.name, code, symbol, *buffer.element, buffer.read_only,
                         found->second.bytes, buffer.where, code->number_of(symbol)})});
    return origin;
  }

  ir::Buffer buffer(const fb::Buffer& stored) {
    ir::Buffer made{in_.name(stored.name()),
                    entry_of(storages, stored.storage()),
                    stored.is_on_host() ? Space::host : Space::device,
                    in_.type(stored.element()),
                    stored.bytes(),
                    in_.place(*stored.place())};
    made.read_only = stored.is_read_only();
    made.window = in_.window(stored.window());
    made.namesakes = stored.namesakes();
    made.alignment = stored.alignment();
    made.shape = in_.list(stored.shape(), [](std::uint64_t one) { return std::size_t{one}; });
    std::size_t count = 1;
    for (const std::size_t length : made.shape)
      require(!__builtin_mul_overflow(count, length, &count),
              "a buffer has another size than its shape");
    const std::size_t bytes = core::checked_bytes(
        *made.element, made.shape.empty() ? made.bytes / made.element->size : count, made.where);
    require(bytes == made.bytes && (!made.window || made.window->extent == bytes),
            "a buffer has another size than its shape");
    const bool is_own = made.storage <= ir::Storage::scratch;
    require(std::has_single_bit(made.alignment) &&
                (!is_own || (!made.read_only && made.alignment == 1)) &&
                (made.space == Space::device || made.storage == ir::Storage::owned ||
                 made.storage == ir::Storage::port),
            "a buffer is of no possible sort");
    if (stored.data() != ir::none) {
      const Piece& data = entry_of(contents_.data, stored.data());
      require(data.size == made.bytes && made.storage == ir::Storage::owned,
              "a buffer's data does not fit it");
      made.initial = data.bytes;
    }
    if (made.storage == ir::Storage::global) {
      made.origin = variable(stored, made);
      made.origin_offset = stored.offset();
    }
    return made;
  }

  ir::View view(const fb::View& stored) {
    const ir::Buffer& buffer = entry_of(made_.buffers, stored.buffer());
    ir::View made{stored.buffer(),
                  entry_of(uses, stored.use()),
                  stored.offset(),
                  stored.bytes(),
                  stored.element() != ir::none ? in_.type(stored.element()) : nullptr,
                  in_.window(stored.window())};
    const std::size_t extent = extent_of(made).bytes;
    require(
        made.offset <= buffer.bytes && extent <= buffer.bytes - made.offset && made.bytes <= extent,
        "a slice is outside its buffer");
    require(made.use != ir::Use::writes || !buffer.read_only, "it writes to what is read-only");
    return made;
  }

  void add_source(Id id, Id source) {
    if (source == ir::none) return;
    ir::Buffer& buffer = made_.buffers[id];
    buffer.source = entry_of(views_, source);
    require(buffer.space == Space::device && buffer.source->bytes <= buffer.bytes &&
                made_.buffers[buffer.source->buffer].space == Space::host,
            "an upload does not fit its buffer");
  }

  ir::Operand operand(const fb::Operand& stored) {
    return stored.from() == fb::From::view ? entry_of(views_, stored.index()) : in_.number(stored);
  }

  ir::Alias alias(const fb::Alias& stored) {
    const ir::Operand target = operand(*stored.target());
    if (const auto* use = std::get_if<ir::ParamUse>(&target))
      return {in_.name(stored.name()), *use};
    require(std::holds_alternative<ir::View>(target), "a name is of nothing");
    return {in_.name(stored.name()), std::get<ir::View>(target)};
  }

  [[nodiscard]] bool is_integer(const ir::Operand& one) const {
    return !std::holds_alternative<ir::View>(one) && core::is_integer(made_.type_of(one)) &&
           core::fundamental_name(made_.type_of(one));
  }

  ir::LaunchShape shape(const fb::Node& node, const code::Kernel& kernel,
                        const ir::Operation& operation) {
    const auto& all = *in_.graph.shapes();
    ir::StatedShape stated;
    require(node.shape() < all.size() &&
                all.Get(node.shape())->extents()->size() == stated.extents.size(),
            "a kernel has no shape");
    const fb::Shape& stored = *all.Get(node.shape());
    stated.covers = stored.covers();
    std::size_t next = kernel.parameters.size();
    for (Id i = 0; i < stated.extents.size(); ++i) {
      const auto& [value, index] = stated.extents.at(i) = {stored.extents()->Get(i)->value(),
                                                           stored.extents()->Get(i)->operand()};
      require(
          index == ir::none || (index == next++ && is_integer(entry_of(operation.operands, index))),
          "a kernel has no shape");
    }
    require(next == operation.operands.size(), "a kernel has other arguments than parameters");
    if (next > kernel.parameters.size())
      return {{.cooperative = stored.cooperative()},
              std::make_shared<const ir::StatedShape>(stated)};
    // It has met its kernel's rules already, and is in blocks.
    const auto in_blocks = std::exchange(stated, {stated.extents}).extents;
    for (std::size_t axis = 0; axis < 3; ++axis)
      stated.extents.at(axis).value += stored.covers() && in_blocks.at(axis).value == 0 ? 1U : 0U;
    ir::Geometry made =
        constant_geometry(stated, stored.cooperative(), {.name = kernel.name}, operation.where);
    for (std::size_t axis = 0; axis < 3; ++axis)
      made.grid.at(axis) = static_cast<unsigned>(in_blocks.at(axis).value);
    made.covers = stored.covers();
    return {made};
  }

  void make_kernel(const fb::Node& stored, ir::Operation& operation) {
    const code::KernelPointer& kernel = in_.kernel(stored.kernel());
    operation.kind = ir::KernelLaunch{kernel, shape(stored, *kernel, operation)};
    for (std::size_t i = 0; i < kernel->parameters.size(); ++i) {
      const Type& type = kernel->parameters[i].type;
      require(std::holds_alternative<ir::View>(operation.operands[i])
                  ? type.kind == Kind::pointer
                  : core::convertible(made_.type_of(operation.operands[i]), type),
              "a kernel has other arguments than parameters");
    }
    operation.check(made_);
  }

  /// So many views, of which the first `written` are; and then so many numbers.
  static void require_operands(const ir::Operation& operation, std::size_t views,
                               std::size_t written, std::size_t numbers = 0) {
    require(operation.operands.size() == views + numbers,
            "a node has other operands than its kind");
    for (std::size_t i = 0; i < operation.operands.size(); ++i) {
      const auto* view = std::get_if<ir::View>(&operation.operands[i]);
      require(i < views
                  ? view != nullptr && view->use == (i < written ? ir::Use::writes : ir::Use::reads)
                  : view == nullptr,
              "a node has other operands than its kind");
    }
  }

  void make_copy(const fb::Node& stored, ir::Operation& operation) {
    require_operands(operation, 2, 1);
    if (!stored.is_imported())
      record::require_same_type(made_, "copy", operation.view(0), operation.view(1),
                                operation.where);
    if (stored.work() == fb::Work::copy_2d) {
      const fb::Rectangle* const one = stored.rectangle();
      require(one != nullptr, "a rectangle is missing");
      check_rectangle(operation, *one);
      operation.kind =
          ir::Copy2D{{one->width(), one->height(), one->to_pitch(), one->from_pitch()}};
    } else {
      operation.kind = ir::Copy{entry_of(works, stored.work())};
      operation.always_ordered = stored.work() != fb::Work::copy;
    }
    operation.check(made_);
  }

  void make_transform(const fb::Node& stored, ir::Operation& operation) {
    require(!operation.operands.empty(), "a node has other operands than its kind");
    for (const ir::Operand& one : operation.operands) {
      const auto* view = std::get_if<ir::View>(&one);
      const bool is_first = &one == operation.operands.data();
      require(
          view != nullptr ? view->use == (is_first ? ir::Use::writes : ir::Use::reads) : !is_first,
          "a node has other operands than its kind");
    }
    operation.kind = ir::Transform{in_.text(stored.lambda())};
    gpu_ = gpu_ != 0 ? gpu_ : cuda::current_architecture();
    operation = record::examined_transform(made_, std::move(operation), gpu_);
  }

  void make_control(const fb::Node& stored, ir::Operation& operation) {
    using Form = ir::Control::Form;
    const std::vector<Id> bodies = in_.list(stored.bodies());
    const fb::Work work = stored.work();
    require(work == fb::Work::switch_on || bodies.size() == 1 ||
                (work == fb::Work::branch && bodies.size() == 2),
            "a body is missing");
    if (work == fb::Work::repeat) {
      require_operands(operation, 1, 1, 1);
      const ir::Buffer& counter = made_.buffers[operation.view(0).buffer];
      require(is_integer(operation.operands[1]) && !operation.view(0).window &&
                  operation.view(0).bytes == sizeof(std::uint64_t) &&
                  counter.bytes == sizeof(std::uint64_t) && counter.space == Space::device,
              "a loop has no count");
      operation.kind = ir::Control{Form::repeat};
      operation.bodies = {{.role = "body"}};
    } else {
      require_operands(operation, 1, 0);
      const Form form = work == fb::Work::branch      ? Form::branch
                        : work == fb::Work::switch_on ? Form::switch_on
                                                      : Form::while_loop;
      operation = record::make_test(made_, form, operation.view(0), bodies.size(), operation.where);
    }
    for (std::size_t i = 0; i < bodies.size(); ++i) operation.bodies[i].scope = bodies[i];
    operation.check(made_);
  }

  ir::Operation operation(const fb::Node& stored) {
    ir::Operation made{ir::Marker{entry_of(works, stored.work())},
                       in_.list(stored.operands(), [&](auto* one) { return operand(*one); }),
                       in_.place(*stored.place())};
    if (stored.work() <= fb::Work::copy_2d) {
      make_copy(stored, made);
    } else if (stored.work() == fb::Work::fill) {
      require_operands(made, 1, 1, 1);
      made = record::make_fill(made_, made.view(0), made.operands[1], made.where);
    } else if (stored.work() == fb::Work::kernel) {
      make_kernel(stored, made);
    } else if (stored.work() == fb::Work::transform) {
      make_transform(stored, made);
    } else if (stored.work() <= fb::Work::repeat) {
      make_control(stored, made);
    } else {
      require_operands(made, 0, 0);
    }
    made.is_imported = stored.is_imported();
    made.may_signal = stored.may_signal();
    if (stored.stays() != nullptr)
      made.stays = core::interned(core::printable(in_.text(stored.stays())));
    return made;
  }

  ir::Node node(const fb::Node& stored) {
    ir::Node made{in_.name(stored.name()),
                  std::make_shared<const ir::Operation>(operation(stored))};
    made.after = in_.list(stored.after());
    made.declared =
        in_.list(stored.declared(), [&](Id one) { return extent_of(entry_of(views_, one)); });
    made.priority = stored.priority();
    if (const fb::Range* range = stored.inlined()) made.inlined = {range->first(), range->count()};
    return made;
  }

  ir::Scope scope(const fb::Scope& stored) {
    return {.order = stored.is_manual() ? Order::manual : Order::inferred,
            .sequence = in_.list(stored.sequence()),
            .strands = in_.list(stored.strands(), [&](const fb::Strand* one) {
              return ir::Scope::Strand{one->end(), in_.list(one->after())};
            })};
  }

  const Contents& contents_;
  Tables in_;
  ir::Recording made_ = empty_recording();
  code::Architecture gpu_ = 0;
  std::vector<ir::View> views_;
  std::map<std::pair<const code::Code*, std::string>, std::shared_ptr<Origin>> variables_;
};

}  // namespace

std::pair<ir::Recording, code::Architecture> recording_from(const Contents& contents, Where where) {
  return Reader(contents, where).run();
}

}  // namespace holdfast::detail::store
