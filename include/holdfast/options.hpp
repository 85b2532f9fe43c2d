#pragma once

#include <holdfast/arena.hpp>

#include <map>
#include <string>
#include <vector>

namespace holdfast {

/// What compiles a source.
enum class Compiler : unsigned char {
  nvrtc,  ///< In this process, and quick. It takes device code only.
  nvcc,   ///< Takes any CUDA file, host code and all. Only the device code is used.
};

/// How `compile` and `compile_file` run the compiler.
struct CompileOptions {
  /// What messages call the source.
  std::string name{};
  /// The compiler's flags, such as `-DTILE=16`. The language is C++20 unless a flag says otherwise.
  std::vector<std::string> flags{};
  /// Folders to search for headers, before the Toolkit's.
  std::vector<std::string> include_dirs{};
  /// Headers held in memory: name to text.
  std::map<std::string, std::string> headers{};
  /// Such as `"sm_90"`. The default is the current GPU's, or `sm_90` without one. The source is
  /// compiled again when an exec needs it for another GPU.
  std::string architecture{};
  /// Template kernels to compile with the module, so that they share its global variables.
  std::vector<std::string> instantiate{};
  Compiler compiler = Compiler::nvrtc;
};

/// How `instantiate` lowers a graph.
struct InstantiateOptions {
  /// Rewrite the graph to replay faster. Results are the same either way.
  bool optimize = true;
  /// Run host nodes on a thread that spins while a launch is in flight. Read the hazard in
  /// docs/guides/serving.md first.
  bool poll_host_nodes = false;
  /// An `Arena` to keep scratch in. The options hold a share of it.
  detail::ArenaShare scratch{};
  /// Check kernels' accesses as they run; `wait` throws `AccessError` for the
  /// first bad one. `HOLDFAST_CHECK_BOUNDS=1` turns this on for every exec.
  bool check_bounds = false;
  /// Throw `GraphError` for a kernel that is proved to go outside its buffer, and for a use of
  /// scratch that nothing has written. Has no effect with `check_bounds`.
  bool refuse_mistakes = true;
  /// Time other ways to run the graph during its first 32 launches, and keep the quickest. All give
  /// the same bits. It makes no launch of its own, and never waits for a timing. After a switch or
  /// a new size, it also compiles in the background.
  bool tune = true;
};

/// Where a graph's edges come from.
enum class Order : unsigned char {
  inferred,  ///< From the data that nodes read and write, and from `.after`.
  manual,    ///< From `.after` alone; `build()` refuses a race.
};

/// The rectangle that `copy_2d` moves, in elements. A pitch of 0 means `width`.
struct Copy2D {
  std::size_t width = 0;
  std::size_t height = 0;
  std::size_t to_pitch = 0;
  std::size_t from_pitch = 0;
};

}  // namespace holdfast
