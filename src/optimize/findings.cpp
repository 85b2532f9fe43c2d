#include "optimize/findings.hpp"

#include <sstream>

#include "compile/embedded.hpp"
#include "compile/toolchain/carried.hpp"
#include "ir/operation.hpp"

namespace holdfast::detail::optimize {

Findings::Findings(const ir::Recording& recording, code::Architecture gpu)
    : gpu_(gpu),
      key_(core::cat("findings ", compile::analysis_digest(), ' ', gpu, ' ',
                     recording.nodes.size())) {
  for (const ir::Node& node : recording.nodes) {
    const auto launch = node.operation->means<ir::Launch>();
    const code::Code* code = launch ? launch->kernel.code.get() : nullptr;
    if (code != nullptr && names_.try_emplace(code, std::to_string(names_.size())).second)
      compile::extend_key(key_, code->binary(gpu).ptx);
  }
  // Graphs that differ only in their sizes share an entry, which must not grow for ever.
  constexpr std::size_t most_fields = 30'000;
  const compile::Fields fields = compile::recall(key_).value_or(compile::Fields{});
  for (std::size_t i = 0; i + 2 < fields.size() && fields.size() < most_fields; i += 3) {
    Answer& answer =
        answers_.emplace_hint(answers_.end(), fields[i], Answer{fields[i + 1], {}})->second;
    std::istringstream charges(fields[i + 2]);
    Charge charge{};
    for (int pool = 0;
         charges >> charge.job >> pool >> charge.most >> charge.allowed >> charge.spent;) {
      charge.pool = pool == 0 ? Pool::fusion : Pool::tiling;
      answer.charges.push_back(charge);
    }
  }
}

std::string Findings::name_of(const code::Kernel& kernel) {
  // Code that the library made is not in the key.
  const auto [name, is_new] = names_.try_emplace(kernel.code.get());
  if (is_new) name->second = compile::digest(kernel.code->binary(gpu_).ptx);
  return core::cat(name->second, ' ', kernel.key(), ' ');
}

void Findings::note(const Charge& charge) {
  if (!open_.empty() && std::ranges::count(open_.back(), charge.job, &Charge::job) == 0)
    open_.back().push_back(charge);
}

void Findings::take(const Charge& charge) {
  const auto [charged, is_new] = charged_.try_emplace(charge.job, charge);
  if (is_new) left_.at(static_cast<std::size_t>(charge.pool)) -= charge.spent;
  note(charged->second);
}

bool Findings::charge_again(std::vector<Charge> charges) {
  std::array left = left_;
  for (Charge& charge : charges) {
    const auto charged = charged_.find(charge.job);
    std::int64_t& pool = left.at(static_cast<std::size_t>(charge.pool));
    const std::int64_t allowed =
        charged != charged_.end() ? charged->second.allowed : std::min(pool, charge.most);
    if (allowed != charge.allowed && charge.spent >= std::min(allowed, charge.allowed))
      return false;
    charge.allowed = allowed;
    if (charged == charged_.end()) pool -= charge.spent;
  }
  for (const Charge& charge : charges) take(charge);
  return true;
}

void Findings::save() const {
  if (!has_news_) return;
  compile::Fields fields;
  for (const auto& [question, answer] : answers_) {
    const std::string charges = core::join(answer.charges, " ", [](const Charge& charge) {
      return core::cat(charge.job, ' ', static_cast<int>(charge.pool), ' ', charge.most, ' ',
                       charge.allowed, ' ', charge.spent);
    });
    fields.insert(fields.end(), {question, answer.text, charges});
  }
  compile::remember(key_, fields);
}

}  // namespace holdfast::detail::optimize
