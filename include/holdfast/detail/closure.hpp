// Users' functions with their types erased: host nodes, captures and derived arguments.
#pragma once

#include <holdfast/detail/argument.hpp>

#include <cuda_runtime_api.h>

#include <functional>
#include <mutex>
#include <tuple>
#include <vector>

namespace holdfast::detail {

/// One argument at the moment of a call: a buffer's elements, or a value.
struct Slot {
  const void* data = nullptr;
  std::size_t count = 0;
  /// Of a buffer's memory, for a language in which a view can outlive the call.
  std::weak_ptr<const void> owner{};
};

namespace lower {
struct HostTurn;
}

/// What goes in and out of a call beside its arguments.
struct Exchange {
  cudaStream_t stream = nullptr;  // to a capture
  long long status = 0;           // from a capture
  cudaError_t cuda_status{};      // the same, if it is one of CUDA's
  Owner result{};                 // from a derivation; from a capture, what its recording uses

  // For other languages.
  const lower::HostTurn* turn = nullptr;  // to a host node
  Owner* common = nullptr;                // to a capture: what it shares with its exec's others
  /// From a capture: work that must go on the stream before each replay, and the name of its cause.
  std::function<void(cudaStream_t)> prologue{};
  const char* prologue_for = nullptr;
};

class Closure {
 public:
  Closure() = default;
  Closure(const Closure&) = delete;
  Closure& operator=(const Closure&) = delete;
  virtual ~Closure() = default;

  /// Never enters the user's function twice at once.
  void operator()(const Slot* slots, Exchange& exchange) {
    const std::lock_guard lock(mutex_);
    call(slots, exchange);
  }

 private:
  virtual void call(const Slot* slots, Exchange& exchange) = 0;
  std::mutex mutex_;
};

struct Derivation {
  const Type* result = nullptr;
  std::shared_ptr<Closure> closure;
  std::vector<Argument> arguments;
  char operation = 0;  // such as '+', in place of a closure
  Where where{};       // of that operator
};

/// One slice or change of type on the way from a region's extent to its window.
struct Narrowing {
  const Type* element = nullptr;  // that its offset and count are in
  bool is_cast = false;
  Where where{};
};

struct Windowing {
  std::size_t extent = 0;  // the bytes that it might cover
  std::vector<Narrowing> steps{};
  std::vector<Argument> numbers{};  // the offset and the count of each
};

enum class Role : unsigned char { host, capture, derive };

template <class R, class... P>
std::tuple<P...> parameters_of(const std::function<R(P...)>&);

/// The `I`th parameter of `F` without its qualifiers, or void if `F` is generic.
template <class F, std::size_t I>
auto declared_parameter() {
  if constexpr (requires(F& f) { detail::parameters_of(std::function{f}); }) {
    using All = decltype(detail::parameters_of(std::function{std::declval<F&>()}));
    if constexpr (I < std::tuple_size_v<All>) {
      return std::type_identity<std::remove_cvref_t<std::tuple_element_t<I, All>>>{};
    } else {
      return std::type_identity<void>{};
    }
  } else {
    return std::type_identity<void>{};
  }
}

/// How an argument `A` reaches a parameter declared as `P`.
template <Role, class A, class P>
struct Passing {
  static constexpr bool only_reads = true;
  static const ValueOf<A>& get(const Slot& slot) {
    return *static_cast<const ValueOf<A>*>(slot.data);
  }
};

template <Role R, AnyBuffer A, class P>
struct Passing<R, A, P> {
  using T = typename A::element_type;
  static constexpr bool only_reads =
      R == Role::capture && std::is_const_v<std::remove_pointer_t<P>>;
  static T* get(const Slot& slot) { return static_cast<T*>(const_cast<void*>(slot.data)); }
};

template <class P, class T>
concept SpanOf = P::extent == std::dynamic_extent &&
                 std::is_convertible_v<T (*)[], typename P::element_type (*)[]>;

template <class P, class T>
struct SpanFor {
  using type = std::span<T>;
};
template <class P, class T>
  requires SpanOf<P, T>
struct SpanFor<P, T> {
  using type = P;
};

template <AnyBuffer A, class P>
struct Passing<Role::host, A, P> {
  static_assert(BufferIn<A, Space::host>,
                "holdfast: a host node cannot touch a device buffer; download it first");
  using T = typename A::element_type;
  using Span = typename SpanFor<P, T>::type;
  static constexpr bool only_reads = std::is_const_v<typename Span::element_type>;
  static Span get(const Slot& slot) {
    return Span(static_cast<T*>(const_cast<void*>(slot.data)), slot.count);
  }
};

template <Role R, class F, class Indices, class... A>
class ClosureOf;

template <Role R, class F, std::size_t... I, class... A>
class ClosureOf<R, F, std::index_sequence<I...>, A...> final : public Closure {
  template <std::size_t N, class Argument>
  using Pass = Passing<R, Argument,
                       typename decltype(declared_parameter<F, N + (R == Role::capture)>())::type>;

