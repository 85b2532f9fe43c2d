#pragma once

#include <holdfast/buffer.hpp>
#include <holdfast/detail/contents.hpp>

#include <initializer_list>

namespace holdfast {
namespace detail {

Region allocate(Space space, const Type* element, std::size_t count, Where where);
Region allocate_copy(Space space, const Contents& contents, Where where);
Region wrap(Space space, const Type* element, const void* data, std::size_t count, Owner owner,
            Where where);
void refuse_if_inside(const void* object, std::size_t size, const void* data, Where where);
void* address_of(const Region& memory) noexcept;

template <class T, Space S>
class Memory : public Buffer<T, S> {
 public:
  Memory() = default;

  /// Memory converts to its read-only form.
  template <class U>
    requires(std::is_same_v<const U, T> && !std::is_const_v<U>)
  Memory(const Memory<U, S>& other) : Memory(region_of(other)) {}

  /// `count` zeroed elements from the pool of the current context, ready on return.
  [[nodiscard]] static Memory allocate(std::size_t count, Where where = Where::current()) {
    return Memory(detail::allocate(S, type_of<T>, count, where));
  }

  /// A copy of a host range in pooled memory, ready on return.
  template <Range R>
  [[nodiscard]] static Memory copy_of(const R& range, Where where = Where::current()) {
    return Memory(allocate_copy(S, contents_of<T>(range), where));
  }
  [[nodiscard]] static Memory copy_of(std::initializer_list<std::remove_cv_t<T>> list,
                                      Where where = Where::current()) {
    return Memory(allocate_copy(S, contents_of<T>(list), where));
  }

  /// Takes a container, such as a `thrust::device_vector` or a `std::vector`, and shares its
  /// storage.
  template <class Container>
  [[nodiscard]] static Memory adopt(Container&& container, Where where = Where::current()) {
    using Held = std::remove_cvref_t<Container>;
    static_assert(std::is_same_v<Container, Held> && !Borrowing<Held>,
                  "holdfast: adopt takes a container over, so std::move it in; for storage that "
                  "you keep alive yourself, use borrow");
    static_assert(
        S == Space::host || !requires(Held& held) {
          std::allocator<std::remove_cv_t<T>>{} = held.get_allocator();
          requires std::is_same_v<typename Held::allocator_type,
                                  std::allocator<std::remove_cv_t<T>>>;
        }, "holdfast: this container holds host memory; use HostMemory::adopt or copy_of");
    const auto held = std::make_shared<Held>(std::forward<Container>(container));
    T* first = nullptr;
    if constexpr (S == Space::device && requires { held->data().get(); }) {
      first = held->data().get();
    } else {
      first = held->data();
    }
    return Memory(wrap(S, type_of<T>, first, held->size(), held, where));
  }

  /// Shares `count` elements at `first`, which `owner` keeps alive. `owner` is a `shared_ptr`, or
  /// an rvalue whose move leaves the storage in place.
  template <class O>
  [[nodiscard]] static Memory adopt(O&& owner, T* first, std::size_t count,
                                    Where where = Where::current()) {
    static_assert(
        std::is_same_v<O, std::remove_cvref_t<O>> || is_shared_ptr<std::remove_cvref_t<O>>,
        "holdfast: a copy of the owner would not keep this storage alive; std::move it "
        "in, or pass a shared_ptr");
    refuse_if_inside(std::addressof(owner), sizeof(owner), first, where);
    Region region = wrap(S, type_of<T>, first, count, {}, where);  // checks before the move
    region = wrap(S, type_of<T>, first, count, own(std::forward<O>(owner)), where);
    return Memory(std::move(region));
  }

  /// Shares `count` elements at `first` and owns nothing: the caller keeps them alive.
  [[nodiscard]] static Memory borrow(T* first, std::size_t count, Where where = Where::current()) {
    return Memory(wrap(S, type_of<T>, first, count, {}, where));
  }

  /// The first element. Null for default-constructed memory.
  [[nodiscard]] T* data() const noexcept { return static_cast<T*>(address_of(region_of(*this))); }

  /// `count` elements from `offset`, which keep the whole alive. Throws if they do not all exist.
  [[nodiscard]] Memory slice(std::size_t offset, std::size_t count,
                             Where where = Where::current()) const {
    return Memory(detail::slice(region_of(*this), offset, count, where));
  }

  /// A window of it, which is a buffer: it has no one address.
  [[nodiscard]] Buffer<T, S> slice(const Integer& offset, const Integer& count,
                                   Where where = Where::current()) const {
    return Buffer<T, S>::slice(offset, count, where);
  }

  /// The same bytes as elements of `U`. Throws as a buffer's `as` does.
  template <class U>
  [[nodiscard]] auto as(Where where = Where::current()) const {
    using Result = Memory<std::conditional_t<std::is_const_v<T>, const U, U>, S>;
    return Internals::make<Result>(detail::cast(region_of(*this), type_of<U>, where));
  }

  /// Memory belongs to no one graph, so it has no name. Name a port, and bind the memory to it.
  void named(std::string_view) const = delete;

 private:
  friend Internals;
  explicit Memory(Region region) : Buffer<T, S>(std::move(region)) {}
};

}  // namespace detail

/// Real device memory with shared ownership. It is accepted wherever a `DeviceBuffer` is.
template <class T>
using DeviceMemory = detail::Memory<T, detail::Space::device>;

/// Real host memory with shared ownership. It is accepted wherever a `HostBuffer` is.
template <class T>
using HostMemory = detail::Memory<T, detail::Space::host>;

}  // namespace holdfast
