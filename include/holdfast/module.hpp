#pragma once

#include <holdfast/buffer.hpp>
#include <holdfast/options.hpp>
#include <holdfast/shape.hpp>

#include <cuda_runtime_api.h>

#include <string>
#include <string_view>
#include <tuple>

namespace holdfast {
namespace detail::code {
class Module;
struct Kernel;
}  // namespace detail::code

/// A `__global__` function of a `Module`, which it keeps alive. Cheap to copy.
class Kernel {
 public:
  Kernel() = default;

  /// A kernel with parameters `P` that somebody else loaded, and that `owner` keeps loaded. May
  /// wait for the GPU. Throws `GraphError` if the parameters have other sizes.
  template <class... P, class O>
  [[nodiscard]] static Kernel adopt(O&& owner, cudaKernel_t kernel,
                                    detail::Where where = detail::Where::current()) {
    // Checks before the move, so that a refused call leaves the owner with the caller.
    std::ignore = adopted(nullptr, kernel, detail::parameters_of_kernel<P...>(), where);
    return adopted(detail::own(std::forward<O>(owner)), kernel,
                   detail::parameters_of_kernel<P...>(), where);
  }

  /// Its name, as in the source.
  [[nodiscard]] std::string name(detail::Where where = detail::Where::current()) const;

  /// How many such blocks the current GPU holds at once. Loads the kernel, so it may wait for the
  /// GPU. Throws `GraphError` if the kernel cannot have such a block, or `CudaError`.
  [[nodiscard]] int max_blocks(const detail::Dim& block, std::size_t shared_bytes = 0,
                               detail::Where where = detail::Where::current()) const;

 private:
  friend detail::Internals;
  static Kernel adopted(detail::Owner owner, cudaKernel_t kernel,
                        std::span<const detail::Parameter> parameters, detail::Where where);
  explicit Kernel(std::shared_ptr<const detail::code::Kernel> kernel)
      : inside_(std::move(kernel)) {}
  std::shared_ptr<const detail::code::Kernel> inside_;
};

/// Compiled device code. Cheap to copy, and safe to share between threads.
class Module {
 public:
  Module() = default;

  /// The kernel called `name`, such as `"saxpy"` or `"ns::scale<float>"`. May run the compiler.
  /// Throws `CompileError`, which lists the kernels that exist.
  [[nodiscard]] Kernel kernel(std::string_view name,
                              detail::Where where = detail::Where::current()) const;

  /// The same, with its parameters' types. They are needed where loaded code has none, and pick one
  /// of several overloads. Throws `CompileError` if the code says otherwise.
  template <class... P>
  [[nodiscard]] Kernel kernel(std::string_view name,
                              detail::Where where = detail::Where::current()) const {
    return find_kernel(name, detail::parameters_of_kernel<P...>(), where);
  }

  /// The compiler's warnings, also when the code came from the cache.
  [[nodiscard]] std::string log(detail::Where where = detail::Where::current()) const;

  /// The `__device__` or `__constant__` variable called `name`, as a buffer of `T`. All execs in
  /// a context share it. Throws `CompileError` if there is none, `GraphError` if it is not made
  /// of `T`.
  template <class T>
  [[nodiscard]] DeviceBuffer<T> global(std::string_view name,
                                       detail::Where where = detail::Where::current()) const {
    return detail::Internals::make<DeviceBuffer<T>>(find_global(name, detail::type_of<T>, where));
  }

 private:
  friend detail::Internals;
  explicit Module(std::shared_ptr<detail::code::Module> module) : inside_(std::move(module)) {}
  [[nodiscard]] Kernel find_kernel(std::string_view name, std::span<const detail::Parameter> stated,
                                   detail::Where where) const;
  [[nodiscard]] detail::Region find_global(std::string_view name, const detail::Type* element,
                                           detail::Where where) const;
  std::shared_ptr<detail::code::Module> inside_;
};

/// Compiles CUDA C++, or takes the result from the disk cache. Needs no GPU. Throws
/// `CompileError`.
[[nodiscard]] Module compile(std::string_view source, const CompileOptions& options = {},
                             detail::Where where = detail::Where::current());

/// The same for a file, whose folder is searched for its headers.
[[nodiscard]] Module compile_file(const std::string& path, const CompileOptions& options = {},
                                  detail::Where where = detail::Where::current());

/// Copies PTX, a cubin or a fatbin. Needs no GPU. Throws `CompileError`.
[[nodiscard]] Module load(std::string_view bytes, detail::Where where = detail::Where::current());
[[nodiscard]] Module load(std::span<const std::byte> bytes,
                          detail::Where where = detail::Where::current());
[[nodiscard]] Module load_file(const std::string& path,
                               detail::Where where = detail::Where::current());

/// One module from several that were compiled with `-rdc=true`, or loaded. Needs no GPU. Throws
/// `CompileError`, which names what none of them defines.
[[nodiscard]] Module link(const std::vector<Module>& modules,
                          detail::Where where = detail::Where::current());

namespace detail {
/// For the code that `holdfast_add_kernels` generates.
Module load_bundle(std::string_view bytes, Where where = Where::current());
}  // namespace detail

}  // namespace holdfast
