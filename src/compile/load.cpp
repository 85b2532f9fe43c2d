#include "compile/load.hpp"

#include <algorithm>
#include <ranges>

#include "code/bytes.hpp"
#include "code/cubin.hpp"
#include "code/fatbin.hpp"
#include "compile/assemble.hpp"
#include "compile/decode.hpp"
#include "compile/link.hpp"
#include "compile/toolchain/toolkit.hpp"
#include "core/error.hpp"
#include "core/limits.hpp"
#include "ptx/tokens.hpp"

namespace holdfast::detail::compile {
namespace {

[[noreturn]] void refuse_load(const Source& source, const auto&... why) {
  core::fail<CompileError>(source.where, "cannot load ", source.name, ": ", why...);
}

const ptx::Directive* directive_in(const ptx::Module& module, std::string_view name) {
  for (const ptx::Item& item : module.items) {
    const auto* directive = std::get_if<ptx::Directive>(&item);
    if (directive != nullptr && directive->name == name) return directive;
  }
  return nullptr;
}

/// The assembler's line numbers are those of a text that the user never sees, so quote the lines.
std::string with_statements(std::string log, std::string_view assembled) {
  constexpr std::string_view mark = "ptxas application ptx input, line ";
  for (auto at = log.find(mark); at != std::string::npos; at = log.find(mark, at + 1)) {
    auto lines =
        std::views::split(assembled, '\n') |
        std::views::drop(std::max(1L, std::strtol(&log[at + mark.size()], nullptr, 10)) - 1);
    const std::string line =
        lines.empty() ? "" : std::string((*lines.begin()).begin(), (*lines.begin()).end());
    log.replace(
        at, log.find(';', at) - at,
        "in " + core::in_quotes(line.substr(std::min(line.find_first_not_of("\t "), line.size()))));
  }
  return log;
}

code::Elf read_cubin(std::string_view bytes, const Source& source) {
  if (bytes.size() >= sizeof(Elf64_Ehdr) &&
      code::field_at<Elf64_Ehdr>(bytes, 0).e_machine != EM_CUDA)
    refuse_load(
        source,
        "it is a program, library or object file for the host; make a fatbin with nvcc -fatbin");
  std::optional<code::Elf> cubin = code::read_elf(bytes);
  if (!cubin) refuse_load(source, "it is a cubin that is cut short or damaged");
  return std::move(*cubin);
}

std::string ptx_text(std::string_view bytes, const Source& source) {
  if (bytes.starts_with("!<arch>")) refuse_load(source, "it is a static library");
  Decoded decoded = decode(bytes);
  std::string_view rest = decoded.text;
  const ptx::Token first = ptx::take_token(rest);
  if (first.text == ".version") return std::move(decoded.text);
  if (decoded.text.find("__global__") != std::string::npos)
    refuse_load(source, "it is CUDA source, which compile and compile_file take");
  if (decoded.problem.empty() && first.kind == ptx::Token::Kind::end)
    refuse_load(source, "it has no code; is it cut short?");
  refuse_load(source, "it is not PTX, a cubin or a fatbin",
              decoded.problem.empty() ? ", but some other text" : ": " + decoded.problem);
}

std::vector<Target> targets_of(std::span<const code::FatbinEntry> entries) {
  std::vector<Target> targets;
  for (const code::FatbinEntry& entry : entries)
    targets.push_back({entry.architecture, entry.suffix, entry.is_ptx});
  return targets;
}

/// Why our assembler would not treat this PTX as its own did, or empty.
std::string obstacle_in(const ptx::Module& module, const Target& stated, const Target& target) {
  if (target.is_ptx) return "this GPU is newer than NVRTC";
  if (const auto& words = directive_in(module, ".target")->arguments.names; words.size() > 1)
    return "its PTX is marked " + words[1];
  // Before sm_70 a warp ran in step, which only the driver's assembler would keep.
  return stated.number < 70 ? core::cat("its PTX is for sm_", stated.number) : "";
}

/// Keeps only the machine code of the kernels that are not `alike`.
void forget_ptx_of_others(code::Binary& binary, const code::Elf& cubin,
                          const std::set<std::string>& alike) {
  analysis::Summary given = summarise(cubin);
  for (auto& [symbol, kernel] : given.kernels) {
    if (alike.contains(symbol)) continue;
    binary.without_ptx.insert(symbol);
    binary.summary.kernels[symbol] = std::move(kernel);
  }
  std::erase_if(binary.summary.kernels,
                [&](const auto& one) { return !given.kernels.contains(one.first); });
  if (binary.without_ptx.empty()) return;
  for (auto& [symbol, variable] : given.variables) {
    analysis::VariableSummary& known = binary.summary.variables[symbol];
    variable.holds_functions = variable.holds_functions || known.holds_functions;
    known = variable;
  }
  binary.summary.used_variables.merge(given.used_variables);
}

code::Binary binary_from_fatbin(std::string_view bytes, const Source& source, Architecture gpu) {
  const auto entries = code::read_fatbin(bytes);
  if (!entries) refuse_load(source, "it is a fatbin that is cut short or damaged");
  if (entries->empty()) refuse_load(source, "it is a fatbin with no cubin and no PTX");
  const code::FatbinEntry* const best = best_entry(*entries, gpu);
  const code::FatbinEntry& entry = best != nullptr ? *best : entries->front();
  code::Unpacked unpacked = unpack(entry);
  if (!unpacked.problem.empty()) refuse_load(source, unpacked.problem);
  code::Binary binary =
      entry.is_ptx ? binary_from_ptx(ptx_text(unpacked.bytes, source), entry.options, source, gpu)
                   : binary_from_cubin(std::move(unpacked.bytes), source, gpu);
  // What is left to the driver's assembler must reach it with its options.
  if (binary.cubin && *binary.cubin == binary.ptx)
    binary.cubin = std::make_shared<const std::string>(bytes);
  if (best == nullptr)
    return for_other_gpus(std::move(binary.summary), source, targets_of(*entries), gpu);
  const code::FatbinEntry* const beside = ptx_like(entry, *entries);
  if (entry.is_ptx || beside == nullptr || binary.object) return binary;
  try {
    return binary_from_both(*binary.cubin, entry.suffix, ptx_text(unpack(*beside).bytes, source),
                            beside->options, source, gpu);
  } catch (const CompileError&) {
    return binary;  // the driver would not look at that PTX either
  }
}

code::Binary binary_from_bytes(std::string_view bytes, const Source& source, Architecture gpu) {
  if (bytes.empty()) refuse_load(source, "it is empty");
  if (code::is_fatbin(bytes)) return binary_from_fatbin(bytes, source, gpu);
  if (bytes.starts_with(ELFMAG)) return binary_from_cubin(std::string(bytes), source, gpu);
  return binary_from_ptx(ptx_text(bytes, source), "", source, gpu);
}

}  // namespace

Target target_of(const ptx::Module& module, const Source& source) {
  const ptx::Directive* directive = directive_in(module, ".target");
  if (directive == nullptr || directive->arguments.names.empty())
    refuse_load(source, "it is PTX with no .target; is it cut short?");
  Target target = parse_target(directive->arguments.names[0], source.where);
  target.is_ptx = true;
  return target;
}

code::Binary binary_from_cubin(std::string bytes, const Source& source, Architecture gpu) {
  code::Binary binary{.cubin = std::make_shared<const std::string>(std::move(bytes))};
  const code::Elf cubin = read_cubin(*binary.cubin, source);
  const Target target{architecture_of(cubin)};
  binary.summary = summarise(cubin);
  if (!target.runs_on(gpu))
    return for_other_gpus(std::move(binary.summary), source, {&target, 1}, gpu);
  if (cubin.header.e_type != ET_REL) return binary;
  binary.object = binary.cubin;
  link_alone(binary, source.name, target, source.where);
  return binary;
}

std::optional<std::size_t> best_for(std::span<const Target> targets, Architecture gpu) {
  const auto best = std::ranges::max_element(targets, {}, [&](const Target& target) {
    return std::tuple{target.runs_on(gpu), !target.is_ptx, target.number, !target.suffix.empty()};
  });
  if (best == targets.end() || !best->runs_on(gpu)) return std::nullopt;
  return best - targets.begin();
}

const code::FatbinEntry* best_entry(std::span<const code::FatbinEntry> entries, Architecture gpu) {
  const std::optional<std::size_t> best = best_for(targets_of(entries), gpu);
  return best ? &entries[*best] : nullptr;
}

const code::FatbinEntry* ptx_like(const code::FatbinEntry& entry,
                                  std::span<const code::FatbinEntry> entries) {
  const auto likeness = [&](const code::FatbinEntry& one) {
    const bool serves = one.is_ptx && one.architecture <= entry.architecture &&
                        (one.suffix.empty() ||
                         (one.suffix == entry.suffix && one.architecture == entry.architecture));
    return std::tuple(serves, one.architecture, one.suffix == entry.suffix);
  };
  const auto best = std::ranges::max_element(entries, {}, likeness);
  return best != entries.end() && std::get<0>(likeness(*best)) ? &*best : nullptr;
}

code::Binary for_other_gpus(analysis::Summary summary, const Source& source,
                            std::span<const Target> targets, Architecture gpu) {
  const auto name = [](const Target& target) {
    return core::cat(target.is_ptx ? "PTX for sm_" : "sm_", target.number, target.suffix);
  };
  return {.summary = std::move(summary),
          .refusal = std::make_exception_ptr(GraphError(core::cat(
              core::place(source.where), ": ", source.name, " cannot run on this GPU, which is sm_",
              gpu, "; it has ", core::join(targets, ", ", name))))};
}

code::Binary binary_from_ptx(std::string text, std::string_view options, const Source& source,
                             Architecture gpu) {
  const ptx::Module module = ptx::read(text);
  const Target stated = target_of(module, source);
  const auto* last = std::get_if<ptx::Opaque>(&module.items.back());
  if (last != nullptr &&
      (std::ranges::count(last->source, '{') > std::ranges::count(last->source, '}') ||
       last->source.find_last_of(";}") + 1 != last->source.size()))
    refuse_load(source, "it is PTX that is cut short");
  code::Binary binary{
      .ptx = std::move(text), .summary = analysis::summarise(module), .is_linkable = true};
  if (std::ranges::all_of(module.items, [](const ptx::Item& item) {
        return std::holds_alternative<ptx::Directive>(item);
      }))
    refuse_load(source, "it is PTX that defines nothing; is it cut short?");
  if (!stated.runs_on(gpu))
    return for_other_gpus(std::move(binary.summary), source, {&stated, 1}, gpu);
  const Target target = target_for(gpu, stated.suffix, toolkit().architectures);
  binary.target = target.name();
  AssemblerFlags flags = assembler_flags(options);
  binary.assembler_flags = std::move(flags.given);
  if (!binary.summary.undefined.empty()) {
    link_alone(binary, source.name, target, source.where);
    return binary;
  }

  binary.obstacle = obstacle_in(module, stated, target);
  if (binary.obstacle.empty()) {
    Output output = assemble(module, source, target, binary.assembler_flags);
    if (output.succeeded) {
      binary.cubin = std::make_shared<const std::string>(std::move(output.cubin));
      binary.obstacle = std::move(flags.obstacle);
      return binary;
    }
    // Our assembler knows only the newest rules, and those have dropped some instructions.
    if (!assembles_as_written(binary, target, source.where))
      refuse_load(
          source, "it does not assemble for ", target.name(), ":\n",
          with_statements(output.log,
                          assemble(module, source, {target.number, target.suffix, true}, {}).ptx));
    binary.obstacle = "its PTX assembles only by the rules of its own .version";
  }
  binary.cubin = std::make_shared<const std::string>(binary.ptx);
  return binary;
}

code::Binary binary_from_both(std::string cubin, std::string_view suffix, std::string ptx,
                              std::string_view options, const Source& source, Architecture gpu) {
  const ptx::Module module = ptx::read(ptx);
  const Target stated = target_of(module, source);
  const Target target = target_for(gpu, stated.suffix, toolkit().architectures);
  AssemblerFlags flags = assembler_flags(options);
  code::Binary binary{.cubin = std::make_shared<const std::string>(std::move(cubin)),
                      .ptx = std::move(ptx),
                      .summary = analysis::summarise(module),
                      .obstacle = obstacle_in(module, stated, target),
                      .target = target.name(),
                      .assembler_flags = std::move(flags.given),
                      .has_given_cubin = true};
  if (binary.obstacle.empty()) binary.obstacle = std::move(flags.obstacle);
  const code::Elf given = read_cubin(*binary.cubin, source);
  std::set<std::string> alike;
  if (ptx_architecture_of(given) == stated.number && suffix == stated.suffix) {
    for (const auto& [symbol, kernel] : binary.summary.kernels) alike.insert(symbol);
  } else {  // `__CUDA_ARCH__` may have chosen other code
    alike = code::alike_in(*binary.cubin,
                           assemble(module, source, target, binary.assembler_flags).cubin);
  }
  forget_ptx_of_others(binary, given, alike);
  return binary;
}

code::Unit load_unit(std::string_view bytes, const std::string& name, Architecture gpu,
                     Where where) {
  const auto source = std::make_shared<const Source>(Source{.name = name, .where = where});
  if (bytes.size() > core::limits::source_bytes)
    refuse_load(*source, "it is larger than the limit of ",
                core::byte_size(core::limits::source_bytes));
  const auto binary = [source, kept = std::make_shared<const std::string>(bytes)](
                          Architecture one) { return binary_from_bytes(*kept, *source, one); };
  const auto answers = std::make_shared<Answers>();
  return make_unit(*source, {make_code(source, gpu, binary(gpu), binary, answers), {}}, answers);
}

}  // namespace holdfast::detail::compile
