// A kernel's text in two parts: what it computes once, before all else, and the rest. A value that
// is asked for twice is computed once.
#pragma once

#include <map>

#include "core/text.hpp"
#include "ptx/syntax.hpp"

namespace holdfast::detail::ptx {

class Prelude {
 public:
  /// Whether it is a number, or a register that is set in the prelude.
  static bool is_invariant(std::string_view value) {
    return !value.starts_with('%') || value.starts_with("%hf_v");
  }

  /// The register that holds what an instruction gives. It goes in the prelude if all its inputs
  /// are invariant. A size of 0 is a predicate's.
  template <class... Inputs>
  std::string value(std::string_view opcode, std::size_t bytes, const Inputs&... inputs) {
    return add_value(opcode, bytes, {core::cat(inputs)...}, true);
  }
  /// The same, but computed here and now, so that it takes no register meanwhile.
  template <class... Inputs>
  std::string fresh(std::string_view opcode, std::size_t bytes, const Inputs&... inputs) {
    return add_value(opcode, bytes, {core::cat(inputs)...}, false);
  }
  /// One of the twelve registers of the launch's own shape.
  std::string special(std::string_view name) {
    return shared(core::cat("mov.u32 ", result(0), ", ", name, ';'), {4})[0];
  }

  /// What stands for a result in the text given to `shared`.
  static std::string result(std::size_t i) { return core::cat("%hf_result", i, '_'); }
  /// Puts an instruction with invariant inputs in the prelude, and returns its results.
  const std::vector<std::string>& shared(const std::string& text,
                                         const std::vector<std::size_t>& bytes);

  void line(const auto&... parts) { rest_ += core::cat(parts..., '\n'); }
  [[nodiscard]] std::string text() const { return declarations_ + first_ + rest_; }

 private:
  std::string declare(std::string_view family, std::size_t bytes);
  std::string add_value(std::string_view opcode, std::size_t bytes,
                        const std::vector<std::string>& inputs, bool may_move);

  std::map<std::string, std::vector<std::string>> known_;
  std::string declarations_;
  std::string first_;
  std::string rest_;
  std::size_t registers_ = 0;
};

}  // namespace holdfast::detail::ptx
