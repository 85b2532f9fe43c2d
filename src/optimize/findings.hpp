#pragma once

#include <map>

#include "compile/cache.hpp"
#include "ir/recording.hpp"

namespace holdfast::detail::optimize {

/// The analysis's answers about one graph's kernels, kept in the disk cache for a warm start.
class Findings {
 public:
  Findings(const ir::Recording& recording, code::Architecture gpu);

  /// Tells one of the graph's kernels from the others, in every run of the program.
  std::string name_of(const code::Kernel& kernel);

  /// `question` must hold all that the answer depends on.
  template <class Work>
  const std::string& answer(std::string question, const Work& work) {
    if (const auto known = answers_.find(question); known != answers_.end()) return known->second;
    has_news_ = true;
    return answers_.emplace(std::move(question), work()).first->second;
  }

  void save() const;

 private:
  code::Architecture gpu_;
  std::string key_;
  std::map<const code::Code*, std::size_t> numbers_;
  std::map<std::string, std::string> answers_;
  bool has_news_ = false;
};

}  // namespace holdfast::detail::optimize
