#include "compile/foreign/portable.hpp"

#include <algorithm>
#include <ranges>

#include "code/cubin.hpp"
#include "compile/assemble.hpp"
#include "compile/load.hpp"
#include "compile/toolchain/toolkit.hpp"

namespace holdfast::detail::compile {
namespace {

using Image = PortableCode::Image;

constexpr const char* portable_key = "portable";

std::string our_assembler() { return core::cat(toolkit().major, '.', toolkit().minor); }

bool contracts(const code::Binary& binary) {
  const std::string flags = core::join(binary.assembler_flags, "=");
  const std::size_t last = flags.rfind("fmad=");
  return last == std::string::npos || !flags.substr(last).starts_with("fmad=false");
}

/// `.file 1 "/home/me/k.cu", 1700000000, 52` becomes `.file 1 "k.cu"`.
std::string without_folders(std::string_view ptx) {
  std::string kept;
  for (const auto range : std::views::split(ptx, '\n')) {
    const std::string_view line(range.begin(), range.end());
    const std::size_t open = line.find('"'), close = line.rfind('"');
    if (open < close && line.substr(line.find_first_not_of("\t ")).starts_with(".file")) {
      const std::size_t name = line.find_last_of("/\"", close - 1) + 1;
      kept.append(line.substr(0, open + 1)).append(line.substr(name, close + 1 - name));
    } else {
      kept += line;
    }
    kept += '\n';
  }
  if (!kept.empty()) kept.pop_back();
  return kept;
}

/// Returns whether the code runs on that GPU.
bool add_image(PortableCode& made, const code::Code& code, Architecture gpu, bool with_cubin) try {
  if (std::ranges::count(made.images, gpu, &Image::gpu) > 0) return true;
  const code::Binary& binary = code.binary(gpu);
  if (binary.refusal || !binary.cubin) return false;
  Image image{.gpu = gpu, .ptx = without_folders(binary.ptx), .contracts = contracts(binary)};
  if (binary.cubin->starts_with(ELFMAG) && (with_cubin || image.ptx.empty())) {
    image.cubin = *binary.cubin;
    image.assembler = binary.has_given_cubin ? "" : our_assembler();
    image.target = binary.target;
    image.obstacle = binary.obstacle;
  }
  if (!image.cubin.empty() || std::ranges::count(made.images, image.ptx, &Image::ptx) == 0)
    made.images.push_back(std::move(image));
  return true;
} catch (const CompileError&) {
  return false;
}

PortableCode make_portable(const code::Code& code, Architecture gpu) {
  constexpr Architecture oldest = 75, oldest_with_ampere_features = 80;
  PortableCode made;
  add_image(made, code, gpu, true);
  add_image(made, code, code.made_for(), true);
  for (const Architecture one : toolkit().architectures) {
    if (one > oldest_with_ampere_features && !made.images.empty()) break;
    if (one >= oldest && add_image(made, code, one, false)) break;
  }
  if (made.images.empty()) return made;
  made.ptx_with_lines = without_folders(code.ptx_with_lines(made.images[0].gpu));
  if (made.ptx_with_lines == made.images[0].ptx) made.ptx_with_lines.clear();
  std::ranges::set_difference(code.summary().used_variables, code.writable_variables(),
                              std::inserter(made.const_variables, made.const_variables.end()));
  return made;
}

std::string_view options_of(const Image& image) { return image.contracts ? "" : "--fmad false"; }

code::Binary binary_as_saved(const Image& image, const Source& source, Architecture gpu) {
  if (image.ptx.empty()) return binary_from_cubin(image.cubin, source, gpu);
  const Target target = parse_target(image.target, source.where);
  code::Binary binary =
      image.assembler == our_assembler()
          ? code::Binary{.cubin = std::make_shared<const std::string>(image.cubin),
                         .ptx = image.ptx,
                         .summary = analysis::summarise(ptx::read(image.ptx)),
                         .target = target.name(),
                         .assembler_flags = assembler_flags(options_of(image)).given}
          : binary_from_both(image.cubin, target.suffix, image.ptx, options_of(image), source, gpu);
  if (binary.obstacle.empty()) binary.obstacle = image.obstacle;
  return binary;
}

code::Binary binary_for(const PortableCode& code, const Source& source, Architecture gpu) {
  for (const Image& image : code.images) {
    if (image.gpu == gpu && !image.cubin.empty()) return binary_as_saved(image, source, gpu);
  }
  std::vector<Target> targets;
  for (const Image& image : code.images)
    targets.push_back(image.ptx.empty() ? Target{image.gpu}
                                        : target_of(ptx::read(image.ptx), source));
  const std::optional<std::size_t> best = best_for(targets, gpu);
  const Image& image = code.images[best.value_or(0)];
  code::Binary binary = image.ptx.empty()
                            ? binary_from_cubin(image.cubin, source, gpu)
                            : binary_from_ptx(image.ptx, options_of(image), source, gpu);
  return binary.refusal && !best ? for_other_gpus(std::move(binary.summary), source, targets, gpu)
                                 : binary;
}

}  // namespace

std::shared_ptr<const PortableCode> portable(const code::Code& code, Architecture gpu) {
  return code.derived(
      portable_key, [&] { return std::make_shared<const PortableCode>(make_portable(code, gpu)); });
}

std::shared_ptr<const code::Code> code_from(PortableCode portable,
                                            std::map<std::string, std::string> first_values,
                                            Architecture gpu, Where where) {
  const auto kept = std::make_shared<const PortableCode>(std::move(portable));
  const auto source = std::make_shared<const Source>(Source{.name = "saved code", .where = where});
  code::Supplier supplier = supplier_for(source);
  supplier.binary = [=](Architecture one) { return binary_for(*kept, *source, one); };
  supplier.are_const = [=](const std::vector<std::string>& symbols) {
    std::vector<bool> answers;
    for (const std::string& symbol : symbols)
      answers.push_back(kept->const_variables.contains(symbol));
    return answers;
  };
  supplier.ptx_with_lines = [=](Architecture) { return kept->ptx_with_lines; };
  supplier.first_values = std::move(first_values);
  code::Binary binary = supplier.binary(gpu);
  auto code = std::make_shared<const code::Code>(gpu, std::move(binary), std::move(supplier));
  // Saving it again then loses nothing, whatever the GPU.
  std::ignore = code->derived(portable_key, [&] { return std::shared_ptr(kept); });
  return code;
}

}  // namespace holdfast::detail::compile
