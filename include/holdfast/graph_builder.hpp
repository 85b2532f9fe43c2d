#pragma once

#include <holdfast/detail/builder.hpp>

#include <array>

namespace holdfast {

/// Records buffers, params and nodes, and owns all that they use. It needs no GPU, and belongs to
/// one thread at a time. A mistake throws `GraphError` and leaves the builder as it was.
class GraphBuilder {
  using Where = detail::Where;
  using Space = detail::Space;
  using Body = detail::Body;
  template <class T, Space S>
  using Buffer = detail::Buffer<T, S>;
  template <class R, class T>
  using ElementOf = detail::ElementOf<R, T>;

 public:
  GraphBuilder() : GraphBuilder(Order::inferred) {}
  explicit GraphBuilder(Order order) : inside_(order) {}
  GraphBuilder(GraphBuilder&&) noexcept = default;
  GraphBuilder& operator=(GraphBuilder&&) noexcept = default;
  ~GraphBuilder() = default;

  /// `count` elements, zeroed at instantiation. Contents persist between launches.
  template <class T>
  DeviceBuffer<T> device_buffer(std::size_t count, Where where = Where::current()) {
    return typed<T, Space::device>(
        inside_.buffer(Space::device, {nullptr, count, detail::type_of<T>}, where));
  }

  /// A buffer filled once, at instantiation. An rvalue container is moved in; the rest is copied.
  template <class T = void, detail::Range R>
  DeviceBuffer<ElementOf<R, T>> device_buffer(R&& range, Where where = Where::current()) {
    return filled<ElementOf<R, T>, Space::device>(std::forward<R>(range), where);
  }
  template <class T>
  DeviceBuffer<T> device_buffer(std::initializer_list<T> list, Where where = Where::current()) {
    return filled<T, Space::device>(list, where);
  }

  /// As `device_buffer`, in pinned host memory.
  template <class T>
  HostBuffer<T> host_buffer(std::size_t count, Where where = Where::current()) {
    return typed<T, Space::host>(
        inside_.buffer(Space::host, {nullptr, count, detail::type_of<T>}, where));
  }
  template <class T = void, detail::Range R>
  HostBuffer<ElementOf<R, T>> host_buffer(R&& range, Where where = Where::current()) {
    return filled<ElementOf<R, T>, Space::host>(std::forward<R>(range), where);
  }
  template <class T>
  HostBuffer<T> host_buffer(std::initializer_list<T> list, Where where = Where::current()) {
    return filled<T, Space::host>(list, where);
  }

  /// A device buffer that is undefined between launches, so it may share storage or have none.
  template <class T>
  DeviceBuffer<T> scratch(std::size_t count, Where where = Where::current()) {
    return typed<T, Space::device>(inside_.scratch(detail::type_of<T>, count, where));
  }

  /// A device buffer with no memory of its own: bind it, or tie it in `subgraph`.
  template <class T>
  DeviceBuffer<T> port(std::string_view name, std::size_t count, Where where = Where::current()) {
    return typed<T, Space::device>(inside_.port(name, detail::type_of<T>, count, where));
  }

  /// A window of `count` elements on a port of `most`. `bind` takes it, with any memory that has
  /// `count` elements at each launch.
  template <class T>
  DeviceBuffer<T> port(std::string_view name, const detail::Integer& count, std::size_t most,
                       Where where = Where::current()) {
    return typed<T, Space::device>(inside_.port(name, detail::type_of<T>, count, most, where));
  }

  /// A value that can change between launches.
  template <class T>
  Param<T> param(T initial, Where where = Where::current()) {
    return detail::Internals::make<Param<T>>(
        inside_.param(detail::value_of(std::move(initial)), where));
  }

