#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "jit/nvrtc.hpp"
#include "jit/target.hpp"
#include "ptx/overlap.hpp"

namespace holdfast::jit {

/// Machine code or, for a GPU newer than NVRTC, PTX. Its address is its identity: each is loaded
/// once.
using Cubin = std::shared_ptr<const std::string>;

/// One source with a fixed set of template kernels, compiled for each GPU when first needed.
class Image {
 public:
  /// Compiles for `target` now. Throws `CompileError`.
  Image(std::shared_ptr<const Source> source, Target target, std::vector<std::string> templates,
        Where where);

  [[nodiscard]] const Source& source() const { return *source_; }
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

  /// Asks the compiler for lowered names, without generating code.
  [[nodiscard]] Output probe(std::vector<std::string> expressions) const;

  /// Why a kernel cannot have a prologue on this GPU, or empty. May run the compiler.
  [[nodiscard]] std::string obstacle(const std::string& symbol, Architecture gpu,
                                     ptx::Prologue prologue) const;

  /// The code for a GPU. With a prologue, it has only the kernels that have no obstacle.
  [[nodiscard]] Cubin cubin(Architecture gpu, ptx::Prologue prologue) const;

 private:
  struct Build {
    Target target;
    ptx::Summary summary;
    std::string ptx;
    std::string obstacle;  // for all its kernels
    std::map<ptx::Prologue, Cubin> cubins;
  };

  [[nodiscard]] Build compile(const Target& target, Where where) const;
  Build& build_for(Architecture gpu) const;
  Cubin variant(Build& build, ptx::Prologue prologue) const;
  void find_writable_variables();

  std::shared_ptr<const Source> source_;
  Target target_;
  std::vector<std::string> templates_;
  const ptx::Summary* summary_ = nullptr;  // of the first build
  std::vector<std::string> writable_variables_;
  mutable std::mutex mutex_;
  mutable std::map<Architecture, Build> builds_;
};

}  // namespace holdfast::jit
