// Turns each kernel node, as the params' first values make it, into a trial.
#pragma once

#include "check/modules.hpp"
#include "check/trial.hpp"
#include "ir/kind.hpp"

namespace holdfast::detail::check {

using ir::Id;

/// Whether `derive` functions that take no buffer are called.
enum class Deriving : bool { no, yes };

class Docket {
 public:
  using Case = std::pair<Trial, Verdict>;
  struct Entry {
    /// Why there is no case; empty too if the kernel has no threads.
    std::string problem{};
    const Case* shared = nullptr;
    /// The node's own: the trial's have the same values only where addresses or guards use them.
    std::vector<ptx::Argument> arguments{};
  };

  Docket(const ir::Recording& recording, Modules& modules, Deriving deriving);

  Entry add(Id node, const ir::Launch& launch);

  /// Gives each case its verdict. The time for all of them together is bounded.
  void judge_all();

  /// These give nothing if that cannot be known, or is out of range.
  [[nodiscard]] std::optional<Value> first_value(const ir::Operand& operand) const;
  [[nodiscard]] std::optional<ir::View> first_view(const ir::View& view) const;

 private:
  [[nodiscard]] bool is_known(std::span<const ir::Operand> operands) const;
  const Defendant& defendant_for(const code::Kernel& kernel,
                                 std::span<const ptx::Argument> arguments);
  [[nodiscard]] std::vector<Rights> rights_of(Id node, std::size_t arguments) const;
  Entry enter(Id node, const ir::Launch& launch);

  const ir::Recording& recording_;
  Modules& modules_;
  Deriving deriving_;
  ir::State state_;
  std::map<std::tuple<const code::Code*, std::string, std::string>, Defendant> defendants_;
  std::map<std::tuple<const Defendant*, ptx::Grid, std::vector<Rights>, std::vector<std::string>>,
           Case>
      cases_;
  std::vector<Case*> in_order_;
};

}  // namespace holdfast::detail::check
