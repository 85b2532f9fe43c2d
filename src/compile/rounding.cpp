#include "compile/rounding.hpp"

#include <algorithm>

#include "code/bytes.hpp"
#include "code/cubin.hpp"
#include "code/elf.hpp"
#include "core/text.hpp"
#include "kernel/flow.hpp"
#include "kernel/module_writer.hpp"
#include "rewrite/parameters.hpp"
#include "rewrite/rounding.hpp"

namespace holdfast::detail::compile {
namespace {

using kernel::FunctionPointer;
using rewrite::Contraction;

/// The last GPU whose opcodes `Census` was checked on.
constexpr code::Architecture last_known_gpu = 121;

/// How much arithmetic machine code has: of floats, of doubles, of pairs of floats, and of floats
/// that a warp shares.
struct Census {
  using Counts = std::array<std::size_t, 4>;

  /// Since sm_70 an instruction has 16 bytes, and starts with nine bits that say which it is.
  explicit Census(std::string_view machine_code) {
    const auto count = [&](const std::array<int, 4>& opcodes) {
      Counts counts{};
      for (std::size_t at = 0; at < machine_code.size(); at += 16) {
        const auto* found =
            std::ranges::find(opcodes, code::field_at<std::uint16_t>(machine_code, at) & 0x1FF);
        if (found != opcodes.end()) ++counts.at(static_cast<std::size_t>(found - opcodes.begin()));
      }
      return counts;
    };
    multiplies = count({0x20, 0x28, 0x4A, 0x56});
    adds = count({0x21, 0x29, 0x4B, 0x54});
    fused = count({0x23, 0x2B, 0x49, 0x55});
  }
  bool operator==(const Census&) const = default;

  Counts multiplies{}, adds{}, fused{};
};

/// A kernel as it is written, and variants of it, assembled alike.
class Variants {
 public:
  Variants(const code::Kernel& kernel, code::Architecture gpu,
           std::span<const FunctionPointer> variants) {
    const ptx::Symbols& symbols = code::parsed(kernel, gpu).symbols;
    kernel::ModuleWriter writer;
    writer.add_as_written(*symbols.find(kernel.symbol)->function, symbols, "holdfast_plain");
    for (std::size_t i = 0; i < variants.size(); ++i) writer.add(*variants[i], name_of(i));
    cubin_ = kernel.code->assemble(std::move(writer).finish(), gpu);
    if (cubin_) elf_ = code::read_elf(*cubin_).value_or(code::Elf{});
  }

  /// Machine code; empty if they did not assemble.
  [[nodiscard]] std::string_view plain() const { return machine_code_of(elf_, "holdfast_plain"); }
  [[nodiscard]] std::string_view operator[](std::size_t i) const {
    return machine_code_of(elf_, name_of(i));
  }

 private:
  static std::string name_of(std::size_t i) { return core::cat("holdfast_guess_", i); }
  code::Cubin cubin_;
  code::Elf elf_;
};

FunctionPointer pin_as_written(const code::Kernel& kernel, code::Architecture gpu) {
  using enum Contraction;
  FunctionPointer plain = code::lifted_as_written(kernel, gpu);
  const code::Binary& binary = kernel.code->binary(gpu);
  if (binary.has_given_cubin ? !summary_of(kernel, gpu)->depends_on_assembler
                             : !rewrite::may_be_contracted(*plain))
    return plain;
  const auto can_count = [&](Contraction guess) {
    return gpu <= last_known_gpu && counts_tell(*plain, guess);
  };

  constexpr std::array guesses{none, lone, first, second};
  std::vector<FunctionPointer> stated;
  for (const Contraction guess : guesses) stated.push_back(rewrite::with_rounding(*plain, {guess}));
  const Variants usual(kernel, gpu, stated);
  if (usual.plain().empty()) return nullptr;
  // The bits to keep are those of the cubin that runs. If ours differs, only counts can tell.
  bool is_ours = true;
  if (binary.has_given_cubin) {
    const code::Elf cubin = code::read_elf(*binary.cubin).value_or(code::Elf{});
    const std::string_view given = machine_code_of(cubin, kernel.symbol);
    is_ours = given == usual.plain() || kernel.code->is_reproduced(kernel.symbol, gpu);
    if (!is_ours && (given.empty() || Census(given) != Census(usual.plain()))) return nullptr;
  }
  for (std::size_t i = 0; i < guesses.size(); ++i) {
    if (usual[i] == usual.plain() && (is_ours || can_count(guesses.at(i)))) return stated[i];
  }

  // Stating a rounding can change more than the rounding. It can move a sign, merge an instruction
  // with its twin, and make the assembler forget the range of a sum.
  const std::array others{rewrite::with_rounding(*plain, {lone, 1}),
                          rewrite::with_rounding(*plain, {first, 1}),
                          rewrite::with_rounding(*plain, {second, 1}),
                          rewrite::with_repeats_stated(*plain), rewrite::with_sums_stated(*plain)};
  const Variants unusual(kernel, gpu, others);
  if (unusual.plain().empty()) return nullptr;
  for (std::size_t i = 0; i < 3; ++i) {
    if (unusual[i] == unusual.plain() && (is_ours || can_count(guesses.at(i + 1))))
      return others.at(i);
  }
  const Census wanted(unusual[3]), with_sums(unusual[4]), with_none(usual[0]);
  if (wanted.fused != Census(usual.plain()).fused) return nullptr;
  for (std::size_t i = 0; i < guesses.size(); ++i) {
    if (can_count(guesses.at(i)) && Census(usual[i]) == wanted) return stated[i];
  }
  const bool has_none = can_count(none) && with_sums == with_none &&
                        with_none.fused == wanted.fused && with_none.adds == wanted.adds;
  return has_none ? stated[0] : nullptr;
}

}  // namespace

FunctionPointer pin_rounding(const code::Kernel& kernel, code::Architecture gpu) try {
  const FunctionPointer pinned = pin_as_written(kernel, gpu);
  return pinned ? rewrite::with_pointers_apart(pinned, kernel.fields) : nullptr;
} catch (const kernel::Unsupported&) {
  return nullptr;
}

}  // namespace holdfast::detail::compile
