// Feeds bytes to each parser that we wrote, and checks what must hold for any input. `./dev fuzz`
// drives this with libFuzzer; parsers_test.cpp drives it with seeded mutations.
#include <gsl/assert>

#include <cstdint>

#include "analysis/dependence.hpp"
#include "analysis/effects.hpp"
#include "analysis/influence.hpp"
#include "analysis/touches.hpp"
#include "analysis/waiting.hpp"
#include "analysis/witness.hpp"
#include "code/cubin.hpp"
#include "code/fatbin.hpp"
#include "code/program.hpp"
#include "compile/decode.hpp"
#include "compile/includes.hpp"
#include "compile/names.hpp"
#include "compile/toolchain/cache.hpp"
#include "core/text.hpp"
#include "kernel/lift.hpp"
#include "kernel/module_writer.hpp"
#include "ptx/lines.hpp"
#include "ptx/merge.hpp"
#include "ptx/tokens.hpp"
#include "rewrite/addresses.hpp"
#include "rewrite/fuse.hpp"
#include "rewrite/guard/guard.hpp"
#include "rewrite/inline.hpp"
#include "rewrite/late_wait.hpp"
#include "rewrite/parameters.hpp"
#include "rewrite/prologue.hpp"
#include "rewrite/reduction/split.hpp"
#include "rewrite/rounding.hpp"

