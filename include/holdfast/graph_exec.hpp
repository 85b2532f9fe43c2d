#pragma once

#include <holdfast/detail/find.hpp>
#include <holdfast/finding.hpp>
#include <holdfast/launch.hpp>
#include <holdfast/memory.hpp>
#include <holdfast/profile.hpp>

#include <vector>

namespace holdfast {
namespace detail::exec {
class Exec;
}

/// A graph that is ready to launch, with buffers and params of its own. Threads may share it.
///
/// `set`, `write`, `bind` and `set_enabled` change later launches only, and never wait for the GPU.
/// Every call throws `GraphError` on an empty exec, for a handle of another graph, and from inside
/// a host node; a CUDA failure is a `CudaError`.
class GraphExec {
  using Where = detail::Where;
  template <class T, detail::Space S>
  using Buffer = detail::Buffer<T, S>;

 public:
  /// An empty exec, as one is after a move.
  GraphExec() = default;
  GraphExec(GraphExec&&) noexcept = default;
  GraphExec& operator=(GraphExec&&) noexcept = default;

  /// Never waits. What the exec alone owns is released now if it is idle, and otherwise when its
  /// last launch ends.
  ~GraphExec() = default;

  /// Queues one launch, after this exec's earlier launches and writes on any stream. On a capturing
  /// stream, adds a snapshot of the exec to the capture. Throws `GraphError`, and runs nothing, for
  /// an unbound port, overlapping bindings or a size that is out of range.
  Launch launch(cudaStream_t stream, Where where = Where::current());

  /// Blocks until all launches so far have ended, then rethrows what a host node threw.
  void wait(Where where = Where::current());

  /// Launches on the exec's own stream, and waits.
  void run(Where where = Where::current());

  /// Gives a param a new value. An integer must fit.
  template <class T, class U = T>
  void set(const Param<T>& param, U&& value, Where where = Where::current()) {
    set_value(detail::Internals::inside(param),
              detail::value_of(detail::checked_as<T>(std::forward<U>(value))), where);
  }

  /// Replaces a buffer's contents with a copy, taken now, of a range of the same size. For an
  /// uploaded buffer, replaces what is uploaded.
  template <class T, detail::Space S, detail::Range R = std::initializer_list<T>>
  void write(const Buffer<T, S>& buffer, const R& range, Where where = Where::current()) {
    static_assert(!std::is_const_v<T>, "holdfast: the destination is read-only");
    write_contents(detail::region_of(buffer), detail::contents_of<T>(range), where);
  }

  /// Backs a whole buffer with `memory` of the same size. What it replaces is released when the
  /// last launch that uses it ends.
  template <class T, detail::Space S, class U, detail::Space MemorySpace>
  void bind(const Buffer<T, S>& buffer, const detail::Memory<U, MemorySpace>& memory,
            Where where = Where::current()) {
    static_assert(S == MemorySpace,
                  "holdfast: a device buffer takes DeviceMemory, and a host buffer HostMemory");
    static_assert(std::is_same_v<const T, const U>,
                  "holdfast: the memory's elements must have the buffer's type");
    bind_region(detail::region_of(buffer), detail::region_of(memory), where);
  }

  /// Turns a node of any kind off or on. The order of the others stays.
  void set_enabled(const Node& node, bool enabled, Where where = Where::current());

  /// Waits as `wait` does, then copies a buffer out. A window has the values last set, as for
  /// `write`.
  template <class T, detail::Space S>
  [[nodiscard]] std::vector<std::remove_cv_t<T>> read(const Buffer<T, S>& buffer,
                                                      Where where = Where::current()) {
    // std::vector<bool> has no array to copy into.
    using Stored =
        std::conditional_t<std::is_same_v<const T, const bool>, unsigned char, std::remove_cv_t<T>>;
    const detail::Region now = settled(detail::region_of(buffer), where);
    std::vector<Stored> values(now.count);
    read_into(values.data(), now, where);
    if constexpr (std::is_same_v<const Stored, const T>) {
      return values;
    } else {
      return {values.begin(), values.end()};
    }
  }

  /// The memory that backs a buffer now, shared and not copied. Does not wait: call `wait` before
  /// touching it.
  template <class T, detail::Space S>
  [[nodiscard]] detail::Memory<T, S> memory(const Buffer<T, S>& buffer,
                                            Where where = Where::current()) {
    return detail::Internals::make<detail::Memory<T, S>>(share(detail::region_of(buffer), where));
  }

  /// As `Graph::find`.
  template <class Handle>
  [[nodiscard]] Handle find(std::string_view name, Where where = Where::current()) const {
    return detail::find<Handle>(recording(where), name, where);
  }

  /// Runs one real launch with a timer around each node, and waits for it.
  [[nodiscard]] Profile profile(Where where = Where::current());

  /// What the next launch runs, and what was measured to choose that. The text is for people.
  [[nodiscard]] std::string explain(Where where = Where::current());

  /// What `Graph::check` finds for the next launch: with the present params, bindings and contents.
  /// Waits for the launches so far, and throws as `wait` does. Changes nothing.
  [[nodiscard]] std::vector<Finding> check(Where where = Where::current());

 private:
  friend detail::Internals;
  explicit GraphExec(std::shared_ptr<detail::exec::Exec> exec) : inside_(std::move(exec)) {}
  [[nodiscard]] const detail::ir::Recording& recording(Where where) const;
  void set_value(const detail::Handle& param, detail::Value value, Where where);
  void write_contents(const detail::Region& buffer, const detail::Contents& contents, Where where);
  void bind_region(const detail::Region& buffer, const detail::Region& memory, Where where);
  [[nodiscard]] detail::Region settled(const detail::Region& buffer, Where where) const;
  void read_into(void* values, const detail::Region& buffer, Where where);
  detail::Region share(const detail::Region& buffer, Where where);

  std::shared_ptr<detail::exec::Exec> inside_;
};

}  // namespace holdfast
