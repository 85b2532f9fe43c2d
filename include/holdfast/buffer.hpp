#pragma once

#include <holdfast/detail/integer.hpp>

namespace holdfast {
namespace detail {

template <class T, Space S>
class Buffer {
  static_assert(std::is_trivially_copyable_v<T>,
                "holdfast: a buffer's elements are copied as bytes, so they must be trivially "
                "copyable");

 public:
  using element_type = T;
  using value_type = std::remove_cv_t<T>;

  Buffer() = default;

  /// A buffer converts to its read-only form.
  template <class U>
    requires(std::is_same_v<const U, T> && !std::is_const_v<U>)
  Buffer(const Buffer<U, S>& other) : Buffer(Internals::inside(other)) {}

  /// The number of elements; of a window, the most that it can hold.
  [[nodiscard]] std::size_t size() const noexcept { return inside_.count; }

  /// The number of elements at each launch, for shapes and arguments.
  [[nodiscard]] Derived<std::int64_t> count() const { return length_of(inside_); }

  /// `count` elements from `offset`. Throws `GraphError` if they do not all exist.
  [[nodiscard]] Buffer slice(std::size_t offset, std::size_t count,
                             Where where = Where::current()) const {
    return Buffer(detail::slice(inside_, offset, count, where));
  }

  /// A window: its offset or its count follows params. If its elements do not all exist, `launch`
  /// throws `GraphError`.
  [[nodiscard]] Buffer slice(const Integer& offset, const Integer& count,
                             Where where = Where::current()) const {
    return Buffer(detail::window(inside_, offset, count, where));
  }

  /// `slice(0, count)`.
  [[nodiscard]] Buffer first(const Integer& count, Where where = Where::current()) const {
    return slice(0, count, where);
  }

  /// The same bytes as elements of `U`. Throws `GraphError` unless they are aligned for it, and a
  /// whole number of them.
  template <class U>
  [[nodiscard]] auto as(Where where = Where::current()) const {
    using Result = Buffer<std::conditional_t<std::is_const_v<T>, const U, U>, S>;
    return Internals::make<Result>(detail::cast(inside_, type_of<U>, where));
  }

  /// Names the buffer for `find`, messages and pictures. Throws once its builder is gone.
  Buffer named(std::string_view name, Where where = Where::current()) const {
    name_buffer(inside_, name, where);
    return *this;
  }

 protected:
  explicit Buffer(Region region) : inside_(std::move(region)) {
    inside_.element = type_of<T>;
    inside_.space = S;
    inside_.read_only = inside_.read_only || std::is_const_v<T>;
  }

 private:
  friend Internals;
  Region inside_{{}, 0, 0, type_of<T>, S, std::is_const_v<T>};
};

template <class T, Space S>
std::integral_constant<Space, S> space_of(const Buffer<T, S>&);

/// A buffer or memory of any element type, in either space.
template <class B>
concept AnyBuffer = requires(const B& buffer) { detail::space_of(buffer); };

template <class B, Space S>
concept BufferIn = AnyBuffer<B> && decltype(detail::space_of(std::declval<B>()))::value == S;

template <class T, Space S>
const Region& region_of(const Buffer<T, S>& buffer) {
  return Internals::inside(buffer);
}

}  // namespace detail

/// A name for device memory inside a graph. Each exec backs it with its own, unless it is bound.
template <class T>
using DeviceBuffer = detail::Buffer<T, detail::Space::device>;

/// A name for pinned host memory inside a graph.
template <class T>
using HostBuffer = detail::Buffer<T, detail::Space::host>;

/// Pinned memory as a pointer argument of a kernel, or an input of a transform. Each access crosses
/// the bus.
template <class T>
[[nodiscard]] detail::Mapped mapped(const HostBuffer<T>& buffer) {
  detail::Mapped argument{detail::region_of(buffer)};
  argument.region.is_mapped = true;
  return argument;
}

/// As an argument of `transform`, the element's index as a `size_t`.
inline constexpr detail::ElementIndex element_index;

}  // namespace holdfast
