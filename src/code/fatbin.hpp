// A fatbin holds cubins and PTX for several GPUs. The Toolkit has no library that reads one.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace holdfast::detail::code {

struct FatbinEntry {
  bool is_ptx = false;
  int architecture = 0;
  std::string suffix{};  // "a", "f" or none
  std::uint64_t flags = 0;
  std::string_view stored{};
  std::uint64_t size = 0;      // once it is unpacked
  std::string_view options{};  // for the assembler, such as "--fmad false"
};

bool is_fatbin(std::string_view file);
/// The fatbin that `bytes` start with; empty unless all of one is there.
std::string_view fatbin_at(std::string_view bytes);

/// Its cubins and PTX, or nothing unless all of it is there. They refer to `file`.
std::optional<std::vector<FatbinEntry>> read_fatbin(std::string_view file);

struct Unpacked {
  std::string bytes{};
  std::string problem{};
};
Unpacked unpack(const FatbinEntry& entry);

}  // namespace holdfast::detail::code
