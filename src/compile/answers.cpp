#include "compile/answers.hpp"

#include "compile/names.hpp"
#include "compile/probe.hpp"

namespace holdfast::detail::compile {

Output Answers::to(const Questions& questions) {
  std::unique_lock lock(mutex_);
  Output output{.succeeded = true};
  for (const std::string& question : questions) {
    const auto answer = known_.find(question);
    output.succeeded = output.succeeded && answer != known_.end();
    if (output.succeeded) output.lowered_names.push_back(answer->second);
  }
  if (output.succeeded || !ask_) return output;
  if (const auto failure = failures_.find(questions); failure != failures_.end())
    return {.log = failure->second};
  lock.unlock();
  output = ask_(questions);
  lock.lock();
  if (!output.succeeded) failures_[questions] = output.log;
  for (std::size_t i = 0; output.succeeded && i < questions.size(); ++i)
    known_[questions[i]] = output.lowered_names[i];
  return output;
}

Answers::Known Answers::known() const {
  const std::lock_guard lock(mutex_);
  return known_;
}

std::vector<bool> are_const(Answers& answers, const std::vector<std::string>& symbols) {
  Answers::Questions questions;
  std::vector<std::size_t> asked;
  for (std::size_t i = 0; i < symbols.size(); ++i) {
    if (symbols[i].starts_with("_ZZ")) continue;
    questions.push_back(variable_probe(source_name(symbols[i])));
    asked.push_back(i);
  }
  const Output output = answers.to(questions);
  std::vector<bool> result(symbols.size());
  for (std::size_t i = 0; output.succeeded && i < asked.size(); ++i) {
    const auto variable = probed_variable(output.lowered_names[i]);
    result[asked[i]] = variable && variable->constant;
  }
  return result;
}

}  // namespace holdfast::detail::compile
