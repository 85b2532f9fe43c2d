#pragma once

#include <functional>
#include <mutex>

#include "compile/toolchain/compiler.hpp"

namespace holdfast::detail::compile {

/// What a compiler has said about a source's names and types. Safe to share between threads.
class Answers {
 public:
  using Questions = std::vector<std::string>;
  using Known = std::map<std::string, std::string>;

  /// Without a way to `ask`, there is only what is `known`.
  explicit Answers(std::function<Output(Questions)> ask = {}, Known known = {})
      : ask_(std::move(ask)), known_(std::move(known)) {}

  /// The lowered name of each expression, or a log. Many cost no more than one.
  Output to(const Questions& questions);

  [[nodiscard]] Known known() const;

 private:
  std::function<Output(Questions)> ask_;
  mutable std::mutex mutex_;
  Known known_;
  std::map<Questions, std::string> failures_;
};

/// For `code::Supplier`. What cannot be named, such as a function's static variable, is not const.
std::vector<bool> are_const(Answers& answers, const std::vector<std::string>& symbols);

}  // namespace holdfast::detail::compile
