// Nodes as calls of kernels whose PTX is understood, and what the analysis says of each. A chain
// repeats itself, so every answer is worked out once, and only if it is asked for.
#pragma once

#include <set>

#include "analysis/dependence.hpp"
#include "ir/access.hpp"
#include "ir/fusion.hpp"
#include "ir/plan.hpp"
#include "optimize/callees.hpp"
#include "optimize/cost.hpp"
#include "optimize/findings.hpp"
#include "rewrite/fuse.hpp"

namespace holdfast::detail::optimize {

struct Call;

/// What a call does to one argument. Its boxes, or if need be its footprint, are worked out only
/// for a question that has no answer yet.
struct Pattern {
  Call* call = nullptr;
  std::size_t argument = 0;
  std::string name{};  // for `Findings`
  std::string_view problem{};
  bool has_many_accesses = false;  // by one thread
  /// It touches no byte of the argument outside these.
  std::int64_t begin = 0;
  std::int64_t end = 0;
  std::optional<analysis::Regions> regions{};
  std::optional<analysis::Footprint> footprint{};
};

/// A callee with a shape and arguments. Nodes that differ only in their buffers are one call.
struct Call : analysis::Launch {
  /// What `grid` is of a node's shape.
  enum class Fit : std::uint8_t {
    constant,
    at_most,  ///< the node may have fewer blocks, and its threads cannot tell
    at_first,
  };

  Callee* callee = nullptr;  // null if the node's shape or effects are not known
  Fit fit = Fit::constant;
  std::size_t shared_bytes = 0;
  std::vector<const Type*> types{};
  bool is_assignment = false;
  /// Why it is never fused, or empty.
  std::string_view problem{};
  std::size_t cost = cost::unbounded;  // for one thread
  std::vector<Pattern*> patterns{};
  std::optional<bool> ends_together{};
  std::optional<std::size_t> time{};

  [[nodiscard]] bool is_understood() const { return callee != nullptr && callee->problem.empty(); }
  [[nodiscard]] bool touches(std::size_t argument) const {
    return kernel->reads[argument] || kernel->writes[argument];
  }
  /// Null unless that argument is the address of one of its module's variables.
  [[nodiscard]] const ptx::Symbol* variable(std::size_t argument) const {
    const std::size_t first = arguments.size() - callee->further.variables.size();
    return argument >= first ? callee->further.variables[argument - first] : nullptr;
  }
};

/// A step of transforms is one call, which goes by its first node.
class Calls {
 public:
  enum class Params : bool { unknown, as_at_first };

  Calls(const ir::Recording& recording, code::Architecture gpu);
  /// Takes note of a plan's shared scratch and generated kernels.
  void follow(const ir::Plan& plan);

  /// Keeps a step, by its first node, out of every rewrite.
  void leave_alone(ir::Id node);

  [[nodiscard]] const ir::Recording& recording() const { return recording_; }
  [[nodiscard]] code::Architecture gpu() const { return gpu_; }
  /// The call's arguments come first. A slice that the kernel goes past is as long as that.
  [[nodiscard]] const std::vector<ir::Operand>& operands(ir::Id node) const;
  /// Of an argument that is a buffer. Nothing for a variable.
  [[nodiscard]] std::optional<ir::View> view(ir::Id node, std::size_t argument) const;
  /// The memory that it really is: scratch may share its storage.
  [[nodiscard]] ir::Access access(const ir::View& view) const;
  /// It writes if the code does, whether or not the pointer is const.
  [[nodiscard]] ir::Access access(ir::Id node, const Call& call, std::size_t argument) const;

  /// Null unless it is a launch, a step of transforms, or a fill or copy on the device.
  Call* of(ir::Id node, Params params = Params::unknown);
  Call* of(const ir::Step& step, Params params = Params::unknown);
  /// The head and the tail of a call that is understood and has a reduction; or two nulls.
  std::array<Call*, 2> halves_of(Call& call);

