// Feeds bytes to each parser that we wrote, and checks what must hold for any input. `./dev fuzz`
// drives this with libFuzzer; parsers_test.cpp drives it with seeded mutations.
#include <gsl/assert>

#include <cstdint>

#include "code/cubin.hpp"
#include "code/fatbin.hpp"
#include "compile/cache.hpp"
#include "compile/decode.hpp"
#include "compile/includes.hpp"
#include "compile/names.hpp"
#include "core/text.hpp"
#include "ptx/effects.hpp"
#include "ptx/footprint.hpp"
#include "ptx/guard.hpp"
#include "ptx/influence.hpp"
#include "ptx/inline.hpp"
#include "ptx/late_wait.hpp"
#include "ptx/launch_rules.hpp"
#include "ptx/lines.hpp"
#include "ptx/overlap.hpp"
#include "ptx/regions.hpp"
#include "ptx/rounding.hpp"
#include "ptx/tokens.hpp"
#include "ptx/touches.hpp"
#include "ptx/witness.hpp"

namespace {

namespace ptx = holdfast::detail::ptx;

std::vector<std::string_view> tokens_of(std::string_view text) {
  std::vector<std::string_view> tokens;
  for (ptx::Token token = ptx::take_token(text); token.kind != ptx::Token::Kind::end;
       token = ptx::take_token(text))
    tokens.push_back(token.text);
  return tokens;
}

/// Any kernel gets an answer within its budget.
void check_analysis(const ptx::Module& module) {
  const ptx::Symbols symbols(module);
  for (const ptx::Function* kernel : kernels_of(module)) {
    const ptx::Listing listing = list(*kernel, symbols);
    if (!listing.problem.empty()) continue;
    std::vector<ptx::Argument> arguments(parameters_of(*kernel).size(), {{}, "\7"});
    std::vector<bool> are_buffers(arguments.size());
    if (arguments.empty()) continue;
    arguments[0] = {256};
    are_buffers[0] = true;
    const ptx::Origins origins = trace_origins(listing, are_buffers);
    const auto part =
        origins.problem.empty() ? slice(listing, origins, arguments, 0) : std::nullopt;
    if (!part) continue;
    std::int64_t budget = 10'000;
    const ptx::Footprint footprint =
        footprint_of(*part, {{2, 1, 1}, {4, 2, 1}}, arguments, 0, budget);
    Ensures(budget > -10'000);
    for (const auto& threads : footprint.granules) Ensures(threads.last < 16);
    budget = 10'000;
    ptx::Wide boxed = 0;
    const ptx::Regions regions = regions_of(*part, {{999, 1, 1}, {4, 2, 1}}, arguments, budget);
    for (const auto& region : regions.all) boxed += region.box.volume();
    Ensures(budget > -10'000 && boxed <= ptx::Wide{999} * 8);
    if (const auto late = with_late_wait(listing, origins, are_buffers, true))
      Ensures(std::get<ptx::Instruction>(late->body->end()[-2]).opcode == "griddepcontrol.wait");
    Ensures(with_rounding(listing, ptx::Contraction::first).body->size() >= kernel->body->size());
  }
}

/// Touches stay in their launch, and guards keep every access.
void check_checking(const ptx::Module& module) {
  const ptx::Symbols symbols(module);
  for (const ptx::Function* kernel : kernels_of(module)) {
    const std::size_t count = parameters_of(*kernel).size();
    Ensures(places_of_accesses(*kernel, module).size() == kernel->body->size());
    const auto reached = symbols.reached_from(*kernel);
    const ptx::Sites sites = find_sites(reached, symbols,
                                        {{ptx::Bounds::Right::write},
                                         std::vector(count, ptx::Passed::buffer),
                                         std::vector(count, std::vector<std::size_t>{0})});
    if (sites.problem.empty()) Ensures(!with_guards(module, reached, sites, 64).items.empty());

    Ensures(memory_effects(*kernel, symbols, std::vector(count, true)).stores.size() == count);
    Ensures(launch_rules_of(*kernel).block.value_or(std::array{1U, 1U, 1U})[0] > 0);
    const ptx::Inlined inlined = inline_calls(*kernel, symbols);
    Ensures(inlined.sources.size() == inlined.kernel.body->size());

    const ptx::Listing listing = list(inlined.kernel, symbols, ptx::Purpose::checking);
    if (!listing.problem.empty()) continue;
    const std::vector<ptx::Argument> arguments(count, {256});
    const ptx::Origins origins = trace_origins(listing, std::vector(count, true));
    const auto part =
        origins.registers.empty() ? std::nullopt : slice(listing, origins, arguments, std::nullopt);
    if (!part) continue;
    const ptx::Grid grid{{9, 1, 1}, {4, 2, 1}};
    std::int64_t budget = 10'000;
    for_each_touch(*part, grid, arguments, budget, [&](const ptx::Touch& touch) {
      Ensures(touch.box.volume() > 0 && touch.box.volume() <= grid.threads());
      stores_differ(listing, origins, grid, arguments, std::vector(count, ptx::buffer_start),
                    {touch.box.low, touch.box.high, touch.argument, 0, touch.bytes}, budget);
      can_reach_store(listing, origins, grid, arguments, {touch.box.low, touch.statement, 0},
                      budget);
    });
  }
}

void check_ptx(std::string_view text) {
  const ptx::Module module = ptx::read(text);
  Ensures(tokens_of(ptx::print(module)) == tokens_of(text));

  check_analysis(module);
  check_checking(module);

  // Whatever is rewritten is wholly known, waits first, and keeps no load that could pass the wait.
  const ptx::Module rewritten = with_prologue(module, summarise(module), ptx::Prologue::wait);
  Ensures(opaque_parts(rewritten).empty());
  for (const ptx::Item& item : rewritten.items) {
    const auto* function = std::get_if<ptx::Function>(&item);
    if (function == nullptr || !function->body) continue;
    Ensures(!function->is_kernel ||
            std::get<ptx::Instruction>(function->body->front()).opcode == "griddepcontrol.wait");
    for (const ptx::Statement& statement : *function->body) {
      const auto* instruction = std::get_if<ptx::Instruction>(&statement);
      Ensures(instruction == nullptr || instruction->root() != "ld" || !instruction->has(".nc"));
    }
  }
}

void check_binaries(std::string_view bytes) {
  namespace code = holdfast::detail::code;
  const auto is_inside = [&](std::string_view part) {
    return part.empty() || (part.begin() >= bytes.begin() && part.end() <= bytes.end());
  };
  if (const auto elf = code::read_elf(bytes)) {
    for (const auto& section : elf->sections)
      Ensures(is_inside(section.name) && is_inside(section.bytes));
    for (const auto& symbol : elf->symbols) Ensures(is_inside(symbol.name));
    Ensures(summarise(*elf).kernels.size() <= elf->symbols.size());
  }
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
  namespace compile = holdfast::detail::compile;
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
