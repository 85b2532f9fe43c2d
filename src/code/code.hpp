#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>

#include "rewrite/prologue.hpp"

namespace holdfast::detail::code {

/// A GPU's compute capability: 90 for sm_90.
using Architecture = int;

/// Machine code or, for a GPU newer than the compiler, PTX. Its address is its identity: each is
/// loaded once.
using Cubin = std::shared_ptr<const std::string>;

/// A module's code for one GPU.
struct Binary {
  Cubin cubin{};
  std::string ptx{};  // what `cubin` was assembled from, if that is known
  analysis::Summary summary{};
  /// Why assembling `ptx` again would not give the same code, such as "it is compiled with -G"; or
  /// empty.
  std::string obstacle{};
  std::string target{};  // that it was assembled for: "sm_90a"
  std::vector<std::string> assembler_flags{};
  Cubin object{};            // relocatable machine code, for the linker
  bool is_linkable = false;  // from its PTX, if it has no object
  /// Why there is no `cubin`: the code is for another GPU, or has yet to be linked.
  std::exception_ptr refusal{};
  /// Whether `cubin` came beside `ptx`, from an assembler that may round in other ways than ours.
  bool has_given_cubin = false;
  /// The kernels of such a cubin that were compiled from other PTX.
  std::set<std::string> without_ptx{};
};

/// A module's variable that a kernel may touch.
struct VariableUse {
  static constexpr std::size_t all = ~std::size_t{0};
  std::size_t number = all;
  bool writes = false;
  bool is_named = false;  // by its code
};

/// What code needs from wherever it came from.
struct Supplier {
  /// The binary for another GPU. Throws `CompileError`.
  std::function<Binary(Architecture)> binary;
  /// Assembles rewritten PTX as the original was. Null if that fails.
  std::function<Cubin(const ptx::Module&, const Binary& original)> assemble;
  /// Whether a variable is const in its source. PTX does not say.
  std::function<std::vector<bool>(const std::vector<std::string>& symbols)> are_const;
  /// What `make` returns; or what it once did, for this `key`.
  std::function<Cubin(const std::string& key, const std::function<Cubin()>& make)> remembered =
      [](const std::string&, const auto& make) { return make(); };
  /// The PTX with its source's lines, if the source is at hand. Empty if that fails.
  std::function<std::string(Architecture)> ptx_with_lines{};
  /// Of code that somebody else has loaded: where a variable is in the current context, or null.
  std::function<std::byte*(const std::string& variable)> address_of{};
  /// What some variables are set to when it is loaded.
  std::map<std::string, std::string> first_values{};
};

/// The kernels and variables that are loaded together, for any GPU. Safe to share between threads.
class Code {
 public:
  Code(Architecture gpu, Binary&& binary, Supplier supplier);

  [[nodiscard]] Architecture made_for() const { return made_for_; }
  /// For that GPU.
  [[nodiscard]] const analysis::Summary& summary() const { return *summary_; }
  /// Of a kernel as compiled for `gpu`. Null if it does not exist there.
  [[nodiscard]] const analysis::KernelSummary* summary(const std::string& symbol,
                                                       Architecture gpu) const;

  /// The variables that some kernel may write. Two copies of the code would disagree on them.
  [[nodiscard]] const std::set<std::string>& writable_variables() const {
    return writable_variables_;
  }
  [[nodiscard]] std::vector<VariableUse> variables_of(const analysis::KernelSummary& kernel) const;
  /// Tells a variable from the others.
  [[nodiscard]] std::size_t number_of(const std::string& variable) const;
  /// Whether somebody else has loaded it, so that its variables are memory like any other.
  [[nodiscard]] bool is_loaded_by_others() const { return supplier_.address_of != nullptr; }
  [[nodiscard]] std::byte* address_of(const std::string& variable) const {
    return supplier_.address_of(variable);
  }
  [[nodiscard]] const std::map<std::string, std::string>& first_values() const {
    return supplier_.first_values;
  }
  /// Of such a variable, by its number; nothing if the compiler has dropped it.
  [[nodiscard]] std::span<const std::byte> memory_of(std::size_t variable) const;
  [[nodiscard]] const Binary& binary(Architecture gpu) const { return build_for(gpu).binary; }

  /// Assembles other PTX as the code for this GPU was. Null if that fails.
  [[nodiscard]] Cubin assemble(const ptx::Module& module, Architecture gpu) const {
    return supplier_.assemble(module, binary(gpu));
  }

  /// Whether our assembler makes the very machine code that a kernel has. May run the compiler.
  [[nodiscard]] bool is_reproduced(const std::string& symbol, Architecture gpu) const;
  /// Its own PTX if there is no better. May run the compiler.
  [[nodiscard]] std::string ptx_with_lines(Architecture gpu) const;

  /// What `make` returns, which must not own this code; or what it once did, for this `key`.
  template <class Make>
  [[nodiscard]] auto derived(const std::string& key, const Make& make) const {
    const std::lock_guard lock(deriving_);
    std::shared_ptr<const void>& kept = derived_[key];
    if (!kept) kept = make();
    return std::static_pointer_cast<typename decltype(make())::element_type>(kept);
  }

  /// Why a kernel cannot have a prologue on this GPU, or empty. May run the compiler.
  [[nodiscard]] std::string obstacle(const std::string& symbol, Architecture gpu,
                                     rewrite::Prologue prologue) const;

  /// The code for a GPU. With a prologue, it has only the kernels that have no obstacle.
  /// Throws the binary's refusal.
  [[nodiscard]] Cubin cubin(Architecture gpu, rewrite::Prologue prologue) const;
  /// What a kernel is called in that.
  [[nodiscard]] std::string symbol_in_cubin(const std::string& symbol, Architecture gpu,
                                            rewrite::Prologue prologue) const;

  /// Gives many small modules their cubins with a prologue, several to a run of the compiler, whose
  /// start is most of its time and takes a lock. It passes over those that have more than kernels.
  static void assemble_together(std::span<const Code* const> codes, Architecture gpu,
                                rewrite::Prologue prologue);

 private:
  struct Build {
    struct Variant {
      std::mutex mutex;
      std::optional<Cubin> cubin;
      std::string suffix;  // of its kernels' names, if it shares the cubin
    };
    explicit Build(Binary made) : binary(std::move(made)) {}
    Binary binary;
    std::array<Variant, 3> variants;  // for each prologue
  };
  static void assemble_batch(std::span<const Code* const> codes, Architecture gpu,
                             rewrite::Prologue prologue);
  Build& build_for(Architecture gpu) const;

  Supplier supplier_;
  Architecture made_for_;
  mutable std::mutex mutex_;
  mutable std::map<Architecture, Build> builds_;
  mutable std::recursive_mutex deriving_;
  mutable std::map<std::string, std::shared_ptr<const void>> derived_;
  const analysis::Summary* summary_;
  std::set<std::string> writable_variables_;
  std::map<std::string_view, std::size_t> numbers_;
  std::vector<VariableUse> escaped_;  // any kernel may touch these
  mutable std::map<std::size_t, std::span<const std::byte>> memory_;
};

}  // namespace holdfast::detail::code
