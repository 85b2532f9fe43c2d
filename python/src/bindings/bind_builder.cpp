// The builder. Its calls keep the interpreter's lock, which is what lets threads share one.
#include <deque>

#include "arrays.hpp"
#include "bindings/bindings.hpp"
#include "code/kernel.hpp"
#include "dtypes.hpp"
#include "errors.hpp"
#include "host/c_functions.hpp"
#include "host/closures.hpp"
#include "importing.hpp"
#include "record/recorder.hpp"
#include "triton.hpp"

namespace holdfast::detail::python {
namespace {

struct BuilderObject : Owning<Builder> {
  /// A new builder. Python's objects never move, so the ledger may refer to its shares.
  explicit BuilderObject(Order order)
      : Owning(Builder(order)),
        own_ledger(std::make_shared<Ledger>(Ledger{shares})),
        ledger(own_ledger) {}
  /// A body's.
  BuilderObject(Builder body, std::weak_ptr<Ledger> outer)
      : Owning(std::move(body)), ledger(std::move(outer)) {}

  [[nodiscard]] Reader reader() const {
    const Where where = here();
    (*this)->check(where);
    return {*ledger.lock(), where};  // a body is open only while its builder lives
  }
  [[nodiscard]] NodeObject node(Node added) const { return {std::move(added), ledger}; }
  [[nodiscard]] BufferObject buffer(Region added, Dimensions dimensions = {}) const {
    (*this)->shape(added, dimensions, here_later);
    // Only a window can have a derived argument in it.
    Shares its = added.window ? ledger.lock()->shares : Shares();
    return BufferObject(std::move(added), std::move(its), std::move(dimensions));
  }

