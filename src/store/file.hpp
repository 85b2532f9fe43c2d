// The sections of a file, and their checksums. docs/reference/format.md has the layout.
#pragma once

#include <holdfast/error.hpp>

#include <filesystem>
#include <memory>
#include <vector>

#include "core/text.hpp"

namespace holdfast::detail::store {

inline constexpr std::uint64_t format_version = 1;

/// Bytes that a graph and a file's contents may share.
struct Piece {
  std::shared_ptr<const void> bytes{};
  std::size_t size = 0;

  [[nodiscard]] std::string_view view() const {
    return {static_cast<const char*>(bytes.get()), size};
  }
};

struct Contents {
  Piece description{};  // graph.fbs
  std::vector<Piece> data{};
  std::string carried{};
};

/// Its caller adds the place and the path.
[[noreturn]] void refuse_file(const auto&... why) { throw GraphError(core::cat(why...)); }

/// The description has passed FlatBuffers' verifier.
Contents read_file(const std::string& path);

class Descriptor {
 public:
  /// Throws the cause in `errno` for -1.
  explicit Descriptor(int number);
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();
  [[nodiscard]] int get() const { return number_; }

 private:
  int number_;
};

/// A new file beside `path`, which takes its place only once it is whole and on the disk.
class Draft {
 public:
  explicit Draft(const std::string& path);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  void finish(const Contents& contents) &&;

 private:
  std::filesystem::path target_;
  std::filesystem::path own_;  // empty once it has been renamed
  Descriptor file_;
};

}  // namespace holdfast::detail::store
