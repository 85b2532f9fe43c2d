// Turns each kernel node, as one moment's params make it, into a check.
#pragma once

#include "check/launch_check.hpp"
#include "check/modules.hpp"
#include "ir/kind.hpp"

namespace holdfast::detail::check {

using ir::Id;

/// What a proof may rest on.
struct Moment {
  enum class Known : std::uint8_t {
    constants,
    params,
    derived,  ///< `derive` functions that take no buffer are called too
  };

  Known known = Known::params;
  std::span<const Value> params{};  // empty for their first values
  /// For each port of varying size that is bound, how many bytes it has.
  std::map<Id, std::size_t> bound{};
  /// If set, what a buffer starts with, in the place of what the graph was given. It may be short.
  std::function<std::string(Id buffer)> contents{};
  std::function<bool(Id node)> is_enabled{};
};

inline constexpr std::int64_t steps_for_a_graph = 1'500'000;

class LaunchChecks {
 public:
  using Case = std::pair<LaunchCheck, CheckResult>;
  struct Entry {
    /// Why there is no case; empty too if the kernel has no threads.
    std::string problem{};
    const Case* shared = nullptr;
    /// The node's own: the check's have the same values only where addresses or guards use them.
    std::vector<analysis::Argument> arguments{};
    std::size_t shared_bytes = 0;
  };

  struct Given {
    /// Why the rest says nothing, or empty.
    std::string problem{};
    analysis::Grid grid{};
    std::vector<analysis::Argument> arguments{};
    std::size_t shared_bytes = 0;
  };

  LaunchChecks(const ir::Recording& recording, Modules& modules, const Moment& moment, Aim aim);

  [[nodiscard]] Given given_to(Id node, const ir::Launch& launch) const;
  Entry add(Id node, const ir::Launch& launch);

  /// Gives each case its result, in about so many steps for all. Returns how many it took.
  std::int64_t run_all(std::int64_t steps = steps_for_a_graph);
  /// Whether some size was out of range.
  [[nodiscard]] bool has_met_bad_size() const { return has_met_bad_size_; }

  /// These give nothing if that cannot be known, or is out of range.
  [[nodiscard]] std::optional<Value> value_now(const ir::Operand& operand) const;
  [[nodiscard]] std::optional<ir::View> view_now(const ir::View& view) const;

 private:
  void add_to_key(const code::Kernel& kernel, const LaunchCheck& check,
                  std::span<const std::string> values);
  std::int64_t run_in_shares(std::int64_t steps);
  [[nodiscard]] bool is_known(std::span<const ir::Operand> operands) const;
  [[nodiscard]] Spans ordered_part(const ir::View& now, std::span<const ir::Access> accesses) const;
  [[nodiscard]] std::vector<Rights> rights_of(Id node, std::size_t arguments) const;

  const ir::Recording& recording_;
  Modules& modules_;
  Moment moment_;
  Aim aim_;
  mutable bool has_met_bad_size_ = false;
  ir::State state_;

  std::map<std::tuple<const CheckedKernel*, analysis::Grid, std::vector<Rights>,
                      std::vector<std::string>>,
           Case>
      cases_;
  std::vector<Case*> in_order_;
  /// All that the cases depend on, while the disk cache may say that they are all clean.
  std::optional<std::string> key_;
  std::map<const code::Code*, std::string> digests_;
};

}  // namespace holdfast::detail::check
