#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "ptx/overlap.hpp"

namespace holdfast::detail::code {

/// A GPU's compute capability: 90 for sm_90.
using Architecture = int;

/// Machine code or, for a GPU newer than the compiler, PTX. Its address is its identity: each is
/// loaded once.
using Cubin = std::shared_ptr<const std::string>;

/// A module's code for one GPU.
struct Binary {
  Cubin cubin{};
  std::string ptx{};  // what `cubin` was assembled from
  /// Why assembling `ptx` again would not give the same code, such as "it is compiled with -G"; or
  /// empty.
  std::string obstacle{};
};

/// What code needs from wherever it came from.
struct Supplier {
  /// The binary for another GPU. Throws `CompileError`.
  std::function<Binary(Architecture)> binary;
  /// Assembles rewritten PTX as the original was. Null if that fails.
  std::function<Cubin(const ptx::Module&, Architecture)> assemble;
  /// Those of these variables' symbols that are not const, as source code names them. PTX does not
  /// say.
  std::function<std::vector<std::string>(const std::set<std::string>&)> writable;
};

/// The kernels and variables that are loaded together, for any GPU. Safe to share between threads.
class Code {
 public:
  Code(Architecture gpu, Binary binary, Supplier supplier);

  /// For the GPU that it was made for.
  [[nodiscard]] const ptx::Summary& summary() const { return *summary_; }
  /// Of a kernel as compiled for `gpu`. Null if it does not exist there.
  [[nodiscard]] const ptx::KernelSummary* summary(const std::string& symbol,
                                                  Architecture gpu) const;

  /// Whether kernels may use a variable that could change. Two copies of such code would disagree.
  [[nodiscard]] bool has_globals() const {
    return !writable_variables_.empty() || summary_->has_unknown_symbols;
  }
  [[nodiscard]] const std::vector<std::string>& writable_variables() const {
    return writable_variables_;
  }

  /// Why a kernel cannot have a prologue on this GPU, or empty. May run the compiler.
  [[nodiscard]] std::string obstacle(const std::string& symbol, Architecture gpu,
                                     ptx::Prologue prologue) const;

  /// The code for a GPU. With a prologue, it has only the kernels that have no obstacle.
  [[nodiscard]] Cubin cubin(Architecture gpu, ptx::Prologue prologue) const;

 private:
  struct Build {
    explicit Build(Binary made);
    Binary binary;
    ptx::Summary summary;
    std::map<ptx::Prologue, Cubin> variants;
  };

  Build& build_for(Architecture gpu) const;
  Cubin variant(Architecture gpu, ptx::Prologue prologue) const;

  Supplier supplier_;
  mutable std::mutex mutex_;
  mutable std::map<Architecture, Build> builds_;
  const ptx::Summary* summary_;
  std::vector<std::string> writable_variables_;
};

}  // namespace holdfast::detail::code
