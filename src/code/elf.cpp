#include "code/elf.hpp"

#include "code/bytes.hpp"

namespace holdfast::detail::code {

std::optional<Elf> read_elf(std::string_view file) {
  Elf elf{field_at<Elf64_Ehdr>(file, 0)};
  const Elf64_Ehdr& header = elf.header;
  const auto table = part_of(file, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || !table || header.e_shstrndx >= header.e_shnum ||
      !part_of(file, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr))) {
    return std::nullopt;
  }
  const auto section = [&](std::size_t i) {
    return field_at<Elf64_Shdr>(*table, i * sizeof(Elf64_Shdr));
  };
  // Parts may overlap, so a small file could otherwise stand for an endless one.
  std::size_t total = 0;
  const auto is_too_much = [&](std::string_view part) {
    return (total += part.size()) > 16 * file.size();
  };
  const auto name_at = [&](std::size_t strings, std::size_t offset) {
    const std::string_view all = strings < elf.sections.size() ? elf.sections[strings].bytes : "";
    return offset < all.size() ? all.substr(offset, all.find('\0', offset) - offset) : "";
  };

  for (std::size_t i = 0; i < header.e_shnum; ++i) {
    // CUDA's own types of section include some that, like SHT_NOBITS, take no room in the file.
    const auto bytes = part_of(file, section(i).sh_offset, section(i).sh_size);
    if (!bytes && section(i).sh_type != SHT_NOBITS && section(i).sh_type < SHT_LOPROC)
      return std::nullopt;
    elf.sections.push_back({{}, section(i).sh_type == SHT_NOBITS ? "" : bytes.value_or("")});
  }
  for (std::size_t i = 0; i < header.e_shnum; ++i) {
    auto& [name, bytes] = elf.sections[i];
    name = name_at(header.e_shstrndx, section(i).sh_name);
    if (is_too_much(name) || (name.starts_with(".nv.info") && is_too_much(bytes)))
      return std::nullopt;
    if (section(i).sh_type != SHT_SYMTAB || !elf.symbols.empty()) continue;
    for (std::size_t at = 0; at < bytes.size(); at += sizeof(Elf64_Sym)) {
      const auto symbol = field_at<Elf64_Sym>(bytes, at);
      elf.symbols.push_back({symbol, name_at(section(i).sh_link, symbol.st_name)});
      if (is_too_much(elf.symbols.back().name)) return std::nullopt;
    }
  }
  return elf;
}

}  // namespace holdfast::detail::code