  std::shared_ptr<Ledger> own_ledger;
  std::weak_ptr<Ledger> ledger;
};
using This = const BuilderObject&;

const Type* optional_type(nb::handle dtype, Where where) {
  return dtype.is_none() ? nullptr : type_from(dtype, where);
}

template <Space S>
BufferObject add_buffer(This self, const hint::CountOrContents& contents,
                        const hint::DType& dtype) {
  const Reader reader = self.reader();
  const Type* element = optional_type(dtype, reader.where);
  if (!is_size(contents)) {
    const Elements elements = elements_from(contents, element, reader.where);
    return self.buffer(self->buffer(S, elements.contents, reader.where), elements.dimensions);
  }
  if (element == nullptr)
    core::fail<core::WrongType>(reader.where, "a count needs a dtype, as does a shape");
  const auto [count, dimensions] = size_from(contents, reader.where);
  return self.buffer(self->buffer(S, {nullptr, count, element}, reader.where), dimensions);
}

BufferObject add_scratch(This self, const hint::Size& size, const hint::DType& dtype) {
  const Where where = self.reader().where;
  const auto [count, dimensions] = size_from(size, where);
  return self.buffer(self->scratch(type_from(dtype, where), count, where), dimensions);
}

BufferObject add_port(This self, const std::string& name, const hint::Size& count,
                      const hint::DType& dtype, std::optional<std::size_t> most) {
  const Reader reader = self.reader();
  const Type* element = type_from(dtype, reader.where);
  if (nb::isinstance<nb::tuple>(count) && !most) {
    const Size size = size_from(count, reader.where);
    return self.buffer(self->port(name, element, size.count, reader.where), size.dimensions);
  }
  const Integer number = reader.integer(count);
  if (most) return self.buffer(self->port(name, element, number, *most, reader.where));
  if (number.varies) core::fail(reader.where, "a port whose count varies needs most=");
  return self.buffer(self->port(name, element, reader.size(count), reader.where));
}

ParamObject add_param(This self, const hint::Any& initial, const hint::DType& dtype) {
  const Where where = here();
  const Value value = dtype.is_none() ? value_from(initial, nullptr, where)
                                      : value_as(initial, type_from(dtype, where), "param", where);
  if (value.type->kind == Kind::pointer)
    core::fail(where, "a param holds a number or a struct; for memory that changes, bind a port");
  return {self->param(value, where), value.type};
}

BufferObject add_upload(This self, const hint::Contents& contents, const hint::DType& dtype) {
  const Reader reader = self.reader();
  const Type* element = optional_type(dtype, reader.where);
  if (inside_of<BufferObject>(contents) == nullptr) {
    const Elements elements = elements_from(contents, element, reader.where);
    return self.buffer(self->upload(elements.contents, reader.where), elements.dimensions);
  }
  const Region source = reader.region(contents);
  if (source.space != Space::host) core::fail(reader.where, "this buffer is on the device already");
  if (element != nullptr && !core::same_type(*element, *source.element))
    core::fail<core::WrongType>(reader.where, "this buffer holds ",
                                text_of(dtype_of(source.element)));
  return self.buffer(self->mirror(source, reader.where), dimensions_in(contents, reader.where));
}

BufferObject add_download(This self, const hint::Buffer& buffer) {
  const Reader reader = self.reader();
  const Region source = reader.region(buffer);
  if (source.space != Space::device) core::fail(reader.where, "this buffer is on the host already");
  return self.buffer(self->mirror(source, reader.where), dimensions_in(buffer, reader.where));
}

NodeObject add_copy(This self, const hint::Buffer& to, const hint::Buffer& source) {
  const Reader reader = self.reader();
  return self.node(self->copy(reader.region(to), reader.region(source), reader.where));
}

NodeObject add_copy_2d(This self, const hint::Buffer& to, const hint::Buffer& source,
                       std::size_t width, std::size_t height, std::size_t to_pitch,
                       std::size_t from_pitch) {
  const Reader reader = self.reader();
  return self.node(self->copy_2d(reader.region(to), reader.region(source),
                                 {width, height, to_pitch, from_pitch}, reader.where));
}

NodeObject add_fill(This self, const hint::Buffer& buffer, const hint::Any& value) {
  const Reader reader = self.reader();
  const Region to = reader.region(buffer);
  return self.node(self->fill(to, reader.argument(value, to.element), reader.where));
}

NodeObject add_kernel(This self, const KernelObject& kernel, const hint::Shape& shape,
                      const nb::args& given) {
  const Reader reader = self.reader();
  if (kernel.is_generic) {
    const auto specialise = [&](const hint::Any& found, const hint::Any& types) {
      return kernel_from(found, types, reader.where);
    };
    const nb::object call = blaming(reader.where, [&] {
      return call_python(kernel.companion, given, nb::cpp_function(specialise));
    });
    return add_kernel(self, nb::cast<const KernelObject&>(call[0]), shape,
                      nb::borrow<nb::args>(nb::tuple(nb::object(call[1]))));
  }
  const code::KernelPointer& code = Internals::inside(*kernel);
  std::vector<Argument> arguments;
  for (const nb::handle object :
       kernel.triton ? kernel.triton->arguments(given, kernel.companion, reader.where)
                     : nb::borrow<nb::tuple>(given)) {
    const std::size_t i = arguments.size();
    arguments.push_back(
        reader.argument(object, i < code->parameters.size() ? &code->parameters[i].type : nullptr));
  }
  return self.node(self->kernel(
      {code, {}, reader.where},
      kernel.triton ? kernel.triton->shape(shape, reader) : reader.shape(shape), arguments));
}

NodeObject add_transform(This self, const hint::Buffer& out, const std::string& function,
                         const nb::args& given) {
  const Reader reader = self.reader();
  std::vector<Argument> arguments;
  for (const nb::handle object : given) arguments.push_back(reader.argument(object));
  const Region to = reader.region(out);
  const auto refuse_struct = [&](const Region* region) {
    if (region != nullptr && is_struct(region->element))
      core::fail(
          reader.where,
          "a lambda cannot name a NumPy struct; write a kernel, or view the buffer as numbers");
  };
  refuse_struct(&to);
  for (const Argument& argument : arguments) refuse_struct(std::get_if<Region>(&argument));
  return self.node(self->transform(to, function, arguments, reader.where));
}

template <Role R>
NodeObject add_call(This self, const hint::Function& function, const nb::args& arguments) {
  if (R == Role::host) {
    if (const auto in_c = CFunction::from(function, arguments, self.reader()))
      return self.node(self->host(in_c->function(), in_c->operands));
  }
  const Call call(R, R == Role::host ? callable_with_arrays(function) : nb::object(function),
                  arguments, self.reader());
  return self.node(R == Role::host ? self->host(call.function(), call.operands)
                                   : self->capture(call.function(), call.operands));
}

NodeObject add_subgraph(This self, const GraphObject& graph, const hint::Ties& ties) {
  const Reader reader = self.reader();
  std::vector<Tie> all;
  for (const auto& [inner, outer] : ties.is_none() ? nb::dict() : blaming(reader.where, [&] {
         return nb::borrow<nb::dict>(nb::handle(reinterpret_cast<PyObject*>(&PyDict_Type))(ties));
       })) {
    if (const auto* param = inside_of<ParamObject>(inner)) {
      all.push_back(Erased::tie(ParamHandle{param->handle}, reader.argument(outer, param->type)));
    } else if (nb::isinstance<nb::str>(inner)) {
      all.push_back(Erased::tie(text_of(inner), reader.argument(outer)));
    } else {
      all.push_back(Erased::tie(reader.region(inner), reader.argument(outer)));
    }
  }
  const Node node = self->subgraph(*graph, all, reader.where);
  self.ledger.lock()->shares.add(graph.shares);
  return self.node(node);
}

/// Python's functions as the bodies of one node. `None` is an empty body.
class Bodies {
 public:
  Bodies(This outer, const nb::tuple& functions, Where where) {
    for (const nb::handle function : functions) {
      if (!function.is_none() && PyCallable_Check(function.ptr()) == 0)
        core::fail<core::WrongType>(where, "a body is a function that takes a builder, not ",
                                    class_name(function));
      if (!function.is_none()) require_function(function, where);
      all.emplace_back(
          calls_.emplace_back([&outer, function = nb::borrow(function)](GraphBuilder& inner) {
            if (!function.is_none())
              call_python(function, BuilderObject(Internals::inside(inner), outer.ledger));
          }));
    }
  }
  std::vector<Body> all;