  /// A device buffer, and a node that copies the range into it at every launch. The graph owns
  /// the bytes. Text ends in a NUL.
  template <class T = void, detail::Range R>
  DeviceBuffer<ElementOf<R, T>> upload(R&& range, Where where = Where::current()) {
    inside_.check(where);
    return typed<ElementOf<R, T>, Space::device>(
        inside_.upload(detail::contents_of<ElementOf<R, T>>(std::forward<R>(range)), where));
  }
  template <class T>
  DeviceBuffer<T> upload(std::initializer_list<T> list, Where where = Where::current()) {
    return typed<T, Space::device>(inside_.upload(detail::contents_of<T>(list), where));
  }
  template <class T>
  DeviceBuffer<std::remove_cv_t<T>> upload(const HostBuffer<T>& source,
                                           Where where = Where::current()) {
    return typed<std::remove_cv_t<T>, Space::device>(
        inside_.mirror(detail::region_of(source), where));
  }

  /// A host buffer, and a node that copies `source` into it at every launch.
  template <class T>
  HostBuffer<std::remove_cv_t<T>> download(const DeviceBuffer<T>& source,
                                           Where where = Where::current()) {
    return typed<std::remove_cv_t<T>, Space::host>(
        inside_.mirror(detail::region_of(source), where));
  }

  /// Copies between buffers of one type and size that do not overlap.
  template <class T, Space To, class U, Space From>
  Node copy(const Buffer<T, To>& to, const Buffer<U, From>& from, Where where = Where::current()) {
    check_copy<T, U>();
    return inside_.copy(detail::region_of(to), detail::region_of(from), where);
  }

  /// Copies a rectangle.
  template <class T, Space To, class U, Space From>
  Node copy_2d(const Buffer<T, To>& to, const Buffer<U, From>& from, const Copy2D& rectangle,
               Where where = Where::current()) {
    check_copy<T, U>();
    return inside_.copy_2d(detail::region_of(to), detail::region_of(from), rectangle, where);
  }

  /// Sets every element to `value`, which may be a param.
  template <class T, Space S, class V = T>
  Node fill(const Buffer<T, S>& buffer, const V& value, Where where = Where::current()) {
    static_assert(!std::is_const_v<T>, "holdfast: the destination is read-only");
    return inside_.fill(detail::region_of(buffer),
                        detail::argument_of(detail::checked_as<std::remove_cv_t<T>>(value)), where);
  }

  /// Launches a `Kernel`, or a `__global__` function compiled by nvcc. A pointer parameter takes
  /// a device buffer; other arguments are copied.
  template <class... A>
  Node kernel(const std::type_identity_t<detail::KernelFor<A...>>& function, const Shape& shape,
              const A&... arguments) {
    return inside_.kernel(function, shape, List<A...>{detail::device_argument_of(arguments)...});
  }

  /// Sets `out[i]` to `lambda(arguments...)`, where a buffer gives its element `i`, or its only
  /// one. `lambda` is the C++ text of a pure function. Throws `CompileError`.
  template <class... A>
  Node transform(detail::Output out, std::string_view lambda, const A&... arguments) {
    return inside_.transform(out.region, lambda,
                             List<A...>{detail::device_argument_of(arguments)...}, out.where);
  }

  template <class F, class... A>
    requires(!std::is_convertible_v<F, std::string_view>)
  Node transform(detail::Output /*out*/, const F& /*lambda*/, const A&... /*arguments*/) {
    static_assert(detail::never<F>,
                  "holdfast: NVRTC compiles the lambda, so pass it as text, in quotes");
    return {};
  }

  /// Calls `function` on the host at every launch, with a `std::span` for each host buffer and the
  /// value of each other argument. It is stored once, and must not call CUDA.
  template <class... A>
  Node host(const std::type_identity_t<detail::FunctionFor<detail::Role::host, A...>>& function,
            const A&... arguments) {
    return inside_.host(function, List<A...>{detail::argument_of(arguments)...});
  }