namespace {

using namespace holdfast::detail;

std::vector<std::string_view> tokens_of(std::string_view text) {
  std::vector<std::string_view> tokens;
  for (ptx::Token token = ptx::take_token(text); token.kind != ptx::Token::Kind::end;
       token = ptx::take_token(text))
    tokens.push_back(token.text);
  return tokens;
}

/// What is emitted can be lifted again.
void check_emitting(const kernel::Function& function) {
  kernel::ModuleWriter writer;
  writer.add(function, "holdfast_emitted");
  const ptx::Module module = ptx::read(print(std::move(writer).finish()));
  const ptx::Symbols symbols(module);
  if (const ptx::Symbol* again = symbols.find("holdfast_emitted");
      again != nullptr && again->function != nullptr)
    Ensures(kernel::Lifter(symbols).lift(*again->function)->blocks.size() <=
            8 * (function.size() + function.blocks.size()) + 64);
}

/// Any kernel gets an answer within its budget, and each pass leaves a function that verifies.
void check_rewriting(const analysis::KernelInfo& info, const std::vector<bool>& are_buffers) {
  analysis::Launch launch{&info, {{2, 1, 1}, {4, 2, 1}}, {are_buffers.size(), {{}, "\7"}}};
  launch.arguments[0] = {256};
  const auto slice = slice_of(info, launch.arguments, {0});
  if (!slice) return;
  std::int64_t budget = 10'000;
  for (const auto& threads : footprint_of(*slice, launch, 0, budget).granules)
    Ensures(threads.last < 16);
  Ensures(budget > -10'000);
  launch.grid.blocks[0] = 999;
  for (const auto style :
       {analysis::Style::joined, analysis::Style::ends_of_loops, analysis::Style::exact}) {
    const analysis::Regions regions = regions_of(*slice, launch, style, budget = 10'000);
    analysis::Wide boxed = 0;
    bool is_known = style == analysis::Style::exact;
    for (const auto& [box, accesses, may_trap] : regions.all) {
      boxed += box.volume();
      for (const auto& access : accesses)
        is_known = is_known && problem_with(access, box, launch).empty();
    }
    const analysis::Placed placed{&regions, launch.grid};
    if (is_known) dependence(placed, placed, 4, 96, budget);
    Ensures(budget > -20'000 && boxed <= launch.grid.threads());
  }
  if (const auto late = rewrite::with_late_wait(info, are_buffers, true)) check_emitting(*late);
  const rewrite::FusionPlan::Part part{&info,
                                       launch.grid,
                                       std::vector<std::size_t>(are_buffers.size()),
                                       {are_buffers.size(), {true}}};
  check_emitting(rewrite::fused({{{{part, part}}}, 64, true, {{8, 8}}}));
  for (const rewrite::Half& half :
       kernel::unless_unsupported([&] { return rewrite::halves_of(info); })) {
    if (half.function) check_emitting(*half.function);
  }
}

/// Touches stay in their launch.
void check_checking(const kernel::FunctionPointer& function) {
  const std::size_t count = function->parameters.size();
  const analysis::KernelInfo info(function, std::vector(count, true));
  const analysis::Launch launch{&info, {{9, 1, 1}, {4, 2, 1}}, {count, {256}}};
  const auto slice = slice_of(info, launch.arguments, {.is_for_checking = true});
  if (!slice) return;
  std::int64_t budget = 10'000;
  for_each_touch(*slice, launch, budget, [&](const analysis::Touch& touch) {
    Ensures(touch.box.volume() > 0 && touch.box.volume() <= launch.grid.threads());
    stores_differ(launch, std::vector(count, analysis::buffer_start),
                  {touch.box.low, touch.box.high, touch.argument, 0, touch.bytes}, budget);
    can_reach_store(launch, {touch.box.low, touch.instruction, 0}, budget);
  });
}

/// Each word can be passed apart or has a reason why not.
void check_pointers(const kernel::FunctionPointer& lifted) {
  std::vector<rewrite::PointerField> fields;
  for (const rewrite::ParameterWord& word : rewrite::words_of(*lifted)) {
    Ensures(word.field.parameter < lifted->parameters.size());
    fields.push_back(word.field);
  }
  Ensures(rewrite::bytes_loaded_by(*lifted).size() == lifted->parameters.size());
  const kernel::FunctionPointer apart = rewrite::with_pointers_apart(lifted, fields);
  if (apart->problem.empty()) check_emitting(*apart);
}

void check_kernel(const kernel::FunctionPointer& lifted) {
  const std::size_t count = lifted->parameters.size();
  Ensures(analysis::memory_effects(*lifted, std::vector(count, true)).stores.size() == count);
  if (!lifted->problem.empty()) return;
  check_emitting(*lifted);
  check_pointers(lifted);
  const rewrite::Sites sites =
      rewrite::find_sites(*lifted, {{rewrite::Bounds::Right::write},
                                    std::vector(count, analysis::Passed::buffer),
                                    std::vector(count, std::vector<std::size_t>{0})});
  if (sites.problem.empty()) check_emitting(*with_guards(*lifted, sites, 64));
  const kernel::FunctionPointer inlined = rewrite::with_calls_inlined(
      rewrite::with_rounding(*lifted, {rewrite::Contraction::vanishing, 0, true}));
  Ensures(!rewrite::may_be_contracted(*inlined));
  check_checking(inlined);

  const kernel::FunctionPointer passed =
      rewrite::with_addresses_passed(inlined, {}, rewrite::variables_named_by(*inlined));
  if (passed->parameters.empty()) return;
  std::vector<bool> are_buffers(passed->parameters.size());
  are_buffers[0] = true;
  if (const analysis::KernelInfo info(passed, are_buffers); info.obstacle.empty())
    check_rewriting(info, are_buffers);
}

void check_ptx(std::string_view text) {
  const ptx::Module module = ptx::read(text);
  Ensures(tokens_of(ptx::print(module)) == tokens_of(text));
  if (opaque_parts(module).empty()) {
    const std::array twice{std::string(text), std::string(text)};
    Ensures(kernels_of(ptx::read(ptx::merged(twice))).empty() == kernels_of(module).empty());
  }
  const ptx::Symbols symbols(module);
  for (const ptx::Function* kernel : kernels_of(module)) {
    Ensures(places_of_accesses(*kernel, module).size() == kernel->body->size());
    Ensures(launch_rules_of(*kernel).block.value_or(std::array{1U, 1U, 1U})[0] > 0);
    check_kernel(kernel::Lifter(symbols).lift(*kernel));
  }

  // Whatever is rewritten is wholly known, waits first, and keeps no load that could pass the wait.
  const ptx::Module rewritten =
      with_prologue(module, analysis::summarise(module), rewrite::Prologue::wait);
  Ensures(opaque_parts(rewritten).empty());
  const ptx::Symbols own(rewritten);
  for (const ptx::Function* kernel : kernels_of(rewritten)) {
    Ensures(std::get<ptx::Instruction>(kernel->body->front()).opcode == "griddepcontrol.wait");
    const kernel::FunctionPointer lifted = kernel::Lifter(own).lift(*kernel);
    const analysis::Pointers pointers(
        *lifted, std::vector(lifted->parameters.size(), analysis::Passed::buffer));
    for_each_instruction(
        *lifted, [&](const kernel::Instruction& one) { Ensures(!could_pass_wait(one, pointers)); });
  }
}

void check_binaries(std::string_view bytes) {
  const auto is_inside = [&](std::string_view part) {
    return part.empty() || (part.begin() >= bytes.begin() && part.end() <= bytes.end());
  };
  if (const auto elf = code::read_elf(bytes)) {
    for (const auto& section : elf->sections)
      Ensures(is_inside(section.name) && is_inside(section.bytes));
    for (const auto& symbol : elf->symbols) Ensures(is_inside(symbol.name));
    Ensures(summarise(*elf).kernels.size() <= elf->symbols.size());
  }
  // As a program's data, with a wrapper that points at them and takes them for a list of parts.
  const auto start = reinterpret_cast<std::uintptr_t>(bytes.data());
  const std::array<std::uintptr_t, 3> wrapper{0x2466243B1, start, start};
  const code::LoadedObject object{
      {}, {{bytes, true}, {{reinterpret_cast<const char*>(&wrapper), sizeof wrapper}, true}}};
  for (const code::CompiledIn& found : object.fatbins())
    Ensures(is_inside(found.fatbin) && std::ranges::all_of(found.parts, is_inside));
  for (const auto& entry : code::read_fatbin(bytes).value_or(std::vector<code::FatbinEntry>())) {
    Ensures(is_inside(entry.stored));
    const code::Unpacked unpacked = unpack(entry);
    Ensures(unpacked.problem.empty() ? unpacked.bytes.size() == entry.size
                                     : unpacked.bytes.empty());
  }
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer looks for this name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);

  const compile::Decoded decoded = compile::decode(bytes);
  Ensures(decoded.text.empty() != decoded.problem.empty());
  Ensures(decoded.text.find_first_of(std::string_view("\r\0", 2)) == std::string::npos);

  for (const compile::Include& include : compile::scan_includes(bytes).found) {
    Ensures(bytes.substr(include.offset + 1, include.name.size()) == include.name);
    Ensures(include.offset + include.name.size() + 2 <= size);
  }

  check_ptx(bytes);
  check_binaries(bytes);

  Ensures(compile::probed_numbers(bytes).size() <= size / 3);
  // The demangler is the C++ library's, and a short name can make it work for minutes.
  const std::string name(bytes.substr(bytes.starts_with("_Z") ? 2 : 0));
  if (!name.starts_with("_Z")) {
    Ensures(compile::source_name(name).size() <= size);
    Ensures(compile::probed_spellings(name).size() <= size);
  }

  if (const auto fields = compile::decode_entry("key", bytes))
    Ensures(compile::encode_entry("key", *fields) == bytes);
  Ensures(compile::decode_entry(bytes, compile::encode_entry(bytes, {name})) ==
          compile::Fields{name});
  return 0;
}