 private:
  std::deque<std::function<void(GraphBuilder&)>> calls_;
};

NodeObject add_branch(This self, const hint::Buffer& flag, const hint::Body& then,
                      const hint::Body& otherwise) {
  const Reader reader = self.reader();
  const Bodies bodies(self, nb::make_tuple(then, otherwise), reader.where);
  return self.node(self->branch(reader.region(flag), bodies.all[0],
                                otherwise.is_none() ? Body() : bodies.all[1], reader.where));
}

NodeObject add_switch(This self, const hint::Buffer& index, const nb::args& cases) {
  const Reader reader = self.reader();
  return self.node(
      self->switch_on(reader.region(index), Bodies(self, cases, reader.where).all, reader.where));
}

NodeObject add_while(This self, const hint::Buffer& flag, const hint::Body& body) {
  const Reader reader = self.reader();
  return self.node(self->while_loop(
      reader.region(flag), Bodies(self, nb::make_tuple(body), reader.where).all[0], reader.where));
}

NodeObject add_repeat(This self, const hint::Integer& count, const hint::Body& body) {
  const Reader reader = self.reader();
  return self.node(self->repeat(
      reader.count(count), Bodies(self, nb::make_tuple(body), reader.where).all[0], reader.where));
}

std::string describe_builder(This self) {
  try {
    return core::cat("<holdfast.GraphBuilder with ", census_of(self->check(here_later).recording()),
                     '>');
  } catch (const GraphError&) {
    return "<holdfast.GraphBuilder that cannot be added to now>";
  }
}

GraphObject build(This self) { return GraphObject(self->build(here()), self.shares); }

ExecObject build_and_instantiate(This self, const InstantiateOptions& options) {
  return instantiate(build(self), options);
}

}  // namespace

void bind_builder(nb::module_& module) {
  nb::enum_<Order>(module, "Order", "Where a graph's edges come from.")
      .value("inferred", Order::inferred,
             "From the data that nodes read and write, and from `after`.")
      .value("manual", Order::manual, "From `after` alone; `build` refuses a race.");

  nb::class_<BuilderObject> builder(module, "GraphBuilder", collected<BuilderObject>(),
                                    nb::is_weak_referenceable(),
                                    "Records buffers, params and nodes, and owns all that they "
                                    "use. It needs no GPU. A mistake raises\n"
                                    "`GraphError`, and leaves the builder as it was.");
  builder
      .def(
          "__init__",
          [](BuilderObject* self, const hint::Order& order) {
            new (self) BuilderObject(choice_from<Order>(order));
          },
          "order"_a = "inferred")
      .def("__repr__", &describe_builder)
      .def("device_buffer", &add_buffer<Space::device>, "contents"_a, "dtype"_a = nb::none(),
           "Zeros of this count or shape, or a copy of these elements. Contents persist between "
           "launches.")
      .def("host_buffer", &add_buffer<Space::host>, "contents"_a, "dtype"_a = nb::none(),
           "As `device_buffer`, in pinned host memory.")
      .def("scratch", &add_scratch, "count"_a, "dtype"_a,
           "A device buffer that is undefined between launches, so it may share storage.")
      .def("port", &add_port, "name"_a, "count"_a, "dtype"_a, nb::kw_only(), "most"_a = nb::none(),
           "A device buffer with no memory of its own: bind it, or tie it. With `most`, `count` "
           "may vary.")
      .def("param", &add_param, "initial"_a.none(), "dtype"_a = nb::none(),
           "A value that can change between launches.")
      .def("upload", &add_upload, "contents"_a, "dtype"_a = nb::none(),
           "A device buffer, and a node that fills it at every launch: from a host buffer, or from "
           "a copy,\n"
           "taken now, of an array or a list. Text ends in a NUL.")
      .def("download", &add_download, "source"_a,
           "A host buffer, and a node that copies `source` into it at every launch.")
      .def("copy", &add_copy, "to"_a, "source"_a, "Copies between buffers of one dtype and size.")
      .def("copy_2d", &add_copy_2d, "to"_a, "source"_a, nb::kw_only(), "width"_a, "height"_a,
           "to_pitch"_a = 0, "from_pitch"_a = 0,
           "Copies a rectangle, measured in elements. A pitch of 0 means `width`.")
      .def("fill", &add_fill, "buffer"_a, "value"_a,
           "Sets every element to `value`, which may be a param.")
      .def("kernel", &add_kernel, "kernel"_a, "shape"_a, "args"_a,
           "Launches a kernel, with a `Shape` or `(grid, block)`. A pointer parameter takes a "
           "device buffer or array, or `None`.")
      .def("transform", &add_transform, "out"_a, "function"_a, "args"_a,
           "Sets `out[i]` to `function(*args)`, the text of a C++ lambda. A buffer gives its "
           "element `i`.")
      .def("host", &add_call<Role::host>, "function"_a, "args"_a,
           "Calls `function(*args)` at every launch, with a NumPy array for each host buffer and "
           "the value\n"
           "of each param. A C function, from ctypes, cffi or Numba, gets pointers and runs "
           "without the GIL.\n"
           "Neither may use CUDA.")
      .def("capture", &add_call<Role::capture>, "function"_a, "args"_a,
           "Captures what `function(stream, *args)` puts on `stream`, an integer, at instantiation "
           "and\n"
           "whenever its arguments change. Each buffer arrives as `Memory`. Returning a non-zero "
           "int fails.")
      .def(
          "record",
          [](This self, const EventObject& event) {
            return self.node(self->meet(*event, true, here()));
          },
          "event"_a, "Records `event` when the nodes before it have ended.")
      .def(
          "wait_for",
          [](This self, const EventObject& event) {
            return self.node(self->meet(*event, false, here()));
          },
          "event"_a, "Waits for what `event` had last recorded when the graph was launched.")
      .def(
          "embed",
          [](This self, std::uintptr_t graph) {
            return self.node(
                self->embed(static_cast<cudaGraph_t>(address_from(nb::int_(graph))), here()));
          },
          "graph"_a, "A copy of a plain `cudaGraph_t`, taken now.")
      .def(
          "join",
          [](This self, const nb::args& nodes) {
            return self.node(self->join(nodes_from(nodes, here()), here()));
          },
          "nodes"_a, "An empty node after these, for others to be `after`.")
      .def(
          "subgraph", &add_subgraph, "graph"_a, "ties"_a = nb::none(),
          "Inlines `graph`. `ties` maps its buffers and params, or their names, to this builder's.")
      .def("branch", &add_branch, "flag"_a, "then"_a.none(), "otherwise"_a = nb::none(),
           "Runs `then` if the GPU finds `flag` not zero. A body is called once, now, with a "
           "builder.")
      .def("switch_on", &add_switch, "index"_a, "bodies"_a,
           "Runs the body numbered `index`, or none if there is no such body.")
      .def("while_loop", &add_while, "flag"_a, "body"_a,
           "Runs `body` while `flag` is not zero, testing first.")
      .def("repeat", &add_repeat, "count"_a, "body"_a,
           "Runs `body` `count` times. `count` may be a param.")
      .def("build", &build,
           "Orders and checks what is recorded so far. The builder can go on afterwards.");
  def_with_options(builder, "instantiate", &build_and_instantiate, "`build().instantiate(...)`.");
}

}  // namespace holdfast::detail::python