  /// Captures `function(stream, pointers or values...)` at instantiation, and again when its
  /// arguments change. If it returns a status other than zero, that call throws.
  template <class... A>
  Node capture(
      const std::type_identity_t<detail::FunctionFor<detail::Role::capture, A...>>& function,
      const A&... arguments) {
    return inside_.capture(function, List<A...>{detail::argument_of(arguments)...});
  }

  /// Records `event` when the nodes before it have ended. Until `reads` or `writes` is called on
  /// it, this and the next two come after all nodes before them, and before all after.
  Node record(const Event& event, Where where = Where::current()) {
    return inside_.meet(event, true, where);
  }

  /// Waits for what `event` had last recorded when the graph was launched.
  Node wait_for(const Event& event, Where where = Where::current()) {
    return inside_.meet(event, false, where);
  }

  /// A copy of a plain graph, taken now. Throws for one that CUDA cannot nest, or `CudaError`.
  Node embed(cudaGraph_t graph, Where where = Where::current()) {
    return inside_.embed(graph, where);
  }

  /// An empty node after these, for others to be `after`.
  template <class... More>
  Node join(detail::Located<Node> first, const More&... more) {
    const Node all[] = {first.value, more...};
    return join(all, first.where);
  }
  Node join(std::span<const Node> nodes = {}, Where where = Where::current()) {
    return inside_.join(nodes, where);
  }

  /// Inlines `graph`. Its buffers and params are fresh for this use unless `ties` says otherwise.
  Node subgraph(const Graph& graph, const std::vector<Tie>& ties = {},
                Where where = Where::current()) {
    return inside_.subgraph(graph, ties, where);
  }

  /// Runs `then` if the GPU finds `flag` not zero, and `otherwise` if not. A body is called once,
  /// now, with a builder to add its nodes to.
  Node branch(detail::Flag flag, const Body& then, const Body& otherwise = {}) {
    return inside_.branch(flag.region, then, otherwise, flag.where);
  }

  /// Runs the body numbered `index`, or none if there is no such body.
  template <class... Bodies>
  Node switch_on(detail::Flag index, Bodies&&... bodies) {
    return inside_.switch_on(index.region, std::array<Body, sizeof...(Bodies)>{Body(bodies)...},
                             index.where);
  }

  /// Runs `body` while `flag` is not zero, testing first.
  Node while_loop(detail::Flag flag, const Body& body) {
    return inside_.while_loop(flag.region, body, flag.where);
  }

  /// Runs `body` `count` times. `count` may be a param.
  Node repeat(const detail::Count& count, const Body& body, Where where = Where::current()) {
    return inside_.repeat(count, body, where);
  }

  /// Orders and checks what is recorded so far. The builder can go on afterwards.
  [[nodiscard]] Graph build(Where where = Where::current()) const { return inside_.build(where); }

  /// `build().instantiate(options)`.
  [[nodiscard]] GraphExec instantiate(const InstantiateOptions& options = {},
                                      Where where = Where::current()) const {
    return build(where).instantiate(options, where);
  }

 private:
  friend detail::Internals;
  using Region = detail::Region;
  template <class... A>
  using List = std::array<detail::Argument, sizeof...(A)>;

  template <class T, Space S>
  static Buffer<T, S> typed(Region region) {
    return detail::Internals::make<Buffer<T, S>>(std::move(region));
  }
  template <class T, Space S, class R>
  Buffer<T, S> filled(R&& range, Where where) {
    inside_.check(where);
    return typed<T, S>(inside_.buffer(S, detail::contents_of<T>(std::forward<R>(range)), where));
  }
  template <class To, class From>
  static constexpr void check_copy() {
    static_assert(!std::is_const_v<To>, "holdfast: the destination is read-only");
    static_assert(std::is_same_v<const To, const From>,
                  "holdfast: a copy's two buffers must have the same element type");
  }

  explicit GraphBuilder(detail::Builder erased) : inside_(std::move(erased)) {}

  detail::Builder inside_;
};

}  // namespace holdfast
