#pragma once

#include <holdfast/buffer.hpp>
#include <holdfast/options.hpp>

#include <string>
#include <string_view>

namespace holdfast {
namespace detail::code {
class Module;
struct Kernel;
}  // namespace detail::code

/// A `__global__` function of a `Module`, which it keeps alive. Cheap to copy.
class Kernel {
 public:
  Kernel() = default;

 private:
  friend detail::Access;
  explicit Kernel(std::shared_ptr<const detail::code::Kernel> kernel)
      : inside_(std::move(kernel)) {}
  std::shared_ptr<const detail::code::Kernel> inside_;
};

/// Compiled device code. Cheap to copy, and safe to share between threads.
class Module {
 public:
  Module() = default;

  /// The kernel called `name`, such as `"saxpy"` or `"ns::scale<float>"`. May run NVRTC. Throws
  /// `CompileError`, which lists the kernels that exist.
  [[nodiscard]] Kernel kernel(std::string_view name,
                              detail::Where where = detail::Where::current()) const;

  /// The `__device__` or `__constant__` variable called `name`, as a buffer of `T`. All execs in
  /// a context share it. Throws `CompileError` if there is none, `GraphError` if it is not made
  /// of `T`.
  template <class T>
  [[nodiscard]] DeviceBuffer<T> global(std::string_view name,
                                       detail::Where where = detail::Where::current()) const {
    return detail::Access::make<DeviceBuffer<T>>(find_global(name, detail::type_of<T>, where));
  }

 private:
  friend detail::Access;
  explicit Module(std::shared_ptr<detail::code::Module> module) : inside_(std::move(module)) {}
  [[nodiscard]] detail::Region find_global(std::string_view name, const detail::Type* element,
                                           detail::Where where) const;
  std::shared_ptr<detail::code::Module> inside_;
};

/// Compiles CUDA C++ with NVRTC, or takes the result from the disk cache. Needs no GPU. Throws
/// `CompileError`.
[[nodiscard]] Module compile(std::string_view source, const CompileOptions& options = {},
                             detail::Where where = detail::Where::current());

/// The same for a file, whose folder is searched for its headers.
[[nodiscard]] Module compile_file(const std::string& path, const CompileOptions& options = {},
                                  detail::Where where = detail::Where::current());

}  // namespace holdfast
