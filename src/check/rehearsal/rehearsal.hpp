// Runs a graph's first launch in the interpreter, on the data that is known and as far as its
// budget goes. What a thread does there, it does on the GPU in some order of the threads.
#pragma once

#include "check/launch_checks.hpp"
#include "check/rehearsal/stage.hpp"

namespace holdfast::detail::check {

class Rehearsal {
 public:
  struct Cue {
    Id node;
    const LaunchChecks::Entry* entry;
    bool runs_once;  // so that what it stores can be relied on
  };
  struct Outcome {
    std::vector<Mistake> mistakes{};
    /// Why it may have missed some, or empty.
    std::string doubt{};
    /// Whether every block was run, and no access was left out.
    bool is_whole = false;
    /// Whether the only doubt is that some blocks were not.
    bool is_sample = false;
  };

  Rehearsal(const ir::Recording& recording, const LaunchChecks& checks, const Moment& moment,
            std::span<const Cue> cues);

  /// For each cue in turn.
  Outcome follow(const Cue& cue);

 private:
  using Likeness = std::pair<const LaunchChecks::Case*, std::vector<std::string>>;

  Range range_of(const ir::View& view);
  void add_first_contents(const Moment& moment);
  void forget_writes_of(Id node);
  void follow_assignment(const Cue& cue);
  Script script_for(const Cue& cue);
  std::int64_t share_for(const LaunchCheck& check);
  Outcome play(const Cue& cue);
  Outcome perform(const Script& script, const Cue& cue);
  void settle_doubts(const Script& script, const Stage& stage, std::int64_t share,
                     Outcome& outcome);

  const ir::Recording& recording_;
  const LaunchChecks& checks_;
  Contents contents_;
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::uint64_t> homes_;  // by space and start
  std::size_t readers_left_ = 0;           // nodes to come whose accesses depend on data
  std::set<const CheckedKernel*> unseen_;  // that no node has run yet
  std::map<Likeness, Outcome> without_data_;
  std::int64_t steps_for_firsts_;
  std::int64_t steps_for_others_;
};

}  // namespace holdfast::detail::check
