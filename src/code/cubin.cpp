#include "code/cubin.hpp"

#include <algorithm>

#include "code/bytes.hpp"
#include "core/text.hpp"
#include "kernel/toolkit_names.hpp"

namespace holdfast::detail::code {
namespace {

// CUDA's additions to ELF.
constexpr unsigned char marks_kernel = 0x10, marks_managed = 0x04;  // in st_other
constexpr unsigned relocatable_variable = STT_LOPROC;
constexpr std::uint8_t sized_attribute = 4;
constexpr std::uint8_t small_parameter = 0x17, large_parameter = 0x45, frame_size = 0x11,
                       required_block = 0x10, required_cluster = 0x3D, explicit_cluster = 0x3E,
                       largest_cluster = 0x3F, blocks_are_clusters = 0x5B;

/// Calls `visit(meaning, word)`, where `word(i)` reads the attribute's value. Each has a byte for
/// its form, one for its meaning, and two for its value or size.
template <class Visit>
void for_each_attribute(std::string_view bytes, const Visit& visit) {
  for (std::size_t at = 0; at < bytes.size();) {
    visit(field_at<std::uint8_t>(bytes, at + 1),
          [&](std::size_t i) { return field_at<std::uint32_t>(bytes, at + 4 + 4 * i); });
    at += 4U + (field_at<std::uint8_t>(bytes, at) == sized_attribute
                    ? field_at<std::uint16_t>(bytes, at + 2)
                    : 0U);
  }
}

void read_attributes(std::string_view bytes, analysis::KernelSummary& kernel) {
  std::map<std::uint16_t, std::size_t> sizes;
  for_each_attribute(bytes, [&](std::uint8_t meaning, const auto& word) {
    if (meaning == small_parameter || meaning == large_parameter)
      sizes[static_cast<std::uint16_t>(word(1))] =
          meaning == small_parameter ? word(2) >> 18U : word(2) & 0xFFFFU;
    const std::array triple{ptx::as_extent(word(0)), ptx::as_extent(word(1)),
                            ptx::as_extent(word(2))};
    if (meaning == required_block) kernel.rules.block = triple;
    if (meaning == required_cluster) kernel.rules.cluster = triple;
    if (meaning == largest_cluster) kernel.rules.most_in_cluster = triple[0];
    if (meaning == explicit_cluster) kernel.rules.needs_cluster = true;
    if (meaning == blocks_are_clusters) kernel.rules.grid_counts_clusters = true;
  });
  for (const auto& [ordinal, size] : sizes) kernel.parameters.push_back({size});
}

/// The call graph starts with pairs of symbols' numbers: a caller, and what it calls.
std::set<std::string_view> launchers_in(const Elf& cubin) {
  const auto graph = std::ranges::find(cubin.sections, ".nv.callgraph", &Elf::Section::name);
  const std::string_view bytes = graph != cubin.sections.end() ? graph->bytes : "";
  std::multimap<std::string_view, std::string_view> callers;
  std::vector<std::string_view> open;
  for (std::size_t at = 8; at < bytes.size(); at += 8) {
    const auto [caller, callee] = field_at<std::array<std::uint32_t, 2>>(bytes, at);
    if (std::max(caller, callee) >= cubin.symbols.size()) break;
    const std::string_view name = cubin.symbols[callee].name;
    callers.emplace(name, cubin.symbols[caller].name);
    if (kernel::is_device_launch(name)) open.push_back(name);
  }
  std::set<std::string_view> found;
  while (!open.empty()) {
    const std::string_view next = open.back();
    open.pop_back();
    if (!found.insert(next).second) continue;
    for (auto [one, end] = callers.equal_range(next); one != end; ++one)
      open.push_back(one->second);
  }
  return found;
}

/// Whether the loader puts an address in it, which may be a function's.
bool is_relocated(const Elf& cubin, const Elf::Symbol& variable) {
  const std::string own(cubin.sections[variable.st_shndx].name);
  for (const auto& [name, bytes] : cubin.sections) {
    if (name != ".rel" + own && name != ".rela" + own) continue;
    const std::size_t each = name.starts_with(".rela") ? sizeof(Elf64_Rela) : sizeof(Elf64_Rel);
    for (std::size_t at = 0; at < bytes.size(); at += each) {
      if (field_at<Elf64_Addr>(bytes, at) - variable.st_value < variable.st_size) return true;
    }
  }
  return false;
}

}  // namespace

int architecture_of(const Elf& cubin) {
  const unsigned shift = cubin.header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0;
  return static_cast<int>(cubin.header.e_flags >> shift & 0xFFU);
}

int ptx_architecture_of(const Elf& cubin) {
  if (cubin.header.e_ident[EI_ABIVERSION] < 8)
    return static_cast<int>(cubin.header.e_flags >> 16U & 0xFFU);
  constexpr std::size_t place_in_note = 26;
  const auto note = std::ranges::find(cubin.sections, ".note.nv.cuinfo", &Elf::Section::name);
  return note != cubin.sections.end() ? field_at<std::uint16_t>(note->bytes, place_in_note) : 0;
}

std::string_view machine_code_of(const Elf& cubin, std::string_view symbol) {
  const auto found =
      std::ranges::find(cubin.sections, core::cat(".text.", symbol), &Elf::Section::name);
  return found != cubin.sections.end() ? found->bytes : std::string_view();
}

std::set<std::string> alike_in(std::string_view cubin, std::string_view other) {
  constexpr std::string_view prefix = ".text.";
  std::map<std::string_view, std::string_view> first;
  const Elf a = read_elf(cubin).value_or(Elf{}), b = read_elf(other).value_or(Elf{});
  for (const auto& [name, bytes] : a.sections) first[name] = bytes;
  std::set<std::string> alike;
  for (const auto& [name, bytes] : b.sections) {
    if (name.starts_with(prefix) && first[name] == bytes) alike.emplace(name.substr(prefix.size()));
  }
  return alike;
}

std::size_t largest_frame(const Elf& cubin) {
  std::size_t largest = 0;
  for (const auto& [name, bytes] : cubin.sections) {
    if (name != ".nv.info") continue;
    for_each_attribute(bytes, [&](std::uint8_t meaning, const auto& word) {
      if (meaning == frame_size) largest = std::max<std::size_t>(largest, word(1));
    });
  }
  return largest;
}

analysis::Summary summarise(const Elf& cubin) {
  analysis::Summary summary;
  bool prints = false;
  for (const Elf::Symbol& symbol : cubin.symbols) {
    const std::string name(symbol.name);
    const unsigned type = ELF64_ST_TYPE(symbol.st_info);
    if (symbol.st_shndx != SHN_UNDEF && ELF64_ST_BIND(symbol.st_info) != STB_LOCAL)
      summary.exported[name] = ELF64_ST_BIND(symbol.st_info) == STB_WEAK;
    if (symbol.st_shndx == SHN_UNDEF) {
      prints = prints || name == "vprintf";
      if (ELF64_ST_BIND(symbol.st_info) == STB_GLOBAL && !kernel::is_system_call(name) &&
          !name.starts_with(".nv."))
        summary.undefined.insert(name);
    } else if (type == STT_FUNC && (symbol.st_other & marks_kernel) != 0) {
      summary.kernels[name] = {.may_run_long = true,
                               .can_lead = false,
                               .sees_all_variables = true,
                               .obstacle = "only its machine code is known"};
    } else if ((type == STT_OBJECT || type == relocatable_variable) &&
               symbol.st_shndx < cubin.sections.size()) {
      const std::string_view section = cubin.sections[symbol.st_shndx].name;
      const bool constant = section == ".nv.constant3";
      if ((!constant && !section.starts_with(".nv.global")) || kernel::is_compilers_constant(name))
        continue;
      summary.variables[name] = {.bytes = symbol.st_size,
                                 .is_managed = (symbol.st_other & marks_managed) != 0,
                                 .is_constant_space = constant,
                                 .may_be_written = true,
                                 .holds_functions = is_relocated(cubin, symbol)};
      summary.used_variables.insert(name);
      summary.sizes[name] = std::to_string(symbol.st_size);
    }
  }
  const std::set<std::string_view> launchers = launchers_in(cubin);
  for (auto& [name, kernel] : summary.kernels) {
    kernel.prints = prints;
    kernel.launches_kernels = launchers.contains(name);
  }
  constexpr std::string_view prefix = ".nv.info.";
  for (const auto& [name, bytes] : cubin.sections) {
    const auto kernel = name.starts_with(prefix) ? summary.kernels.find(name.substr(prefix.size()))
                                                 : summary.kernels.end();
    if (kernel != summary.kernels.end()) read_attributes(bytes, kernel->second);
  }
  return summary;
}

}  // namespace holdfast::detail::code
