#include "code/fatbin.hpp"

#include <lz4.h>
#include <zstd.h>

#include "code/bytes.hpp"
#include "core/limits.hpp"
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
  std::uint32_t packed_contents, place_of_options, unused, architecture, name[2];
  std::uint64_t flags, reserved, unpacked_contents;
};

constexpr std::uint16_t ptx_entry = 1, cubin_entry = 2;
constexpr std::uint64_t in_lz4 = 0x2000, in_zstd = 0x8000, for_one_gpu = 0x100000,
                        for_one_family = 0x200000;

/// The header of PTX points to the offset and the size of its options.
std::string_view options_in(std::string_view header, std::uint32_t place) {
  if (place == 0) return {};
  return part_of(header, field_at<std::uint32_t>(header, place),
                 field_at<std::uint32_t>(header, place + 4ULL))
      .value_or("");
}

}  // namespace

bool is_fatbin(std::string_view file) { return file.starts_with("\x50\xED\x55\xBA"); }

std::string_view fatbin_at(std::string_view bytes) {
  const auto header = field_at<FileHeader>(bytes, 0);
  return is_fatbin(bytes) && part_of(bytes, header.size, header.contents)
             ? bytes.substr(0, header.size + header.contents)
             : "";
}

std::optional<std::vector<FatbinEntry>> read_fatbin(std::string_view file) {
  const auto whole = field_at<FileHeader>(file, 0);
  auto rest = part_of(file, whole.size, whole.contents);
  if (!rest || whole.size < sizeof(FileHeader)) return std::nullopt;
  std::vector<FatbinEntry> entries;
  while (!rest->empty()) {
    const auto header = field_at<EntryHeader>(*rest, 0);
    const auto contents = part_of(*rest, header.size, header.padded_contents);
    if (!contents || header.size < sizeof(EntryHeader)) return std::nullopt;
    const std::string_view options =
        options_in(rest->substr(0, header.size), header.place_of_options);
    rest->remove_prefix(header.size + contents->size());
    if (header.kind != ptx_entry && header.kind != cubin_entry) continue;
    const bool packed = (header.flags & (in_lz4 | in_zstd)) != 0;
    entries.push_back({header.kind == ptx_entry, static_cast<int>(header.architecture & 0xFFFFU),
                       (header.flags & for_one_gpu) != 0      ? "a"
                       : (header.flags & for_one_family) != 0 ? "f"
                                                              : "",
                       header.flags,
                       packed ? contents->substr(0, header.packed_contents) : *contents,
                       packed ? header.unpacked_contents : contents->size(), options});
  }
  return entries;
}

Unpacked unpack(const FatbinEntry& entry) {
  if (entry.size > core::limits::source_bytes)
    return {{},
            "it unpacks to more than the limit of " + core::byte_size(core::limits::source_bytes)};
  if ((entry.flags & (in_lz4 | in_zstd)) == 0) return {std::string(entry.stored)};
  std::string bytes(entry.size, '\0');
  const std::string_view in = entry.stored;
  const std::size_t size = (entry.flags & in_zstd) != 0
                               ? ZSTD_decompress(bytes.data(), bytes.size(), in.data(), in.size())
                               : static_cast<std::size_t>(LZ4_decompress_safe(
                                     in.data(), bytes.data(), static_cast<int>(in.size()),
                                     static_cast<int>(bytes.size())));
  return size == bytes.size() ? Unpacked{std::move(bytes)} : Unpacked{{}, "it is a damaged fatbin"};
}

}  // namespace holdfast::detail::code
