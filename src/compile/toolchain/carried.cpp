#include "compile/toolchain/carried.hpp"

#include <atomic>
#include <utility>

#include "compile/embedded.hpp"
#include "compile/toolchain/toolkit.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"

namespace holdfast::detail::compile {
namespace {

std::atomic<std::uint64_t> serials{0};

std::string maker() {
  return core::cat(analysis_digest(), " NVRTC ", toolkit().major, '.', toolkit().minor);
}

std::string local(std::string_view key) { return core::cat(toolkit().identity, key); }

}  // namespace

Carried::Scope::Scope(Carried* carried) : outer_(std::exchange(core::inherited(), carried)) {}
Carried::Scope::~Scope() { core::inherited() = outer_; }

Carried* Carried::current() { return static_cast<Carried*>(core::inherited()); }

Carried::Carried() : serial_(++serials) {}

std::string Carried::tag() {
  return current() != nullptr ? core::cat("carried ", current()->serial_, '\n') : "";
}

std::shared_ptr<Carried> Carried::unpack(std::string_view packed) {
  const std::optional<Fields> all = decode_entry(maker(), packed);
  if (!all) return nullptr;
  auto made = std::make_shared<Carried>();
  made->serves_ = true;
  for (std::size_t i = 0; i + 1 < all->size(); i += 2) {
    if (auto fields = decode_entry("", (*all)[i + 1]))
      made->results_.emplace((*all)[i], std::move(*fields));
  }
  return made;
}

std::string Carried::pack() const {
  const std::lock_guard lock(mutex_);
  Fields all;
  for (const auto& [key, fields] : results_) all.insert(all.end(), {key, encode_entry("", fields)});
  return encode_entry(maker(), all);
}

std::optional<Fields> Carried::find(std::string_view key) const {
  const std::string digest = long_digest(key);
  const std::lock_guard lock(mutex_);
  const auto found = results_.find(digest);
  return found != results_.end() ? std::optional(found->second) : std::nullopt;
}

void Carried::add(std::string_view key, const Fields& fields) {
  if (serves_) return;
  std::string digest = long_digest(key);
  const std::lock_guard lock(mutex_);
  results_[std::move(digest)] = fields;
}

std::optional<Fields> recall(std::string_view key) {
  Carried* const carried = Carried::current();
  if (auto found = carried != nullptr ? carried->find(key) : std::nullopt) return found;
  std::optional<Fields> found = load_cached(local(key));
  if (found && carried != nullptr) carried->add(key, *found);
  return found;
}

void remember(std::string_view key, const Fields& fields) {
  Carried* const carried = Carried::current();
  if (carried != nullptr) carried->add(key, fields);
  if (carried == nullptr || !carried->serves()) store_cached(local(key), fields);
}

}  // namespace holdfast::detail::compile
