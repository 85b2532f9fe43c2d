// Nodes as calls of kernels whose PTX is understood, and what the analysis says of each. A chain
// repeats itself, so every answer is worked out once, and only if it is asked for.
#pragma once

#include "ir/access.hpp"
#include "ir/fusion.hpp"
#include "ir/plan.hpp"
#include "optimize/findings.hpp"
#include "ptx/footprint.hpp"
#include "ptx/regions.hpp"

namespace holdfast::detail::optimize {

/// Beyond these a launch takes longer than launching it does, and fusing could only cost.
inline constexpr std::uint64_t most_threads_fused = 1U << 18U;
inline constexpr std::size_t most_cost_fused = 1500;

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
  /// What `grid` is of a node's shape.
  enum class Fit : std::uint8_t {
    constant,
    at_most,  ///< the node may have fewer blocks, and its threads cannot tell
    at_first,
  };
  static constexpr std::size_t unbounded = 1U << 30U;

  Callee* callee = nullptr;  // null if the node's shape or effects are not known
  ptx::Grid grid{};
  Fit fit = Fit::constant;
  std::size_t shared_bytes = 0;
  std::vector<ptx::Argument> arguments{};
  std::vector<const Type*> types{};
  bool is_assignment = false;
  /// Why it is never fused, or empty.
  std::string_view problem{};
  std::size_t cost = unbounded;  // for one thread
  std::vector<Pattern*> patterns{};
  std::optional<bool> ends_together{};
  std::optional<std::size_t> time{};

  [[nodiscard]] bool is_understood() const { return callee != nullptr && callee->problem.empty(); }
  [[nodiscard]] const ptx::Listing& listing() const { return callee->listing; }
  [[nodiscard]] bool touches(std::size_t argument) const {
    return callee->origins.reads[argument] || callee->origins.writes[argument];
  }
};

/// A step of transforms is one call, which goes by its first node.
class Calls {
 public:
  enum class Params : bool { unknown, as_at_first };

  Calls(const ir::Recording& recording, code::Architecture gpu);
  /// Takes note of a plan's shared scratch and generated kernels.
  void follow(const ir::Plan& plan);

  [[nodiscard]] const ir::Recording& recording() const { return recording_; }
  [[nodiscard]] code::Architecture gpu() const { return gpu_; }
  /// The call's arguments come first. A slice that the kernel goes past is as long as that.
  [[nodiscard]] const std::vector<ir::Operand>& operands(ir::Id node) const;
  /// The memory that it really is: scratch may share its storage.
  [[nodiscard]] ir::Access access(const ir::View& view) const;
  [[nodiscard]] const ir::View& view(ir::Id node, std::size_t argument) const {
    return std::get<ir::View>(operands(node)[argument]);
  }
  /// It writes if the code does, whether or not the pointer is const.
  [[nodiscard]] ir::Access access(ir::Id node, const Call& call, std::size_t argument) const;

  /// Null unless it is a launch, a step of transforms, or a fill or copy on the device.
  Call* of(ir::Id node, Params params = Params::unknown);
  Call* of(const ir::Step& step, Params params = Params::unknown);
  /// Of a kernel that fusion made, without its prologue.
  Callee& callee_of(const code::Kernel& kernel, const std::vector<bool>& are_buffers);

  // calls_analysis.cpp
  Pattern& pattern(Call& call, std::size_t argument);
  /// A pattern, and which of a lane's threads are the call's.
  using Dealt = std::pair<Pattern*, std::uint32_t>;
  ptx::Sharing sharing(Dealt a, Dealt b, std::int64_t distance, std::uint64_t block);
  bool is_one_to_one(const std::vector<Dealt>& patterns);
  const ptx::Regions& regions(Call& call, std::size_t argument);
  /// Whether the addresses of `watched`, or the way to them, depend on an argument's value.
  static bool depends_on(Call& call, std::size_t watched, std::size_t argument);
  /// How long it holds up what comes after it in the same threads, in the units of `Call::cost`:
  /// that of its slowest thread, with the waits for memory after the first.
  std::size_t time_of(Call& call);
  /// Whether other work may follow it in the same threads.
  bool can_be_followed(Call& call);
  /// Null if its rounding cannot be stated. May run the assembler.
  const Callee::Pinned* pin(Callee& callee);
  /// What `work` returns, or once did, for this question about this call.
  template <class Work>
  const std::string& remembered(std::string_view question, const Call& call, const Work& work) {
    return findings().answer(key_of(call, core::cat(question, call.callee->name), nullptr), work);
  }

  [[nodiscard]] std::size_t patterns_known() const { return patterns_.size(); }
  void save_findings() const {
    if (findings_) findings_->save();
  }

 private:
  struct Parsed {
    explicit Parsed(ptx::Module read) : module(std::move(read)), symbols(module) {}
    ptx::Module module;
    ptx::Symbols symbols;
  };
  struct Transforms {
    const ir::Fusion* fusion;
    std::vector<ir::Operand> operands;
    std::vector<const Type*> types;
  };

  /// With only the values that `slice` uses, if there is one.
  static std::string key_of(const Call& call, std::string key, const ptx::Slice* slice);
  Findings& findings() { return findings_ ? *findings_ : findings_.emplace(recording_, gpu_); }
  Call* refused(std::string_view why);
  Call* of_launch(ir::Id node, const ir::Launch& launch, Params params);
  Call* of_assignment(ir::Id node);
  void add_arguments(Call& call, ir::Id node, Params params) const;
  Call* intern(const code::Kernel& kernel, Call call);
  Callee& callee_for(const code::Kernel& kernel, const std::vector<ptx::Argument>& arguments);
  const ptx::Symbols& symbols_of(const code::Code& code);
  static const ptx::Slice* slice_of(Call& call, std::optional<std::size_t> watched);
  static std::string name_of_pattern(Call& call, std::size_t argument);
  std::size_t cost_of(Call& call);
  const ptx::Footprint& footprint_of(Pattern& pattern);

  const ir::Recording& recording_;
  code::Architecture gpu_;
  std::vector<ir::Id> homes_;  // empty until scratch is shared
  std::map<ir::Id, Transforms> transforms_;
  std::optional<Findings> findings_;
  std::map<const code::Code*, Parsed> modules_;
  std::map<std::tuple<const code::Code*, std::string, std::string>, Callee> callees_;
  std::unordered_map<std::string, Call> calls_;
  std::vector<Call*> calls_of_nodes_;  // with unknown params; null until asked for
  std::map<std::string_view, Call> refused_;
  std::unordered_map<std::string, Pattern> patterns_;
  std::unordered_map<std::string, ptx::Regions> regions_;
  std::map<std::tuple<Dealt, Dealt, std::int64_t, std::uint64_t>, ptx::Sharing> sharings_;

  std::map<ir::Id, std::vector<ir::Operand>> widened_;
  int trials_left_ = 32;  // of the assembler
};

}  // namespace holdfast::detail::optimize
