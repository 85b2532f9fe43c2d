#include "compile/toolchain/nvcc.hpp"

#include <unistd.h>

#include <algorithm>
#include <iomanip>
#include <ranges>
#include <set>
#include <sstream>

#include "compile/names.hpp"
#include "compile/toolchain/cache.hpp"
#include "compile/toolchain/flags.hpp"
#include "compile/toolchain/toolkit.hpp"
#include "compile/toolchain/workspace.hpp"
#include "ptx/syntax.hpp"

namespace holdfast::detail::compile {
namespace {

namespace fs = std::filesystem;

fs::path find_nvcc(Where where) {
  const std::string stated(core::setting("CUDACXX"));
  std::vector<fs::path> folders;
  if (stated.empty()) {
    const fs::path library = toolkit().library_dirs[0];
    folders = {library / "../bin", library / "../../../bin", HOLDFAST_CUDA_BIN_DIR};
    for (const char* name : {"CUDA_PATH", "CUDA_HOME", "CUDAToolkit_ROOT"}) {
      if (const fs::path root = core::setting(name); !root.empty())
        folders.insert(folders.begin(), root / "bin");
    }
  }
  const std::string_view search =
      stated.find('/') == std::string::npos ? core::setting("PATH") : ".";
  for (const auto folder : std::views::split(search, ':'))
    folders.emplace_back(folder.begin(), folder.end());
  for (const fs::path& folder : folders) {
    const fs::path program = fs::absolute(folder / (stated.empty() ? "nvcc" : stated));
    std::error_code ignored;
    if (!fs::is_regular_file(program, ignored) || access(program.c_str(), X_OK) != 0) continue;
    // nvcc looks for its Toolkit beside the path that it is run by. A link to ccache must stay one.
    const fs::path real = fs::canonical(program, ignored);
    return real.filename() == "nvcc" ? real : program;
  }
  if (!stated.empty())
    core::fail<CompileError>(where, "cannot find nvcc: CUDACXX is ", core::in_quotes(stated),
                             ", which is not a program");
  core::fail<CompileError>(
      where,
      "cannot find nvcc in the CUDA Toolkit or on PATH; install it, or set CUDACXX to its path");
}

/// The source, then a variable for each expression. In a probe, PTX shows its lowered name as the
/// variable's initialiser.
std::string main_file(const Source& source, const Request& request) {
  // The names of anonymous namespaces depend on the first definition, and must not vary with the
  // request.
  std::string text = core::cat("__device__ int holdfast_module_", digest(source.name + source.text),
                               ";\n#line 1 ", core::string_literal(source.name), '\n', source.text,
                               "\n#line 1 \"the names asked for\"\n");
  if (request.is_probe && !request.expressions.empty())
    text += "#define HOLDFAST_PROBING\n#include \"own/holdfast_probe.cuh\"\n";
  for (std::size_t i = 0; i < request.expressions.size(); ++i)
    text += core::cat(request.is_probe ? "__device__ " : "", "auto holdfast_answer_", i, " = ",
                      request.expressions[i], ";\n");
  return text;
}

std::vector<std::string> answers_in(const std::string& text, std::size_t count) {
  std::map<std::string, std::string> initialisers;
  for (const ptx::Item& item : ptx::read(text).items) {
    const auto* declaration = std::get_if<ptx::Declaration>(&item);
    if (declaration == nullptr) continue;
    for (const ptx::Variable& variable : declaration->variables) {
      if (variable.initialiser && !variable.initialiser->names.empty())
        initialisers[source_name(variable.name)] = variable.initialiser->names.back();
    }
  }
  std::vector<std::string> answers;
  for (std::size_t i = 0; i < count; ++i)
    answers.push_back(initialisers[core::cat("holdfast_answer_", i)]);
  return answers;
}

/// The preprocessor marks each file that it enters with `# 1 "path" 1`.
std::vector<std::string> headers_in(const std::string& preprocessed) {
  std::set<std::string> files;
  constexpr std::string_view mark = "\n# 1 \"";
  for (auto at = preprocessed.find(mark); at != std::string::npos;
       at = preprocessed.find(mark, at + 1)) {
    std::istringstream line(preprocessed.substr(at + 4, preprocessed.find('\n', at + 1) - at - 4));
    std::string file;
    if (int flag = 0; line >> std::quoted(file) >> flag && flag == 1) files.insert(file);
  }
  return {files.begin(), files.end()};
}

/// With `--verbose`, nvcc prints each command that it runs. The assembler's shows its options,
/// whether they came from flags, variables, nvcc.profile or a script around nvcc.
Output without_commands(std::string_view printed) {
  Output output{.assembler_options = "--unknown-options"};
  for (const auto part : std::views::split(printed, '\n')) {
    const std::string_view line(part.begin(), part.end());
    if (!line.starts_with("#$ ") && !line.starts_with("# --")) output.log.append(line) += '\n';
    if (!line.starts_with("#$ ptxas ")) continue;
    const std::vector<std::string> words = words_in(line);
    output.assembler_options.clear();
    for (std::size_t i = 2; i < words.size(); ++i) {
      if (words[i] == "-o") {
        ++i;
      } else if (words[i] != "module.ptx" && words[i] != "-m64" &&
                 !words[i].starts_with("-arch=")) {
        output.assembler_options += words[i] + ' ';
      }
    }
  }
  if (!output.log.empty()) output.log.pop_back();
  return output;
}

/// Of the files that flags name, such as a host compiler or an options file for the assembler.
Dependencies files_named_in(std::string text) {
  std::ranges::replace_if(text, [](char c) { return c == '=' || c == ',' || c == '@'; }, ' ');
  Dependencies files = words_in(text);
  std::erase_if(files, [](const std::string& word) { return !word.starts_with('/'); });
  return files;
}

class NvccRun {
 public:
  NvccRun(const Source& source, const Request& request)
      : source_(source), request_(request), workspace_(source.where) {
    // The path goes into the names of anonymous namespaces too.
    command_ = {find_nvcc(source.where),
                "module.cu",
                "-o",
                "result",
                "--keep",
                "--verbose",
                "-Iheaders",
                "-Xcompiler=-imacros,holdfast_macros.h",
                "-Xcicc=--orig_src_path_name,/" + digest(source.name + source.text)};
    const std::string gpu = request.architecture.substr(request.architecture.find('_'));
    makes_cubin_ = !request.is_probe && request.architecture.starts_with("sm_");
    command_.emplace_back(makes_cubin_ ? "-cubin" : "-ptx");
    command_.push_back(
        core::cat("-gencode=arch=compute", gpu, ",code=", makes_cubin_ ? "sm" : "compute", gpu));
    for (std::size_t i = 0; i < source.flags.size(); ++i) take_flag(i);

    workspace_.write("holdfast_macros.h", macros_);
    workspace_.write("module.cu", main_file(source, request));
    for (const auto& [name, text] : source.headers) {
      const fs::path path = fs::path(name).lexically_normal();
      if (path.is_absolute() || path.empty() || *path.begin() == "..")
        core::fail<CompileError>(source.where, "for nvcc, the header ", core::in_quotes(name),
                                 " must have a name below its folder");
      workspace_.write("headers" / path, text);
    }
    for (const char* name : {"holdfast_probe.cuh", "holdfast/detail/fields.hpp"})
      workspace_.write(fs::path("own") / name, toolkit().headers.at(name));
  }

