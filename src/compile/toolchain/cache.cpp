#include "compile/toolchain/cache.hpp"

#define XXH_INLINE_ALL
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <mutex>

#include "core/immortal.hpp"
#include "core/text.hpp"

namespace holdfast::detail::compile {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view entry_suffix = ".holdfast";
constexpr std::size_t word_bytes = sizeof(std::uint64_t);

std::uint64_t hash_of(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

std::uint64_t take_word(std::string_view& bytes) {
  std::uint64_t value = 0;
  std::memcpy(&value, bytes.data(), word_bytes);
  bytes.remove_prefix(word_bytes);
  return value;
}

std::uintmax_t size_limit() {
  const std::string_view text = core::setting("HOLDFAST_CACHE_MB");
  std::uint32_t megabytes = 256;
  std::from_chars(text.data(), text.data() + text.size(), megabytes);
  return std::uintmax_t{megabytes} << 20U;
}

/// The cache holds code that will be run, so it is used only if no other user can write to it.
std::optional<fs::path> private_folder() {
  if (size_limit() == 0) return std::nullopt;
  fs::path root = core::setting("HOLDFAST_CACHE_DIR");
  if (root.empty()) {
    root = core::setting("XDG_CACHE_HOME");
    if (!root.is_absolute()) root = fs::path(core::setting("HOME")) / ".cache";
    if (!root.is_absolute()) return std::nullopt;
    root /= "holdfast";
  }
  fs::path folder = root / ("kernels-" + std::to_string(geteuid()));
  struct stat status{};
  if (lstat(folder.c_str(), &status) != 0) {
    std::error_code ignored;
    if (fs::create_directories(root, ignored)) fs::permissions(root, fs::perms::owner_all, ignored);
    mkdir(folder.c_str(), S_IRWXU);
    if (lstat(folder.c_str(), &status) != 0) return std::nullopt;
  }
  if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
      (status.st_mode & (S_IRWXG | S_IRWXO)) != 0)
    return std::nullopt;
  return folder;
}

std::string file_name(std::string_view key) { return digest(key).append(entry_suffix); }

/// Removes the entries used longest ago, and with them what a killed process left half written.
/// Returns the bytes that are left.
std::uintmax_t trim(const fs::path& folder) {
  struct Entry {
    fs::file_time_type used;
    std::uintmax_t size;
    fs::path path;
  };
  std::vector<Entry> entries;
  std::uintmax_t total = 0;
  std::error_code error;
  for (fs::directory_iterator file(folder, error); !error && file != fs::directory_iterator();
       file.increment(error)) {
    if (file->path().filename().string().find(entry_suffix) == std::string::npos) continue;
    std::error_code vanished;
    const std::uintmax_t size = file->file_size(vanished);
    if (vanished) continue;
    entries.push_back({file->last_write_time(vanished), size, file->path()});
    total += size;
  }
  std::ranges::sort(entries, {}, &Entry::used);
  const std::uintmax_t limit = size_limit();
  for (auto entry = entries.begin(); entry != entries.end() && total > limit; ++entry) {
    fs::remove(entry->path, error);
    total -= entry->size;
  }
  return total;
}

/// Listing the folder takes longer than many a compile. So it is done when this process may have
/// filled it, and now and then for the others' sake.
void note_stored(const fs::path& folder, std::size_t bytes) {
  struct Estimate {
    std::mutex mutex;
    fs::path folder;
    std::uintmax_t total = 0;
    unsigned stores = 0;
  };
  constexpr unsigned most_unseen = 64;
  auto& known = core::immortal<Estimate>();
  const std::lock_guard lock(known.mutex);
  known.total += bytes;
  if (known.folder == folder && known.total <= size_limit() && ++known.stores % most_unseen != 0)
    return;
  known.folder = folder;
  known.total = trim(folder);
}

}  // namespace

std::string digest(std::string_view bytes) {
  std::array<char, 16> digits{};
  return {digits.begin(), std::to_chars(digits.begin(), digits.end(), hash_of(bytes), 16).ptr};
}

LongDigest long_hash(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.low64, hash.high64};
}

std::string long_digest(std::string_view bytes) {
  const LongDigest hash = long_hash(bytes);
  return {reinterpret_cast<const char*>(hash.data()), sizeof hash};
}

void extend_key(std::string& key, std::string_view part) {
  const std::uint64_t size = part.size();
  key.append(reinterpret_cast<const char*>(&size), word_bytes).append(part);
}

std::string encode_entry(std::string_view key, const Fields& fields) {
  std::string entry(word_bytes, '\0');
  extend_key(entry, key);
  for (const std::string& field : fields) extend_key(entry, field);
  const std::uint64_t checksum = hash_of(std::string_view(entry).substr(word_bytes));
  std::memcpy(entry.data(), &checksum, word_bytes);
  return entry;
}

std::optional<Fields> decode_entry(std::string_view key, std::string_view entry) {
  if (entry.size() < word_bytes) return std::nullopt;
  const std::uint64_t checksum = take_word(entry);
  Fields fields;
  for (std::string_view rest = entry; !rest.empty();) {
    if (rest.size() < word_bytes) return std::nullopt;
    const std::uint64_t size = take_word(rest);
    if (size > rest.size()) return std::nullopt;
    fields.emplace_back(rest.substr(0, size));
    rest.remove_prefix(size);
  }
  if (fields.empty() || fields.front() != key || checksum != hash_of(entry)) return std::nullopt;
  fields.erase(fields.begin());
  return fields;
}

std::optional<Fields> load_cached(std::string_view key) {
  const auto folder = private_folder();
  if (!folder) return std::nullopt;
  const fs::path path = *folder / file_name(key);
  std::error_code error;
  const std::uintmax_t size = fs::file_size(path, error);
  if (error || size > size_limit()) return std::nullopt;
  std::string entry(size, '\0');
  std::ifstream(path, std::ios::binary).read(entry.data(), std::ssize(entry));
  fs::last_write_time(path, fs::file_time_type::clock::now(), error);
  return decode_entry(key, entry);
}

void store_cached(std::string_view key, const Fields& fields) {
  const auto folder = private_folder();
  if (!folder) return;
  const std::string entry = encode_entry(key, fields);
  if (entry.size() > size_limit()) return;
  const fs::path path = *folder / file_name(key);
  std::string draft = path.string() + ".XXXXXX";
  const int file = mkstemp(draft.data());
  if (file < 0) return;
  const bool written = write(file, entry.data(), entry.size()) == std::ssize(entry);
  if (close(file) != 0 || !written || rename(draft.c_str(), path.c_str()) != 0) {
    unlink(draft.c_str());
  }
  note_stored(*folder, entry.size());
}

}  // namespace holdfast::detail::compile
