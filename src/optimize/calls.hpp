// Nodes as calls of kernels whose PTX is understood, and what the analysis says of each. A chain
// repeats itself, so every answer is worked out once, and only if it is asked for.
#pragma once

#include "ir/access.hpp"
#include "ir/plan.hpp"
#include "optimize/findings.hpp"
#include "ptx/footprint.hpp"

namespace holdfast::detail::optimize {

/// A kernel, for one choice of which arguments are buffers, which constants, and which may change.
struct Callee {
  const code::Kernel* kernel = nullptr;
  std::string name{};     // for `Findings`
  std::string problem{};  // why it is not understood, or empty
  ptx::Listing listing{};
  ptx::Origins origins{};

  /// The same once its rounding is stated; see `Calls::pin`.
  struct Pinned {
    ptx::Function kernel{};
    ptx::Listing listing{};
    ptx::Origins origins{};
  };
  std::optional<std::unique_ptr<const Pinned>> pinned{};
  std::vector<bool> are_buffers{};
  std::map<std::optional<std::size_t>, std::optional<ptx::Slice>> slices{};
};

struct Call;

/// What is known of the footprint of one argument. The footprint itself is worked out only for a
/// question that has no answer yet.
struct Pattern {
  Call* call = nullptr;
  std::size_t argument = 0;
  std::string name{};  // for `Findings`
  std::string_view problem{};
  bool has_many_accesses = false;  // by one thread
  bool is_coalesced = false;
  std::optional<ptx::Footprint> footprint{};
};

/// A callee with a shape and arguments. Nodes that differ only in their buffers are one call.
struct Call {
  Callee* callee = nullptr;
  ptx::Grid grid{};
  std::size_t shared_bytes = 0;
  std::vector<ptx::Argument> arguments{};
  std::vector<const Type*> types{};
  bool is_assignment = false;
  /// Why it is never fused, or empty.
  std::string_view problem{};
  std::size_t cost = 0;  // for one thread
  std::vector<Pattern*> patterns{};
  std::optional<bool> ends_together{};

  [[nodiscard]] const ptx::Listing& listing() const { return callee->listing; }
};

class Calls {
 public:
  Calls(const ir::Plan& plan, code::Architecture gpu)
      : recording_(*plan.recording), homes_(plan.homes), gpu_(gpu), findings_(recording_, gpu) {}

  [[nodiscard]] const ir::Recording& recording() const { return recording_; }
  /// The memory that a node's argument really is: scratch may share its storage.
  [[nodiscard]] ir::Access access(ir::Id node, std::size_t argument) const;
  /// Null unless the node is a launch, or a small fill or copy.
  Call* of(ir::Id node);

  Pattern& pattern(Call& call, std::size_t argument);
  ptx::Sharing sharing(Pattern& a, Pattern& b, std::int64_t distance, std::uint64_t block);
  bool is_one_to_one(const std::vector<Pattern*>& patterns);
  /// Whether other work may follow it in the same threads.
  bool can_be_followed(Call& call);
  /// Null if its rounding cannot be stated. May run the assembler.
  const Callee::Pinned* pin(Callee& callee);

  [[nodiscard]] std::size_t patterns_known() const { return patterns_.size(); }
  void save_findings() const { findings_.save(); }

 private:
  struct Parsed {
    explicit Parsed(std::string_view text) : module(ptx::read(text)), symbols(module) {}
    ptx::Module module;
    ptx::Symbols symbols;
  };

  Call* intern(const code::Kernel& kernel, Call call);
  Callee& callee_for(const code::Kernel& kernel, const std::vector<ptx::Argument>& arguments);
  const ptx::Symbols& symbols_of(const code::Code& code);
  static const ptx::Slice* slice_of(Call& call, std::optional<std::size_t> watched);
  const ptx::Footprint& footprint_of(Pattern& pattern);
  /// Runs `work` with a share of the steps that are left.
  template <class Work>
  auto within_budget(std::int64_t most, const Work& work);

  const ir::Recording& recording_;
  const std::vector<ir::Id>& homes_;
  code::Architecture gpu_;
  Findings findings_;
  std::map<const code::Code*, Parsed> modules_;
  std::map<std::tuple<const code::Code*, std::string, std::string>, Callee> callees_;
  std::unordered_map<std::string, Call> calls_;
  std::map<std::string_view, Call> refused_;
  std::unordered_map<std::string, Pattern> patterns_;
  std::map<std::tuple<const void*, const void*, std::int64_t, std::uint64_t>, ptx::Sharing>
      sharings_;
  // Bounds on the time that one graph may take: under a second each.
  std::int64_t steps_left_ = std::int64_t{1} << 26U;
  int trials_left_ = 32;
};

}  // namespace holdfast::detail::optimize
