// The untyped insides of buffers, params and nodes.
#pragma once

#include <holdfast/detail/type.hpp>

#include <cstdint>
#include <memory>
#include <source_location>
#include <string_view>
#include <utility>

namespace holdfast::detail {

/// The user's line. Unlike a `std::source_location`, one can be made at run time.
class Where {
 public:
  constexpr Where() = default;
  constexpr Where(const char* file, unsigned line) : file_(file), line_(line) {}
  constexpr Where(std::source_location call) : Where(call.file_name(), call.line()) {}

  static constexpr Where current(const char* file = __builtin_FILE(),
                                 unsigned line = __builtin_LINE()) {
    return {file, line};
  }

  [[nodiscard]] constexpr const char* file_name() const { return file_; }
  [[nodiscard]] constexpr unsigned line() const { return line_; }

 private:
  const char* file_ = "";
  unsigned line_ = 0;
};

/// The builder, the memory or the module variable that a handle refers to.
struct Origin;

struct Handle {
  std::shared_ptr<Origin> origin;
  std::uint32_t index = 0;
  std::uint32_t serial = 0;  // tells an entry from one that was rolled back at the same index
};

enum class Space : unsigned char { device, host };

struct Windowing;

/// A run of elements in a buffer or in memory.
struct Region {
  Handle handle;
  std::size_t offset = 0;  // in bytes
  std::size_t count = 0;   // of a window, the most
  const Type* element = nullptr;
  Space space = Space::device;
  bool read_only = false;
  bool is_cast = false;
  bool is_mapped = false;
  std::shared_ptr<const Windowing> window{};
};

struct Mapped {
  Region region;
};
struct ElementIndex {};

struct ParamHandle {
  Handle handle;
};

/// A first argument that notes the caller's line, where a parameter pack leaves no room for a
/// default argument.
template <class T>
struct Located {
  Located(const T& argument, Where call = Where::current()) : value(argument), where(call) {}
  const T& value;
  Where where;
};

/// The one friend of the public classes, so that their insides stay out of the interface.
struct Internals {
  template <class T, class... Inside>
  static T make(Inside&&... inside) {
    return T(std::forward<Inside>(inside)...);
  }
  template <class T>
  static const auto& inside(const T& object) {
    return object.inside_;
  }
  struct Erased;  // for bindings to other languages
};

Region slice(const Region& region, std::size_t offset, std::size_t count, Where where);
Region cast(const Region& region, const Type* element, Where where);
void name_buffer(const Region& region, std::string_view name, Where where);
void name_param(const Handle& param, std::string_view name, Where where);

}  // namespace holdfast::detail
