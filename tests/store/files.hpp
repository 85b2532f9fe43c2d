#pragma once

#include "store/file.hpp"
#include "support/folder.hpp"
#include "support/test.hpp"

namespace test {

inline std::string bytes_in(const std::string& path) {
  std::ostringstream all;
  all << std::ifstream(path, std::ios::binary).rdbuf();
  return all.str();
}

/// Some random chains call `derive`.
inline bool can_be_saved(const hf::Graph& chain) {
  return !contains(chain.to_dot(), "through_struct");
}

/// A graph's file, in a folder of its own.
struct Saved {
  explicit Saved(const hf::Graph& graph) { graph.save(path); }

  [[nodiscard]] hf::Graph opened() const { return hf::Graph::open(path); }
  /// Without the part that may be thrown away.
  [[nodiscard]] std::string lasting() const {
    const hf::detail::store::Contents contents = hf::detail::store::read_file(path);
    std::string all(contents.description.view());
    for (const auto& piece : contents.data) all += piece.view();
    return all;
  }

  Folder folder;
  std::string path = folder.path() / "graph.hfg";
};

}  // namespace test
