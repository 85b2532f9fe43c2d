#pragma once

#include <algorithm>
#include <array>
#include <map>

#include "compile/toolchain/cache.hpp"
#include "ir/recording.hpp"

namespace holdfast::detail::optimize {

/// The analysis's answers about one graph's kernels, kept in the disk cache for a warm start; and
/// the steps that the graph has left to find more. A cached answer is charged what it first cost,
/// and is used only if the steps that are left would give it again. So the plan does not depend on
/// the cache.
class Findings {
 public:
  /// Neither can leave the other without steps.
  enum class Pool : std::uint8_t { fusion, tiling };

  Findings(const ir::Recording& recording, code::Architecture gpu);

  /// Tells one of the graph's kernels from the others, in every run of the program.
  std::string name_of(const code::Kernel& kernel);

  /// `question` must hold all that the answer depends on. `work` must `spend` or `rely_on` each job
  /// whose result it uses, and leave no other trace.
  template <class Work>
  const std::string& answer(std::string question, const Work& work) {
    const auto known = answers_.find(question);
    if (known != answers_.end() && charge_again(known->second.charges)) return known->second.text;
    open_.emplace_back();
    std::string text = work();
    Answer& made = answers_[std::move(question)] = {std::move(text), std::move(open_.back())};
    open_.pop_back();
    for (const Charge& charge : made.charges) note(charge);
    has_news_ = true;
    return made.text;
  }

  /// Runs `work(steps)` with at most so many. A job is charged only once, and has the same steps if
  /// it is run again.
  template <class Work>
  auto spend(std::string_view job, Pool pool, std::int64_t most, const Work& work) {
    Charge charge{compile::digest(job), pool, most, allowance(pool, most), 0};
    const auto charged = charged_.find(charge.job);
    if (charged != charged_.end()) charge.allowed = charged->second.allowed;
    std::int64_t steps = charge.allowed;
    auto result = work(steps);
    charge.spent = charge.allowed - std::max<std::int64_t>(steps, 0);
    take(charge);
    return result;
  }
  /// For a result that is still at hand.
  void rely_on(std::string_view job) { note(charged_.at(compile::digest(job))); }

  [[nodiscard]] std::string digest() const { return compile::digest(key_); }

  void save() const;

 private:
  struct Charge {
    std::string job;
    Pool pool;
    std::int64_t most;
    std::int64_t allowed;
    std::int64_t spent;  // all that was allowed, if it ran out
  };
  struct Answer {
    std::string text;
    std::vector<Charge> charges;
  };

  [[nodiscard]] std::int64_t allowance(Pool pool, std::int64_t most) const {
    return std::min(left_.at(static_cast<std::size_t>(pool)), most);
  }
  void note(const Charge& charge);
  void take(const Charge& charge);
  /// Changes nothing, and returns false, if some job would now end otherwise.
  bool charge_again(std::vector<Charge> charges);

  code::Architecture gpu_;
  std::string key_;
  std::map<const code::Code*, std::string> names_;
  std::map<std::string, Answer> answers_;
  std::map<std::string, Charge> charged_;
  std::vector<std::vector<Charge>> open_;  // of the answers that are being worked out
  /// Each takes under a second.
  std::array<std::int64_t, 2> left_{std::int64_t{1} << 26U, std::int64_t{1} << 23U};
  bool has_news_ = false;
};

}  // namespace holdfast::detail::optimize
