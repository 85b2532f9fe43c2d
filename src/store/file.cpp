#include "store/file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>
#include <zstd.h>

#include <bit>
#include <cstring>
#include <random>
#include <span>

#include "core/limits.hpp"
#include "store/graph_generated.h"

namespace holdfast::detail::store {
namespace {

namespace fs = std::filesystem;

static_assert(std::endian::native == std::endian::little);

/// Like PNG's, it shows a transfer that took the file for text.
constexpr std::string_view magic = "\x89HFG\r\n\x1a\n";

struct Section {
  std::uint64_t bytes = 0;
  std::uint64_t checksum = 0;
};

struct Header {
  std::uint64_t version = format_version;
  Section description{};
  Section data{};
};

Section section_of(std::span<const Piece> pieces) {
  XXH3_state_t state;
  XXH3_64bits_reset(&state);
  Section section;
  for (const Piece& piece : pieces) {
    XXH3_64bits_update(&state, piece.bytes.get(), piece.size);
    section.bytes += piece.size;
  }
  section.checksum = XXH3_64bits_digest(&state);
  return section;
}

template <class Result>
Result or_errno(Result result) {
  if (result < 0) refuse_file(std::generic_category().message(errno));
  return result;
}

const char* c_path(const std::string& path) {
  if (path.empty() || path.find('\0') != std::string::npos) refuse_file("that is not a path");
  return path.c_str();
}

class Source {
 public:
  /// Opening a pipe would otherwise wait for its writer.
  explicit Source(const std::string& path)
      : file_(::open(c_path(path), O_RDONLY | O_NONBLOCK | O_CLOEXEC)) {
    struct stat status{};
    or_errno(fstat(file_.get(), &status));
    if (!S_ISREG(status.st_mode))
      refuse_file(S_ISDIR(status.st_mode) ? "it is a folder" : "it is not an ordinary file");
    left_ = static_cast<std::uint64_t>(status.st_size);
  }

  [[nodiscard]] std::uint64_t left() const { return left_; }
  void require(std::uint64_t bytes) const {
    if (bytes > left_) refuse_file("it is cut short, or damaged");
  }

  Piece piece(std::uint64_t bytes) {
    require(bytes);
    const std::shared_ptr<char[]> room(new char[bytes]);
    for (std::size_t done = 0; done < bytes;) {
      const ssize_t got =
          or_errno(TEMP_FAILURE_RETRY(::read(file_.get(), room.get() + done, bytes - done)));
      if (got == 0) refuse_file("it was cut short while it was being read");
      done += static_cast<std::size_t>(got);
    }
    left_ -= bytes;
    return {{room, room.get()}, bytes};
  }

  template <class T>
  T object() {
    T made;
    std::memcpy(static_cast<void*>(&made), piece(sizeof made).bytes.get(), sizeof made);
    return made;
  }

