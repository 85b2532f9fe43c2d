#include "rewrite/moving.hpp"

#include "core/text.hpp"

namespace holdfast::detail::rewrite {

Builder new_kernel(std::uint64_t block) {
  Builder out({.name = "kernel", .linkage = ".visible", .is_kernel = true});
  out.function().attributes.emplace_back(ptx::Directive{".maxntid", {core::cat(block, ", 1, 1")}});
  return out;
}

std::vector<Operand> add_slots(Builder& out, std::span<const Slot> slots) {
  std::vector<Operand> added;
  for (const Slot& slot : slots)
    added.push_back(
        out.add_parameter(core::cat("hf_slot", added.size()), slot.bytes, slot.alignment));
  return added;
}

Zeros zeros_from(Builder& out, kernel::Value zero) {
  const Zeros zeros{out.compute("cvt.u16.u32", {zero}), zero, out.variable(kernel::Type::b64)};
  out.add({"mov.b64", {{zeros[2].index}}, {zero, zero}, "r{ii}"});
  return zeros;
}

void hide_origin(Builder& out, kernel::Value result, kernel::Value value, const Zeros& zeros) {
  const std::size_t bytes = bytes_of(out.type_of(result));
  if (bytes >= 2 && bytes <= 8)
    out.set(result, core::cat("xor.b", 8 * bytes), {value, zeros.at(bytes / 4)});
}

}  // namespace holdfast::detail::rewrite
