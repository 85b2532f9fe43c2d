#include "code/fatbin.hpp"

#include "code/bytes.hpp"
#include "core/limits.hpp"
#include "core/shared_library.hpp"
#include "core/text.hpp"

namespace holdfast::detail::code {
namespace {

struct FileHeader {
  std::uint32_t magic;
  std::uint16_t version, size;
  std::uint64_t contents;
};

struct EntryHeader {
  std::uint16_t kind, version;
  std::uint32_t size;
  std::uint64_t padded_contents;
  std::uint32_t packed_contents, unused[2], architecture, name[2];
  std::uint64_t flags, reserved, unpacked_contents;
};

constexpr std::uint16_t ptx_entry = 1, cubin_entry = 2;
constexpr std::uint64_t in_lz4 = 0x2000, in_zstd = 0x8000, for_one_gpu = 0x100000,
                        for_one_family = 0x200000;

}  // namespace

bool is_fatbin(std::string_view file) { return file.starts_with("\x50\xED\x55\xBA"); }

std::optional<std::vector<FatbinEntry>> read_fatbin(std::string_view file) {
  const auto whole = field_at<FileHeader>(file, 0);
  auto rest = part_of(file, whole.size, whole.contents);
  if (!rest || whole.size < sizeof(FileHeader)) return std::nullopt;
  std::vector<FatbinEntry> entries;
  while (!rest->empty()) {
    const auto header = field_at<EntryHeader>(*rest, 0);
    const auto contents = part_of(*rest, header.size, header.padded_contents);
    if (!contents || header.size < sizeof(EntryHeader)) return std::nullopt;
    rest->remove_prefix(header.size + contents->size());
    if (header.kind != ptx_entry && header.kind != cubin_entry) continue;
    const bool packed = (header.flags & (in_lz4 | in_zstd)) != 0;
    entries.push_back({header.kind == ptx_entry, static_cast<int>(header.architecture & 0xFFFFU),
                       (header.flags & for_one_gpu) != 0      ? "a"
                       : (header.flags & for_one_family) != 0 ? "f"
                                                              : "",
                       header.flags,
                       packed ? contents->substr(0, header.packed_contents) : *contents,
                       packed ? header.unpacked_contents : contents->size()});
  }
  return entries;
}

Unpacked unpack(const FatbinEntry& entry) {
  if (entry.size > core::limits::source_bytes)
    return {{},
            "it unpacks to more than the limit of " + core::byte_size(core::limits::source_bytes)};
  if ((entry.flags & (in_lz4 | in_zstd)) == 0) return {std::string(entry.stored)};
  const bool zstd = (entry.flags & in_zstd) != 0;
  const std::string name = zstd ? "libzstd.so.1" : "liblz4.so.1";
  const core::SharedLibrary library(name);
  auto* const from_zstd =
      library.find<std::size_t(void*, std::size_t, const void*, std::size_t)>("ZSTD_decompress");
  auto* const from_lz4 = library.find<int(const char*, char*, int, int)>("LZ4_decompress_safe");
  if (zstd ? from_zstd == nullptr : from_lz4 == nullptr)
    return {
        {},
        "it is compressed, and " + name + " is not installed; or make it with nvcc --no-compress"};
  std::string bytes(entry.size, '\0');
  const std::string_view in = entry.stored;
  const std::size_t size =
      zstd ? from_zstd(bytes.data(), bytes.size(), in.data(), in.size())
           : static_cast<std::size_t>(from_lz4(in.data(), bytes.data(), static_cast<int>(in.size()),
                                               static_cast<int>(bytes.size())));
  return size == bytes.size() ? Unpacked{std::move(bytes)} : Unpacked{{}, "it is a damaged fatbin"};
}

}  // namespace holdfast::detail::code
