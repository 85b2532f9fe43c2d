// Which argument each of a kernel's accesses goes to, whatever the launch.
#pragma once

#include "ptx/listing.hpp"

namespace holdfast::detail::ptx {

struct Origin {
  enum class Kind : std::uint8_t { unset, number, on_chip, parameter, buffer, mixed };
  Kind kind = Kind::unset;
  std::size_t argument = 0;  // whose own address it is, or which buffer it points into
  bool operator==(const Origin&) const = default;
};

struct Origins {
  /// Why some access cannot be traced to one buffer, or empty. The rest still holds of the others,
  /// unless there are no `registers`.
  std::string problem{};
  std::vector<Origin> registers{};
  std::vector<bool> reads{};  // for each argument
  std::vector<bool> writes{};

  [[nodiscard]] Origin of(const Input& input) const {
    return input.from == Input::constant ? Origin{Origin::Kind::number} : registers[input.from];
  }
  /// The argument that an operation accesses, if it does.
  [[nodiscard]] std::optional<std::size_t> argument_of(const Operation& operation) const;
};

/// `are_buffers` has an entry for each parameter.
Origins trace_origins(const Listing& listing, const std::vector<bool>& are_buffers);

}  // namespace holdfast::detail::ptx
