#pragma once

#include <list>

#include "exec/tune/fit.hpp"
#include "exec/tune/tuning.hpp"

namespace holdfast::detail::exec {

/// The plans that one exec has: the graph's own, and those that were made in the background for
/// other switches and sizes. Where none fits, the graph's own runs with its void rewrites apart.
class Variants {
 public:
  /// Beside the graph's own.
  static constexpr std::size_t most_kept = 4;

  /// Loads the plan's kernels.
  Variants(std::shared_ptr<const IndexedPlan> indexed, const optimize::Goal& goal, Common& common);

  void note_param(Id param);
  void note_buffer(Id buffer);
  void note_switch(Id node);

  /// What a launch would run now if it timed nothing. It may not be up to date.
  Replay& present();
  /// Up to date, for one launch. If that is then not made, call `give_up_tuning`.
  Tuning::Turn next(const lower::Request& request);
  void give_up_tuning();

  /// What was measured and what is being compiled, as lines.
  [[nodiscard]] std::string report();
  /// Whether destroying this would wait for the GPU.
  [[nodiscard]] bool would_wait() const;
  [[nodiscard]] const optimize::Goal& goal() const { return goal_; }
  [[nodiscard]] lower::Functions& own_functions() const { return *own_functions_; }

 private:
  struct Variant {
    Variant(std::shared_ptr<const IndexedPlan> indexed, std::shared_ptr<lower::Functions> functions,
            Common& common)
        : tuning(std::move(indexed), std::move(functions), common), premises(tuning.plan()) {}
    Tuning tuning;
    Premises premises;
  };

  /// The background thread leaves `functions` null if it fails.
  struct Job {
    std::shared_ptr<const IndexedPlan> indexed;
    std::shared_ptr<lower::Functions> functions;
    std::atomic<bool> has_ended = false;
  };

  /// Switches and sizes that no plan fits.
  struct Sighting {
    std::size_t hash = 0;
    std::size_t launches = 0;
    bool was_compiled = false;
  };

  template <class Visit>
  void for_each_replay(const Visit& visit) const;
  void take_job();
  void select();
  [[nodiscard]] std::size_t hash_of_moment() const;
  void consider_compiling();
  static void compile_and_load(Job& job, const ir::Plan& from, const optimize::Goal& goal,
                               const ir::State& state, const cuda::ContextPointer& context);

  std::shared_ptr<const IndexedPlan> own_;
  optimize::Goal goal_;
  Common& common_;
  std::shared_ptr<lower::Functions> own_functions_;
  std::list<Variant> variants_;      // the graph's own, and then from the least recently used
  Variant* current_ = nullptr;       // null if none fits
  std::unique_ptr<Replay> general_;  // for then
  Fit fit_ = Fit::exact;
  bool is_stale_ = false;  // whether those may be wrong
  std::optional<std::size_t> hash_of_switches_;
  std::array<Sighting, 8> sightings_{};
  std::size_t sighted_ = 0;
  std::size_t jobs_ = 0;
  std::shared_ptr<Job> job_;
};

}  // namespace holdfast::detail::exec