  /// With a flag for the language, or with none.
  [[nodiscard]] Output attempt(const std::string& language) const {
    std::vector<std::string> command = command_;
    if (!language.empty()) command.push_back(language);
    const auto [status, printed] = workspace_.run(command, {flags_before, flags_after});
    Output output = without_commands(printed);
    for (const auto& [link, folder] : folders_)
      core::replace_all(output.log, link + '/', folder + '/');
    // Mistakes in the source give a small number, or 255 from the assembler. Signals give the rest.
    if (status > 4 && status < 255)
      core::fail<CompileError>(source_.where, "nvcc broke off on ", source_.name, " with status ",
                               status, ":\n", output.log);
    const std::string result = workspace_.read("result");
    output.succeeded = status == 0 && !result.empty();
    Dependencies headers = headers_in(workspace_.read("module.cpp1.ii"));
    // It got no further than its preprocessor, if there are none.
    if (!headers.empty()) {
      std::erase_if(headers, [&](std::string& file) {
        for (const auto& [link, folder] : folders_)
          core::replace_all(file, link + '/', folder + '/');
        return !file.starts_with('/');
      });
      output.files = with_search_paths(std::move(headers));
    }
    if (!output.succeeded) return output;
    if (request_.is_probe) {
      output.lowered_names = answers_in(result, request_.expressions.size());
      output.succeeded = std::ranges::count(output.lowered_names, "") == 0;
    } else {
      output.ptx = makes_cubin_ ? workspace_.read("module.ptx") : result;
      if (makes_cubin_) output.cubin = result;
    }
    return output;
  }

