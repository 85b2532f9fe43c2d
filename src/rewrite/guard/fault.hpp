// What a guarded kernel and the host tell each other, in words of 64 bits.
#pragma once

#include <cstddef>
#include <cstdint>

namespace holdfast::detail::rewrite {

/// A guarded kernel's last parameter.
struct Table {
  static constexpr std::size_t fault = 0;  // the address of the exec's one `Fault`
  static constexpr std::size_t node = 1;   // not 0
  static constexpr std::size_t start(std::size_t range) { return 2 + 2 * range; }
  static constexpr std::size_t bytes(std::size_t range) { return 3 + 2 * range; }
  static constexpr std::size_t words(std::size_t ranges) { return start(ranges); }
};

/// The first bad access of a launch: of the first kernel to have one, that of its lowest thread.
/// There is none while the first two words are 0.
struct Fault {
  static constexpr std::size_t node = 0;
  static constexpr std::size_t thread = 1;  // its number, inverted
  static constexpr std::size_t lock = 2;
  static constexpr std::size_t site = 3;  // from 1
  static constexpr std::size_t address = 4;
  static constexpr std::size_t shape = 5;   // %tid, %ctaid, %ntid and %nctaid
  static constexpr std::size_t calls = 17;  // of functions, that had a bad access
  static constexpr std::size_t table = 18;
};

/// What a `Fault` has for its address, if the site has arrays.
struct ArrayFault {
  static constexpr unsigned bytes_shift = 32, array_shift = 56;
  static constexpr std::size_t most_arrays = 256;

  explicit ArrayFault(std::uint64_t word)
      : offset(static_cast<std::int32_t>(word)),
        bytes((word >> bytes_shift) % (1U << (array_shift - bytes_shift))),
        array(word >> array_shift) {}

  std::int32_t offset;
  std::size_t bytes;  // of the array
  std::size_t array;  // the nearest of the site's
};

}  // namespace holdfast::detail::rewrite
