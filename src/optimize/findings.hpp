#pragma once

#include <gsl/narrow>

#include <algorithm>
#include <array>
#include <map>
#include <span>
#include <unordered_map>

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
  const std::string& answer(std::string_view question, const Work& work) {
    const compile::LongDigest key = compile::long_hash(question);
    const auto known = answers_.find(key);
    if (known != answers_.end() && charge_again(known->second.charges)) {
      known->second.is_used = true;
      return known->second.text;
    }
    open_.emplace_back();
    std::string text = work();
    Answer& made = answers_[key] = {std::move(text), std::move(open_.back()), true};
    open_.pop_back();
    for (const Charge& charge : made.charges) note(charge);
    has_news_ = true;
    return made.text;
  }

  /// Runs `work(steps)` with at most so many. A job is charged only once, and has the same steps if
  /// it is run again.
  template <class Work>
  auto spend(std::string_view job, Pool pool, std::int64_t most, const Work& work) {
    Charge charge{job_called(job),
                  pool,
                  {},
                  gsl::narrow<std::int32_t>(most),
                  gsl::narrow<std::int32_t>(allowance(pool, most)),
                  0};
    const auto charged = charged_.find(charge.job);
    if (charged != charged_.end()) charge.allowed = charged->second.allowed;
    std::int64_t steps = charge.allowed;
    auto result = work(steps);
    charge.spent = gsl::narrow<std::int32_t>(charge.allowed - std::max<std::int64_t>(steps, 0));
    take(charge);
    return result;
  }
  /// For a result that is still at hand.
  void rely_on(std::string_view job) { note(charged_.at(job_called(job))); }

  [[nodiscard]] std::string digest() const { return compile::digest(key_); }

  void save() const;

 private:
  /// It is stored as its bytes.
  struct Charge {
    std::uint64_t job;
    Pool pool;
    std::array<std::uint8_t, 3> padding;
    std::int32_t most;
    std::int32_t allowed;
    std::int32_t spent;  // all that was allowed, if it ran out
  };
  struct Answer {
    std::string text;
    std::vector<Charge> charges;
    bool is_used = false;
  };

  struct Hash {
    std::size_t operator()(const compile::LongDigest& key) const noexcept { return key[0]; }
  };

  static std::uint64_t job_called(std::string_view name) { return compile::long_hash(name)[0]; }
  [[nodiscard]] std::int64_t allowance(Pool pool, std::int64_t most) const {
    return std::min(left_.at(static_cast<std::size_t>(pool)), most);
  }
  void note(const Charge& charge);
  void take(const Charge& charge);
  /// Changes nothing, and returns false, if some job would now end otherwise.
  bool charge_again(std::span<const Charge> charges);
  void read(std::string_view stored);

  code::Architecture gpu_;
  std::string key_;
  std::map<const code::Code*, std::string> names_;
  std::unordered_map<compile::LongDigest, Answer, Hash> answers_;
  std::unordered_map<std::uint64_t, Charge> charged_;
  std::vector<std::vector<Charge>> open_;  // of the answers that are being worked out
  /// Each takes under a second.
  std::array<std::int64_t, 2> left_{std::int64_t{1} << 26U, std::int64_t{1} << 23U};
  bool has_news_ = false;
};

}  // namespace holdfast::detail::optimize
