#include "compile/weld.hpp"

#include <algorithm>

#include "code/bytes.hpp"
#include "code/elf.hpp"
#include "compile/assemble.hpp"
#include "compile/code.hpp"
#include "ptx/rounding.hpp"

namespace holdfast::detail::compile {

namespace {

/// How many multiplies, adds and fused operations there are, of floats and of doubles. From sm_70
/// to sm_90 an instruction has 16 bytes, and starts with nine bits that say which it is.
std::array<std::size_t, 6> count_arithmetic(std::string_view machine_code) {
  constexpr std::array opcodes{0x20, 0x21, 0x23, 0x28, 0x29, 0x2B};
  std::array<std::size_t, 6> counts{};
  for (std::size_t at = 0; at < machine_code.size(); at += 16) {
    const auto* found =
        std::ranges::find(opcodes, code::field_at<std::uint16_t>(machine_code, at) & 0x1FF);
    if (found != opcodes.end()) ++counts.at(static_cast<std::size_t>(found - opcodes.begin()));
  }
  return counts;
}

}  // namespace

std::optional<ptx::Function> pin_rounding(const ptx::Listing& listing, const code::Code& code,
                                          Architecture gpu) {
  using enum ptx::Contraction;
  if (!may_be_contracted(listing)) return with_rounding(listing, none);
  ptx::Module trial;
  for (const ptx::Declaration* variable : listing.variables) trial.items.emplace_back(*variable);
  std::vector kernels{*listing.kernel};
  for (const auto guess : {none, lone, first, second})
    kernels.push_back(with_rounding(listing, guess));
  for (std::size_t i = 0; i < kernels.size(); ++i)
    std::get<ptx::Function>(trial.items.emplace_back(kernels[i])).name =
        core::cat("holdfast_trial_", i);

  const code::Cubin cubin = code.assemble(trial, gpu);
  const code::Elf elf = cubin ? code::read_elf(*cubin).value_or(code::Elf{}) : code::Elf{};
  const auto machine_code = [&](std::size_t i) {
    const auto found = std::ranges::find(elf.sections, core::cat(".text.holdfast_trial_", i),
                                         &code::Elf::Section::name);
    return found != elf.sections.end() ? found->bytes : std::string_view();
  };
  for (std::size_t i = 1; i < kernels.size() && !machine_code(0).empty(); ++i) {
    if (machine_code(i) == machine_code(0)) return std::move(kernels[i]);
  }
  // Stating a contraction can change no more than the order and the registers.
  if (gpu > 90 || machine_code(0).empty() || !counts_tell_contractions(listing))
    return std::nullopt;
  for (const std::size_t i : {1U, 2U}) {
    if (count_arithmetic(machine_code(i)) == count_arithmetic(machine_code(0)))
      return std::move(kernels[i]);
  }
  return std::nullopt;
}

std::shared_ptr<const code::Code> assemble_module(std::string text, Architecture gpu) {
  const auto source = std::make_shared<const Source>(Source{.name = "fused kernels"});
  const Target target = target_for(gpu);
  Output output = assemble(ptx::read(text), *source, target, {});
  if (!output.succeeded) return nullptr;
  output.ptx = std::move(text);
  return make_code(source, gpu, binary_from(std::move(output), *source, target), {},
                   std::make_shared<Answers>());
}

code::KernelPointer assemble_kernel(std::string text, std::string name, Architecture gpu) {
  auto code = assemble_module(std::move(text), gpu);
  return code ? code::own_kernel(std::move(code), std::move(name)) : nullptr;
}

}  // namespace holdfast::detail::compile