 public:
  /// For each argument, whether the function's signature promises not to write it.
  static constexpr bool only_reads[] = {Pass<I, A>::only_reads..., true};

  template <class G>
  ClosureOf(std::in_place_t, G&& function) : function_(std::forward<G>(function)) {}

 private:
  void call([[maybe_unused]] const Slot* slots, [[maybe_unused]] Exchange& exchange) override {
    if constexpr (R == Role::capture) {
      static_assert(std::is_invocable_v<F&, cudaStream_t, decltype(Pass<I, A>::get({}))...>,
                    "holdfast: a capture function takes a cudaStream_t, then a pointer for each "
                    "buffer and a value for each other argument");
      const auto run = [&] { return function_(exchange.stream, Pass<I, A>::get(slots[I])...); };
      if constexpr (std::is_integral_v<decltype(run())> || std::is_enum_v<decltype(run())>) {
        const auto status = run();
        exchange.status = static_cast<long long>(status);
        if constexpr (std::is_same_v<decltype(run()), cudaError_t>) exchange.cuda_status = status;
      } else {
        run();
      }
    } else if constexpr (R == Role::derive) {
      auto result = function_(Pass<I, A>::get(slots[I])...);
      exchange.result = std::make_shared<decltype(result)>(std::move(result));
    } else {
      static_assert(std::is_invocable_v<F&, decltype(Pass<I, A>::get({}))...>,
                    "holdfast: a host function takes a std::span for each host buffer and a "
                    "value for each other argument");
      function_(Pass<I, A>::get(slots[I])...);
    }
  }

  F function_;
};

template <Role R, class F, class... A>
using ClosureFor = ClosureOf<R, std::decay_t<F>, std::index_sequence_for<A...>, A...>;

/// A function on its way into `host` or `capture`. It is moved only once the node is known to be
/// sound, so that a refused call leaves it with the caller.
struct Function {
  std::shared_ptr<Closure> (*take)(void* source) = nullptr;
  void* source = nullptr;
  std::shared_ptr<Closure> taken{};  // a plain function, which has no object to point at
  const bool* only_reads = nullptr;
  bool empty = false;
  Where where{};

  [[nodiscard]] std::shared_ptr<Closure> closure() const { return taken ? taken : take(source); }
};

template <Role R, class... A>
struct FunctionFor : Function {
  template <class F>
    requires(!std::is_base_of_v<Function, std::remove_cvref_t<F>>)
  FunctionFor(F&& function, Where call = Where::current()) {
    using Erased = ClosureFor<R, F, A...>;
    using Source = std::remove_reference_t<F>;
    only_reads = Erased::only_reads;
    where = call;
    if constexpr (std::is_function_v<Source>) {
      taken = std::make_shared<Erased>(std::in_place, function);
    } else {
      if constexpr (std::is_pointer_v<Source> || requires { function.target_type(); }) {
        empty = !function;
      }
      source = const_cast<void*>(static_cast<const void*>(std::addressof(function)));
      take = [](void* from) -> std::shared_ptr<Closure> {
        return std::make_shared<Erased>(std::in_place,
                                        static_cast<F&&>(*static_cast<Source*>(from)));
      };
    }
  }
};

}  // namespace holdfast::detail
