// What each name means at one place in a function's text. Inline assembly opens scopes, in which
// registers and labels hide those outside.
#pragma once

#include <unordered_map>

#include "kernel/builder.hpp"

namespace holdfast::detail::kernel {

/// Its calls throw `Unsupported` for a declaration that they do not know.
class Names {
 public:
  struct Target {
    Builder::Label label;
    const ptx::Directive* list;  // of branch targets, or a call's prototype; or null
  };

  Names(Builder& out, const std::vector<ptx::Statement>& body);

  void enter_scope();
  void leave_scope() { open_.pop_back(); }

  void declare_registers(const ptx::Declaration& declaration);
  void declare(std::string_view name, Operand meaning) {
    scopes_[open_.back()].names[name] = meaning;
  }

  /// Nothing for a name of the module's, or of a special register.
  std::optional<Operand> find(std::string_view name);
  [[nodiscard]] const Target* find_label(std::string_view name) const;

 private:
  struct Family {
    std::uint64_t size;
    Type type;
    std::unordered_map<std::uint64_t, Value> members{};
  };
  struct Scope {
    std::unordered_map<std::string_view, Operand> names;
    std::unordered_map<std::string_view, Family> families;
    std::unordered_map<std::string_view, Target> labels;
  };

  Builder& out_;
  std::vector<Scope> scopes_{1};  // in the order in which they start
  std::vector<std::size_t> open_{0};
  std::size_t entered_ = 0;
};

}  // namespace holdfast::detail::kernel
