// A moved kernel reads `__constant__` memory with loads, for which it would wait in each part. This
// loads each word once, before all of them.
#pragma once

#include "rewrite/moving.hpp"

namespace holdfast::detail::rewrite {

class Constants {
 public:
  /// `parameters` are those of `slots`.
  Constants(Builder& out, std::span<const Slot> slots, std::span<const Operand> parameters)
      : out_(out), slots_(slots), parameters_(parameters) {}

  /// Adds, here, the loads that a part makes from fixed places inside such variables, unless
  /// `changes` says that some part writes that argument.
  void load(const KernelInfo& kernel, std::span<const std::size_t> slots,
            const std::function<bool(std::size_t)>& changes);
  /// Whether that load of a part has been made; if so, this gives it its values.
  bool stands_in(const Copier::Copy& copy, const analysis::ArgumentAccess& access,
                 std::span<const std::size_t> slots);

 private:
  Builder& out_;
  std::span<const Slot> slots_;
  std::span<const Operand> parameters_;
  std::map<std::pair<const Instruction*, std::size_t>, const std::vector<kernel::Value>*> loads_;
  /// By slot, offset, opcode and the registers' type.
  std::map<std::tuple<std::size_t, std::uint64_t, std::string, kernel::Type>,
           std::vector<kernel::Value>>
      words_;
};

}  // namespace holdfast::detail::rewrite