 private:
  Descriptor file_;
  std::uint64_t left_ = 0;
};

void verify(std::span<const Piece> pieces, const Section& stated, std::string_view what) {
  if (section_of(pieces).checksum != stated.checksum)
    refuse_file("it is damaged: the checksum of its ", what, " is wrong");
}

void limit(std::uint64_t bytes, std::size_t most, std::string_view what) {
  if (bytes > most)
    refuse_file("its ", what, " is larger than the limit of ", core::byte_size(most));
}

Header read_header(Source& source) {
  if (source.left() == 0) refuse_file("it is empty");
  const Piece start = source.piece(std::min<std::uint64_t>(magic.size(), source.left()));
  if (!magic.starts_with(start.view()))
    refuse_file(start.view().starts_with(magic.substr(0, 4))
                    ? "it is damaged, as by a transfer that changes line endings"
                    : "it is not a saved graph");
  const auto version = source.object<std::uint64_t>();
  if (version == 0) refuse_file("it is damaged: it has no version");
  if (version > format_version)
    refuse_file("its format is version ", version, ", which is newer than this Holdfast's ",
                format_version, "; upgrade Holdfast");
  return {version, source.object<Section>(), source.object<Section>()};
}

const fb::Graph& verified(const Piece& description) {
  const auto* const bytes = static_cast<const std::uint8_t*>(description.bytes.get());
  constexpr unsigned most_nesting = 8;
  flatbuffers::Verifier verifier(bytes, description.size, most_nesting,
                                 static_cast<flatbuffers::uoffset_t>(description.size / 8));
  if (!fb::VerifyGraphBuffer(verifier))
    refuse_file("it is damaged: its description does not follow the schema");
  return *fb::GetGraph(bytes);
}

std::string read_carried(Source& source) {
  const auto section = source.object<Section>();
  source.require(section.bytes);
  if (source.left() > section.bytes) refuse_file("it is damaged: it goes on after its end");
  limit(section.bytes, core::limits::carried_bytes, "compiled part");
  const Piece packed = source.piece(section.bytes);
  verify({&packed, 1}, section, "compiled part");
  // Whatever else is wrong with it costs only a compile.
  const auto bytes = ZSTD_getFrameContentSize(packed.bytes.get(), packed.size);
  std::string carried(bytes <= core::limits::carried_bytes ? bytes : 0, '\0');
  const std::size_t got =
      ZSTD_decompress(carried.data(), carried.size(), packed.bytes.get(), packed.size);
  return got == carried.size() ? carried : "";
}

Piece compressed(std::string_view bytes) {
  if (bytes.size() > core::limits::carried_bytes / 2) return {};
  const auto packed = std::make_shared<std::string>(ZSTD_compressBound(bytes.size()), '\0');
  const std::size_t size = ZSTD_compress(packed->data(), packed->size(), bytes.data(), bytes.size(),
                                         ZSTD_CLEVEL_DEFAULT);
  return {{packed, packed->data()}, ZSTD_isError(size) != 0 ? 0 : size};
}

/// A link stays a link.
fs::path target_for(const std::string& path) {
  std::error_code error;
  fs::path target = fs::weakly_canonical(fs::absolute(c_path(path), error), error);
  if (error) refuse_file(error.message());
  const fs::file_status status = fs::status(target, error);
  if (fs::exists(status) && !fs::is_regular_file(status))
    refuse_file(fs::is_directory(status) ? "it is a folder" : "it is not an ordinary file");
  if (fs::exists(status)) or_errno(access(target.c_str(), W_OK));
  return target;
}

}  // namespace

Descriptor::Descriptor(int number) : number_(or_errno(number)) {}
Descriptor::~Descriptor() { ::close(number_); }

Contents read_file(const std::string& path) {
  Source source(path);
  const Header header = read_header(source);
  source.require(header.description.bytes);
  source.require(header.data.bytes);
  source.require(header.description.bytes + header.data.bytes + sizeof(Section));
  limit(header.description.bytes, core::limits::description_bytes, "description");
  Contents contents{source.piece(header.description.bytes)};
  verify({&contents.description, 1}, header.description, "description");
  std::uint64_t left = header.data.bytes;
  for (const std::uint64_t bytes : *verified(contents.description).data()) {
    if (bytes == 0 || bytes > left)
      refuse_file("it is damaged: its data has another size than it says");
    contents.data.push_back(source.piece(bytes));
    left -= bytes;
  }
  if (left > 0) refuse_file("it is damaged: its data has another size than it says");
  verify(contents.data, header.data, "data");
  contents.carried = read_carried(source);
  return contents;
}

Draft::Draft(const std::string& path)
    : target_(target_for(path)),
      own_(target_.parent_path() / core::cat(".holdfast-", std::random_device()(), ".tmp")),
      file_(::open(own_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) {
  if (struct stat old{}; stat(target_.c_str(), &old) == 0) fchmod(file_.get(), old.st_mode & 0777);
}

Draft::~Draft() {
  if (!own_.empty()) unlink(own_.c_str());
}

void Draft::finish(const Contents& contents) && {
  const auto put = [&](const void* bytes, std::size_t size) {
    for (std::size_t done = 0; done < size;)
      done += static_cast<std::size_t>(or_errno(TEMP_FAILURE_RETRY(
          ::write(file_.get(), static_cast<const char*>(bytes) + done, size - done))));
  };
  const Header header{format_version, section_of({&contents.description, 1}),
                      section_of(contents.data)};
  put(magic.data(), magic.size());
  put(&header, sizeof header);
  put(contents.description.bytes.get(), contents.description.size);
  for (const Piece& piece : contents.data) put(piece.bytes.get(), piece.size);
  const Piece carried = compressed(contents.carried);
  const Section last = section_of({&carried, 1});
  put(&last, sizeof last);
  put(carried.bytes.get(), carried.size);
  or_errno(fsync(file_.get()));
  or_errno(rename(own_.c_str(), target_.c_str()));
  own_.clear();
}

}  // namespace holdfast::detail::store
