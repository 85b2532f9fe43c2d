#include "compile/rounding.hpp"

#include <algorithm>

#include "code/bytes.hpp"
#include "code/cubin.hpp"
#include "code/elf.hpp"
#include "compile/embedded.hpp"
#include "compile/toolchain/carried.hpp"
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

using enum Contraction;

/// The likeliest first. Stating a rounding can change more than the rounding: it can move a sign,
/// merge an instruction with its twin, and make the assembler forget the range of a sum.
constexpr rewrite::Guess guesses[] = {
    {none},         {vanishing},          {lone},    {first},    {second},   {vanishing_backwards},
    {vanishing, 1}, {vanishing, 0, true}, {lone, 1}, {first, 1}, {second, 1}};
constexpr std::size_t unpinned = std::size(guesses);
/// Where each batch of them ends.
constexpr std::array batches{std::size_t{2}, std::size_t{6}, unpinned};

struct NotAssembled {};

/// Assembles guesses beside the kernel as it is written, and compares their machine code.
class Guesser {
 public:
  Guesser(const code::Kernel& kernel, code::Architecture gpu)
      : kernel_(kernel), gpu_(gpu), written_(code::lifted_as_written(kernel, gpu)) {}

  /// Returns the number of the right one, or `unpinned`. Throws `NotAssembled`.
  std::size_t run() && {
    bool is_ours = true;
    for (std::size_t i = 0; const std::size_t end : batches) {
      std::vector<FunctionPointer> stated;
      for (const rewrite::Guess guess : std::span(guesses).subspan(i, end - i))
        stated.push_back(rewrite::with_rounding(*written_, guess));
      if (end == unpinned)
        stated.insert(stated.end(), {rewrite::with_repeats_stated(*written_),
                                     rewrite::with_sums_stated(*written_)});
      assemble(stated);
      // The bits to keep are those of the cubin that runs. If ours differs, only counts can tell.
      if (const code::Binary& binary = kernel_.code->binary(gpu_);
          i == 0 && binary.has_given_cubin) {
        const code::Elf cubin = code::read_elf(*binary.cubin).value_or(code::Elf{});
        const std::string_view given = machine_code_of(cubin, kernel_.symbol);
        is_ours = given == plain_ || kernel_.code->is_reproduced(kernel_.symbol, gpu_);
        if (!is_ours && (given.empty() || Census(given) != Census(plain_))) return unpinned;
      }
      for (; i < end; ++i) {
        if (variants_[i] == plain_ && (is_ours || can_count(i))) return i;
      }
    }
    return by_counting();
  }

 private:
  void assemble(std::span<const FunctionPointer> variants) {
    const auto name_of = [](std::size_t i) { return core::cat("holdfast_guess_", i); };
    const ptx::Symbols& symbols = code::parsed(kernel_, gpu_).symbols;
    kernel::ModuleWriter writer;
    writer.add_as_written(*symbols.find(kernel_.symbol)->function, symbols, "holdfast_plain");
    for (std::size_t i = 0; i < variants.size(); ++i) writer.add(*variants[i], name_of(i));
    const code::Cubin cubin = kernel_.code->assemble(std::move(writer).finish(), gpu_);
    if (!cubin) throw NotAssembled{};
    const code::Elf elf = code::read_elf(*cubin).value_or(code::Elf{});
    plain_ = machine_code_of(elf, "holdfast_plain");
    if (plain_.empty()) throw NotAssembled{};
    for (std::size_t i = 0; i < variants.size(); ++i)
      variants_.emplace_back(machine_code_of(elf, name_of(i)));
  }

  [[nodiscard]] bool can_count(std::size_t guess) const {
    return gpu_ <= last_known_gpu && counts_tell(*written_, guesses[guess].contraction);
  }

  [[nodiscard]] std::size_t by_counting() const {
    const Census wanted(variants_[unpinned]), with_sums(variants_[unpinned + 1]),
        with_none(variants_[0]);
    if (wanted.fused != Census(plain_).fused) return unpinned;
    for (std::size_t i = 0; i < batches[1]; ++i) {
      if (can_count(i) && Census(variants_[i]) == wanted) return i;
    }
    const bool has_none = can_count(0) && with_sums == with_none &&
                          with_none.fused == wanted.fused && with_none.adds == wanted.adds;
    return has_none ? 0 : unpinned;
  }

  const code::Kernel& kernel_;
  code::Architecture gpu_;
  FunctionPointer written_;
  // Machine code.
  std::string plain_;
  std::vector<std::string> variants_;  // of the guesses, and then of the two steps towards `none`
};

std::string key_of(const code::Code& code, code::Architecture gpu) {
  const code::Binary& binary = code.binary(gpu);
  return *code.derived(core::cat("rounding ", gpu), [&] {
    std::string all = core::cat("rounding ", analysis_digest(), ' ', gpu, ' ', binary.target);
    for (const std::string& flag : binary.assembler_flags) extend_key(all, flag);
    extend_key(all, long_digest(binary.ptx));
    extend_key(all, binary.has_given_cubin ? long_digest(*binary.cubin) : "");
    return std::make_shared<const std::string>(std::move(all));
  });
}

/// A warm start then assembles nothing to find it.
std::size_t remembered_guess(const code::Kernel& kernel, code::Architecture gpu) try {
  std::string key = key_of(*kernel.code, gpu);
  extend_key(key, kernel.symbol);
  const std::optional<Fields> known = recall(key);
  for (std::size_t i = 0; known && i <= unpinned; ++i) {
    if (known == Fields{std::to_string(i)}) return i;
  }
  const std::size_t found = Guesser(kernel, gpu).run();
  remember(key, {std::to_string(found)});
  return found;
} catch (const NotAssembled&) {
  return unpinned;
}

FunctionPointer pin_as_written(const code::Kernel& kernel, code::Architecture gpu) {
  FunctionPointer plain = code::lifted_as_written(kernel, gpu);
  if (kernel.code->binary(gpu).has_given_cubin ? !summary_of(kernel, gpu)->depends_on_assembler
                                               : !rewrite::may_be_contracted(*plain))
    return plain;
  const std::size_t guess = remembered_guess(kernel, gpu);
  return guess != unpinned ? rewrite::with_rounding(*plain, guesses[guess]) : nullptr;
}

}  // namespace

FunctionPointer pin_rounding(const code::Kernel& kernel, code::Architecture gpu) try {
  const FunctionPointer pinned = pin_as_written(kernel, gpu);
  return pinned ? rewrite::with_pointers_apart(pinned, kernel.fields) : nullptr;
} catch (const kernel::Unsupported&) {
  return nullptr;
}

std::string origin_of_pinned(const code::Kernel& kernel, code::Architecture gpu) {
  std::string key = key_of(*kernel.code, gpu);
  extend_key(key, kernel.key());
  return key;
}

}  // namespace holdfast::detail::compile
