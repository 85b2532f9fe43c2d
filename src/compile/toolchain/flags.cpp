#include "compile/toolchain/flags.hpp"

#include <cctype>
#include <filesystem>
#include <ranges>

#include "compile/decode.hpp"

namespace holdfast::detail::compile {
namespace {

void add_expanded(const std::vector<std::string>& flags, Source& source,
                  std::vector<std::string>& all) {
  constexpr std::size_t most_files = 64;
  for (std::size_t i = 0; i < flags.size(); ++i) {
    const std::optional<std::string> list = flag_value(flags, i, "-optf", "--options-file");
    if (!list) {
      all.push_back(flags[i]);
      continue;
    }
    for (const auto part : std::views::split(*list, ',')) {
      const std::string path(part.begin(), part.end());
      const FileContents file = read_file(path);
      Decoded decoded = file.problem.empty() ? decode(file.bytes) : Decoded{{}, file.problem};
      if (source.files.size() == most_files)
        decoded.problem = core::cat("it names itself, or there are more than ", most_files);
      if (!decoded.problem.empty())
        core::fail<CompileError>(source.where, "cannot read the options file ",
                                 core::in_quotes(path), ": ", decoded.problem);
      source.files.push_back(std::filesystem::absolute(path));
      add_expanded(words_in(decoded.text), source, all);
    }
  }
}

}  // namespace

std::vector<std::string> all_flags(const CompileOptions& options, Source& source) {
  std::vector<std::string> given = options.flags;
  for (std::string& flag : given) flag.erase(0, flag.find_first_not_of(" \t"));
  if (options.compiler != Compiler::nvcc) return given;
  std::vector<std::string> all;
  add_expanded(words_in(core::setting(flags_before)), source, all);
  add_expanded(given, source, all);
  add_expanded(words_in(core::setting(flags_after)), source, all);
  return all;
}

std::vector<std::string> words_in(std::string_view text) {
  std::vector<std::string> words(1);
  bool is_quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') {
      is_quoted = !is_quoted;
    } else if (!is_quoted && std::isspace(static_cast<unsigned char>(text[i])) != 0) {
      if (!words.back().empty()) words.emplace_back();
    } else {
      words.back() += text[i] == '\\' && i + 1 < text.size() ? text[++i] : text[i];
    }
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

std::optional<std::string> flag_value(const std::vector<std::string>& flags, std::size_t& i,
                                      std::string_view brief, std::string_view full) {
  const std::string& flag = flags[i];
  for (const std::string_view name : {full, brief}) {
    if (!flag.starts_with(name)) continue;
    if (flag == name && i + 1 < flags.size()) return flags[++i];
    return flag.substr(std::min(flag.find_first_not_of("= ", name.size()), flag.size()));
  }
  return std::nullopt;
}

}  // namespace holdfast::detail::compile
