#include "support/folder.hpp"
#include "support/test.hpp"

using test::contains;
using test::kernel;

namespace {

hf::Graph make_graph(const std::string& name) {
  hf::GraphBuilder g;
  const auto data = g.upload(Ints(512)).named(name);
  const auto flag = g.port<int>("flag", 1);
  g.kernel(kernel("add"), hf::cover(512, 128), data.slice(0, 8), 1, 8).named(name);
  g.while_loop(flag, [&](hf::GraphBuilder& body) { body.copy(flag, data.slice(4, 1)); });
  g.host([] {});
  return g.build();
}

}  // namespace

TEST_CASE("explain says why each edge exists, what the passes did, and what memory is owned") {
  const hf::Graph graph = make_graph("data");
  const std::string text = graph.explain();
  INFO(text);
  for (const char* part :
       {"Graph of 5 nodes and 3 edges", "#2 kernel add (\"data\", inspect_test.cpp:",
        "grid 4, block 128", "after #1: writes data[0:8], which that node wrote",
        "after #2: reads data[4:5]", "after #3: this node may touch memory that it does not name",
        "reduce edges: removed", "gather transfers: 2 small copies",
        "owns 2 KiB on the device and 2 KiB pinned", "to bind: "}) {
    CHECK_MESSAGE(contains(text, part), std::string(part));
  }
  CHECK_FALSE(contains(graph.explain({.optimize = false}), "gather transfers"));
}

TEST_CASE("a picture shows kinds, names, shapes, sizes, bodies and the buffer behind each edge") {
  const std::string dot = make_graph("data").to_dot();
  INFO(dot);
  for (const char* part :
       {R"("upload\nto data, 2 KiB")", R"("kernel add\ndata\ngrid 4, block 128")",
        R"(n0_0 -> n0_1 [label=" data[0:8]"])", "subgraph cluster_1",
        R"("while_loop\ntests flag")"}) {
    CHECK_MESSAGE(contains(dot, part), std::string(part));
  }
}

TEST_CASE("names cannot alter a picture or a trace") {
  const std::string name = "\"]; evil -> x [a=\"\n\\N <b>&amp;\xFF\\";
  const std::string dot = make_graph(name).to_dot();
  // With its quoted strings taken out, the picture is the same as with a harmless name.
  const auto skeleton = [](std::string_view text) {
    std::string outside;
    bool quoted = false;
    for (std::size_t i = 0; i < text.size(); ++i) {
      if (text[i] == '"') quoted = !quoted;
      if (!quoted || text[i] == '\n') outside += text[i];
      if (quoted && text[i] == '\\') ++i;
    }
    return outside;
  };
  CHECK(skeleton(dot) == skeleton(make_graph("data").to_dot()));
  CHECK(contains(dot, R"(\\N <b>&amp;amp;\\xff)"));
  const auto trace = [](const std::string& text) {
    return hf::Profile{{{text, text, 0, 1}}, 1, {text}}.trace();
  };
  CHECK(skeleton(trace(name)) == skeleton(trace("data")));
}

TEST_CASE("a trace puts entries that overlap on tracks of their own") {
  const hf::Profile profile{
      {{"a", "kernel", 0, 5}, {"b", "copy", 1, 1.5}, {"c", "host", 5, 1}}, 6, {"a note"}};
  CHECK(contains(profile.trace(),
                 R"("tid": 2, "name": "b", "cat": "copy", "ts": 1.000, "dur": 1.500})"));
  CHECK(contains(profile.trace(), R"("tid": 1, "name": "c")"));
  CHECK(contains(profile.table(), "       1.0       1.5  copy        b\n"));
  const test::Folder folder;
  profile.save_trace(folder.path() / "trace.json");
  CHECK(std::filesystem::file_size(folder.path() / "trace.json") == profile.trace().size());
  test::refuses<hf::Error>([&] { profile.save_trace(folder.path()); },
                           {"cannot write", "directory"});
}

TEST_CASE("explain says what check() does not look at") {
  hf::GraphBuilder g;
  const auto data = g.device_buffer<int>(4);
  const auto add = [&](const std::string& name, const std::string& body) {
    const std::string source = "__global__ void " + name + "(int* p) {" + body + "}";
    g.kernel(hf::compile(source).kernel(name), {.block = 4}, data);
  };
  add("plain", "p[threadIdx.x] = 1;");
  CHECK(contains(g.build().explain(), "can miss a race"));
  CHECK_FALSE(contains(g.build().explain(), "Not fully checked"));
  g.capture([](cudaStream_t, int*) {}, data).named("library");
  add("meets", "if (clock() > 5) __syncthreads();");
  add("gathers", "if (threadIdx.x == 0) p[1] = p[p[0]];");
  const std::string text = g.build().explain();
  const std::string gaps = text.substr(text.find("Not fully checked by check()"));
  for (const char* part : {"meets", "only in part", "gathers", "depends on data", "library"})
    CHECK_MESSAGE(contains(gaps, part), gaps);
  CHECK_FALSE(contains(gaps, "plain"));
}
