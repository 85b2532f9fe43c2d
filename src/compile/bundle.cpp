#include "compile/bundle.hpp"

#include <filesystem>

#include "compile/assemble.hpp"
#include "compile/link.hpp"
#include "compile/load.hpp"
#include "compile/toolchain/cache.hpp"
#include "core/error.hpp"
#include "core/parallel.hpp"

namespace holdfast::detail::compile {
namespace {

// A bundle is a list of units. Each is a list of a name, a log, the assembler's options, questions
// with their answers, and for each GPU its name, PTX and cubin. Lists are encoded as the cache's
// entries are.
constexpr std::string_view bundle_format = "Holdfast bundle 2";

std::string pack_list(const Fields& fields) { return encode_entry(bundle_format, fields); }

Fields unpack_list(std::string_view bytes, Where where) {
  std::optional<Fields> fields = decode_entry(bundle_format, bytes);
  if (!fields)
    core::fail<CompileError>(
        where, "these kernels were embedded by another version of Holdfast; build them again");
  return std::move(*fields);
}

struct Part {
  SourcePointer source{};
  std::shared_ptr<Answers> answers{};
  std::vector<std::string> templates{};
  std::vector<Output> outputs{};  // for each architecture
};

std::string pack_part(const Part& part, std::span<const Target> targets, Where where) {
  // Going through all the motions of a run leaves the answers that a run will need.
  const Source& source = *part.source;
  const auto code = make_code(part.source, targets[0].number,
                              binary_from(part.outputs[0], source, targets[0]), {}, part.answers);
  const code::Unit unit = make_unit(source, {code, {}}, part.answers);
  ask_about_all(unit, *part.answers, where);
  for (const std::string& name : part.templates) unit.kernels(name, where);

  Fields answers;
  for (const auto& [question, answer] : part.answers->known())
    answers.insert(answers.end(), {question, answer});
  Fields fields{source.name, part.outputs[0].log, part.outputs[0].assembler_options,
                pack_list(answers)};
  for (std::size_t i = 0; i < targets.size(); ++i)
    fields.insert(fields.end(), {targets[i].name(), part.outputs[i].ptx, part.outputs[i].cubin});
  return pack_list(fields);
}

code::Binary bundled_binary(const Fields& fields, const Source& source, Architecture gpu) {
  constexpr std::size_t first = 4;
  std::vector<Target> targets;  // each as machine code, then as PTX
  for (std::size_t i = first; i < fields.size(); i += 3) {
    const Target target = parse_target(fields[i], source.where);
    targets.insert(targets.end(), {target, {target.number, target.suffix, true}});
  }
  const std::optional<std::size_t> best = best_for(targets, gpu);
  if (!best)
    return for_other_gpus(analysis::summarise(ptx::read(fields[first + 1])), source, targets, gpu);
  const std::size_t at = first + *best / 2 * 3;
  if (targets[*best].is_ptx) return binary_from_ptx(fields[at + 1], fields[2], source, gpu);
  return binary_from(
      {.ptx = fields[at + 1], .cubin = fields[at + 2], .assembler_options = fields[2]}, source,
      targets[*best]);
}

}  // namespace

Bundle make_bundle(const std::vector<std::string>& paths,
                   const std::vector<std::string>& architectures, const CompileOptions& options,
                   Where where) {
  std::vector<Target> targets;
  for (const std::string& name : architectures) targets.push_back(parse_target(name, where));
  std::vector<Part> parts;
  for (const std::string& path : paths) {
    const auto source = std::make_shared<const Source>(source_from_file(path, options, where));
    parts.push_back(
        {source, answers_about(source, targets[0]), {}, std::vector<Output>(targets.size())});
  }
  for (const std::string& name : options.instantiate) {
    auto home = parts.begin();
    while (home + 1 != parts.end() &&
           !home->answers->to({code::checked_name(name, where)}).succeeded)
      ++home;
    home->templates.push_back(code::checked_name(name, where));
  }
  core::in_parallel(parts.size() * targets.size(), [&](std::size_t i) {
    Part& part = parts[i / targets.size()];
    Output& output = part.outputs[i % targets.size()] =
        run_compiler(*part.source, {targets[i % targets.size()].name(), part.templates});
    if (!output.succeeded) fail_with_log(*part.source, output, where);
  });
  Fields units(parts.size());
  core::in_parallel(parts.size(),
                    [&](std::size_t i) { units[i] = pack_part(parts[i], targets, where); });

  Bundle bundle{pack_list(units)};
  for (const Part& part : parts) {
    bundle.log += part.outputs[0].log;
    bundle.files.insert(part.source->files.begin(), part.source->files.end());
    for (const Output& output : part.outputs)
      bundle.files.insert(output.files->begin(), output.files->end());
  }
  std::erase_if(bundle.files,
                [](const std::string& path) { return !std::filesystem::exists(path); });
  return bundle;
}

std::vector<code::Unit> read_bundle(std::string_view bytes, Architecture gpu, Where where) {
  std::vector<code::Unit> units;
  bool needs_linking = false;
  for (const std::string& packed : unpack_list(bytes, where)) {
    const auto fields = std::make_shared<const Fields>(unpack_list(packed, where));
    const auto source = std::make_shared<const Source>(Source{.name = fields->at(0),

                                                              .where = where,
                                                              .compiler = Compiler::nvcc});
    Answers::Known known;
    const Fields pairs = unpack_list(fields->at(3), where);
    for (std::size_t i = 0; i + 1 < pairs.size(); i += 2) known.emplace(pairs[i], pairs[i + 1]);
    const auto answers = std::make_shared<Answers>(nullptr, std::move(known));
    const auto binary = [fields, source](Architecture one) {
      return bundled_binary(*fields, *source, one);
    };
    const auto code = make_code(source, gpu, binary(gpu), binary, answers);
    needs_linking = needs_linking || !code->summary().undefined.empty();
    units.push_back(make_unit(*source, {code, fields->at(1)}, answers));
  }
  return needs_linking && units.size() > 1 ? link_units(std::move(units), gpu, where) : units;
}

}  // namespace holdfast::detail::compile
