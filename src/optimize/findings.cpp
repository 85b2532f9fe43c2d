#include "optimize/findings.hpp"

#include "compile/embedded.hpp"
#include "compile/toolkit.hpp"
#include "ir/operation.hpp"

namespace holdfast::detail::optimize {

Findings::Findings(const ir::Recording& recording, code::Architecture gpu)
    : gpu_(gpu),
      key_(core::cat("findings ", compile::analysis_digest(), compile::toolkit().identity, gpu, ' ',
                     recording.nodes.size())) {
  for (const ir::Node& node : recording.nodes) {
    const auto launch = node.operation->means<ir::Launch>();
    const code::Code* code = launch ? launch->kernel.code.get() : nullptr;
    if (code != nullptr && numbers_.try_emplace(code, numbers_.size() + 1).second)
      compile::extend_key(key_, code->binary(gpu).ptx);
  }
  // Graphs that differ only in their sizes share an entry, which must not grow for ever.
  constexpr std::size_t most_fields = 20'000;
  const compile::Fields fields = compile::load_cached(key_).value_or(compile::Fields{});
  for (std::size_t i = 0; i + 1 < fields.size() && fields.size() < most_fields; i += 2)
    answers_.emplace_hint(answers_.end(), fields[i], fields[i + 1]);
}

std::string Findings::name_of(const code::Kernel& kernel) {
  if (const auto number = numbers_.find(kernel.code.get()); number != numbers_.end())
    return core::cat(number->second, ' ', kernel.symbol, ' ');
  // Code that the library made is not in the key.
  const auto unused_name = [&] { return core::cat("own ", answers_.size()); };
  return core::cat(answer("name " + kernel.code->binary(gpu_).ptx, unused_name), ' ', kernel.symbol,
                   ' ');
}

void Findings::save() const {
  if (!has_news_) return;
  compile::Fields fields;
  for (const auto& [question, answer] : answers_) fields.insert(fields.end(), {question, answer});
  compile::store_cached(key_, fields);
}

}  // namespace holdfast::detail::optimize