 private:
  void take_flag(std::size_t& i) {
    const auto refuse = [&, first = i](std::string_view why) {
      core::fail<CompileError>(source_.where, "cannot give nvcc the flag ",
                               core::in_quotes(source_.flags[first]), ": ", why);
    };
    if (const auto folder = flag_value(source_.flags, i, "-I", "--include-path")) {
      const std::string link = core::cat("holdfast_folder_", folders_.size());
      workspace_.link(link, folders_[link] = *folder);
      command_.push_back(core::cat("-I", link));
    } else if (std::optional macro = flag_value(source_.flags, i, "-D", "--define-macro")) {
      if (macro->find_first_of("\r\n") != std::string::npos) refuse("a macro must fit on one line");
      if (macro->find(',') < macro->find_first_of("=("))
        refuse("give each macro a flag of its own");
      const std::size_t equals = macro->find('=');
      macros_ += core::cat(
          "#define ",
          equals == std::string::npos ? *macro + " 1" : macro->replace(equals, 1, 1, ' '), "\n\n");
    } else if (const auto name = flag_value(source_.flags, i, "-U", "--undefine-macro")) {
      macros_ += core::cat("#undef ", core::printable(*name), "\n\n");
    } else if (!is_plain_word(source_.flags[i])) {
      refuse("nvcc would let a shell split or expand it");
    } else {
      command_.push_back(source_.flags[i]);
    }
  }

  const Source& source_;
  const Request& request_;
  Workspace workspace_;
  std::vector<std::string> command_;
  std::map<std::string, std::string> folders_;  // our links to the user's
  std::string macros_;
  bool makes_cubin_ = false;
};

}  // namespace

std::string nvcc_identity(const Source& source) {
  const fs::path nvcc = find_nvcc(source.where);
  std::string identity = stamp(nvcc);
  for (const char* part :
       {"nvcc.profile", "ptxas", "../nvvm/bin/cicc", "../nvvm/libdevice/libdevice.10.bc"})
    identity += stamp(nvcc.parent_path() / part);
  for (const auto folder : std::views::split(core::setting("PATH"), ':')) {
    const fs::path host = fs::path(folder.begin(), folder.end()) / "gcc";
    if (access(host.c_str(), X_OK) != 0) continue;
    identity += stamp(host);
    break;
  }
  std::string steering = core::join(source.flags, " ");
  for (const char* name :
       {"NVCC_CCBIN", "INCLUDES", "SYSTEM_INCLUDES", "CUDAFE_FLAGS", "NVVM_FLAGS", "PTXAS_FLAGS",
        "OCG_FLAGS", "NV_NVVM_VERSION", "CICC_PATH", "NVVMIR_LIBRARY_DIR", "CPATH",
        "CPLUS_INCLUDE_PATH", "GCC_EXEC_PREFIX", "COMPILER_PATH"}) {
    extend_key(identity, core::setting(name));
    steering += core::cat(' ', core::setting(name));
  }
  return identity + fingerprint(files_named_in(std::move(steering)));
}

Output run_nvcc(const Source& source, const Request& request) {
  const NvccRun run(source, request);
  if (has_flag(source, "std")) return run.attempt("");
  Output output = run.attempt("-std=c++20");
  if (output.succeeded) return output;
  Output older = run.attempt("");  // as nvcc takes it by default
  if (older.succeeded) return older;
  if (older.log != output.log)
    output.log += "Nor does it compile without -std=c++20:\n" + older.log;
  return output;
}

}  // namespace holdfast::detail::compile
