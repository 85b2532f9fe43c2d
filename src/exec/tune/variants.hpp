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

  /// A plan that is compiled in the background. Loading kernels waits for all that the GPU is
  /// running, and stalls other threads' launches meanwhile. So that is left to a call that waits.
  class Job {
   public:
    void compile(const ir::Plan& from, const optimize::Goal& goal, const ir::State& state);
    /// Does nothing unless it is compiled, and nobody else has begun.
    void load(const cuda::ContextPointer& context);

   private:
    friend Variants;
    enum class Stage : std::uint8_t { compiling, compiled, loading, ended };
    std::shared_ptr<const IndexedPlan> indexed_;
    std::shared_ptr<lower::Functions> functions_;  // null if it has failed
    std::atomic<Stage> stage_ = Stage::compiling;
  };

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
  /// Null if there is none.
  [[nodiscard]] const std::shared_ptr<Job>& job() const { return job_; }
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
