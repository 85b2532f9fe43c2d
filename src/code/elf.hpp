// The sections and symbols of a cubin or a program. libelf would be one more thing for every user
// to install.
#pragma once

#include <elf.h>

#include <optional>
#include <string_view>
#include <vector>

namespace holdfast::detail::code {

struct Elf {
  struct Section {
    std::string_view name;
    std::string_view bytes;
  };
  struct Symbol : Elf64_Sym {
    std::string_view name;
  };
  Elf64_Ehdr header{};
  std::vector<Section> sections{};
  std::vector<Symbol> symbols{};
};

/// Nothing unless all of it is there. The result refers to `file`.
std::optional<Elf> read_elf(std::string_view file);

}  // namespace holdfast::detail::code
