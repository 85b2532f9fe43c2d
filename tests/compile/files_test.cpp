// Kernel files as people save them.
#include "support/folder.hpp"
#include "support/test.hpp"

using hf::CompileError;
using test::refuses;

namespace {

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
  return text;
}

/// From Latin-1.
std::string widened(const std::string& text, std::size_t unit, bool big_endian) {
  std::string wide;
  for (const char c : text)
    wide += big_endian ? std::string(unit - 1, '\0') + c : c + std::string(unit - 1, '\0');
  return wide;
}

std::vector<std::string> ways_to_save(const std::string& latin1) {
  const std::string utf8 = replaced(latin1, "\xE9", "\xC3\xA9");
  return {utf8,
          replaced(latin1, "h\xE9", "h\xC3\xA9"),  // a file's name is its bytes
          "\xEF\xBB\xBF" + utf8,
          replaced(utf8, "\n", "\r\n"),
          replaced(utf8, "\n", "\r"),
          utf8.substr(0, utf8.size() - 1),
          "\xFF\xFE" + widened(replaced(latin1, "\n", "\r\n"), 2, false),
          "\xFE\xFF" + widened(latin1, 2, true),
          std::string("\xFF\xFE\0\0", 4) + widened(latin1, 4, false)};
}

}  // namespace

TEST_CASE("every encoding and line ending compiles as the clean file does, with the right lines") {
  const test::Folder folder;
  const auto sources = ways_to_save(
      "// caf\xE9\n#include \"sub dir/h\xE9.cuh\"\nstatic_assert(__LINE__ == 3 && line == "
      "4);\n__global__ void k() {}\n");
  const auto headers = ways_to_save(
      "#pragma once\n// caf\xE9\n#include \"../sub dir/h\xE9.cuh\"\nconstexpr int line = "
      "__LINE__;\n");
  for (std::size_t i = 0; i < sources.size(); ++i) {
    CAPTURE(i);
    folder.write("sub dir/h\xC3\xA9.cuh", headers[i]);
    CHECK_NOTHROW(std::ignore =
                      hf::compile_file(folder.write("k\xC3\xA9 1.cu", sources[i])).kernel("k"));
  }
}

TEST_CASE("an error names the file and line that it is in") {
  const test::Folder folder;
  folder.write("include/bad.cuh", "\r\n\r\nint x = ;\r\n");
  const auto path = folder.write("k.cu", "#include <bad.cuh>\nint y = ;");
  refuses<CompileError>(
      [&] { return hf::compile_file(path, {.include_dirs = {folder.path() / "include"}}); },
      {"include/bad.cuh(3)", "k.cu(2)"});
  refuses<CompileError>([&] { return hf::compile_file(path); }, {"k.cu(1)", "bad.cuh"});
}

TEST_CASE("what cannot be read gets a message that names the cause") {
  const test::Folder folder;
  const auto refuses_file = [](const std::filesystem::path& path, std::string_view cause) {
    refuses<CompileError>([&] { return hf::compile_file(path); },
                          {path.filename().native(), cause});
  };
  refuses_file(folder.path() / "absent.cu", "no such file");
  refuses_file(folder.path(), "is a folder");
  refuses_file(folder.write("nul.cu", std::string("int a;\nint\0 b;\n", 15)), "line 2 has a NUL");
  refuses_file(folder.write("cut.cu", std::string("\xFF\xFEi\0n", 5)),
               "ends in the middle of a character");
  refuses_file(folder.write("lone.cu", std::string("\xFF\xFE\0\xD8n\0", 6)), "not valid UTF-16");
  for (const bool big_endian : {false, true})
    refuses_file(folder.write("unmarked.cu", widened("int a;", 2, big_endian)), "byte-order mark");

  refuses<CompileError>(
      [&] { return hf::compile_file(folder.write("a.cu", "#include \"nul.cu\"")); },
      {"nul.cu(1)", "NUL"});
  CHECK_NOTHROW(std::ignore =
                    hf::compile_file(folder.write("b.cu", "#if 0\n#include \"nul.cu\"\n#endif")));
}

TEST_CASE("a module keeps the headers as they were when it was compiled") {
  const test::Folder folder;
  folder.write("h.cuh", "template <class T> __global__ void k(T) {}");
  const hf::Module module = hf::compile_file(folder.write("k.cu", "#include \"h.cuh\""));
  folder.write("h.cuh", "broken");
  CHECK_NOTHROW(std::ignore = module.kernel("k<int>"));
}

TEST_CASE("a string literal keeps the bytes that were saved") {
  CHECK_NOTHROW(std::ignore = hf::compile(
                    "constexpr char a[] = \"\xE9\", b[] = \"\xC3\xA9\";\n"
                    R"(static_assert(a[0] == '\xE9' && b[0] == '\xC3' && sizeof a == 2);)"));
}