  // calls_analysis.cpp
  Pattern& pattern(Call& call, std::size_t argument);
  /// A pattern, and the stride at which a group's threads are the call's.
  using Placed = std::pair<Pattern*, std::uint32_t>;
  analysis::Dependence dependence(Placed a, Placed b, std::int64_t distance, std::uint64_t block);
  bool is_one_to_one(const std::vector<Placed>& patterns);
  bool is_coalesced(Pattern& pattern);
  /// With ways joined.
  const analysis::Regions& regions(Call& call, std::size_t argument);
  /// Whether the addresses of `watched`, or the way to them, depend on an argument's value.
  static bool depends_on(Call& call, std::size_t watched, std::size_t argument);
  /// How long it holds up what comes after it in the same threads, in the units of `Call::cost`:
  /// that of its slowest thread, with the waits for memory after the first.
  std::size_t time_of(Call& call);
  /// The same for its slowest thread, were that alone.
  std::size_t time_of_a_thread(Call& call);
  /// Whether other work may follow it in the same threads.
  bool can_be_followed(Call& call);
  /// Null if its rounding cannot be stated. May run the assembler.
  const analysis::KernelInfo* pinned(Callee& callee);
  /// Of the pinned kernel, which must exist.
  analysis::BusyThreads busy_threads(Call& call);
  /// Runs the assembler for all of these at once.
  void pin_all(const std::vector<Callee*>& callees);
  /// What `work` returns, or once did, for this question.
  template <class Work>
  const std::string& remembered(std::string_view question, const Work& work) {
    return findings().answer(question, work);
  }
  /// The same for a question about a call.
  template <class Work>
  const std::string& remembered(std::string_view question, const Call& call, const Work& work) {
    return remembered(key_of(call, core::cat(question, call.callee->name), nullptr), work);
  }

  /// How many of the answers so far have needed each thread to be run.
  [[nodiscard]] std::size_t slow_answers() const { return slow_answers_; }
  /// Stands for the code of all the graph's kernels.
  std::string digest() { return findings().digest(); }
  void save_findings() const {
    if (findings_) findings_->save();
  }

  /// What each kernel that fusion made was made from.
  std::map<const code::Kernel*, rewrite::FusionPlan> fusion_plans;

 private:
  struct Transforms {
    const ir::Fusion* fusion;
    std::vector<ir::Operand> operands;
    std::vector<const Type*> types;
  };

  /// With only the values that `slice` uses, if there is one.
  static std::string key_of(const Call& call, std::string key, const analysis::Slice* slice);
  Findings& findings() { return findings_ ? *findings_ : findings_.emplace(recording_, gpu_); }
  Call* refused(std::string_view why);
  Call* of_launch(ir::Id node, const ir::Launch& launch, Params params);
  Call* of_assignment(ir::Id node);
  FurtherArguments further_arguments(ir::Id node, const code::Kernel& kernel);
  void add_arguments(Call& call, ir::Id node, Params params) const;
  bool stays_in_structs_buffers(ir::Id node, Call& call);
  Call* intern(Callee& callee, Call call);
  Callee& callee_for(const code::Kernel& kernel, const std::vector<analysis::Argument>& arguments,
                     FurtherArguments further = {});

  static const analysis::Slice* slice_of(Call& call, std::optional<std::size_t> watched);
  static std::string name_of_pattern(Call& call, std::size_t argument);
  std::size_t cost_of(Call& call);
  const analysis::Regions& boxes_of(Pattern& pattern);
  const analysis::Footprint& footprint_of(Pattern& pattern);
  /// An answer whose first letter says whether each thread was run for it; without that letter.
  std::string_view counted(std::string_view answer);

  const ir::Recording& recording_;
  code::Architecture gpu_;
  std::vector<ir::Id> homes_;  // empty until scratch is shared
  std::map<ir::Id, Transforms> transforms_;
  std::optional<Findings> findings_;
  std::map<std::tuple<const code::Code*, std::string, std::string, FurtherArguments>, Callee>
      callees_;
  std::unordered_map<std::string, Call> calls_;
  std::vector<Call*> calls_of_nodes_;  // with unknown params; null until asked for
  std::map<std::string_view, Call> refused_;
  std::set<ir::Id> left_alone_;
  std::unordered_map<std::string, Pattern> patterns_;
  std::unordered_map<std::string, analysis::Regions> regions_;
  std::map<std::tuple<Placed, Placed, std::int64_t, std::uint64_t>, analysis::Dependence>
      dependences_;

  /// Of the nodes whose slices are widened, or that have further arguments.
  std::map<ir::Id, std::vector<ir::Operand>> own_operands_;
  std::size_t slow_answers_ = 0;
  int pins_left_ = 32;  // that need the assembler
};

}  // namespace holdfast::detail::optimize
