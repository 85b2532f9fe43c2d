// Files that are not whole, and saves that fail.
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <random>

#include "store/files.hpp"
#include "store/graph_generated.h"
#include "store/samples.hpp"

namespace {

namespace fs = std::filesystem;
namespace store = hf::detail::store;

hf::Graph small_graph(int value, std::size_t count = 4) {
  hf::GraphBuilder g;
  g.download(g.device_buffer(Ints(count, value)).named("x"));
  return g.build();
}

void refuses_file(const std::string& path, std::string_view cause) {
  test::refuses([&] { return hf::Graph::open(path); }, {"cannot open", cause});
}

}  // namespace

TEST_CASE("a file that is no graph is refused by its cause") {
  const test::Saved saved(small_graph(1));
  const test::Folder& folder = saved.folder;
  const std::string whole = test::bytes_in(saved.path);
  refuses_file(folder.path() / "absent", "No such file");
  refuses_file(folder.path(), "folder");
  refuses_file("/dev/zero", "not an ordinary file");
  REQUIRE(mkfifo((folder.path() / "pipe").c_str(), 0600) == 0);
  refuses_file(folder.path() / "pipe", "not an ordinary file");
  refuses_file(std::string("a\0b", 3), "not a path");
  refuses_file(folder.write("a", ""), "empty");
  refuses_file(folder.write("a", "__global__ void k() {}"), "not a saved graph");
  refuses_file(folder.write("a", std::string(whole).erase(4, 1)), "line endings");
  refuses_file(folder.write("a", std::string(whole).replace(8, 1, "\2")),
               "version 2, which is newer");
  refuses_file(folder.write("a", whole + '\n'), "after its end");
}

TEST_CASE("every cut and every changed byte is refused") {
  const test::Saved saved(small_graph(1));
  const std::string whole = test::bytes_in(saved.path);
  for (std::size_t at = 1; at < whole.size(); at += at < 800 ? 1 : 997) {
    refuses_file(saved.folder.write("cut", whole.substr(0, at)), "cut short");
    std::string changed = whole;
    changed[at] = static_cast<char>(changed[at] ^ (1 << at % 8));
    refuses_file(saved.folder.write("changed", changed), "");
  }
}

TEST_CASE("a failed save leaves the old file whole, and a good one keeps its link and its rights") {
  const test::Saved saved(small_graph(1));
  const std::string before = test::bytes_in(saved.path);
  rlimit usual{};
  REQUIRE(getrlimit(RLIMIT_FSIZE, &usual) == 0);
  const rlimit small{1U << 20U, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  REQUIRE(setrlimit(RLIMIT_FSIZE, &small) == 0);
  test::refuses([&] { small_graph(2, 1U << 20U).save(saved.path); }, {"cannot save", "too large"});
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  CHECK(test::bytes_in(saved.path) == before);
  CHECK(std::distance(fs::directory_iterator(saved.folder.path()), {}) == 1);
  test::refuses([&] { small_graph(2).save(saved.folder.path()); }, {"folder"});
  test::refuses([&] { small_graph(2).save(saved.folder.path() / "absent/a.hfg"); },
                {"No such file"});

  const fs::path link = saved.folder.path() / "link";
  fs::create_symlink(saved.path, link);
  fs::permissions(saved.path, fs::perms::owner_read | fs::perms::owner_write);
  small_graph(2).save(link);
  CHECK((fs::is_symlink(link) && test::bytes_in(saved.path) != before));
  CHECK(fs::status(saved.path).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
}

TEST_CASE("a description that was changed under a right checksum is refused, or is a graph") {
  const test::Folder folder;
  const std::string path = folder.path() / "changed.hfg";
  std::mt19937 random(static_cast<unsigned>(test::setting("HOLDFAST_TEST_FIRST", 0)));
  std::size_t opened = 0, refused = 0;
  for (const char* name : {"every_kind.hfg", "captured.hfg", "from_python.hfg"}) {
    store::Contents contents = store::read_file(test::sample_file(name));
    contents.carried.clear();
    const std::string whole(contents.description.view());
    // Code has fuzzers of its own, and a changed lambda would take a compile.
    std::vector<bool> is_text(whole.size());
    const auto mark = [&](const auto* text) {
      if (text == nullptr) return;
      std::fill_n(is_text.begin() + (reinterpret_cast<const char*>(text->data()) - whole.data()),
                  text->size(), true);
    };
    const store::fb::Graph& graph = *store::fb::GetGraph(whole.data());
    for (const store::fb::Node* node : *graph.nodes()) mark(node->lambda());
    for (const store::fb::Code* code : *graph.codes()) {
      mark(code->ptx_with_lines());
      for (const store::fb::Image* image : *code->images())
        mark(image->ptx()), mark(image->cubin());
    }
    for (std::size_t round = 0; round < test::setting("HOLDFAST_TEST_MUTATIONS", 150); ++round) {
      const auto changed = std::make_shared<std::string>(whole);
      for (auto left = 1 + random() % 2; left > 0;) {
        const std::size_t at = random() % whole.size();
        if (is_text[at]) continue;
        constexpr std::array<unsigned, 6> usual{0, 1, 2, 3, 0x80, 0xFF};
        const std::array choices{usual.at(random() % usual.size()), static_cast<unsigned>(random()),
                                 static_cast<unsigned>(whole[at]) + 1,
                                 static_cast<unsigned>(whole[at]) - 1};
        (*changed)[at] = static_cast<char>(choices.at(random() % choices.size()));
        --left;
      }
      contents.description = {{changed, changed->data()}, changed->size()};
      store::Draft(path).finish(contents);
      try {
        const hf::Graph made = hf::Graph::open(path);
        CHECK(made.to_dot().starts_with("digraph"));
        std::ignore = made.explain({.optimize = round % 8 == 0});
        ++opened;
      } catch (const hf::Error&) {
        ++refused;
      }
    }
  }
  CHECK((opened > 0 && refused > 0));
}
