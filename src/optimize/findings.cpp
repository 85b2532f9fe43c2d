#include "optimize/findings.hpp"

#include <ranges>
#include <utility>

#include "code/bytes.hpp"
#include "compile/embedded.hpp"
#include "compile/toolchain/carried.hpp"
#include "ir/operation.hpp"

namespace holdfast::detail::optimize {

namespace {

/// Of a stored answer, whose text and charges follow.
struct Header {
  compile::LongDigest question;
  std::uint32_t text_bytes;
  std::uint32_t charges;
};

}  // namespace

Findings::Findings(const ir::Recording& recording, code::Architecture gpu)
    : gpu_(gpu),
      key_(core::cat("answers ", compile::analysis_digest(), ' ', gpu, ' ',
                     recording.nodes.size())) {
  for (const ir::Node& node : recording.nodes) {
    const auto launch = node.operation->means<ir::Launch>();
    const code::Code* code = launch ? launch->kernel.code.get() : nullptr;
    if (code != nullptr && names_.try_emplace(code, std::to_string(names_.size())).second)
      compile::extend_key(key_, code->binary(gpu).ptx);
  }
  if (const auto fields = compile::recall(key_); fields && fields->size() == 1) read((*fields)[0]);
}

void Findings::read(std::string_view stored) {
  answers_.reserve(stored.size() / (sizeof(Header) + 2 * sizeof(Charge)));
  while (stored.size() >= sizeof(Header)) {
    const auto header = code::field_at<Header>(stored, 0);
    const std::size_t end = sizeof header + header.text_bytes + header.charges * sizeof(Charge);
    if (end > stored.size()) return;
    Answer answer{std::string(stored.substr(sizeof header, header.text_bytes)), {}};
    for (std::size_t at = sizeof header + header.text_bytes; at < end; at += sizeof(Charge))
      answer.charges.push_back(code::field_at<Charge>(stored, at));
    if (std::ranges::all_of(answer.charges, [](const Charge& one) {
          return one.pool <= Pool::tiling && one.spent >= 0;
        }))
      answers_.emplace(header.question, std::move(answer));
    stored.remove_prefix(end);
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

bool Findings::charge_again(std::span<const Charge> charges) {
  std::array left = left_;
  std::vector<Charge> now(charges.begin(), charges.end());
  for (Charge& charge : now) {
    const auto charged = charged_.find(charge.job);
    std::int64_t& pool = left.at(static_cast<std::size_t>(charge.pool));
    const auto allowed = charged != charged_.end()
                             ? charged->second.allowed
                             : static_cast<std::int32_t>(std::min<std::int64_t>(pool, charge.most));
    if (allowed != charge.allowed && charge.spent >= std::min(allowed, charge.allowed))
      return false;
    charge.allowed = allowed;
    if (charged == charged_.end()) pool -= charge.spent;
  }
  for (const Charge& charge : now) take(charge);
  return true;
}

void Findings::save() const {
  if (!has_news_) return;
  // Graphs that differ only in their sizes share an entry, which must not grow for ever.
  constexpr std::size_t most_for_others = 2000;
  const bool keeps_all = std::cmp_less_equal(
      std::ranges::count(answers_ | std::views::values, false, &Answer::is_used), most_for_others);
  std::string stored;
  for (const auto& [question, answer] : answers_) {
    if (!answer.is_used && !keeps_all) continue;
    const Header header{question, gsl::narrow<std::uint32_t>(answer.text.size()),
                        gsl::narrow<std::uint32_t>(answer.charges.size())};
    stored.append(reinterpret_cast<const char*>(&header), sizeof header).append(answer.text);
    for (const Charge& charge : answer.charges)
      stored.append(reinterpret_cast<const char*>(&charge), sizeof charge);
  }
  compile::remember(key_, {std::move(stored)});
}

}  // namespace holdfast::detail::optimize
